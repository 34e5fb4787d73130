"""Library nodes: NumPy functions that compiled code calls as they are, or whose CuPy twins it calls on `cuda`.

A call on tiny sample arrays tells the dtypes and ranks of the results, and each real call is held to those.
"""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from offload.errors import CompileError, Span
from offload.ir import nodes as ir
from offload.ir.expr import Const, Expr
from offload.rewrite import elementwise, exports
from offload.rewrite.context import Context
from offload.rewrite.library.arrays import catalogue, substitutes
from offload.rewrite.library.registry import hook, lookup, register
from offload.rewrite.operators import truth
from offload.rewrite.values import (
    NONE,
    Constant,
    Range,
    Scalar,
    Table,
    Tuple,
    Value,
    View,
    call_arguments,
    constant,
    describe,
    is_supported,
    sequence_of,
)

# Lengths for the axes, and values for the integers, that are not known when compiling; tried in turn.
_SAMPLE_LENGTHS = (3, 4, 2, 1)
_SAMPLE_INTEGERS = (2, 1, 0)
_LONGEST_SAMPLE = 8
# The data decide which of the two these give.
_REAL_OR_COMPLEX = (np.linalg.eig, np.linalg.eigvals, np.roots)

Operand = Expr | ir.Array


@hook("node")
def _node(cx: Context, function: Any, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    if not isinstance(function, np.ufunc) and function not in catalogue.library_functions() and not lookup(function):
        cx.refuse(f"`{catalogue.name_of(function)}` cannot be compiled", catalogue.way_out(function))
    return call_library(cx, function, args, keywords)


def call_library(cx: Context, function: Any, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    if (inline := substitutes.substitute(cx, function, args, keywords)) is not None:
        return inline
    name = catalogue.name_of(function)
    if function not in _REAL_OR_COMPLEX:
        return _call(cx, name, function, args, keywords)
    found = _call(cx, name, partial(_as_complex, function), args, keywords)
    assert isinstance(found, Tuple)
    return _real_if(cx, truth(cx, found.items[0]), found.items[1])


def _as_complex(function: Callable[..., Any], /, *args: Any, **keywords: Any) -> tuple[bool, Any]:
    """Whether the results are real, and the results as complex arrays."""
    result = function(*args, **keywords)
    is_real = all(leaf.dtype.kind != "c" for leaf in _leaves(result))
    return is_real, _map_leaves(lambda leaf: leaf.astype(np.result_type(leaf.dtype, np.complex64)), result)


def _real_if(cx: Context, is_real: Expr, result: Value) -> Value:
    if isinstance(result, Tuple):
        return replace(result, items=tuple(_real_if(cx, is_real, item) for item in result.items))
    return cx.branch(is_real, lambda: cx.run(np.real, result), lambda: result)


def _call(cx: Context, name: str, function: Any, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    if keywords.get("out", NONE) != NONE:
        cx.refuse(f"`{name}` cannot be compiled with `out=`", "assign its result: `out[...] = result`")
    args = [_prepared(cx, value) for value in args]
    keywords = {key: _prepared(cx, value, key in ("axis", "axes")) for key, value in keywords.items()}
    sample = _probe(cx, name, function, call_arguments(args, keywords))
    kinds = [_kind(leaf) for leaf in _leaves(sample)]
    for dtype, _ in kinds:
        if not is_supported(dtype):
            cx.refuse(f"`{name}` gives {dtype} here, which cannot be compiled", "convert its arguments with `astype`")
    result = exports.fresh_like(cx, _map_leaves(_plain, sample), name.rpartition(".")[2])
    return exports.call_python(cx, name, _Checked(name, cx.span, function, kinds), args, keywords, result)


def _prepared(cx: Context, value: Value, is_axis: bool = False) -> Value:
    """Axes and flags may decide the rank or the number of results, so they are constants."""
    if is_axis or (isinstance(value, Scalar) and value.weak and value.kind == "b"):
        return constant(cx.static(value, "an axis or a flag"))
    if isinstance(value, Tuple):
        return replace(value, items=tuple(_prepared(cx, item) for item in value.items))
    if not isinstance(value, Scalar | Constant | View | Table | Range):
        cx.refuse(f"{describe(value)} cannot be passed to NumPy from compiled code", "pass numbers and arrays")
    return elementwise.as_array(cx, value) if isinstance(value, Table | Range) else value


def _sample(operand: Operand, length: int, integer: int) -> Any:
    if isinstance(operand, Const):
        return operand.value
    if isinstance(operand, Expr):
        return 0.5 if operand.type.is_float else integer
    lengths = operand.shape[: operand.rank]
    shape = [int(n.value) if isinstance(n, Const) and n.value <= _LONGEST_SAMPLE else length for n in lengths]
    array = np.ones(shape, operand.dtype)
    if operand.rank > 1 and operand.dtype.kind != "V":
        array += np.eye(*shape[-2:], dtype=operand.dtype)  # positive definite
    array.flags.writeable = False
    return array


def _probe(cx: Context, name: str, function: Callable[..., Any], arguments: Value) -> Any:
    exporter = exports.Exporter(cx)
    rebuild, operands = exporter(arguments), exporter.operands
    arrays = (operand for operand in operands if isinstance(operand, ir.Array))
    fixed = [n.high for array in arrays for n in array.shape if isinstance(n, Const) and n.high <= _LONGEST_SAMPLE]
    errors: list[Exception] = []
    for length in dict.fromkeys((*_SAMPLE_LENGTHS, *fixed)):
        for integer in _SAMPLE_INTEGERS:
            samples = [_sample(operand, length, integer) for operand in operands]
            args, keywords = rebuild(iter(samples))
            try:
                with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                    result = function(*args, **keywords)
            except Exception as error:
                errors.append(error)
                continue
            if any(np.may_share_memory(leaf, sample) for leaf in _leaves(result) for sample in samples):
                cx.refuse(f"`{name}` gives a view here, but a call of NumPy must give a new array", "use indexing")
            return result
    if "read-only" in str(errors[0]):
        cx.refuse(f"`{name}` cannot be compiled where it writes into an argument", "assign its result instead")
    cause = f"the type of what `{name}` gives is unknown, as it fails on sample arguments: {errors[0]!r}"
    cx.refuse(cause, "check the arguments, or call it from a `@host` function")


def _leaves(result: Any) -> Iterator[Any]:
    if isinstance(result, tuple | list):
        for item in result:
            yield from _leaves(item)
    else:
        yield result


def _kind(leaf: Any) -> tuple[np.dtype[Any], int]:
    return (leaf.dtype, leaf.ndim) if hasattr(leaf, "dtype") else (np.dtype(type(leaf)), 0)


def _map_leaves(change: Callable[[Any], Any], result: Any) -> Any:
    if isinstance(result, tuple | list):
        return sequence_of(type(result), [_map_leaves(change, item) for item in result])
    return change(result)


def _plain(leaf: Any) -> Any:
    return leaf[()] if isinstance(leaf, np.ndarray) and not leaf.ndim else leaf


@dataclass(frozen=True)
class _Checked:
    """The function, with results that are of the expected kinds and are arrays of their own."""

    name: str
    span: Span
    function: Callable[..., Any]
    kinds: list[tuple[np.dtype[Any], int]]

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        result = self.function(*args, **keywords)
        if (kinds := list(map(_kind, _leaves(result)))) != self.kinds:
            got, expected = (", ".join(f"{rank}-d {dtype}" for dtype, rank in each) for each in (kinds, self.kinds))
            cause = f"the type of what `{self.name}` gives depends on the data: it gave {got}, not {expected}"
            raise CompileError(cause, self.span, "convert its arguments to that type, or use a `@host` function")
        taken = {id(leaf) for leaf in _leaves((args, list(keywords.values())))}

        def own(leaf: Any) -> Any:
            if not getattr(leaf, "ndim", 0):
                return leaf
            is_own = leaf.base is None and leaf.flags.c_contiguous and id(leaf) not in taken
            taken.add(id(leaf))
            return leaf if is_own else leaf.copy(order="C")

        return _map_leaves(own, result)


def _as_method(function: Any, cx: Context, /, *args: Value, **keywords: Value) -> Value:
    return call_library(cx, function, args, keywords)


def _in_place(function: Any, cx: Context, a: Value, /, *args: Value, **keywords: Value) -> Value:
    if not isinstance(a, View):
        cx.fail(np.exceptions.AxisError, "axis -1 is out of bounds for array of dimension 0")
    elementwise.assign(cx, a, call_library(cx, function, (a, *args), keywords))
    return NONE


for _function in (np.argsort, np.argpartition, np.searchsorted, np.choose):
    register(method=_function.__name__)(partial(_as_method, _function))
for _function in (np.sort, np.partition):
    register(method=_function.__name__)(partial(_in_place, _function))

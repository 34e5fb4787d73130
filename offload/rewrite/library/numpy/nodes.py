"""Library nodes: NumPy functions that compiled code calls as they are, or on `cuda` their CuPy twins if those agree.

A call on tiny sample arrays tells the dtypes and ranks of the results, and each real call is held to those.
"""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product, starmap
from typing import Any

import numpy as np

from offload.errors import CompileError, Span
from offload.ir import nodes as ir
from offload.ir import ops, poly
from offload.ir.expr import Const, Expr
from offload.ir.types import MAX_LENGTH
from offload.rewrite.arrays import elementwise, memory_order
from offload.rewrite.boundary import compact
from offload.rewrite.context import Context
from offload.rewrite.core import strides
from offload.rewrite.core.registry import MEMBERS, lookup, member, register
from offload.rewrite.core.values import (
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
    contents,
    describe,
    is_supported,
    sequence_of,
    unknown,
)
from offload.rewrite.library.numpy import catalogue, sorting, substitutes
from offload.rewrite.library.numpy.arguments import settled
from offload.rewrite.objects import exports
from offload.rewrite.objects.operators import truth
from offload.rewrite.scalars.arithmetic import scalar

# Lengths for the axes, and values for the integers, that are not known when compiling; tried in turn.
_SAMPLE_LENGTHS = (3, 4, 2, 1)
_SAMPLE_INTEGERS = (2, 1, 0)
_LONGEST_SAMPLE = 8
# The data decide which of the two these give.
_REAL_OR_COMPLEX = (np.linalg.eig, np.linalg.eigvals, np.roots)
_VIEW = "`{}` gives a view here, but a call of NumPy must give a new array"

Operand = Expr | ir.Array


@member(np.ndarray.__array_function__)
def _node(cx: Context, function: Any, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    if not isinstance(function, np.ufunc) and function not in catalogue.library_functions() and not lookup(function):
        cx.refuse(f"`{catalogue.name_of(function)}` cannot be compiled", catalogue.way_out(function))
    return (MEMBERS[np.ufunc] if isinstance(function, np.ufunc) else call_library)(cx, function, args, keywords)


def call_library(cx: Context, function: Any, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    if (inline := substitutes.substitute(cx, function, args, keywords)) is not None:
        return inline
    name = catalogue.name_of(function)
    if function is np.linalg.matrix_power:
        return _matrix_power(cx, partial(call_typed, cx, name, function, args, keywords), *args, **keywords)
    if function not in _REAL_OR_COMPLEX:
        return call_typed(cx, name, sorting.QUICKER.get(function, function), args, keywords)
    found = call_typed(cx, name, partial(_as_either, function), args, keywords)
    assert isinstance(found, Tuple)
    return _real_if(cx, truth(cx, found.items[0]), *found.items[1:])


def _matrix_power(
    cx: Context, call: Callable[[], Value], a: Value = NONE, n: Value = NONE, *_: Value, **__: Value
) -> Value:
    """The first power of a matrix is that very array."""
    if not (isinstance(a, View) and a.rank > 1 and isinstance(n, Scalar) and n.kind in "iu"):
        return call()
    return cx.branch(settled(cx, ops.and_(ops.eq(n.expr, 1), ops.eq(*a.shape[-2:]))), lambda: a, call)


def _as_either(function: Callable[..., Any], /, *args: Any, **keywords: Any) -> tuple[bool, Any, Any]:
    """Whether the results are real; then the real results and the complex ones, of which one kind is empty."""
    result = function(*args, **keywords)
    is_real = all(leaf.dtype.kind != "c" for leaf in _leaves(result))

    def empty(leaf: Any) -> Any:
        return np.empty((0,) * leaf.ndim, np.result_type(leaf.dtype, 1j) if is_real else leaf.real.dtype)

    other = _map_leaves(empty, result)
    return (True, result, other) if is_real else (False, other, result)


def _real_if(cx: Context, is_real: Expr, real: Value, otherwise: Value) -> Value:
    if isinstance(real, Tuple) and isinstance(otherwise, Tuple):
        return replace(real, items=tuple(map(partial(_real_if, cx, is_real), real.items, otherwise.items)))
    return cx.branch(is_real, lambda: real, lambda: otherwise)


def call_typed(
    cx: Context,
    name: str,
    function: Any,
    args: Sequence[Value],
    keywords: Mapping[str, Value],
    method: tuple[Any, Value] | None = None,
) -> Value:
    """With a `method` and its receiver, that runs, in order, and `function` only shows the types of its results."""
    if keywords.get("out", NONE) != NONE:
        cx.refuse(f"`{name}` cannot be compiled with `out=`", "assign its result: `out[...] = result`")
    args = [_prepared(cx, value) for value in args]
    keywords = {key: _prepared(cx, value, key in ("axis", "axes")) for key, value in keywords.items()}
    sample = probe(cx, name, function, call_arguments(args, keywords))
    kinds = [_kind(leaf) for leaf in _leaves(sample)]
    for dtype, _ in kinds:
        if not is_supported(dtype):
            cx.refuse(f"`{name}` gives {dtype} here, which cannot be compiled", "convert its arguments with `astype`")
    operands = [part for part in contents([*args, *keywords.values()]) if isinstance(part, View)]
    in_c_order = all(strides.lies_in(view, range(view.rank)) for view in operands)
    guessed = not all(_is_contiguous(leaf, in_c_order) for leaf in _leaves(sample))
    exact = guessed and memory_order.shows(cx)
    slots: list[Any] = []
    result = _fresh_like(_map_leaves(_parts if exact else _plain, sample), name.rpartition(".")[2], slots)
    function, args = (method[0], [method[1], *args]) if method else (function, args)
    checked = _Checked(name, cx.span, function, kinds, exact)
    exports.call_python(cx, name, checked, args, keywords, slots, "host" if method else "library")
    made: dict[int, View] = {}

    def assembled(like: Any, value: Value) -> Value:
        if isinstance(like, tuple | list) and isinstance(value, Tuple):
            return replace(value, items=tuple(map(assembled, like, value.items)))
        if not isinstance(like, np.ndarray):
            return value
        view = _from_parts(cx, value) if isinstance(value, Tuple) else elementwise.as_array(cx, value, like.dtype)
        # `np.diag_indices` gives one array twice.
        return made.setdefault(id(like), memory_order.noted(cx, view, (each.base.buffer for each in operands), guessed))

    return assembled(sample, result)


def _fresh_like(model: Any, name: str, slots: list[Any]) -> Value:
    """A value like `model`, in new variables, which are added to `slots`."""
    if isinstance(model, tuple | list):
        return Tuple(tuple(_fresh_like(item, name, slots) for item in model), type(model))
    if isinstance(model, np.ndarray):
        slots.append(array := exports.new_array(name, model.dtype, model.ndim))
        return View.of(array)
    number = unknown(name, _kind(model)[0], weak=not isinstance(model, np.generic))
    slots += number.parts
    return number


def _is_contiguous(sample: Any, operands_in_c_order: bool) -> bool:
    """Whether a result is C-contiguous on every call. A sample cannot tell where an axis of length 1 would lie."""
    if not np.ndim(sample):
        return True
    return bool(sample.flags.c_contiguous and (sample.ndim == 1 or (operands_in_c_order and min(sample.shape) > 1)))


def _parts(leaf: Any) -> Any:
    """An array of any layout as a vector of memory, and its shape and strides in elements."""
    if not np.ndim(leaf):
        return _plain(leaf)
    steps, span = compact.layout(leaf)
    memory = np.zeros(span, leaf.dtype)
    compact.view(memory, leaf.shape, steps)[...] = leaf
    return memory, leaf.shape, tuple(steps)


def _from_parts(cx: Context, parts: Tuple) -> View:
    memory, shape, steps = parts.items
    assert isinstance(memory, View) and isinstance(shape, Tuple) and isinstance(steps, Tuple)
    base = memory.base

    def bounded(value: Value) -> Expr:
        return cx.let("layout", ops.minimum(ops.maximum(scalar(value).expr, 0), MAX_LENGTH))

    lengths = (*map(bounded, shape.items), *base.shape[1:])
    scaled = (*(poly.mul(bounded(step), base.strides[0]) for step in steps.items), *base.strides[1:])
    return View.of(replace(base, shape=lengths, strides=scaled))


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
    if operand.rank > 1 and operand.dtype.kind in "biufc" and integer:
        array += np.eye(*shape[-2:], dtype=operand.dtype)  # positive definite
    array.flags.writeable = False
    return array


def probe(cx: Context, name: str, function: Callable[..., Any], arguments: Value, may_view: bool = False) -> Any:
    """The result for sample arguments."""
    exporter = exports.Exporter(cx)
    rebuild, operands = exporter.function(arguments), exporter.operands
    arrays = (operand for operand in operands if isinstance(operand, ir.Array))
    fixed = [n.high for array in arrays for n in array.shape if isinstance(n, Const) and n.high <= _LONGEST_SAMPLE]
    errors: list[Exception] = []
    for length in dict.fromkeys((*_SAMPLE_LENGTHS, *fixed)):
        for integer in _SAMPLE_INTEGERS:
            samples = [_sample(operand, length, integer) for operand in operands]
            args, keywords = rebuild(*samples)
            try:
                with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                    result = function(*args, **keywords)
            except Exception as error:
                errors.append(error)
                continue
            if not may_view and _gives_a_view(result, samples):
                cx.refuse(_VIEW.format(name), "use indexing")
            return result
    if "read-only" in str(errors[0]):
        cx.refuse(f"`{name}` cannot be compiled where it writes into an argument", "assign its result instead")
    cause = f"the type of what `{name}` gives is unknown, as it fails on sample arguments: {errors[0]!r}"
    cx.refuse(cause, "check the arguments, or call it from a `@host` function")


def _gives_a_view(result: Any, operands: Sequence[Any]) -> bool:
    pairs = product(*([x for x in each if isinstance(x, np.ndarray)] for each in (_leaves(result), operands)))
    return any(starmap(np.may_share_memory, pairs))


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
    """The function, giving the results of its `Host`: of the expected kinds, and in arrays of their own."""

    name: str
    span: Span
    function: Callable[..., Any]
    kinds: list[tuple[np.dtype[Any], int]]
    keeps_order: bool

    def __call__(self, /, *args: Any, **keywords: Any) -> list[Any]:
        """On CuPy's arrays it raises `NotImplementedError` if NumPy must answer."""
        given = list(_leaves((args, list(keywords.values()))))
        on_device = [leaf for leaf in given if hasattr(leaf, "__cuda_array_interface__")]
        if on_device and not self._suits_cupy(on_device, keywords):
            raise NotImplementedError
        result = self.function(*args, **keywords)
        if (kinds := list(map(_kind, _leaves(result)))) != self.kinds:
            if on_device:
                raise NotImplementedError
            got, expected = (", ".join(f"{rank}-d {dtype}" for dtype, rank in each) for each in (kinds, self.kinds))
            cause = f"the type of what `{self.name}` gives depends on the data: it gave {got}, not {expected}"
            raise CompileError(cause, self.span, "convert its arguments to that type, or use a `@host` function")
        if not on_device and _gives_a_view(result, given):
            raise CompileError(_VIEW.format(self.name), self.span, "use indexing")
        taken = set(map(id, given))

        def own(leaf: Any) -> list[Any]:
            if not getattr(leaf, "ndim", 0):
                return exports.words_of(_plain(leaf))
            is_own = leaf.base is None and leaf.flags.c_contiguous and id(leaf) not in taken
            taken.add(id(leaf))
            return [leaf if is_own else leaf.copy(order="C")]

        leaves = _leaves(_map_leaves(_parts, result) if self.keeps_order else result)
        return [word for leaf in leaves for word in own(leaf)]

    def _suits_cupy(self, arrays: Sequence[Any], keywords: Mapping[str, Any]) -> bool:
        """CuPy has its own memory orders, and its own ways with empty arrays."""
        return catalogue.is_alike_in_cupy(self.name, keywords) and not self.keeps_order and all(a.size for a in arrays)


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

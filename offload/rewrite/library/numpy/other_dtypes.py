"""Which NumPy functions become loops for the dtypes of `core.formats`. NumPy itself runs the rest, as library nodes.

So a function that was written with ordinary numbers in mind never gives another answer for these.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from offload.ir import ops
from offload.ir.expr import Const
from offload.ir.types import Type, count_parts, is_plain, kind_of
from offload.rewrite.arrays.elementwise import as_array, fill
from offload.rewrite.arrays.subclasses import as_class, class_among
from offload.rewrite.context import Context
from offload.rewrite.core import views
from offload.rewrite.core.formats import NeedsNumPy
from offload.rewrite.core.registry import lookup, member
from offload.rewrite.core.values import (
    NONE,
    Constant,
    DType,
    Scalar,
    Tuple,
    Value,
    View,
    call_arguments,
    constant,
    contents,
    describe,
)
from offload.rewrite.library.numpy.creation import filled
from offload.rewrite.library.numpy.nodes import call_library, probe
from offload.rewrite.objects import texts

# These only move elements, describe them, or apply ufuncs and casts to them.
_FOR_ALL = """
    array array_equal array_split asanyarray asarray ascontiguousarray asfortranarray astype atleast_1d atleast_2d
    atleast_3d broadcast_arrays broadcast_to can_cast copy copyto diagonal dsplit dtype empty empty_like expand_dims
    fill_diagonal finfo flip fliplr flipud full full_like hsplit iscomplexobj isrealobj isscalar issubdtype
    matrix_transpose moveaxis ndenumerate ndim promote_types ravel real repeat reshape result_type roll rollaxis rot90
    shape size sliding_window_view split squeeze swapaxes take take_along_axis tile transpose unstack vsplit where
    apply_along_axis at outer concatenate stack hstack vstack dstack column_stack append
"""
_FOR_TIMES = f"""{_FOR_ALL}
    accumulate all amax amin any argmin count_nonzero cumsum diff flatnonzero max min nonzero ones ones_like ptp reduce
    sum zeros zeros_like
"""
_FOR_NUMBERS = f"{_FOR_TIMES} argmax cumprod dot imag matmul mean prod std var vdot"
_LOOPS = {"S": _FOR_ALL, "U": _FOR_ALL, "m": _FOR_TIMES, "M": _FOR_TIMES}


def _dtypes(values: Sequence[Value]) -> Iterator[DType]:
    """Those of the operands, and those that arguments may name."""
    for value in contents(values):
        if isinstance(value, Scalar | View):
            yield value.dtype
        elif isinstance(value, Constant) and isinstance(value.value, np.dtype | type | str):
            with suppress(TypeError, ValueError, SyntaxError, Warning):
                yield np.dtype(value.value)


def _has_loops(function: Any, values: Sequence[Value]) -> bool:
    kinds = {kind_of(dtype) for dtype in _dtypes(values) if not is_plain(dtype) and dtype.itemsize}
    if not kinds or isinstance(function, np.ufunc | type):
        return True
    # As an array, one string would be only as wide as it is long.
    if any(isinstance(x, Scalar) and x.kind in "SU" for x in contents(values)) and function is not np.isscalar:
        return False
    if function is np.clip:  # which gives float32 for bfloat16
        return kinds <= set("iuf") and all(dtype.kind != "V" for dtype in _dtypes(values))
    return all(getattr(function, "__name__", "") in _LOOPS.get(kind, _FOR_NUMBERS).split() for kind in kinds)


@member(np.dtype)
def call(
    cx: Context, function: Any, args: Sequence[Value], keywords: Mapping[str, Value], lower: Callable[..., Value]
) -> Value:
    """`lower(args, keywords)`, or else a library node."""
    if function and class_among([*args, *keywords.values()]):
        return _on_subclasses(cx, function, args, keywords, lower)
    if not lookup(function) and not isinstance(getattr(function, "__self__", None), np.ufunc):
        return lower(args, keywords)
    if _has_loops(function, [*args, *keywords.values()]):
        start, state = len(cx.body), cx.state
        try:
            return lower(args, keywords)
        except NeedsNumPy:
            del cx.body[start:]
            cx.state = state
    return call_library(cx, function, args, keywords)


def _on_subclasses(
    cx: Context, function: Any, args: Sequence[Value], keywords: Mapping[str, Value], lower: Callable[..., Value]
) -> Value:
    """Compute on plain arrays. NumPy's result for samples tells the classes."""
    plain = {name: as_class(value, None) for name, value in keywords.items()}
    result = call(cx, function, [as_class(value, None) for value in args], plain, lower)
    if result == NONE or keywords.get("out", NONE) != NONE:
        return keywords["out"] if isinstance(keywords.get("out"), View) else result

    def like(value: Value, model: Any) -> Value:
        if isinstance(value, Tuple) and isinstance(model, tuple | list):
            return replace(value, items=tuple(map(like, value.items, model)))
        if isinstance(model, np.ndarray) and type(model) is not np.ndarray:
            return cx.each(value, lambda option: replace(as_array(cx, option), cls=type(model)))
        return value

    return like(result, probe(cx, f"np.{function.__name__}", function, call_arguments(args, keywords), may_view=True))


@member(np.character)
def _as_element(cx: Context, text: Value, dtype: DType) -> Scalar:
    """A string that is data, cut or padded to the width of the dtype."""
    codes = texts.as_data(cx, text).codes
    if Type.of(codes.dtype) is not Type.of(dtype):
        raise NeedsNumPy(f"{describe(text)} as {dtype}")
    padded = filled(cx, [Const(count_parts(dtype))], codes.dtype, constant(0))
    kept = ops.minimum(codes.shape[0], padded.shape[0])
    fill(cx, replace(padded, shape=(kept,)), replace(codes, shape=(kept,)))
    return Scalar(tuple(views.load(cx, padded, (Const(k),)).expr for k in range(count_parts(dtype))), dtype)

"""Which NumPy functions become loops for the dtypes of `core.formats`. NumPy itself runs the rest, as library nodes.

So a function that was written with ordinary numbers in mind never gives another answer for these.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from offload.ir.types import is_plain, kind_of
from offload.rewrite.context import Context
from offload.rewrite.core.formats import NeedsNumPy
from offload.rewrite.core.registry import lookup, member
from offload.rewrite.core.values import Constant, DType, Scalar, Value, View, contents
from offload.rewrite.library.numpy.nodes import call_library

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

"""Functions that are a line or two of other NumPy functions. They are compiled as a user's helper is."""

import math
from typing import Any

import numpy as np

from offload.rewrite.context import Context
from offload.rewrite.core.formats import NeedsNumPy
from offload.rewrite.core.registry import composite, register
from offload.rewrite.core.values import Scalar, Tuple, Value
from offload.rewrite.scalars.prelude import insist


@composite(np.ptp)
def ptp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return np.max(a, axis, keepdims=keepdims) - np.min(a, axis, keepdims=keepdims)


@composite(np.nansum)
def nansum(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    return np.sum(np.where(np.isnan(a), False, a), axis, dtype, keepdims=keepdims)


def _operand(value: Any) -> Any:
    """An array, unless it is a number: Python's own stay weak."""
    return value if np.isscalar(value) else np.asarray(value)


@composite(np.isclose)
def isclose(a: Any, b: Any, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False) -> Any:
    a, b = _operand(a), _operand(b) * 1.0
    close = ((np.abs(a - b) <= atol + rtol * np.abs(b)) & np.isfinite(b)) | (a == b)
    if equal_nan:
        close |= np.isnan(a) & np.isnan(b)
    return close


@composite(np.allclose)
def allclose(a: Any, b: Any, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False) -> bool:
    return bool(np.all(isclose(a, b, rtol, atol, equal_nan)))


@composite(np.array_equal)
def array_equal(a1: Any, a2: Any) -> bool:
    return np.shape(a1) == np.shape(a2) and bool(np.all(np.equal(a1, a2)))


@composite(np.angle)
def angle(z: Any, deg: bool = False) -> Any:
    radians = np.arctan2(np.imag(z) if np.iscomplexobj(z) else 0, np.real(np.asarray(z)))
    return radians * (180 / np.pi) if deg else radians


@composite(np.argwhere)
def argwhere(a: Any) -> Any:
    return np.stack(np.nonzero(a)).T


def _unravelled(index: Any, shape: Any) -> Any:
    if not 0 <= index < math.prod(shape) or min(shape) < 0:
        raise ValueError("index is out of bounds for an array of this shape")
    place: Any = ()
    for length in shape[:0:-1]:
        index, place = index // length, (np.int64(index % length), *place)
    return np.int64(index), *place


@register(np.unravel_index)
def _unravel_index(cx: Context, indices: Value, shape: Value) -> Value:
    lengths = shape.items if isinstance(shape, Tuple) else ()
    if not (lengths and all(isinstance(n, Scalar) and n.kind == "i" for n in (indices, *lengths))):
        raise NeedsNumPy("`np.unravel_index` of an array")
    return cx.run(_unravelled, cx.run(int, indices), Tuple(tuple(cx.run(int, n) for n in lengths)))


# NumPy 2.4 began to copy integers that need no rounding, and to keep the memory order of complex numbers.
_ROUND_COPIES = np.lib.NumpyVersion(np.__version__) >= "2.4.0.dev0"


@composite(np.round, np.around, method="round")
def round(a: Any, decimals: int = 0, out: Any = None) -> Any:
    return _rounded(a, decimals) if out is None else np.positive(_rounded(a, decimals), out=out)


def _rounded(a: Any, decimals: int) -> Any:
    kind = np.asarray(a).dtype
    insist(kind.kind != "b", "`np.round` of bools gives float16", "convert them with `np.float32` first")
    if kind.kind in "iu" and decimals >= 0:
        return np.array(a, copy=_ROUND_COPIES or None) if np.ndim(a) else np.positive(a)
    scale = 1.0
    for _ in range(abs(decimals)):
        scale *= 10.0
    values = (np.rint(a * scale) / scale if decimals >= 0 else np.rint(a / scale) * scale).astype(kind)
    if np.ndim(a) < 2 or (kind.kind == "f" and decimals == 0):
        return values
    result = np.empty_like(a, order="A" if kind.kind != "c" else "K" if _ROUND_COPIES else "C")
    result[...] = values
    return result


@composite(np.fromiter)
def fromiter(iter: Any, dtype: Any) -> Any:
    return np.array(list(iter), dtype)


@composite(np.rot90)
def rot90(m: Any, k: int = 1) -> Any:
    if np.ndim(m) < 2:
        raise ValueError("rot90 only works on arrays of 2 or more dimensions")
    turned = np.flip(m, (0, 1)) if k % 4 >= 2 else np.asarray(m)[:, :]
    return np.swapaxes(np.flip(turned, 1), 0, 1) if k % 2 else turned


@composite(np.hsplit)
def hsplit(ary: Any, indices_or_sections: Any) -> Any:
    return np.split(ary, indices_or_sections, 1 if np.ndim(ary) > 1 else 0)


@composite(np.vsplit)
def vsplit(ary: Any, indices_or_sections: Any) -> Any:
    if np.ndim(ary) < 2:
        raise ValueError("vsplit only works on arrays of 2 or more dimensions")
    return np.split(ary, indices_or_sections)


@composite(np.dsplit)
def dsplit(ary: Any, indices_or_sections: Any) -> Any:
    if np.ndim(ary) < 3:
        raise ValueError("dsplit only works on arrays of 3 or more dimensions")
    return np.split(ary, indices_or_sections, 2)


@composite(np.unstack)
def unstack(x: Any, /, *, axis: int = 0) -> Any:
    return tuple(np.moveaxis(x, axis, 0))


@composite(np.rollaxis)
def rollaxis(a: Any, axis: int, start: int = 0) -> Any:
    before = start + a.ndim if start < 0 else start
    if not 0 <= before <= a.ndim:
        raise np.exceptions.AxisError("`start` is out of bounds")
    return np.moveaxis(a, axis, before - (axis % a.ndim < before))


@composite(np.linalg.diagonal)
def diagonal(x: Any, /, *, offset: int = 0) -> Any:
    return np.diagonal(x, offset, -2, -1)


@composite(np.trim_zeros)
def trim_zeros(filt: Any, trim: str = "fb") -> Any:
    insist(np.ndim(filt) == 1, "`np.trim_zeros` compiles for a vector only", "slice the array")
    kept = np.flatnonzero(filt)
    if len(kept) == 0:
        return filt[:0]
    return filt[kept[0] if "f" in trim.lower() else 0 : kept[-1] + 1 if "b" in trim.lower() else len(filt)]


@composite(method="compress")
def compress(a: Any, condition: Any, axis: Any = None) -> Any:
    return np.compress(condition, a, axis=axis)


@composite(np.piecewise)
def piecewise(x: Any, condlist: Any, funclist: Any, *args: Any, **kw: Any) -> Any:
    x = np.asarray(x)
    masks = tuple(np.asarray(mask, bool) for mask in (condlist if np.ndim(condlist) > x.ndim else (condlist,)))
    if len(funclist) == len(masks) + 1:
        masks = (*masks, ~np.any(masks, axis=0))
    if len(funclist) != len(masks):
        raise ValueError("there must be one function for each condition, and at most one more")
    y = np.zeros_like(x)
    for mask, piece in zip(masks, funclist):
        if not callable(piece):
            y[mask] = piece
        elif mask.any():
            y[mask] = piece(x[mask], *args, **kw)
    return y


@composite(np.apply_along_axis)
def apply_along_axis(func1d: Any, axis: int, arr: Any, *args: Any, **kwargs: Any) -> Any:
    rows = np.moveaxis(arr, axis, -1)
    outer = rows.shape[:-1]
    if 0 in outer:
        raise ValueError("Cannot apply_along_axis when any iteration dimensions are 0")
    first = np.asarray(func1d(rows[(0,) * len(outer) + (...,)], *args, **kwargs))
    result = np.empty(outer + first.shape, first.dtype)
    result[(0,) * len(outer)] = first
    for index in np.ndindex(outer):
        if any(index):
            result[index] = np.asarray(func1d(rows[(*index, ...)], *args, **kwargs))
    place = axis % rows.ndim
    return np.moveaxis(result, range(len(outer), result.ndim), range(place, place + first.ndim))


@composite(np.array_split)
def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> Any:
    if np.ndim(indices_or_sections):
        return np.split(ary, indices_or_sections, axis)
    if indices_or_sections <= 0:
        raise ValueError("number sections must be larger than 0.")
    each, extra = divmod(np.shape(ary)[axis], indices_or_sections)
    return np.split(ary, tuple(k * each + min(k, extra) for k in range(1, indices_or_sections)), axis)

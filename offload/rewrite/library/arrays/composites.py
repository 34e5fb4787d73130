"""Functions that are a line or two of other NumPy functions. They are compiled as a user's helper is."""

from typing import Any

import numpy as np

from offload.rewrite.library.registry import composite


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
    return close | (np.isnan(a) & np.isnan(b) & equal_nan)


@composite(np.allclose)
def allclose(a: Any, b: Any, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False) -> bool:
    return bool(np.all(isclose(a, b, rtol, atol, equal_nan)))


@composite(np.array_equal)
def array_equal(a1: Any, a2: Any) -> bool:
    return np.shape(a1) == np.shape(a2) and bool(np.all(np.equal(a1, a2)))


@composite(np.angle)
def angle(z: Any, deg: bool = False) -> Any:
    radians = np.arctan2(np.imag(z), np.real(z))
    return radians * (180 / np.pi) if deg else radians


@composite(np.argwhere)
def argwhere(a: Any) -> Any:
    return np.stack(np.nonzero(a), axis=1)


@composite(np.round, np.around, method="round")
def round(a: Any, decimals: int = 0) -> Any:
    kind = np.asarray(a).dtype
    if kind.kind in "iu" and decimals >= 0:
        return np.positive(a)
    scale = 1.0
    for _ in range(abs(decimals)):
        scale *= 10.0
    return (np.rint(a * scale) / scale if decimals >= 0 else np.rint(a / scale) * scale).astype(kind)


@composite(np.fromiter)
def fromiter(iter: Any, dtype: Any) -> Any:
    return np.array(list(iter), dtype)


@composite(np.rot90)
def rot90(m: Any, k: int = 1) -> Any:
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


@composite(np.array_split)
def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> Any:
    if np.ndim(indices_or_sections):
        return np.split(ary, indices_or_sections, axis)
    if indices_or_sections <= 0:
        raise ValueError("number sections must be larger than 0.")
    each, extra = divmod(np.shape(ary)[axis], indices_or_sections)
    return np.split(ary, tuple(k * each + min(k, extra) for k in range(1, indices_or_sections)), axis)

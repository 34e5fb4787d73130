"""Functions of a complex128, written in the language that offload compiles. None raises.

The inverse functions follow W. Kahan, "Branch Cuts for Complex Elementary Functions" (1987).
"""

import math
from typing import Any

import numpy as np

# Beyond this, 1 is lost beside a number, and its square may overflow.
_LARGE = 1e150


def _make(real: Any, imag: Any) -> Any:
    return np.complex128(complex(float(real), float(imag)))


def _times_i(z: Any) -> Any:
    return _make(-z.imag, z.real)


def _over_i(z: Any) -> Any:
    return _make(z.imag, -z.real)


def sqrt(z: Any) -> Any:
    x, y = z.real, z.imag
    if np.isinf(y):
        return _make(np.inf, y)
    if x == 0 and y == 0:
        return _make(0.0, y)
    size = max(abs(x), abs(y))
    scale = 2.0**54 if size < 1e-290 else 0.5 if size > 1e290 else 1.0
    a, b = abs(x) * scale * scale, y * scale * scale
    root = np.sqrt(0.5 * (a + np.hypot(a, b))) / scale
    if x >= 0:
        return _make(root, y / (2.0 * root))
    return _make(abs(y) / (2.0 * root), np.copysign(root, y))


def exp(z: Any) -> Any:
    x, y = z.real, z.imag
    if np.isinf(x) and not np.isfinite(y):
        return _make(x, np.nan) if x > 0 else _make(0.0, 0.0)
    if x > 709.0:
        return _vast_exp(x, y, 1.0)
    size = np.exp(x)
    return _make(size * np.cos(y), y if y == 0 else size * np.sin(y))


def _vast_exp(x: Any, y: Any, factor: float) -> Any:
    """factor * exp(x + iy), a part of which may be finite although exp(x) is not."""
    root = np.exp(0.5 * x)
    return _make(root * np.cos(y) * (factor * root), y if y == 0 else root * np.sin(y) * (factor * root))


def log(z: Any) -> Any:
    large, small = np.maximum(abs(z.real), abs(z.imag)), np.minimum(abs(z.real), abs(z.imag))
    size = np.hypot(z.real, z.imag)
    if 0.71 <= size <= 1.73:
        real = 0.5 * np.log1p((large - 1.0) * (large + 1.0) + small * small)
    elif large > 1e300:
        real = np.log(np.hypot(0.5 * large, 0.5 * small)) + math.log(2.0)
    elif large < 1e-300:
        real = np.log(np.hypot(2.0**60 * large, 2.0**60 * small)) - 60 * math.log(2.0)
    else:
        real = np.log(size)
    return _make(real, np.arctan2(z.imag, z.real))


def log10(z: Any) -> Any:
    w = log(z)
    return _make(w.real / math.log(10.0), w.imag / math.log(10.0))


def log2(z: Any) -> Any:
    w = log(z)
    return _make(w.real / math.log(2.0), w.imag / math.log(2.0))


def log1p(z: Any) -> Any:
    return _make(np.log(np.hypot(z.real + 1.0, z.imag)), np.arctan2(z.imag, z.real + 1.0))


def exp2(z: Any) -> Any:
    return exp(_make(z.real * math.log(2.0), z.imag * math.log(2.0)))


def expm1(z: Any) -> Any:
    half = np.sin(0.5 * z.imag)
    return _make(np.expm1(z.real) * np.cos(z.imag) - 2.0 * half * half, np.exp(z.real) * np.sin(z.imag))


def power(z: Any, w: Any) -> Any:
    if w == 0:
        return _make(1.0, 0.0)
    if z == 0:
        return _make(0.0, 0.0) if w.real > 0 else _make(np.nan, np.nan)
    if w.imag == 0 and abs(w.real) < 100 and w.real == np.rint(w.real):
        count, result = int(abs(w.real)), _make(1.0, 0.0)
        while count > 0:
            if count & 1:
                result = result * z
            z, count = z * z, count >> 1
        return result if w.real > 0 else 1.0 / result
    size, angle = np.hypot(z.real, z.imag), np.arctan2(z.imag, z.real)
    length, phase = size**w.real, angle * w.real
    if w.imag != 0:
        length, phase = length / np.exp(angle * w.imag), phase + w.imag * np.log(size)
    return _make(length * np.cos(phase), length * np.sin(phase))


def sinh(z: Any) -> Any:
    x, y = z.real, z.imag
    if (x == 0 or np.isinf(x)) and not np.isfinite(y):
        return _make(abs(x), np.nan)
    if abs(x) > 709.0:
        w = _vast_exp(abs(x), y, 0.5)
        return _make(np.sign(x) * w.real, w.imag)
    return _make(np.sinh(x) * np.cos(y), y if y == 0 else np.cosh(x) * np.sin(y))


def cosh(z: Any) -> Any:
    x, y = z.real, z.imag
    if (x == 0 or np.isinf(x)) and not np.isfinite(y):
        return _make(np.nan, 0.0) if x == 0 else _make(np.inf, np.nan)
    if abs(x) > 709.0:
        return _vast_exp(abs(x), np.sign(x) * y, 0.5)
    return _make(np.cosh(x) * np.cos(y), np.copysign(0.0, x) * y if y == 0 else np.sinh(x) * np.sin(y))


def tanh(z: Any) -> Any:
    x, y = z.real, z.imag
    if y == 0 or (np.isinf(x) and not np.isfinite(y)):
        return _make(np.tanh(x), y if y == 0 else 0.0)
    if abs(x) > 300.0 and np.isfinite(y):
        return _make(np.copysign(1.0, x), 4.0 * np.sin(y) * np.cos(y) * np.exp(-2.0 * abs(x)))
    t, s = np.tan(y), np.sinh(x)
    beta = 1.0 + t * t
    bottom = 1.0 + beta * s * s
    return _make(beta * np.sqrt(1.0 + s * s) * s / bottom, t / bottom)


def sin(z: Any) -> Any:
    return _over_i(sinh(_times_i(z)))


def cos(z: Any) -> Any:
    return cosh(_times_i(z))


def tan(z: Any) -> Any:
    return _over_i(tanh(_times_i(z)))


def _is_large(z: Any) -> Any:
    return abs(z.real) > _LARGE or abs(z.imag) > _LARGE


def _log_of_twice(z: Any) -> Any:
    return np.log(np.hypot(0.5 * z.real, 0.5 * z.imag)) + math.log(4.0)


def arcsin(z: Any) -> Any:
    if _is_large(z):
        return _make(np.arctan2(z.real, abs(z.imag)), np.copysign(_log_of_twice(z), z.imag))
    if z.real == 0:
        return _make(z.real, np.arcsinh(z.imag))
    a, b = sqrt(_make(1.0 - z.real, -z.imag)), sqrt(_make(1.0 + z.real, z.imag))
    return _make(np.arctan2(z.real, a.real * b.real - a.imag * b.imag), np.arcsinh(a.real * b.imag - a.imag * b.real))


def arccos(z: Any) -> Any:
    if _is_large(z):
        return _make(np.arctan2(abs(z.imag), z.real), -np.copysign(_log_of_twice(z), z.imag))
    if z.real == 0:
        return _make(0.5 * math.pi, -np.arcsinh(z.imag))
    a, b = sqrt(_make(1.0 - z.real, -z.imag)), sqrt(_make(1.0 + z.real, z.imag))
    return _make(2.0 * np.arctan2(a.real, b.real), np.arcsinh(b.real * a.imag - b.imag * a.real))


def arccosh(z: Any) -> Any:
    if _is_large(z):
        return _make(_log_of_twice(z), np.arctan2(z.imag, z.real))
    a, b = sqrt(_make(z.real - 1.0, z.imag)), sqrt(_make(z.real + 1.0, z.imag))
    return _make(np.arcsinh(a.real * b.real + a.imag * b.imag), 2.0 * np.arctan2(a.imag, b.real))


def arcsinh(z: Any) -> Any:
    return _over_i(arcsin(_times_i(z)))


def arctanh(z: Any) -> Any:
    x, y = abs(z.real), z.imag
    if _is_large(z):
        half = np.hypot(0.5 * x, 0.5 * y)
        real = 0.0 if np.isinf(half) else 0.25 * x / half / half
        imag = np.nan if np.isnan(y) or np.isnan(half) else np.copysign(0.5 * math.pi, y)
        return _make(np.copysign(real, z.real), imag)
    if x == 0:
        return _make(z.real, np.arctan(y))
    if x == 1 and abs(y) < 1 / _LARGE:
        real = 0.5 * (math.log(2.0) - np.log(abs(y)))
        return _make(np.copysign(real, z.real), y if y == 0 else np.copysign(0.25 * math.pi, y))
    real = 0.25 * np.log1p(4.0 * x / ((1.0 - x) * (1.0 - x) + y * y))
    return _make(np.copysign(real, z.real), 0.5 * np.arctan2(2.0 * y, (1.0 - x) * (1.0 + x) - y * y))


def arctan(z: Any) -> Any:
    return _over_i(arctanh(_times_i(z)))


def sign(z: Any) -> Any:
    size = np.hypot(z.real, z.imag)
    return _make(0.0, 0.0) if size == 0 else _make(z.real / size, z.imag / size)

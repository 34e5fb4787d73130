"""Single draws from NumPy's and Python's generators, written in the language that offload compiles.

Each class has the methods of the generator of its name. They consume the same bits in the same order, and leave the
arithmetic that could round differently to the same C functions.
"""

import math
import platform
from typing import Any

import numpy as np

# Where `bitgen_t` has its functions, and `aug_bitgen_t` its spare normal number.
_NEXT_UINT64, _NEXT_UINT32, _NEXT_DOUBLE, _HAS_SPARE, _SPARE = 8, 16, 24, 8, 16
# Elsewhere NumPy's compiler may have fused a multiplication with an addition.
_ROUNDS_EACH_STEP = platform.machine().lower() in ("x86_64", "amd64")
_TAIL, _INVERSE_TAIL = 3.6541528853610088, 0.27366123732975828


def foreign(action: str, result: Any, *operands: Any) -> Any:
    """An `ir.Foreign` step. A string stands for the address of the C function of that name, which "address" gives."""
    raise NotImplementedError


def _next(s: Any, function: int, result: Any) -> Any:
    return foreign("call", result, foreign("load", int, s.bitgen + function), foreign("load", int, s.bitgen))


def _draw(s: Any, name: str, *parameters: Any) -> Any:
    return foreign("call", float, name, s.bitgen, *parameters)


def _libm(name: str, x: float) -> Any:
    return foreign("call", float, name, x)


def _not_negative(name: str, value: Any) -> float:
    if math.copysign(1.0, value) < 0 and not math.isnan(value):
        raise ValueError(name + " < 0")
    return float(value)


def _width(low: Any, high: Any) -> float:
    width = float(high) - float(low)
    if not math.isfinite(width):
        raise OverflowError("high - low range exceeds valid bounds")
    return width


def _bounds(low: Any, high: Any, endpoint: Any) -> Any:
    """The least integer, and how far above it the greatest lies, modulo 2**64."""
    first, last = (0, int(low)) if high is None else (int(low), int(high))
    if first > last or (first == last and not endpoint):
        raise ValueError("high <= 0" if first == 0 else "low >= high")
    return np.int64(first), np.int64(last) - np.int64(first) - (0 if endpoint else 1)


def _size(a: Any) -> Any:
    size = int(a) if isinstance(a, (int, np.integer)) else len(a)
    if size <= 0:
        raise ValueError("a cannot be empty unless no samples are taken")
    return size


def _chosen(a: Any, place: Any) -> Any:
    return int(place) if isinstance(a, (int, np.integer)) else np.asarray(a)[place]


def _keep_spare(s: Any, value: float, is_set: int) -> None:
    foreign("store", None, s.spare + _SPARE, value)
    foreign("store", None, s.spare + _HAS_SPARE, np.int32(is_set))


def _normal(s: Any, make_pair: Any) -> Any:
    if foreign("load", np.int32, s.spare + _HAS_SPARE):
        value = foreign("load", float, s.spare + _SPARE)
        _keep_spare(s, 0.0, 0)
    else:
        value, spare = make_pair(s)
        _keep_spare(s, spare, 1)
    return value


def _ziggurat(s: Any) -> Any:
    """Marsaglia and Tsang's method. NumPy's own branches on the sign, and so takes three times as long."""
    while True:
        bits = _next(s, _NEXT_UINT64, np.int64)
        layer, size = int(bits & 255), int(bits >> 9 & 2**52 - 1)
        row = foreign("address", int, "ziggurat") + 8 * layer
        x = math.copysign(size * foreign("load", float, row + 2048), -float(bits & 256) + 1)
        if size < foreign("load", int, row):
            return x
        while layer == 0:
            x = -_INVERSE_TAIL * _libm("log1p", -_unit(s))
            if -2.0 * _libm("log1p", -_unit(s)) > x * x:
                return -(_TAIL + x) if size & 256 else _TAIL + x
        low, high = foreign("load", float, row + 4096), foreign("load", float, row + 4088)
        if (high - low) * _unit(s) + low < _libm("exp", -0.5 * x * x):
            return x


def _polar_pair(s: Any) -> Any:
    """Marsaglia's polar method."""
    while True:
        x, y = 2.0 * _unit(s) - 1.0, 2.0 * _unit(s) - 1.0
        square = x * x + y * y
        if 0.0 < square < 1.0:
            factor = math.sqrt(-2.0 * _libm("log", square) / square)
            return factor * y, factor * x


def _box_muller_pair(s: Any) -> Any:
    angle = _unit(s) * math.tau
    radius = math.sqrt(-2.0 * _libm("log", 1.0 - _unit(s)))
    return _libm("cos", angle) * radius, _libm("sin", angle) * radius


def _unit(s: Any) -> Any:
    return _next(s, _NEXT_DOUBLE, float)


def _up_to(s: Any, last: Any) -> Any:
    """Masked rejection. Written out for 32 bits, as the mask is then made once for a whole loop."""
    if not 0 < last < 2**32:
        return foreign("call", int, "random_interval", s.bitgen, last)
    mask = 0xFFFFFFFF >> (32 - int(last).bit_length())
    while True:
        value = int(_next(s, _NEXT_UINT32, np.uint32)) & mask
        if value <= last:
            return value


def _below(s: Any, stop: Any) -> Any:
    """As Python draws an integer: as many bits as `stop` has, until they give a smaller number."""
    bits = int(stop).bit_length()
    while True:
        if (value := _bits(s, bits)) < stop:
            return value


def _bits(s: Any, count: int) -> Any:
    """From 1 to 63 of them."""
    value = int(_next(s, _NEXT_UINT32, np.uint32)) >> max(32 - count, 0)
    if count > 32:
        value |= int(_next(s, _NEXT_UINT32, np.uint32)) >> (64 - count) << 32
    return value


def _shuffle(x: Any, up_to: Any) -> None:
    """Fisher and Yates's."""
    for i in range(len(x) - 1, 0, -1):
        j = up_to(i)
        x[i], x[j] = x[j], x[i]


class _NumPys:
    random = _unit

    def shuffle(self, x: Any) -> None:
        _shuffle(x, lambda last: _up_to(self, last))


class Generator(_NumPys):
    def uniform(self, low: Any = 0.0, high: Any = 1.0) -> Any:
        return _draw(self, "random_uniform", float(low), _not_negative("high - low", _width(low, high)))

    def standard_normal(self) -> Any:
        return _ziggurat(self) if _ROUNDS_EACH_STEP else _draw(self, "random_standard_normal")

    def normal(self, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        if _ROUNDS_EACH_STEP:
            return float(loc) + _not_negative("scale", scale) * _ziggurat(self)
        return _draw(self, "random_normal", float(loc), _not_negative("scale", scale))

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0) -> Any:
        return _draw(self, "random_lognormal", float(mean), _not_negative("sigma", sigma))

    def standard_exponential(self) -> Any:
        return _draw(self, "random_standard_exponential")

    def exponential(self, scale: Any = 1.0) -> Any:
        return _draw(self, "random_exponential", _not_negative("scale", scale))

    def gamma(self, shape: Any, scale: Any = 1.0) -> Any:
        return _draw(self, "random_gamma", _not_negative("shape", shape), _not_negative("scale", scale))

    def integers(self: Any, low: Any, high: Any = None, *, endpoint: Any = False) -> Any:
        first, reach = _bounds(low, high, endpoint)
        return foreign("call", np.int64, "random_bounded_uint64", self.bitgen, first, reach, 0, 0)

    def choice(self, a: Any) -> Any:
        return _chosen(a, Generator.integers(self, _size(a)))


class RandomState(_NumPys):
    rand = random_sample = _unit

    def uniform(self, low: Any = 0.0, high: Any = 1.0) -> Any:
        return _draw(self, "random_uniform", float(low), _width(low, high))

    def standard_normal(self) -> Any:
        return _normal(self, _polar_pair)

    randn = standard_normal

    def normal(self, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        return float(loc) + _not_negative("scale", scale) * _normal(self, _polar_pair)

    def exponential(self, scale: Any = 1.0) -> Any:
        return _not_negative("scale", scale) * -_libm("log", 1.0 - _unit(self))

    def randint(self, low: Any, high: Any = None) -> Any:
        first, reach = _bounds(low, high, False)
        return int(first + _up_to(self, reach))

    def choice(self, a: Any) -> Any:
        return _chosen(a, _up_to(self, _size(a) - 1))


class Random:
    random, getrandbits = _unit, _bits

    def uniform(self, a: Any, b: Any) -> Any:
        return a + (b - a) * _unit(self)

    def gauss(self, mu: Any = 0.0, sigma: Any = 1.0) -> Any:
        return mu + _normal(self, _box_muller_pair) * sigma

    def expovariate(self, lambd: Any) -> Any:
        return -_libm("log", 1.0 - _unit(self)) / lambd

    def randrange(self, start: Any, stop: Any = None) -> Any:
        options = range(start) if stop is None else range(start, stop)
        if len(options) == 0:
            raise ValueError("empty range for randrange()")
        return options.start + _below(self, len(options))

    def randint(self, a: Any, b: Any) -> Any:
        return Random.randrange(self, a, b + 1)

    def choice(self, seq: Any) -> Any:
        if len(seq) == 0:
            raise IndexError("Cannot choose from an empty sequence")
        return seq[_below(self, len(seq))]

    def shuffle(self, x: Any) -> None:
        _shuffle(x, lambda last: _below(self, last + 1))

"""Writes offload/ir/maths/coefficients.py. Run it from the project's root; it needs mpmath.

Each polynomial is the shortest that meets its tolerance. It is a weighted least-squares fit at Chebyshev nodes, which
Lawson's reweighting brings close to minimax. The coefficients are rounded one at a time, lowest first, and the rest are
fitted again to make up for each rounding.
"""

import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import mpmath as mp

mp.mp.prec = 400
OUTPUT = Path("offload/ir/maths/coefficients.py")
# For each size of float, the bits of its significand and its greatest exponent.
FORMATS = {32: (24, 128), 64: (53, 1024)}
NODES, REWEIGHTINGS = 120, 12
# The parameters of CPython's `gamma` and `lgamma`.
LANCZOS_TERMS, LANCZOS_G = 13, 6.024680040776729583740234375

Function = Callable[[mp.mpf], mp.mpf]


def rounded(value: mp.mpf, bits: int) -> float:
    with mp.workprec(bits):
        return float(+value)


def split(value: mp.mpf, *widths: int) -> tuple[float, ...]:
    """Floats with this many bits each, whose sum is close to the value."""
    parts: list[float] = []
    for bits in widths:
        parts.append(rounded(value - mp.fsum(parts), bits))
    return tuple(parts)


@dataclass(frozen=True)
class Fit:
    """An error in `function` counts `weight` times in the result, and may reach 2**-(precision + `guard_bits`) there.

    The first `pairs` coefficients have twice the precision, and take two places each.
    """

    function: Function
    low: float
    high: float
    weight: Function
    guard_bits: float
    pairs: int = 0

    def solve(self, precision: int) -> tuple[float, ...]:
        middle, radius = (mp.mpf(self.high) + self.low) / 2, (mp.mpf(self.high) - self.low) / 2
        xs = [middle + radius * mp.cospi((k + mp.mpf(0.5)) / NODES) for k in range(NODES)]
        ys, weights = [self.function(x) for x in xs], [abs(self.weight(x)) for x in xs]
        tolerance = mp.mpf(2) ** -(precision + self.guard_bits)

        def errors(coefficients: list[mp.mpf]) -> list[mp.mpf]:
            values = (mp.fdot(coefficients, (x**k for k in range(len(coefficients)))) for x in xs)
            return [abs(value - y) * weight for value, y, weight in zip(values, ys, weights)]

        for count in range(self.pairs + 1, 40):
            shares = [weight**2 for weight in weights]
            if max(errors(_least_squares(xs, ys, shares, count, []))) > 8 * tolerance:
                continue
            for _ in range(REWEIGHTINGS):
                shares = [s * e for s, e in zip(shares, errors(_least_squares(xs, ys, shares, count, [])))]
            parts: list[tuple[float, ...]] = []
            for k in range(count):
                wanted = _least_squares(xs, ys, shares, count, [mp.fsum(part) for part in parts])[k]
                parts.append(split(wanted, *[precision] * (2 if k < self.pairs else 1)))
            if max(errors([mp.fsum(part) for part in parts])) <= tolerance:
                return tuple(number for part in parts for number in part)
        raise ArithmeticError(f"no polynomial meets the tolerance of {self}")


def _least_squares(
    xs: list[mp.mpf], ys: list[mp.mpf], shares: list[mp.mpf], count: int, fixed: list[mp.mpf]
) -> list[mp.mpf]:
    """`count` coefficients that start with those `fixed`, by the normal equations."""
    moments, targets, terms = [], [], shares
    for _ in range(2 * count - 1):
        moments.append(mp.fsum(terms))
        targets.append(mp.fdot(terms, ys))
        terms = [term * x for term, x in zip(terms, xs)]
    free = range(len(fixed), count)
    matrix = mp.matrix([[moments[i + j] for j in free] for i in free])
    return [*fixed, *mp.lu_solve(matrix, [targets[i] - mp.fdot(fixed, moments[i:]) for i in free])]


def odd_tail(function: Function, first: int = 1) -> Function:
    """P, where function(x) = first * x + x**3 P(x**2)."""
    return lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - first) / z


def approach(gap: Function, start: float, stop: float, first: float) -> Fit:
    def root(t: mp.mpf) -> mp.mpf:
        return mp.root(gap(start + t) / first, 16)

    return Fit(lambda t: root(t) - 1, 0, stop - start, lambda t: 16 * first * root(t) ** 15, 3)


def scaled_erfc(t: mp.mpf) -> mp.mpf:
    x = 4 * (1 + t) / (1 - t)
    return (x + 0.5) * mp.exp(x * x) * mp.erfc(x)


# The intervals are a little wider than the exact ones, as the reductions round.
_LN2_HALF, _QUARTER_TURN_SQUARED = 0.3467, 0.64
_SIN = odd_tail(mp.sin)
FITS = {
    "EXP": (
        "exp(r) = 1 + r + r**2 P(r)",
        Fit(lambda r: (mp.expm1(r) - r) / r**2, -_LN2_HALF, _LN2_HALF, lambda r: r**2 / mp.exp(r), 3.5),
    ),
    "EXPM1": (
        "exp(r) = 1 + r + r**2 / 2 + r**3 P(r)",
        Fit(lambda r: (mp.expm1(r) - r - r**2 / 2) / r**3, -_LN2_HALF, _LN2_HALF, lambda r: r**2, 5),
    ),
    "LOG": (
        "log(1 + f) = f - f**2 / 2 + f**3 P(f)",
        Fit(lambda f: (mp.log1p(f) - f + f**2 / 2) / f**3, -0.293, 0.4143, lambda f: f**3 / mp.log1p(f), 4.5),
    ),
    "PRECISE_LOG": (
        "2 atanh(s) = 2 s + s**3 P(s**2); P starts with a pair",
        Fit(odd_tail(lambda s: 2 * mp.atanh(s), 2), 0, 0.02944, lambda z: z / 2, 13, pairs=1),
    ),
    "SIN": ("sin(r) = r + r**3 P(r**2)", Fit(_SIN, 0, _QUARTER_TURN_SQUARED, lambda z: z, 3)),
    "PRECISE_SIN": ("The same; P starts with a pair", Fit(_SIN, 0, _QUARTER_TURN_SQUARED, lambda z: z, 8, pairs=1)),
    "COS": (
        "cos(r) = 1 - r**2 / 2 + r**4 P(r**2)",
        Fit(lambda z: (mp.cos(mp.sqrt(z)) - 1 + z / 2) / z**2, 0, _QUARTER_TURN_SQUARED, lambda z: z**2, 5),
    ),
    "ASIN": ("asin(s) = s + s**3 P(s**2)", Fit(odd_tail(mp.asin), 0, 0.25, lambda z: z, 4)),
    "ATAN": ("atan(t) = t + t**3 P(t**2)", Fit(odd_tail(mp.atan), 0, 0.25, lambda z: z, 4)),
    "SMALL_ERF": (
        "erf(x) = x + x P(x**2), below 7/8",
        Fit(lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1, 0, 49 / 64, lambda z: 1, 3),
    ),
    "LARGE_ERF": ("erfc(7/8 + t) = 55/256 (1 + P(t))**16, up to erfc(6)", approach(mp.erfc, 7 / 8, 6, 55 / 256)),
    "SMALL_TANH": ("tanh(x) = x + x**3 P(x**2), below 1", Fit(odd_tail(mp.tanh), 0, 1, lambda z: z, 3)),
    "LARGE_TANH": (
        "1 - tanh(1 + t) = 61/256 (1 + P(t))**16, up to tanh(9.1)",
        approach(lambda x: 1 - mp.tanh(x), 1, 9.1, 61 / 256),
    ),
    "ERFC": (
        "erfc(x) = exp(-x**2) P(t) / (x + 1/2), where t = (x - 4) / (x + 4); P starts with three pairs",
        Fit(scaled_erfc, -0.78, 0.75, lambda t: 2, 4, pairs=3),
    ),
}
# The tables that one size of float alone needs.
ONLY = {"SMALL_ERF": 64, "LARGE_ERF": 64, "ERFC": 64, "SMALL_TANH": 32, "LARGE_TANH": 32}


def two_over_pi(precision: int, greatest: int) -> tuple[float, ...]:
    with mp.workprec(2 * greatest + 8 * precision):
        places = range(1, greatest // precision + 6)
        return tuple(float(mp.floor(mp.ldexp(2 / mp.pi, k * precision)) % 2**precision) for k in places)


def lanczos() -> tuple[list[float], list[float]]:
    """Lanczos's approximation is exact at the first integers, which determines its numerator."""
    bottom = [1]
    for k in range(LANCZOS_TERMS - 1):
        bottom = [k * a + b for a, b in zip([*bottom, 0], [0, *bottom])]
    xs = [mp.mpf(k + 1) for k in range(LANCZOS_TERMS)]
    ys = [mp.gamma(x + LANCZOS_TERMS - 1) * mp.exp(y := x + LANCZOS_G - 0.5) / y ** (x - 0.5) for x in xs]
    top = mp.lu_solve(mp.matrix([[x**k for k in range(LANCZOS_TERMS)] for x in xs]), ys)
    return [float(c) for c in top], [float(c) for c in bottom]


def tables() -> Iterator[tuple[str, str, object]]:
    def each(make: Callable[[int], object]) -> dict[int, object]:
        return {size: make(precision) for size, (precision, _) in FORMATS.items()}

    yield "LN2", "Constants as sums of floats", each(lambda p: split(mp.ln2, p, p))
    yield "LOG2_E", "", each(lambda p: split(1 / mp.ln2, p, p))
    yield "LOG10_E", "", each(lambda p: split(1 / mp.ln10, p, p))
    yield "HALF_PI", "", each(lambda p: split(mp.pi / 2, p, p, p))
    yield "SHORT_LN2", "A small integer times the first part is exact", each(lambda p: split(mp.ln2, p - 11, p))
    yield "SHORT_LOG10_2", "", each(lambda p: split(mp.log10(2), p - 11, p))
    yield "SHORT_QUARTER_PI", "", each(lambda p: split(mp.pi / 4, p - 2, p))
    digits = {size: two_over_pi(*limits) for size, limits in FORMATS.items()}
    yield "TWO_OVER_PI", "Its digits after the point, in base 2**precision", digits
    root = Fit(lambda m: 1 / mp.cbrt(m), 0.5, 4, mp.cbrt, -16)
    yield "INVERSE_CBRT", "m**(-1/3) from 1/2 to 4, to 8 bits", each(lambda p: root.solve(24))
    for name, (comment, fit) in FITS.items():
        yield name, comment, {size: fit.solve(FORMATS[size][0]) for size in FORMATS if ONLY.get(name, size) == size}
    top, bottom = lanczos()
    yield "LANCZOS_G", "gamma(x) = y**(x - 1/2) exp(-y) TOP(x) / BOTTOM(x), where y = x + g - 1/2", LANCZOS_G
    yield "LANCZOS_TOP", "", {64: tuple(top)}
    yield "LANCZOS_BOTTOM", "", {64: tuple(bottom)}


def main() -> None:
    lines = [
        '"""Written by tools/fit_coefficients.py. Tables go by the size of float, and list the lowest power first."""'
    ]
    for name, comment, value in tables():
        lines += ["", f"# {comment}."] * bool(comment) + [f"{name} = {value!r}"]
    OUTPUT.write_text("\n".join([*lines, ""]))
    subprocess.run([sys.executable, "-m", "ruff", "format", OUTPUT], check=True)


if __name__ == "__main__":
    main()

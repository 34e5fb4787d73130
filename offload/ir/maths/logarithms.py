"""Logarithms and inverse hyperbolic functions.

Each writes x = 2**k (1 + f), with 1 + f within a factor of sqrt(2) of 1.
"""

import math
from collections.abc import Callable

from offload.ir.maths import coefficients
from offload.ir.maths.pairs import Pair, fast_two_sum, paired_polynomial, two_fma, two_product, two_sum
from offload.ir.maths.routines import Cases, Formula
from offload.ir.maths.terms import Table, Term, apply, copysign, fma, polynomial, where

# Beyond this, 1 is lost beside x**2 in either type.
_LARGE = 2.0**32


def is_positive_normal(x: Term) -> Term:
    least = 1 << x.fraction_bits
    return x.bits - least < x.like(math.inf).bits - least


def split(x: Term, least: float = math.sqrt(0.5)) -> tuple[Term, Term]:
    """k and m, where a positive normal x = 2**k m, and m is from `least` to below twice that."""
    start, large = x.like(least).bits, x.like(2.0**x.fraction_bits)
    moved = x.bits + (x.like(1.0).bits - start)
    k = (moved >> x.fraction_bits | large.bits).as_float - (large + x.bias)
    return k, ((moved & (1 << x.fraction_bits) - 1) + start).as_float


def split_safely(x: Term, least: float = math.sqrt(0.5)) -> tuple[Term, Term]:
    """The same for subnormals too."""
    tiny = x < 2.0 ** (1 - x.bias)
    k, m = split(where(tiny, x * 2.0**x.size, x), least)
    return where(tiny, k - x.size, k), m


def _small_log1p(f: Term) -> Pair:
    head = two_fma(-0.5 * f, f, f)
    return Pair(head.high, fma(f * f * f, polynomial(f, f.constants(coefficients.LOG)), head.low))


def _plus_multiple(small: Pair, k: Term, table: Table) -> Pair:
    unit = Pair.constant(table, k)
    return Pair(small.high, fma(k, unit.low, small.low)).after(k * unit.high)


def precise_log(k: Term, m: Term) -> Pair:
    """log(2**k m), with about 11 more bits than a float, from log(m) = 2 atanh((m - 1) / (m + 1))."""
    f = m - 1.0
    bottom = fast_two_sum(m.like(2.0), f)
    inverse = 1.0 / bottom.high
    quotient = f * inverse
    s = Pair(quotient, fma(-quotient, bottom.low, fma(-quotient, bottom.high, f)) * inverse)
    square = s * s
    tail = square * s * paired_polynomial(square, m.constants(coefficients.PRECISE_LOG), 1)
    return _plus_multiple(tail.after(2.0 * s.high).nudged(2.0 * s.low), k, coefficients.SHORT_LN2).normalised


def _logarithm(combine: Callable[[Term, Pair], Pair]) -> Formula:
    """`combine` gives the result from k and log(1 + f)."""

    def finish(k: Term, m: Term) -> Term:
        return combine(k, _small_log1p(m - 1.0)).value

    def unusual(x: Term) -> Term:
        special = where(x.equals(0), -math.inf, where(x < 0, math.nan, x))
        return where((x > 0) & (x < math.inf), finish(*split_safely(x)), special)

    return lambda x: Cases(finish(*split(x))).unless(~is_positive_normal(x), unusual)


log = _logarithm(lambda k, rest: _plus_multiple(rest, k, coefficients.SHORT_LN2))
log2 = _logarithm(lambda k, rest: (rest * Pair.constant(coefficients.LOG2_E, k)).after(k))
log10 = _logarithm(
    lambda k, rest: _plus_multiple(
        rest.normalised * Pair.constant(coefficients.LOG10_E, k), k, coefficients.SHORT_LOG10_2
    )
)


def _log1p(x: Term, low: Term | None = None) -> Term:
    """log(1 + x + low), where `low` is less than an ulp of x. If k is 0, then f is x itself."""
    whole = two_sum(x, 1.0)
    k, m = split(whole.high)
    lost = where(k.equals(0), 0.0, whole.low)
    small = _small_log1p(where(k.equals(0), x, m - 1.0)).nudged((lost if low is None else lost + low) / whole.high)
    return _plus_multiple(small, k, coefficients.SHORT_LN2).value


def _log1p_of_pair(x: Pair) -> Term:
    return _log1p(x.normalised.high, x.normalised.low)


def log1p(x: Term) -> Cases:
    return Cases(copysign(_log1p(x), x)).unless(~is_positive_normal(x + 1.0), lambda x: apply("log", x + 1.0))


def _log_of_twice(x: Term) -> Term:
    k, m = split(x)
    value = _plus_multiple(_small_log1p(m - 1.0), k + 1.0, coefficients.SHORT_LN2).value
    return where(x < 1, math.nan, where(x < math.inf, value, x))


def asinh(x: Term) -> Cases:
    size = abs(x)
    root = (two_product(size, size) + 1.0).sqrt()
    value = _log1p_of_pair(two_sum(root.high, -1.0).nudged(root.low) + size)
    return Cases(copysign(value, x)).unless(~(size < _LARGE), lambda x: copysign(_log_of_twice(abs(x)), x))


def acosh(x: Term) -> Cases:
    root = (two_product(x, x) + -1.0).sqrt()
    value = _log1p_of_pair(root + fast_two_sum(x, x.like(-1.0)))
    return Cases(value).unless(~((x >= 1) & (x < _LARGE)), _log_of_twice)


def atanh(x: Term) -> Term:
    size = abs(x)
    value = 0.5 * _log1p_of_pair(Pair.of(2.0 * size) / fast_two_sum(x.like(1.0), -size))
    return copysign(where(size < 1, value, where(size.equals(1), x.like(math.inf), math.nan)), x)

"""Error and gamma functions, in float64.

CPython has its own `gamma` and `lgamma`, by Lanczos's approximation, and near the zeros of `lgamma` its rounding errors
are all that is left. So these two round in the same places, and use kernels that nearly always give the nearest float,
as the C library does for CPython.
"""

import math
from functools import reduce

from offload.ir.maths import coefficients
from offload.ir.maths.coefficients import LANCZOS_G
from offload.ir.maths.exponentials import approach_to_one, precise_exp
from offload.ir.maths.logarithms import precise_log, split
from offload.ir.maths.pairs import Pair, paired_polynomial, two_product, two_sum
from offload.ir.maths.routines import Cases
from offload.ir.maths.terms import Table, Term, apply, at_most, copysign, fma, horner, polynomial, where
from offload.ir.maths.trigonometry import precise_small_sin, small_cos

# Below this, gamma(x) is 1 / x.
_TINY = 1e-20
# The last integer whose gamma is a float.
_LAST_EXACT = 23


def _series(x: Term, table: Table) -> Term:
    """The first terms are large, and round least by Horner's rule."""
    terms = x.constants(table)
    return horner(x, [*terms[:3], polynomial(x, terms[3:])])


def _small_erf_excess(x: Term) -> Term:
    """erf(x) / x - 1."""
    return _series(x * x, coefficients.SMALL_ERF)


def erf(x: Term) -> Term:
    size = abs(x)
    large = approach_to_one(_series(at_most(size, 6.0) - 7 / 8, coefficients.LARGE_ERF), 55 / 256)
    return copysign(where(size < 7 / 8, fma(size, _small_erf_excess(size), size), large), x)


def erfc(x: Term) -> Term:
    size = at_most(abs(x), 28.0)
    t = two_sum(size, -4.0) / two_sum(size, 4.0)
    factor = paired_polynomial(t.normalised, x.constants(coefficients.ERFC), 3) / two_sum(size, 0.5)
    square = two_product(size, -size)
    k, m = precise_exp(square.high, square.low)
    tail = m.normalised * factor
    high, low = k.scale_safely(tail.high), k.scale_safely(tail.low)
    large = where(x < 0, Pair(-high, -low).after(x.like(2.0)).value, k.scale_safely(tail.value))
    head = two_sum(-x, 1.0)
    return where(size < 0.5, head.high + fma(-x, _small_erf_excess(x), head.low), large)


def _log(x: Term) -> Term:
    return precise_log(*split(x)).high


def _lanczos_sum(x: Term) -> Term:
    """A ratio of polynomials: in x where that is small, and otherwise in 1 / x."""

    def side(terms: list[Term]) -> Term:
        rising = reduce(lambda total, c: total * x + c, reversed(terms))
        return where(x < 5, rising, reduce(lambda total, c: total / x + c, terms))

    return side(x.constants(coefficients.LANCZOS_TOP)) / side(x.constants(coefficients.LANCZOS_BOTTOM))


def _sin_pi(x: Term) -> Term:
    """sin(pi x), for x > 0."""
    turn = x - 2.0 * apply("floor", 0.5 * x)
    quarters = apply("floor", 2.0 * turn + 0.5)
    r = Pair.of(math.pi * (turn - 0.5 * quarters))
    value = where(quarters.equals(1) | quarters.equals(3), small_cos(r).value, precise_small_sin(r).value)
    return where(quarters.equals(2) | quarters.equals(3), -value, value)


def _is_whole(x: Term) -> Term:
    return apply("floor", x).equals(x)


def _gamma(x: Term, *, reflected: bool) -> Term:
    size, shift = at_most(abs(x), 200.0), LANCZOS_G - 0.5
    y = size + shift
    error = where(size > shift, (y - size) - shift, (y - shift) - size) * LANCZOS_G / y
    k, m = precise_exp(y)
    growth, series = k.scale(m.value), _lanczos_sum(size)
    # A large power would overflow, so it comes as two factors.
    power = apply("pow", y, where(size < 140, size - 0.5, 0.5 * size - 0.25))
    again = where(size < 140, 1.0, power)
    if reflected:
        value = -math.pi / _sin_pi(abs(x)) / size * growth / series
        return (value - error * value) / power / again
    value = series / growth
    return (value + error * value) * power * again


def tgamma(x: Term) -> Cases:
    def factorial(x: Term) -> Term:
        wholes = range(2, _LAST_EXACT + 1)
        return reduce(lambda rest, n: where(x.equals(n), float(math.factorial(n - 1)), rest), wholes, x)

    def near_or_below_zero(x: Term) -> Term:
        return where(abs(x) < _TINY, 1.0 / x, where(_is_whole(x), math.nan, _gamma(x, reflected=True)))

    cases = Cases(_gamma(x, reflected=False)).unless(_is_whole(x) & (x <= _LAST_EXACT), factorial)
    return cases.unless(x < _TINY, near_or_below_zero)


def _log_gamma(x: Term) -> Term:
    return (_log(_lanczos_sum(x)) - LANCZOS_G) + (x - 0.5) * (_log(x + LANCZOS_G - 0.5) - 1.0)


def lgamma(x: Term) -> Cases:
    def unusual(x: Term) -> Term:
        size = abs(x)
        reflected = math.log(math.pi) - _log(abs(_sin_pi(size))) - _log(size) - _log_gamma(size)
        return where(_is_whole(x), math.inf, where(size >= _TINY, reflected, -apply("log", size)))

    value = where(x.equals(1) | x.equals(2), 0.0, _log_gamma(x))
    return Cases(value).unless(~((x >= _TINY) & (x < math.inf)), unusual)

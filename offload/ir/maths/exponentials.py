"""Exponential and hyperbolic functions. Each writes x = k ln 2 + r, so that exp(x) = 2**k exp(r) with a small r."""

import math

from offload.ir.maths import coefficients
from offload.ir.maths.pairs import Pair, fast_two_sum, two_fma, two_sum
from offload.ir.maths.routines import Cases
from offload.ir.maths.terms import (
    Term,
    Whole,
    apply,
    at_least,
    at_most,
    copysign,
    fma,
    horner,
    nearest,
    polynomial,
    where,
)

_LN2 = math.log(2.0)
# Beyond this, exp(-x) is lost beside 1 in either type.
_ONE_SIDED = 45.0


def normal_limit(x: Term) -> float:
    """Up to this size of x, exp(x) is a normal float."""
    return (x.bias - 1.5) * _LN2


def zero_limit(x: Term) -> float:
    """From this size of x, exp(x) rounds to zero or to infinity."""
    return (x.bias + x.fraction_bits + 0.1) * _LN2


def clamped(x: Term, limit: float) -> Term:
    return at_least(at_most(x, limit), -limit)


def _reduce(x: Term, low: Term | None = None) -> tuple[Whole, Pair]:
    k, ln2 = nearest(x, 1 / _LN2), Pair.constant(coefficients.LN2, x)
    rest = k.value * -ln2.low if low is None else fma(k.value, -ln2.low, low)
    return k, Pair(fma(k.value, -ln2.high, x), rest)


def _small_exp(r: Pair) -> Term:
    whole = r.value
    head = r.after(whole.like(1.0))
    return head.high + fma(whole * whole, polynomial(whole, whole.constants(coefficients.EXP)), head.low)


def _small_expm1(r: Pair) -> Pair:
    x = r.high
    head = two_fma(0.5 * x, x, x)
    tail = fma(x * x * x, polynomial(x, x.constants(coefficients.EXPM1)), head.low)
    return Pair(head.high, fma(r.low, head.high + tail, r.low) + tail)


def precise_exp(x: Term, low: Term | None = None) -> tuple[Whole, Pair]:
    """k and m, where exp(x + low) = 2**k m. The rounded m is nearly always the nearest float."""
    k, r = _reduce(x, low)
    return k, _small_expm1(r).after(x.like(1.0))


def _exp(x: Term) -> tuple[Whole, Term]:
    if x.size == 64:
        k, r = _reduce(x)
        return k, _small_exp(r)
    # Four operations fewer, for 0.2 ulp more. There is no nearest float to agree with: NumPy's own is 2 ulp off.
    k, ln2, one = nearest(x, 1 / _LN2), Pair.constant(coefficients.LN2, x), x.like(1.0)
    rest = fma(k.value, -ln2.low, fma(k.value, -ln2.high, x))
    return k, horner(rest, [one, one, *x.constants(coefficients.EXP)])


def exp(x: Term) -> Cases:
    def extreme(x: Term) -> Term:
        k, m = _exp(clamped(x, zero_limit(x)))
        return k.scale_safely(m)

    k, m = _exp(x)
    # Zeros are common, as in a masked softmax.
    is_zero = x < -zero_limit(x)
    return Cases(where(is_zero, 0.0, k.scale(m))).unless(~(is_zero | (abs(x) < normal_limit(x))), extreme)


def exp2(x: Term) -> Cases:
    def parts(x: Term) -> tuple[Whole, Term]:
        k = nearest(x)
        return k, _small_exp(Pair.constant(coefficients.LN2, x) * (x - k.value))

    def extreme(x: Term) -> Term:
        k, m = parts(clamped(x, zero_limit(x) / _LN2))
        return k.scale_safely(m)

    k, m = parts(x)
    return Cases(k.scale(m)).unless(~(abs(x) < normal_limit(x) / _LN2), extreme)


def _expm1(x: Term) -> Pair:
    k, r = _reduce(x)
    offset = two_sum(k.power_of_two, -1.0)
    return _small_expm1(r).scaled(k.power_of_two).after(offset.high).nudged(offset.low)


def expm1(x: Term) -> Cases:
    value = copysign(_expm1(at_least(x, -_ONE_SIDED)).value, x)
    return Cases(value).unless(x > _ONE_SIDED, lambda x: apply("exp", x))


def _half_exp(x: Term) -> Term:
    k, m = precise_exp(at_most(abs(x), zero_limit(x)))
    return k.scale_safely(0.5 * m.value)


def sinh(x: Term) -> Cases:
    e = _expm1(abs(x))
    twice = (e / (e + 1.0)).after(e.high).nudged(e.low)
    return Cases(copysign(0.5 * twice.value, x)).unless(abs(x) > _ONE_SIDED, lambda x: copysign(_half_exp(x), x))


def cosh(x: Term) -> Cases:
    k, m = precise_exp(abs(x))
    e = m.scaled(k.power_of_two).normalised
    inverse = 1.0 / e.high
    error = fma(-inverse, e.low, fma(-inverse, e.high, 1.0))
    twice = fast_two_sum(e.high, inverse).nudged(fma(inverse, error, e.low))
    return Cases(0.5 * twice.value).unless(abs(x) > _ONE_SIDED, _half_exp)


def approach_to_one(excess: Term, gap: float) -> Term:
    """1 - gap (1 + excess)**16. The 16th root of a tail that falls exponentially is nearly a polynomial."""
    for _ in range(4):
        excess = fma(excess, excess, excess + excess)
    return fma(excess, -gap, 1.0 - gap)


def tanh(x: Term) -> Term:
    if x.size == 32:
        small = fma(x * x * x, polynomial(x * x, x.constants(coefficients.SMALL_TANH)), x)
        # As two chains, the even and odd terms would cancel, and cost the last bit.
        large = approach_to_one(horner(at_most(abs(x), 9.1) - 1.0, x.constants(coefficients.LARGE_TANH)), 61 / 256)
        return copysign(where(abs(x) < 1, small, large), x)
    # e / (e + 2), where e = exp(2 x) - 1. Where 2**k - 1 rounds, the error cancels in the quotient.
    k, r = _reduce(at_most(2.0 * abs(x), _ONE_SIDED))
    e = _small_expm1(r).scaled(k.power_of_two).after(k.power_of_two - 1.0)
    return copysign((e / (e + 2.0)).value, x)

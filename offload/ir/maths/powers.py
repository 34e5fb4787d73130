"""Powers, cube roots and lengths."""

import math
import operator
from collections.abc import Callable
from functools import reduce

from offload.ir.maths import coefficients
from offload.ir.maths.exponentials import clamped, normal_limit, precise_exp, zero_limit
from offload.ir.maths.logarithms import is_positive_normal, precise_log, split, split_safely
from offload.ir.maths.pairs import Pair, two_product
from offload.ir.maths.routines import Cases
from offload.ir.maths.terms import Term, apply, copysign, fma, has_sign_bit, horner, nearest, rough_reciprocal, where


def _if_finite(plain: Term, corrected: Term) -> Term:
    """The correction of a product that overflows is NaN."""
    return where(abs(plain) < math.inf, corrected, plain)


def _cube(x: Term) -> Term:
    square = two_product(x, x)
    return _if_finite(square.high * x, fma(square.high, x, square.low * x))


def _fourth(x: Term) -> Term:
    square = two_product(x, x)
    return _if_finite(square.high * square.high, fma(square.high, square.high, 2.0 * square.high * square.low))


# Exponents for which a few operations give the power. `pow` uses these too, so a constant exponent changes no bit.
SHORT_POWERS: dict[float, Callable[[Term], Term]] = {
    0: lambda x: x.like(1.0),
    1: lambda x: x,
    2: lambda x: x * x,
    3: _cube,
    4: _fourth,
    -1: lambda x: 1.0 / x,
    0.5: lambda x: where(x.equals(-math.inf), math.inf, abs(apply("sqrt", x))),
}


def _short_power(x: Term, y: Term) -> Term:
    return reduce(lambda rest, n: where(y.equals(n), SHORT_POWERS[n](x), rest), SHORT_POWERS, x)


def _is_whole(x: Term) -> Term:
    return apply("trunc", x).equals(x)


def _signed(size: Term, x: Term, y: Term) -> Term:
    """The power of x, given that of its size."""
    signed = where(has_sign_bit(x) & _is_whole(y) & ~_is_whole(0.5 * y), -size, size)
    return where((x < 0) & (x > -math.inf) & ~_is_whole(y), math.nan, signed)


def _extreme_power(x: Term, y: Term) -> Term:
    size = abs(x)
    log = precise_log(*split_safely(size))
    log = Pair(where(size.equals(0), -math.inf, where(size < math.inf, log.high, size)), log.low)
    exponent = log * y
    k, m = precise_exp(
        clamped(exponent.high, zero_limit(x)), where(abs(exponent.high) < zero_limit(x), exponent.low, 0)
    )
    is_one = x.equals(1) | (size.equals(1) & ~y.is_nan)
    return _signed(where(is_one, 1.0, k.scale_safely(m.value)), x, y)


def pow(x: Term, y: Term) -> Cases:
    exponent = precise_log(*split(abs(x))) * y
    k, m = precise_exp(exponent.high, exponent.low)
    # Zeros are common, as in the gamma correction of a picture.
    is_zero = x.equals(0) & (y > 0)
    is_ordinary = is_positive_normal(abs(x)) & (abs(exponent.high) < normal_limit(x))
    is_short = reduce(operator.or_, map(y.equals, SHORT_POWERS))
    cases = Cases(_signed(where(is_zero, 0.0, k.scale(m.value)), x, y))
    return cases.unless(~(is_ordinary | is_zero), _extreme_power).unless(is_short, _short_power)


def cbrt(x: Term) -> Term:
    """Newton's method for m**(-1/3), which needs no division, and a last step from the exact residual."""
    k, fraction = split_safely(abs(x), 1.0)
    third = nearest(k, 1 / 3)
    m = nearest(fma(third.value, -3.0, k)).scale(fraction)
    inverse = horner(m, x.constants(coefficients.INVERSE_CBRT))
    for _ in range(2 if x.size == 32 else 3):
        inverse = fma(inverse * (1 / 3), fma(-(m * inverse), inverse * inverse, 1.0), inverse)
    root = m * (inverse * inverse)
    square = two_product(root, root)
    residual = fma(-square.low, root, fma(-square.high, root, m))
    value = third.scale(fma(residual, inverse * inverse * (1 / 3), root))
    return where((abs(x) > 0) & (abs(x) < math.inf), copysign(value, x), x)


def _length(sides: list[Term]) -> Term:
    """The root of the sum of squares, corrected by the exact residual, where the squares are well within range."""
    total = reduce(Pair.__add__, (two_product(side, side) for side in sides))
    root = apply("sqrt", total.high)
    # The addend keeps the reciprocal of zero finite, and is lost beside any other root.
    inverse = rough_reciprocal(root + 2.0 ** (8 - root.bias))
    for _ in range(2):
        inverse = inverse * fma(-root, inverse, 2.0)
    return fma(fma(-root, root, total.high) + total.low, 0.5 * inverse, root)


def _longest(sides: list[Term]) -> Term:
    return reduce(lambda a, b: where(a < b, b, a), map(abs, sides))


def _range_of_squares(x: Term) -> float:
    return 2.0 ** (x.bias // 2 - x.fraction_bits - 2)


def length(*sides: Term) -> Term:
    """Of a vector of any size. Scaling by a power of two changes no bit of the result."""
    longest = _longest(list(sides))
    k, _ = split_safely(longest)
    down = nearest(-k)
    value = nearest(k).scale_safely(_length([down.scale_safely(side) for side in sides]))
    return where(reduce(operator.or_, (abs(side).equals(math.inf) for side in sides)), math.inf, value)


def hypot(x: Term, y: Term) -> Cases:
    longest, limit = _longest([x, y]), _range_of_squares(x)
    return Cases(_length([x, y])).unless(~(longest <= limit) | ((longest < 1 / limit) & (longest > 0)), length)

"""Trigonometric functions and their inverses. An angle is k quarter turns and a rest r of at most pi / 4."""

import math
from collections.abc import Callable

from offload.ir.maths import coefficients
from offload.ir.maths.pairs import Pair, choose, fast_two_sum, paired_polynomial, two_fma, two_product, two_sum
from offload.ir.maths.routines import Cases, Formula
from offload.ir.maths.terms import (
    Term,
    Whole,
    apply,
    at_most,
    copysign,
    fma,
    has_sign_bit,
    nearest,
    polynomial,
    rough_reciprocal,
    sign_bit,
    where,
)

# Up to this angle, three floats hold enough of pi / 2.
_MODERATE = {32: 2.0**17, 64: 2.0**40}
# The digits of 2 / pi, in base 2**precision, that a huge angle needs.
_DIGITS = 5


def _reduce(angle: Term) -> tuple[Whole, Pair]:
    """Cody and Waite's reduction."""
    k = nearest(angle, 2 / math.pi)
    first, second, third = angle.constants(coefficients.HALF_PI)
    part = two_product(k.value, -second)
    r = fast_two_sum(fma(k.value, -first, angle), part.high)
    return k, r.nudged(fma(k.value, -third, part.low))


def _reduce_huge(angle: Term) -> tuple[Whole, Pair]:
    """Payne and Hanek's reduction: the angle times 2 / pi, without the digits that give whole turns."""
    precision = angle.fraction_bits + 1
    digits = angle.constants(coefficients.TWO_OVER_PI)
    # A barrel shifter finds the digits, as lanes have no cheap way to look them up.
    for step in (1 << n for n in reversed(range((angle.bias // precision - 1).bit_length()))):
        skips = angle >= 2.0 ** (precision * (step + 1) + 1)
        later = [*digits[step:], *digits[:step]]
        digits = [where(skips, a, b) for a, b in zip(later, digits)][: step + _DIGITS - 1]
        angle = where(skips, angle * 2.0 ** (-precision * step), angle)
    products = []
    for digit in digits:
        angle = angle * 2.0**-precision
        products.append(two_product(angle, digit))
    terms = [term for product in products for term in (product.high, product.low)]
    # Up to 62 leading bits of the fraction may cancel, so the sum has three words.
    high = middle = low = angle.like(0.0)
    for place, term in enumerate(terms[:-1]):
        if place < 5:
            total = two_sum(high, fma(apply("rint", 0.25 * term), -4.0, term))
            high, term = total.high, total.low
        total = two_sum(middle, term)
        middle, low = total.high, low + total.low
    k = nearest(high)
    turns = two_sum(high - k.value, middle).nudged(low)
    return k, (turns.normalised * Pair.constant(coefficients.HALF_PI, angle)).normalised


def _cos_head(r: Pair) -> Pair:
    return two_fma(-0.5 * r.high, r.high, 1.0)


def _small_sin(r: Pair) -> Pair:
    x, square = r.high, r.high * r.high
    return Pair(x, fma(square * x, polynomial(square, x.constants(coefficients.SIN)), r.low * _cos_head(r).high))


def precise_small_sin(r: Pair) -> Pair:
    x, square = r.high, two_product(r.high, r.high)
    tail = square * x * paired_polynomial(square, x.constants(coefficients.PRECISE_SIN), 1)
    return tail.after(x).nudged(r.low * _cos_head(r).high)


def small_cos(r: Pair) -> Pair:
    x, square, head = r.high, r.high * r.high, _cos_head(r)
    series = polynomial(square, x.constants(coefficients.COS))
    return Pair(head.high, fma(square * square, series, fma(-x, r.low, head.low)))


def _periodic(finish: Callable[[Term, Term, Pair], Term], small: Callable[[Term], Term] | None = None) -> Formula:
    """`finish` takes x, the bits of k and r, where k and r are those of the size of x. `small` is that for k = 0."""

    def huge(x: Term) -> Term:
        k, r = _reduce_huge(abs(x))
        return finish(x, k.bits, r)

    def formula(x: Term) -> Cases:
        k, r = _reduce(abs(x))
        shortcut = (abs(x) < 0.785, small(x)) if small else None
        return Cases(finish(x, k.bits, r), shortcut=shortcut).unless(abs(x) > _MODERATE[x.size], huge)

    return formula


def _is_even(k: Term) -> Term:
    return (k & 1).equals(0)


def _flipped(value: Term, top_bit: Term) -> Term:
    return (value.bits ^ sign_bit(top_bit)).as_float


def _sin(x: Term, k: Term, r: Pair) -> Term:
    return _flipped(where(_is_even(k), _small_sin(r).value, small_cos(r).value), (k << x.size - 2) ^ x.bits)


def _cos(x: Term, k: Term, r: Pair) -> Term:
    return _flipped(where(_is_even(k), small_cos(r).value, _small_sin(r).value), k + 1 << x.size - 2)


def _tan(x: Term, k: Term, r: Pair) -> Term:
    sine, cosine = precise_small_sin(r), small_cos(r)
    quotient = choose(_is_even(k), sine, cosine) / choose(_is_even(k), cosine, sine)
    return _flipped(quotient.value, (k << x.size - 1) ^ x.bits)


sin = _periodic(_sin, lambda x: copysign(x + x * x * x * polynomial(x * x, x.constants(coefficients.SIN)), x))
cos = _periodic(_cos, lambda x: small_cos(Pair.of(x)).value)
tan = _periodic(_tan)


def _half_arc(x: Term) -> tuple[Term, Pair]:
    """Whether the size of x is over 1/2; and if so half its arccosine, and otherwise its arcsine."""
    size = abs(x)
    is_large = size > 0.5
    rest = fma(size, -0.5, 0.5)
    root = apply("sqrt", rest)
    square, s = where(is_large, rest, size * size), where(is_large, root, size)
    lost = where(is_large, fma(-root, root, rest) * rough_reciprocal(root + root), 0.0)
    return is_large, Pair(s, fma(s * square, polynomial(square, x.constants(coefficients.ASIN)), lost))


def _turned(eighths: Term, arc: Pair, factor: Term) -> Term:
    """So many eighths of a turn, and the arc times an exact factor."""
    unit = Pair.constant(coefficients.SHORT_QUARTER_PI, eighths)
    head = fast_two_sum(eighths * unit.high, arc.high * factor)
    return head.high + fma(arc.low, factor, fma(eighths, unit.low, head.low))


def asin(x: Term) -> Term:
    is_large, arc = _half_arc(x)
    right = Pair.constant(coefficients.HALF_PI, x)
    head = two_fma(arc.high, -2.0, right.high)
    return copysign(where(is_large, head.high + fma(arc.low, -2.0, head.low + right.low), arc.value), x)


def acos(x: Term) -> Term:
    is_large, arc = _half_arc(x)
    eighths = where(is_large, where(x < 0, x.like(4.0), 0.0), 2.0)
    return _turned(eighths, arc, where(is_large, copysign(2.0, x), -copysign(1.0, x)))


def _angle(rise: Term, run: Term, is_backward: Term) -> Term:
    """Of a point with two coordinates that are not negative, or of its mirror image."""
    is_steep = rise > run
    near, far = where(is_steep, run, rise), where(is_steep, rise, run)
    # Close to the diagonal, measure from there.
    is_diagonal = near > 0.5 * far
    top = where(is_diagonal, near - far, near)
    bottom = fast_two_sum(far, where(is_diagonal, near, 0.0))
    t = top / bottom.high
    lost = fma(-t, bottom.low, fma(-t, bottom.high, top)) * rough_reciprocal(fma(top, t, bottom.high))
    arc = Pair(t, fma(t * t * t, polynomial(t * t, t.constants(coefficients.ATAN)), lost))
    eighths = where(is_diagonal, t.like(1.0), where(is_steep, t.like(2.0), 0.0))
    return _turned(where(is_backward, 4.0 - eighths, eighths), arc, where(is_steep ^ is_backward, t.like(-1.0), 1.0))


def atan(x: Term) -> Term:
    return copysign(_angle(at_most(abs(x), 2.0**x.size), x.like(1.0), x.like(0.0) > 0), x)


def atan2(y: Term, x: Term) -> Cases:
    large, small = 2.0 ** (x.bias - 4), 2.0 ** (2 * x.fraction_bits - x.bias)

    def extreme(y: Term, x: Term) -> Term:
        rise, run = abs(y), abs(x)
        far = where(rise > run, rise, run)
        scale = where(far > large, 2.0**-8, where(far < 1, x.like(2.0 ** (3 * x.fraction_bits)), 1.0))
        endless = far.equals(math.inf) & ~y.is_nan
        rise, run = (where(endless, where(s.equals(math.inf), x.like(1.0), 0.0), s * scale) for s in (rise, run))
        return copysign(_angle(rise, where(rise.equals(0) & run.equals(0), 1.0, run), has_sign_bit(x)), y)

    rise, run = abs(y), abs(x)
    is_usual = (rise + run < large) & (rise + run > small) & ((rise > small) | rise.equals(0))
    return Cases(copysign(_angle(rise, run, has_sign_bit(x)), y)).unless(~is_usual, extreme)

"""Double-word arithmetic: a number as the sum of two floats, which carries a rounding error instead of losing it."""

from collections.abc import Sequence

from offload.ir.maths.terms import Operand, Table, Term, apply, fma, polynomial, where
from offload.records import record


@record
class Pair:
    """`low` is small beside `high`, but may be more than an ulp of it unless the pair is `normalised`."""

    high: Term
    low: Term

    @staticmethod
    def of(x: Term) -> "Pair":
        return Pair(x, x.like(0.0))

    @staticmethod
    def constant(table: Table, like: Term) -> "Pair":
        return Pair(*like.constants(table)[:2])

    @property
    def value(self) -> Term:
        return self.high + self.low

    @property
    def normalised(self) -> "Pair":
        return fast_two_sum(self.high, self.low)

    def nudged(self, small: Term) -> "Pair":
        return Pair(self.high, self.low + small)

    def scaled(self, exact_factor: Operand) -> "Pair":
        return Pair(self.high * exact_factor, self.low * exact_factor)

    def after(self, larger: Term) -> "Pair":
        """The sum with a float that is zero, or has at least this exponent."""
        return fast_two_sum(larger, self.high).nudged(self.low)

    def __neg__(self) -> "Pair":
        return Pair(-self.high, -self.low)

    def __add__(self, other: "Pair | Operand") -> "Pair":
        if isinstance(other, Pair):
            return two_sum(self.high, other.high).nudged(self.low + other.low)
        return two_sum(self.high, other).nudged(self.low)

    def __mul__(self, other: "Pair | Term") -> "Pair":
        """The product of the low parts is dropped, so one of the pairs must be nearly normalised."""
        if isinstance(other, Pair):
            product = self * other.high
            return Pair(product.high, fma(self.high, other.low, product.low))
        product = two_product(self.high, other)
        return Pair(product.high, fma(self.low, other, product.low))

    def __truediv__(self, other: "Pair") -> "Pair":
        inverse = 1.0 / other.value
        quotient = self.value * inverse
        remainder = fma(-quotient, other.high, self.high) + fma(-quotient, other.low, self.low)
        return Pair(quotient, remainder * inverse)

    def sqrt(self) -> "Pair":
        root = apply("sqrt", self.value)
        return Pair(root, where(root > 0, (fma(-root, root, self.high) + self.low) / (root + root), 0.0))


def choose(condition: Term, if_true: Pair, if_false: Pair) -> Pair:
    return Pair(where(condition, if_true.high, if_false.high), where(condition, if_true.low, if_false.low))


def fast_two_sum(larger: Term, smaller: Term) -> Pair:
    high = larger + smaller
    return Pair(high, (larger - high) + smaller)


def two_sum(a: Term, b: Operand) -> Pair:
    high = a + b
    from_b = high - a
    return Pair(high, (a - (high - from_b)) + (b - from_b))


def two_product(a: Term, b: Operand) -> Pair:
    high = a * b
    return Pair(high, fma(a, b, -high))


def two_fma(a: Term, b: Operand, c: Operand) -> Pair:
    """a * b + c, where c less the rounded result is exact: as it is if they are within a factor of two."""
    high = fma(a, b, c)
    return Pair(high, fma(a, b, c - high))


def paired_polynomial(x: Pair, coefficients: Sequence[Term], pairs: int) -> Pair:
    """The first `pairs` coefficients take two places each, and outweigh the terms after them."""
    result = x * polynomial(x.high, coefficients[2 * pairs :])
    for k in reversed(range(pairs)):
        result = result.after(coefficients[2 * k]).nudged(coefficients[2 * k + 1])
        result = result * x if k else result
    return result

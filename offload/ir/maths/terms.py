"""IR expressions with Python's operators, so that a formula reads as one. A plain number takes its neighbour's type."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from offload.ir import ops
from offload.ir.expr import Const, Expr
from offload.ir.types import Type
from offload.records import record

# Numbers for each size of float.
Table = Mapping[int, Sequence[float]]


def _method(op: str, *, reflected: bool = False) -> Callable[["Term", "Operand"], "Term"]:
    return (lambda a, b: apply(op, b, a)) if reflected else (lambda a, b: apply(op, a, b))


@record(eq=False)
class Term:
    """A float, the unsigned integer with its bits, or a condition. Each operator is one operation of the IR."""

    expr: Expr

    __add__ = __radd__ = _method("add")
    __mul__ = __rmul__ = _method("mul")
    __sub__, __rsub__ = _method("sub"), _method("sub", reflected=True)
    __truediv__, __rtruediv__ = _method("div"), _method("div", reflected=True)
    __lt__, __gt__ = _method("lt"), _method("lt", reflected=True)
    __le__, __ge__ = _method("le"), _method("le", reflected=True)
    __and__, __or__, __xor__ = _method("and"), _method("or"), _method("xor")
    __lshift__, __rshift__ = _method("shl"), _method("shr")
    equals = _method("eq")

    def __neg__(self) -> "Term":
        return apply("neg", self)

    def __abs__(self) -> "Term":
        return apply("abs", self)

    def __invert__(self) -> "Term":
        return apply("not", self)

    @property
    def is_nan(self) -> "Term":
        return ~self.equals(self)

    @property
    def floor(self) -> "Term":
        return apply("floor", self)

    @property
    def bits(self) -> "Term":
        return Term(ops.bit_pattern(self.expr))

    @property
    def as_float(self) -> "Term":
        return Term(ops.bitcast(self.expr, Type.F32 if self.size == 32 else Type.F64))

    def like(self, value: float) -> "Term":
        return Term(Const(value, self.expr.type))

    def constants(self, table: Table) -> list["Term"]:
        return [self.like(value) for value in table[self.size]]

    @property
    def size(self) -> int:
        return self.expr.type.bits

    @property
    def fraction_bits(self) -> int:
        return int(np.finfo(self.expr.type.dtype).nmant)

    @property
    def bias(self) -> int:
        """Of the exponent. Normal floats lie from 2**(1 - bias) to below 2**(1 + bias)."""
        return int(np.finfo(self.expr.type.dtype).maxexp) - 1


Operand = Term | float


def _plain(operand: Operand) -> ops.Operand:
    return operand.expr if isinstance(operand, Term) else operand


def apply(op: str, *operands: Operand) -> Term:
    return Term(ops.apply(op, *map(_plain, operands)))


def fma(a: Operand, b: Operand, c: Operand) -> Term:
    return apply("fma", a, b, c)


def copysign(size: Operand, sign: Term) -> Term:
    return apply("copysign", size, sign)


def where(condition: Term, if_true: Operand, if_false: Operand) -> Term:
    return Term(ops.select(condition.expr, _plain(if_true), _plain(if_false)))


def at_most(x: Term, limit: float) -> Term:
    """NaN stays NaN, here and in `at_least`."""
    return where(x > limit, limit, x)


def at_least(x: Term, limit: float) -> Term:
    return where(x < limit, limit, x)


def sign_bit(x: Term) -> Term:
    return x.bits & 1 << x.size - 1


def has_sign_bit(x: Term) -> Term:
    return ~sign_bit(x).equals(0)


def horner(x: Term, coefficients: Sequence[Term]) -> Term:
    """The lowest power comes first."""
    result = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        result = fma(result, x, coefficient)
    return result


def polynomial(x: Term, coefficients: Sequence[Term]) -> Term:
    """As `horner`, but a long one runs as two chains side by side, which halves the wait."""
    if len(coefficients) < 8:
        return horner(x, coefficients)
    even, odd = horner(x * x, coefficients[2::2]), horner(x * x, coefficients[1::2])
    return fma(fma(even, x, odd), x, coefficients[0])


def rough_reciprocal(x: Term) -> Term:
    """Within 6%, for a positive normal float. The bits of a float are nearly its logarithm, so negate those."""
    offset: int = round((2 * x.bias - 0.1011) * 2**x.fraction_bits)
    return (offset - x.bits).as_float


@record
class Whole:
    """A small integer as a float, and as the low bits of `bits`."""

    value: Term
    bits: Term

    @property
    def power_of_two(self) -> Term:
        return self.scale(self.value.like(1.0))

    def scale(self, x: Term) -> Term:
        """x times 2 to this power, if both x and the result are normal."""
        return (x.bits + (self.bits << x.fraction_bits)).as_float

    def scale_safely(self, x: Term) -> Term:
        """The same in two steps, of which the second may overflow or round to a subnormal."""
        half = nearest(self.value, 0.5)
        return x * half.power_of_two * nearest(self.value - half.value).power_of_two


def nearest(x: Term, factor: float = 1.0) -> Whole:
    """The integer nearest to the product. Adding a large number leaves no room for a fraction."""
    shift = 1.5 * 2.0**x.fraction_bits
    shifted = x + shift if factor == 1 else fma(x, factor, shift)
    return Whole(shifted - shift, shifted.bits)

"""Integer division in lanes. No processor divides vectors of integers, so floats estimate the quotient.

    q = round(float(a) * (1 / float(b)));  r = a - q * b;  if r has the wrong sign: q -= 1; r += b

Below 2**49 the estimate is off by less than 1, so the result is exact. A larger quotient takes a second step.
LLVM moves the reciprocal out of any loop in which the divisor is fixed.
"""

from collections.abc import Callable

from offload.ir.expr import Expr
from offload.ir.types import Type
from offload.targets.cpu.emit.llvm import Builder, Value, constant
from offload.targets.cpu.emit.wide import nearest_integer

_EXACT = 2**49
# The low bits of a large quotient that are left to the second step.
_FINE_BITS = 16


def divide(
    out: Builder, a: Value, b: Value, dividend: Expr, divisor: Expr, cast: Callable[[Value, Type, Expr], Value]
) -> tuple[Value, Value]:
    """The quotient, rounded down, and the remainder. No lane of `b` is 0."""
    reciprocal = out.binary("fdiv", constant(1.0, Type.F64, a.width), cast(b, Type.F64, divisor))
    estimate = out.binary("fmul", cast(a, Type.F64, dividend), reciprocal)
    quotient = nearest_integer(out, estimate)._replace(type=a.type if a.type.size == 8 else Type.I64)
    if a.type.size < 8:
        quotient = out.convert("trunc", quotient, a.type)
    elif max(-dividend.low, dividend.high) >= _EXACT * max(divisor.low, 1):
        result = out.slot_with(quotient)
        is_large = out.compare("ugt", out.binary("add", quotient, _EXACT), 2 * _EXACT)
        with out.when(out.reduce("or", is_large), expected=False):
            scaled = out.binary("fmul", estimate, constant(2.0**-_FINE_BITS, Type.F64, a.width))
            coarse = out.binary("shl", nearest_integer(out, scaled), _FINE_BITS)
            # The divisor is below 2**16 here, so what is left is about 2**30 at most.
            left = out.convert("sitofp", out.binary("sub", a, out.binary("mul", coarse, b)), Type.F64)
            fine = nearest_integer(out, out.binary("fmul", left, reciprocal))
            out.set(result, out.select(is_large, out.binary("add", coarse, fine), quotient))
        quotient = out.get(result)
    remainder = out.binary("sub", a, out.binary("mul", quotient, b))
    too_high = out.compare("slt", remainder, 0)
    if divisor.low < 0:
        too_high = out.select(out.compare("slt", b, 0), out.compare("sgt", remainder, 0), too_high)
    elif divisor.high > Type.I64.high:
        # Beside a divisor with its top bit set, a remainder's own top bit is no sign.
        is_huge, fits = out.compare("slt", b, 0), out.compare("uge", a, b)
        quotient = out.select(is_huge, out.convert("zext", fits, a.type), quotient)
        remainder = out.select(is_huge, out.select(fits, out.binary("sub", a, b), a), remainder)
        too_high = out.binary("and", too_high, out.negate(is_huge))
    return (
        out.binary("add", quotient, out.convert("sext", too_high, a.type)),
        out.select(too_high, out.binary("add", remainder, b), remainder),
    )

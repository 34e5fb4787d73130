"""Division with a remainder, in lanes. No processor divides vectors of integers, so floats estimate the quotient.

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


def float_remainder(out: Builder, a: Value, b: Value, library: Callable[[], Value]) -> Value:
    """C's `fmod`. A whole quotient that fits the type is right or one too high, and then the remainder is exact."""
    x, y = out.intrinsic("fabs", a), out.intrinsic("fabs", b)
    zero, limit = (constant(c, a.type, a.width) for c in (0.0, 2.0 ** (52 if a.type is Type.F64 else 23)))
    quotient = out.intrinsic("trunc", out.binary("fdiv", x, y))
    rest = out.intrinsic("fma", out.binary("fsub", zero, quotient), y, x)
    rest = out.select(out.compare("olt", rest, zero), out.binary("fadd", rest, y), rest)
    result = out.slot_with(out.intrinsic("copysign", rest, a))
    missed = out.binary("or", out.compare("uge", quotient, limit), out.compare("uno", rest, rest))
    with out.when(out.reduce("or", missed), expected=False):
        out.set(result, library())
    return out.get(result)

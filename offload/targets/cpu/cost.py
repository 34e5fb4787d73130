"""How SIMD lanes compute an operation."""

from offload.ir.expr import Const, Expr, Op, Poly
from offload.ir.operations import LIBRARY_CALL, OPERATIONS
from offload.ir.types import Type


def is_maths_call(op: str) -> bool:
    return OPERATIONS[op].float_cost is LIBRARY_CALL


def wraps_an_index(expr: Op) -> bool:
    """Whether it is the remainder of a plain sum by a variable, as in `(i + shift) % n`."""
    if expr.op != "mod" or not expr.type.is_signed or isinstance(expr.args[1], Const):
        return False
    value = expr.args[0]
    if isinstance(value, Poly):
        return all(len(monomial) < 2 and (abs(c) <= 2 or not monomial) for monomial, c in value.terms)
    return isinstance(value, Op) and value.op in ("add", "sub")


def divides_in_floats(type: Type, divisor: Expr) -> bool:
    """LLVM divides by a constant with a multiplication, but vectors have the one that it needs only up to 32 bits."""
    return not isinstance(divisor, Const) or (type.size == 8 and (divisor.low < 0 or divisor.low.bit_count() != 1))


def lane_type(expr: Expr) -> Type:
    """Lanes hold an int64 in 32 bits where it fits: twice as many at once, and with instructions that 64 bits lack."""
    return Type.I32 if expr.type is Type.I64 and Type.I32.low <= expr.low and expr.high <= Type.I32.high else expr.type


def is_narrow(expr: Expr) -> bool:
    """Whether an operation on int64 operands gives the same on their low halves."""
    if not isinstance(expr, Op):
        return lane_type(expr) is not expr.type
    operands = expr.args[1:] if expr.op == "select" else expr.args
    shifts_far = expr.op in ("shl", "shr") and not 0 <= operands[1].low <= operands[1].high < 32
    if shifts_far or expr.operation.takes_bits or not expr.operation.evaluate:
        return False
    return lane_type(expr).size <= 4 and all(lane_type(operand) is not operand.type for operand in operands)

"""Constructors of expressions, which fold and normalise. `offload.ir.operations` says what each operation means."""

import math
import operator
from collections.abc import Callable
from functools import cache, reduce

import numpy as np

from offload.ir import poly
from offload.ir.expr import Const, Expr, Number, Op, remembered
from offload.ir.operations import OPERATIONS, Operation
from offload.ir.types import Type

MATH = frozenset(name for name, row in OPERATIONS.items() if row.has_formula)
COMPARISONS = frozenset(name for name, row in OPERATIONS.items() if row.gives_bool and row.symbol)
FITS = frozenset(name for name in OPERATIONS if name.endswith("_fits"))

TRUE, FALSE = Const(True, Type.BOOL), Const(False, Type.BOOL)
ZERO, ONE = Const(0), Const(1)

Operand = Expr | Number


def apply(op: str, *operands: Operand) -> Expr:
    """Any operation but `select` and the casts. A plain number takes the type of the other operands."""
    for operand in operands:
        if not isinstance(operand, Expr):
            type = next((a.type for a in operands if isinstance(a, Expr)), Type.I64)
            return _apply(op, *[a if isinstance(a, Expr) else Const(a, type) for a in operands])
    return _apply(op, *operands)


@remembered
def _apply(op: str, *args: Expr) -> Expr:
    operation, type = OPERATIONS[op], args[0].type
    assert all(a.type is type for a in args), f"{op} on {[a.type for a in args]}"
    result_type = Type.BOOL if operation.gives_bool else type
    constants = [a.value for a in args if isinstance(a, Const)]
    if len(constants) == len(args) and operation.evaluate:
        width = (type.bits,) if operation.takes_bits else ()
        if not type.is_float:
            return Const(operation.evaluate(*width, *constants), result_type)
        with np.errstate(all="ignore"):
            return Const(operation.evaluate(*width, *map(type.dtype.type, constants)), result_type)
    if op in COMPARISONS:
        return _compare(op, *args)
    if op in FITS:
        return TRUE if poly.fits(poly.unwrapped(op[:3], *args)) else Op(op, args, Type.BOOL)
    if constants and operation.identity is not None:
        if args[1] is identity(op, type):
            return args[0]
        if args[0] is identity(op, type) and operation.reduces:
            return args[1]
    if type.is_float or result_type is not type:
        return Op(op, args, result_type)
    return _on_bools(op, *args) if type is Type.BOOL else _on_integers(operation, args, type)


@cache
def identity(op: str, type: Type) -> Const:
    value = OPERATIONS[op].identity
    assert value is not None, f"{op} has no identity"
    return Const(value if type.is_float or math.isfinite(value) else type.high if value > 0 else type.low, type)


def _difference(a: Expr, b: Expr) -> tuple[int, int]:
    """Bounds on the true value of a - b."""
    if a is b:
        return 0, 0
    low, high = a.low - b.high, a.high - b.low
    if a.type is Type.I64 and low <= 0 <= high and not a.free.isdisjoint(b.free):
        least, most = poly.bounds(poly.unwrapped("sub", a, b))
        return max(low, least), min(high, most)
    return low, high


def _compare(op: str, a: Expr, b: Expr) -> Expr:
    if not a.type.is_float:
        low, high = _difference(a, b)
        # The outcome changes only where the difference passes zero.
        holds = getattr(operator, op)
        if holds(low, 0) == holds(high, 0) == holds(min(max(0, low), high), 0):
            return TRUE if holds(low, 0) else FALSE
    elif op in ("lt", "le") and (on_integers := _integer_threshold(op, a, b)):
        return on_integers
    if op in ("eq", "ne") and a.key < b.key:
        a, b = b, a
    return Op(op, (a, b), Type.BOOL)


def _integer_threshold(op: str, a: Expr, b: Expr) -> Expr | None:
    """`float(n) < c` and its like as tests of `n` itself, which is exact since rounding keeps order."""
    converted, bound = (a, b) if isinstance(b, Const) else (b, a)
    if not (isinstance(bound, Const) and isinstance(converted, Op) and converted.op == "cast"):
        return None
    (n,), holds = converted.args, getattr(operator, op)
    if not n.type.is_int:
        return None

    def is_above(number: int) -> bool:
        x = Const(number, bound.type).value
        return not holds(x, bound.value) if converted is a else bool(holds(bound.value, x))

    low, high = n.low, n.high + 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if is_above(middle) else (middle + 1, high)
    above = FALSE if low > n.high else le(Const(low, n.type), n)
    return not_(above) if converted is a else above


def _on_bools(op: str, a: Expr, b: Expr = FALSE) -> Expr:
    match op, a:
        case "not", Op("not", (inner,)):
            return inner
        case "not", Op("eq" | "ne" as test, (x, y)):
            return apply("ne" if test == "eq" else "eq", x, y)
        case "not", Op("lt" | "le" as test, (x, y)) if not x.type.is_float:
            return apply("le" if test == "lt" else "lt", y, x)
        case "not" | "likely", _:
            return Op(op, (a,), Type.BOOL)
    assert op in ("and", "or", "xor"), f"{op} on bools"
    if isinstance(a, Const):
        a, b = b, a
    if isinstance(b, Const):
        return not_(a) if op == "xor" else b
    return a if a is b and op != "xor" else Op(op, (a, b), Type.BOOL)


def _on_integers(operation: Operation, args: tuple[Expr, ...], type: Type) -> Expr:
    op, a, b = operation.name, args[0], args[-1]
    if type is Type.I64 and operation.is_polynomial:
        exact = poly.unwrapped(op, *args)
        if poly.fits(exact) and poly.representable(exact):
            return poly.build(exact)
    if op in ("min", "max"):
        low, high = _difference(a, b)
        if high <= 0 or low >= 0:
            return a if (high <= 0) == (op == "min") else b
        args = (a, b) if a.key > b.key else (b, a)
    elif op == "abs" and a.low >= 0:
        return a
    elif op in ("mod", "floordiv") and isinstance(b, Const) and a.low >= 0 and a.high < b.value:
        return a if op == "mod" else Const(0, type)
    low, high = operation.interval(*args) or (type.low, type.high)
    if low == high and type.low <= low <= type.high:
        return Const(low, type)
    return Op(op, args, type, (low, high) if type.low <= low and high <= type.high else None)


def select(condition: Expr, if_true: Operand, if_false: Operand) -> Expr:
    type = next((x.type for x in (if_true, if_false) if isinstance(x, Expr)), Type.I64)
    a, b = (x if isinstance(x, Expr) else Const(x, type) for x in (if_true, if_false))
    assert a.type is b.type and condition.type is Type.BOOL, f"select({condition.type}, {a.type}, {b.type})"
    if isinstance(condition, Const) or a is b:
        return b if condition is FALSE else a
    if isinstance(condition, Op) and condition.op == "not":
        return select(condition.args[0], b, a)
    if type is Type.BOOL:
        if isinstance(condition, Op) and condition.op == "and" and not_(a) in condition.args:
            a = FALSE
        if a is TRUE or a is condition:
            return or_(condition, b)
        if b is FALSE or b is condition:
            return and_(condition, a)
        if isinstance(a, Const) or isinstance(b, Const):
            return and_(not_(condition), b) if a is FALSE else or_(not_(condition), a)
    return Op("select", (condition, a, b), type, (min(a.low, b.low), max(a.high, b.high)))


def cast(value: Expr, type: Type) -> Expr:
    if value.type is type:
        return value
    if type is Type.BOOL:
        return ne(value, 0)
    if isinstance(value, Const):
        return Const(value.value if type.is_float or math.isfinite(value.value) else 0, type)
    match value:
        case Op("cast", (source,)) if _keeps_value(source, value.type):
            return cast(source, type)
        case Op("cast", (source,)) if value.type is Type.I64 and type.is_float and source.type.is_float:
            # From a float and back; few processors convert 64-bit integers in vectors. The sum turns -0.0 into 0.0.
            is_whole = isinstance(source, Op) and source.operation.gives_whole
            return add(cast(source if is_whole else apply("trunc", source), type), 0)
    fits = not type.is_float and _keeps_value(value, type)
    return Op("cast", (value,), type, (value.low, value.high) if fits else None)


def _keeps_value(value: Expr, type: Type) -> bool:
    if value.type.is_float or type.is_float:
        return value.type is Type.F32 and type is Type.F64
    return type.low <= value.low and value.high <= type.high


def bitcast(value: Expr, type: Type) -> Expr:
    if isinstance(value, Const):
        number = value.type.dtype.type(value.value).view(type.dtype).item()
        # A constant would not keep the payload of a NaN.
        if not math.isnan(number):
            return Const(number, type)
    return value if value.type is type else Op("bitcast", (value,), type)


def bit_pattern(value: Expr) -> Expr:
    """A float as the unsigned integer with its bits, which tells -0.0 from 0.0. Other values are their own."""
    return bitcast(value, {Type.F32: Type.U32, Type.F64: Type.U64}.get(value.type, value.type))


def rebuild(expr: Op, args: tuple[Expr, ...]) -> Expr:
    """The same operation on other operands."""
    if expr.op == "select":
        return select(*args)
    if expr.op in ("cast", "bitcast"):
        return (cast if expr.op == "cast" else bitcast)(args[0], expr.type)
    return apply(expr.op, *args)


def _named(op: str) -> Callable[[Operand, Operand], Expr]:
    return lambda a, b: apply(op, a, b)


add, sub, mul, div, floordiv, mod = map(_named, ("add", "sub", "mul", "div", "floordiv", "mod"))
lt, le, eq, ne, minimum, maximum = map(_named, ("lt", "le", "eq", "ne", "min", "max"))


def gt(a: Operand, b: Operand) -> Expr:
    return lt(b, a)


def ge(a: Operand, b: Operand) -> Expr:
    return le(b, a)


def not_(value: Expr) -> Expr:
    return apply("not", value)


def and_(*conditions: Expr) -> Expr:
    return reduce(_named("and"), conditions) if conditions else TRUE


def or_(*conditions: Expr) -> Expr:
    return reduce(_named("or"), conditions) if conditions else FALSE


def bit_length(value: Expr) -> Expr:
    return sub(value.type.bits, cast(apply("clz", value), Type.I64))


def trips(start: Expr, stop: Expr) -> Expr:
    """`len(range(start, stop))`."""
    fits = poly.fits(poly.unwrapped("sub", stop, start))
    return maximum(poly.sub(stop, start) if fits else sub(maximum(stop, start), start), 0)


def ceiling(count: Expr, size: Expr | int) -> Expr:
    """How many pieces of `size` cover `count`."""
    spare = sub(size, 1)
    if count.high + spare.high <= count.type.high:
        return floordiv(add(count, spare), size)
    return add(floordiv(sub(count, 1), size), 1)

"""The operations, and constructors that fold them. Operands share one type unless said otherwise.

add sub mul neg       integers wrap; floats round once each, as IEEE 754 says
div fma fmod          floats; `fma` rounds once
floordiv mod          integers, rounding down; a zero divisor gives 0, and MIN // -1 wraps
min max               on floats, NaN if either is: `max(a, b)` is `a if a >= b or a != a else b`
abs                   wraps on MIN
and or xor not        integers and bools
shl shr               `shr` follows the sign; a count outside [0, bits) gives any value
popcount clz          integers; `clz(0)` is the width
lt le eq ne           give bool; only `ne` holds for NaN
add_fits sub_fits mul_fits     whether the true result of int64 operands is an int64
select                (condition, if true, if false); both sides may be evaluated
likely                its bool operand, which is nearly always true: worth a version of a loop
cast                  integers wrap; to bool is `!= 0`; float to integer truncates, or gives any value
bitcast               between types of one size
EXACT_MATH            floats, correctly rounded
MATH                  floats, as C defines them, and rounded as `offload.ir.maths` does
"""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np

from offload.ir import poly
from offload.ir.expr import Const, Expr, Number, Op
from offload.ir.types import Type

EXACT_MATH = frozenset({"sqrt", "floor", "ceil", "trunc", "rint", "copysign", "fmod", "nextafter"})
MATH = frozenset(
    {"exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "pow", "cbrt", "hypot"}
    | {"sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"}
    | {"erf", "erfc", "tgamma", "lgamma"}
)
COMPARISONS = frozenset({"lt", "le", "eq", "ne"})
FITS = frozenset({"add_fits", "sub_fits", "mul_fits"})

TRUE, FALSE = Const(True, Type.BOOL), Const(False, Type.BOOL)
ZERO, ONE = Const(0), Const(1)

Operand = Expr | Number

_ON_INTEGERS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "xor", "abs", *COMPARISONS)},
    "and": operator.and_,
    "or": operator.or_,
    "min": min,
    "max": max,
    "floordiv": lambda a, b: a // b if b else 0,
    "mod": lambda a, b: a % b if b else 0,
    "shl": lambda a, b: a << (b & 63),
    "shr": lambda a, b: a >> (b & 63),
}


def _fma(a: Any, b: Any, c: Any) -> Any:
    if not (np.isfinite(a) and np.isfinite(b)) or a == 0 or b == 0:
        return a * b + c
    if not np.isfinite(c):
        return c
    exact = Fraction(float(a)) * Fraction(float(b)) + Fraction(float(c))
    # Round to the type's own grid here, since going through a double would round twice.
    info, size = np.finfo(a), abs(exact.numerator).bit_length() - exact.denominator.bit_length()
    last = max(size, info.minexp) - info.nmant
    result = np.ldexp(type(a)(round(abs(exact) / Fraction(2) ** last)), last)
    return -result if exact < 0 else result


_ON_FLOATS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "abs", *COMPARISONS)},
    **{name: getattr(np, name) for name in EXACT_MATH},
    "div": operator.truediv,
    "fma": _fma,
    "min": np.minimum,
    "max": np.maximum,
}


def apply(op: str, *operands: Operand) -> Expr:
    """Any operation but `select` and the casts. A plain number takes the type of the other operands."""
    type = next((a.type for a in operands if isinstance(a, Expr)), Type.I64)
    args = tuple(a if isinstance(a, Expr) else Const(a, type) for a in operands)
    assert all(a.type is type for a in args), f"{op} on {[a.type for a in args]}"
    result_type = Type.BOOL if op in COMPARISONS or op in FITS else type
    if all(isinstance(a, Const) for a in args) and (folded := _fold(op, args, type)) is not None:
        return Const(folded, result_type)
    if op in COMPARISONS:
        return _compare(op, *args)
    if op in FITS:
        low, high = poly.bounds(_exact_terms(op[:3], *args))
        return TRUE if type.low <= low and high <= type.high else Op(op, args, Type.BOOL)
    if type.is_float:
        if op in ("mul", "div") and args[1] is Const(1.0, type):
            return args[0]
        return args[1] if op == "mul" and args[0] is Const(1.0, type) else Op(op, args, type)
    return _on_bools(op, *args) if type is Type.BOOL else _on_integers(op, args, type)


def _fold(op: str, args: tuple[Any, ...], type: Type) -> Any:
    if type.is_float:
        with np.errstate(all="ignore"):
            return _ON_FLOATS[op](*(type.dtype.type(a.value) for a in args)).item() if op in _ON_FLOATS else None
    values = [int(a.value) for a in args]
    if op in FITS:
        return type.low <= _ON_INTEGERS[op[:3]](*values) <= type.high
    if op == "not":
        return not values[0] if type is Type.BOOL else ~values[0]
    if op == "popcount":
        return (values[0] % (1 << type.bits)).bit_count()
    if op == "clz":
        return type.bits - (values[0] % (1 << type.bits)).bit_length()
    return values[0] if op == "likely" else _ON_INTEGERS[op](*values)


def _exact_terms(op: str, a: Expr, b: Expr) -> poly.Coefficients:
    left, right = poly.terms(a), poly.terms(b)
    return poly.times(left, right) if op == "mul" else poly.plus(left, right, 1 if op == "add" else -1)


def _difference(a: Expr, b: Expr) -> tuple[int, int]:
    """Bounds on the true value of a - b."""
    if a is b:
        return 0, 0
    low, high = a.low - b.high, a.high - b.low
    if a.type is Type.I64 and low <= 0 <= high and not a.free.isdisjoint(b.free):
        least, most = poly.bounds(_exact_terms("sub", a, b))
        return max(low, least), min(high, most)
    return low, high


def _compare(op: str, a: Expr, b: Expr) -> Expr:
    if not a.type.is_float:
        low, high = _difference(a, b)
        always, never = {
            "lt": (high < 0, low >= 0),
            "le": (high <= 0, low > 0),
            "eq": (low == high == 0, low > 0 or high < 0),
            "ne": (low > 0 or high < 0, low == high == 0),
        }[op]
        if always or never:
            return TRUE if always else FALSE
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
    (n,) = converted.args
    if not n.type.is_int:
        return None

    def is_above(number: int) -> bool:
        x = Const(number, bound.type).value
        return not _ON_FLOATS[op](x, bound.value) if converted is a else bool(_ON_FLOATS[op](bound.value, x))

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
    if op == "xor":
        return (not_(a) if b.value else a) if isinstance(b, Const) else Op(op, (a, b), Type.BOOL)
    if isinstance(b, Const):
        return a if b.value == (op == "and") else b
    return a if a is b else Op(op, (a, b), Type.BOOL)


def _on_integers(op: str, args: tuple[Expr, ...], type: Type) -> Expr:
    a, b = args[0], args[-1]
    if type is Type.I64 and op in ("add", "sub", "mul", "neg"):
        exact = _exact_terms("sub", ZERO, a) if op == "neg" else _exact_terms(op, a, b)
        low, high = poly.bounds(exact)
        if type.low <= low and high <= type.high and poly.representable(exact):
            return poly.build(exact)
    if op in ("min", "max"):
        low, high = _difference(a, b)
        if high <= 0 or low >= 0:
            return a if (high <= 0) == (op == "min") else b
        args = (a, b) if a.key > b.key else (b, a)
    elif op == "abs" and a.low >= 0:
        return a
    elif isinstance(b, Const) and len(args) == 2:
        if b.value == (1 if op in ("mul", "floordiv") else 0) and op not in ("and", "mod"):
            return a
        if op in ("mod", "floordiv") and a.low >= 0 and a.high < b.value:
            return a if op == "mod" else Const(0, type)
    low, high = _integer_bounds(op, a, b, type)
    if low == high and type.low <= low <= type.high:
        return Const(low, type)
    return Op(op, args, type, (low, high) if type.low <= low and high <= type.high else None)


def _integer_bounds(op: str, a: Expr, b: Expr, type: Type) -> tuple[int, int]:
    """Bounds on the result before it wraps."""
    counts = b.low >= 0 and b.high < type.bits
    if op in ("add", "sub", "mul", "min", "max") or (op == "floordiv" and b.low > 0) or (op[:2] == "sh" and counts):
        corners = [_ON_INTEGERS[op](x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
        return min(corners), max(corners)
    if op == "floordiv" and a.low >= 0 and b.low >= 0:
        return 0, a.high
    if op == "mod":
        return min(b.low + 1, 0), max(b.high - 1, 0)
    if op == "and" and (a.low >= 0 or b.low >= 0):
        return 0, min(x.high for x in (a, b) if x.low >= 0)
    if op in ("or", "xor") and a.low >= 0 and b.low >= 0:
        return 0, (1 << max(a.high, b.high).bit_length()) - 1
    if op == "neg":
        return -a.high, -a.low
    if op == "abs":
        return 0, max(-a.low, a.high)
    return (0, type.bits) if op in ("popcount", "clz") else (type.low, type.high)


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
    if isinstance(value, Op) and value.op == "cast" and _keeps_value(value.args[0], value.type):
        return cast(value.args[0], type)
    match value:
        case Op("cast", (source,)) if value.type is Type.I64 and type.is_float and source.type is type:
            # From a float and back; few processors convert 64-bit integers in vectors. The sum turns -0.0 into 0.0.
            return add(source if getattr(source, "op", "") in ("floor", "ceil", "rint") else apply("trunc", source), 0)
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


def trips(start: Expr, stop: Expr) -> Expr:
    """`len(range(start, stop))`."""
    low, high = poly.bounds(_exact_terms("sub", stop, start))
    fits = Type.I64.low <= low and high <= Type.I64.high
    return maximum(poly.sub(stop, start) if fits else sub(maximum(stop, start), start), 0)


def ceiling(count: Expr, size: Expr | int) -> Expr:
    """How many pieces of `size` cover `count`."""
    spare = sub(size, 1)
    if count.high + spare.high <= count.type.high:
        return floordiv(add(count, spare), size)
    return add(floordiv(sub(count, 1), size), 1)

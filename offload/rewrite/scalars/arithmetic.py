"""Each ufunc on single numbers, with NumPy's promotion and its answers at the edges."""

import math
from collections.abc import Callable
from functools import partial
from itertools import starmap, zip_longest
from typing import Any, TypeGuard

import numpy as np

from offload.ir import ops
from offload.ir.expr import Const, Expr
from offload.ir.maths.powers import SHORT_POWERS
from offload.ir.maths.terms import Term
from offload.ir.operations import OPERATIONS
from offload.ir.types import Type, is_half, kind_of
from offload.rewrite.context import Context
from offload.rewrite.core import conversions
from offload.rewrite.core.casts import cast, truth
from offload.rewrite.core.conversions import is_finite, is_infinite, is_large_int
from offload.rewrite.core.formats import NeedsNumPy
from offload.rewrite.core.values import (
    BOOL,
    COMPLEX,
    FLOAT,
    Constant,
    DType,
    Object,
    Row,
    Scalar,
    Value,
    describe,
    numpy,
    python,
)
from offload.rewrite.scalars import complexes, prelude, times

Parts = tuple[Expr, ...]
Rule = Callable[..., Expr | Parts]

COMPARISONS: dict[str, Callable[[Expr, Expr], Expr]] = {
    "less": ops.lt,
    "less_equal": ops.le,
    "greater": ops.gt,
    "greater_equal": ops.ge,
    "equal": ops.eq,
    "not_equal": ops.ne,
}
_LOGICAL = {"logical_and": "and", "logical_or": "or", "logical_xor": "xor", "logical_not": "not"}


def _op(name: str) -> Rule:
    return lambda cx, *args: ops.apply(name, *args)


def _operations(kind: str) -> dict[str, Rule]:
    """The ufuncs that are one operation of the IR, for operands of this kind."""
    return {row.ufunc.__name__: _op(name) for name, row in OPERATIONS.items() if row.ufunc and kind in row.kinds}


def _rule(function: Callable[..., Expr | Parts]) -> Rule:
    return lambda cx, *args: function(*args)


def _helper(function: Callable[..., Any]) -> Rule:
    return lambda cx, *args: scalar(cx.run(function, *map(numpy, args))).parts


def scalar(value: Value) -> Scalar:
    assert isinstance(value, Scalar), value
    return value


def _same(x: Expr) -> Expr:
    return x


def _is_nan(x: Expr) -> Expr:
    return ops.ne(x, x)


def float_divmod(a: Expr, b: Expr) -> tuple[Expr, Expr]:
    """As both Python and NumPy compute it; a zero divisor gives `a / b` and NaN."""
    rest = ops.apply("fmod", a, b)
    wrong_sign = ops.and_(ops.ne(rest, 0), ops.apply("xor", ops.lt(b, 0), ops.lt(rest, 0)))
    quotient = ops.div(ops.sub(a, rest), b)
    quotient = ops.select(wrong_sign, ops.sub(quotient, 1), quotient)
    rest = ops.select(wrong_sign, ops.add(rest, b), ops.select(ops.ne(rest, 0), rest, ops.apply("copysign", 0.0, b)))
    whole = ops.apply("floor", quotient)
    whole = ops.select(ops.gt(ops.sub(quotient, whole), 0.5), ops.add(whole, 1), whole)
    whole = ops.select(ops.ne(quotient, 0), whole, ops.apply("copysign", 0.0, ops.div(a, b)))
    return ops.select(ops.eq(b, 0), ops.div(a, b), whole), rest


def float_power(x: Expr, y: Expr) -> Expr:
    """`pow`, or the few operations that give its value for a small constant exponent."""
    if isinstance(y, Const) and y.value in SHORT_POWERS:
        return SHORT_POWERS[y.value](Term(x)).expr
    return ops.apply("pow", x, y)


def _repeated(x: Expr, count: int) -> Expr:
    if count <= 1:
        return x if count else Const(1, x.type)
    half = _repeated(x, count // 2)
    return ops.mul(ops.mul(half, half), x) if count % 2 else ops.mul(half, half)


def _integer_power(cx: Context, x: Expr, y: Expr) -> Expr:
    cx.check(ops.le(0, y), ValueError, "Integers to negative integer powers are not allowed.")
    if isinstance(y, Const):
        return _repeated(x, int(y.value))
    return scalar(cx.run(prelude.integer_power, numpy(x), numpy(y), numpy(Const(1, x.type)))).expr


def _shift(name: str) -> Callable[[Expr, Expr], Expr]:
    def shift(x: Expr, count: Expr) -> Expr:
        emptied = ops.apply("shr", x, x.type.bits - 1) if name == "shr" and x.type.is_signed else Const(0, x.type)
        return ops.select(ops.and_(ops.le(0, count), ops.lt(count, x.type.bits)), ops.apply(name, x, count), emptied)

    return shift


def _sign(x: Expr) -> Expr:
    other = ops.select(ops.eq(x, 0), 0, x) if x.type.is_float else Const(0, x.type)
    return ops.select(ops.gt(x, 0), 1, ops.select(ops.lt(x, 0), -1, other))


def _truncating_remainder(a: Expr, b: Expr) -> Expr:
    rest = ops.mod(a, b)
    differs = ops.and_(ops.ne(rest, 0), ops.apply("xor", ops.lt(a, 0), ops.lt(b, 0)))
    return ops.select(differs, ops.sub(rest, b), rest)


def _log_add(exp: str, scale: float, tie: float) -> Callable[[Expr, Expr], Expr]:
    def combine(a: Expr, b: Expr) -> Expr:
        gap = ops.apply("neg", ops.apply("abs", ops.sub(a, b)))
        extra = ops.mul(ops.apply("log1p", ops.apply(exp, gap)), scale)
        return ops.select(ops.eq(a, b), ops.add(a, tie), ops.add(ops.maximum(a, b), extra))

    return combine


def _scaled(top: float, bottom: float) -> Callable[[Expr], Expr]:
    return lambda x: ops.mul(x, ops.div(Const(top, x.type), bottom))


def _skipping_nan(name: str) -> Callable[[Expr, Expr], Expr]:
    return lambda a, b: ops.select(_is_nan(a), b, ops.select(_is_nan(b), a, ops.apply(name, a, b)))


def _later_on_a_tie(name: str) -> Callable[[Expr, Expr], Expr]:
    """Of two zeros, NumPy's `maximum` and `minimum` give the second, as x86 does."""
    return lambda a, b: ops.apply(name, *((a, b) if isinstance(b, Const) and b.value != 0 else (b, a)))


def _ldexp(cx: Context, x: Expr, n: Expr) -> Expr:
    wide = cx.run(prelude.ldexp, numpy(ops.cast(x, Type.F64)), python(ops.cast(n, Type.I64)))
    return scalar(wide).expr


def complex_product(a: Expr, b: Expr, c: Expr, d: Expr) -> Parts:
    return ops.sub(ops.mul(a, c), ops.mul(b, d)), ops.add(ops.mul(a, d), ops.mul(b, c))


def complex_quotient(a: Expr, b: Expr, c: Expr, d: Expr) -> Parts:
    """Smith's method, which keeps clear of overflow."""
    wide = ops.ge(ops.apply("abs", c), ops.apply("abs", d))
    large, small = ops.select(wide, c, d), ops.select(wide, d, c)
    first, second = ops.select(wide, a, b), ops.select(wide, b, a)
    zero = ops.and_(ops.eq(c, 0), ops.eq(d, 0))
    ratio = ops.div(small, large)
    bottom = ops.select(zero, 0, ops.add(large, ops.mul(small, ratio)))
    real = ops.add(first, ops.mul(second, ratio))
    imag = ops.select(wide, ops.sub(b, ops.mul(a, ratio)), ops.sub(ops.mul(b, ratio), a))
    return ops.div(ops.select(zero, a, real), bottom), ops.div(ops.select(zero, b, imag), bottom)


def _complex_helper(function: Callable[..., Any]) -> Rule:
    def rule(cx: Context, *parts: Expr) -> Parts:
        wide = [ops.cast(part, Type.F64) for part in parts]
        return scalar(cx.run(function, *(Scalar(pair, COMPLEX) for pair in zip(wide[::2], wide[1::2])))).parts

    return rule


def _complex_power(cx: Context, a: Expr, b: Expr, c: Expr, d: Expr) -> Expr | Parts:
    if c is Const(2, c.type) and d is Const(0, d.type):
        return complex_product(a, b, a, b)
    return _complex_helper(complexes.power)(cx, a, b, c, d)


def _complex_compare(name: str, a: Expr, b: Expr, c: Expr, d: Expr) -> Expr:
    if name in ("equal", "not_equal"):
        return (ops.and_ if name == "equal" else ops.or_)(COMPARISONS[name](a, c), COMPARISONS[name](b, d))
    strictly = ops.and_(COMPARISONS[name.removesuffix("_equal")](a, c), ops.eq(b, b), ops.eq(d, d))
    return ops.or_(strictly, ops.and_(ops.eq(a, c), COMPARISONS[name](b, d)))


def _complex_extreme(name: str) -> Callable[..., Parts]:
    def pick(a: Expr, b: Expr, c: Expr, d: Expr) -> Parts:
        first = ops.or_(_is_nan(a), _is_nan(b), _complex_compare(name, a, b, c, d))
        return ops.select(first, a, c), ops.select(first, b, d)

    return pick


_ORDERED: dict[str, Rule] = {
    **{name: _rule(compare) for name, compare in COMPARISONS.items()},
    "sign": _rule(_sign),
    **{"positive": _rule(_same), "conjugate": _rule(_same), "square": _rule(lambda x: ops.mul(x, x))},
}
_EXACT: dict[str, Rule] = {
    **dict.fromkeys(("floor", "ceil", "trunc"), _rule(_same)),
    **{name: _rule(lambda x: ops.FALSE) for name in ("isnan", "isinf")},
    "isfinite": _rule(lambda x: ops.TRUE),
}
_ON_BOOLS: dict[str, Rule] = {
    **_operations("b"),
    **_EXACT,
    **dict.fromkeys(("add", "maximum", "fmax"), _op("or")),
    **dict.fromkeys(("multiply", "minimum", "fmin"), _op("and")),
    "absolute": _rule(_same),
}
_ON_INTEGERS: dict[str, Rule] = {
    **_operations("i"),
    **_ORDERED,
    **_EXACT,
    "fmod": _rule(_truncating_remainder),
    **{"fmax": _op("max"), "fmin": _op("min"), "gcd": _helper(prelude.gcd), "lcm": _helper(prelude.lcm)},
    **{"left_shift": _rule(_shift("shl")), "right_shift": _rule(_shift("shr")), "power": _integer_power},
    "reciprocal": _rule(lambda x: cast(numpy(ops.div(1.0, ops.cast(x, Type.F64))), x.type.dtype).expr),
    "bitwise_count": _rule(lambda x: ops.apply("popcount", ops.apply("abs", x))),
}
_ON_FLOATS: dict[str, Rule] = {
    **_operations("f"),
    **_ORDERED,
    **dict.fromkeys(("power", "float_power"), _rule(float_power)),
    **dict.fromkeys(("radians", "deg2rad"), _rule(_scaled(math.pi, 180.0))),
    **dict.fromkeys(("degrees", "rad2deg"), _rule(_scaled(180.0, math.pi))),
    **{"isnan": _rule(_is_nan), "isinf": _rule(is_infinite), "isfinite": _rule(is_finite)},
    **{"fabs": _op("abs"), "reciprocal": _rule(lambda x: ops.div(1.0, x)), "ldexp": _ldexp},
    **{"maximum": _rule(_later_on_a_tie("max")), "minimum": _rule(_later_on_a_tie("min"))},
    **{"fmax": _rule(_skipping_nan("max")), "fmin": _rule(_skipping_nan("min"))},
    "floor_divide": _rule(lambda a, b: float_divmod(a, b)[0]),
    "remainder": _rule(lambda a, b: float_divmod(a, b)[1]),
    "logaddexp": _rule(_log_add("exp", 1.0, math.log(2.0))),
    "logaddexp2": _rule(_log_add("exp2", 1.0 / math.log(2.0), 1.0)),
    "signbit": _rule(lambda x: ops.lt(ops.apply("copysign", 1.0, x), 0)),
    "heaviside": _rule(lambda x, h: ops.select(ops.eq(x, 0), h, ops.select(ops.lt(x, 0), 0, _sign(x)))),
}
_ON_COMPLEX: dict[str, Rule] = {
    **{name: _rule(lambda *parts, name=name: _complex_compare(name, *parts)) for name in COMPARISONS},
    **{name: _complex_helper(f) for name, f in vars(complexes).items() if isinstance(getattr(np, name, 0), np.ufunc)},
    **dict.fromkeys(("power", "float_power"), _complex_power),
    **{"maximum": _rule(_complex_extreme("greater_equal")), "minimum": _rule(_complex_extreme("less_equal"))},
    **{"multiply": _rule(complex_product), "divide": _rule(complex_quotient), "absolute": _op("hypot")},
    "add": _rule(lambda a, b, c, d: (ops.add(a, c), ops.add(b, d))),
    "subtract": _rule(lambda a, b, c, d: (ops.sub(a, c), ops.sub(b, d))),
    "negative": _rule(lambda a, b: (ops.apply("neg", a), ops.apply("neg", b))),
    "positive": _rule(lambda a, b: (a, b)),
    "conjugate": _rule(lambda a, b: (a, ops.apply("neg", b))),
    "square": _rule(lambda a, b: complex_product(a, b, a, b)),
    "reciprocal": _rule(lambda a, b: complex_quotient(Const(1, a.type), Const(0, a.type), a, b)),
    "rint": _rule(lambda a, b: (ops.apply("rint", a), ops.apply("rint", b))),
    "isnan": _rule(lambda a, b: ops.or_(_is_nan(a), _is_nan(b))),
    "isinf": _rule(lambda a, b: ops.or_(is_infinite(a), is_infinite(b))),
    "isfinite": _rule(lambda a, b: ops.and_(is_finite(a), is_finite(b))),
}
_RULES = {"b": _ON_BOOLS, "i": _ON_INTEGERS, "u": _ON_INTEGERS, "f": _ON_FLOATS, "c": _ON_COMPLEX}

_NEVER_ROUNDED = ("positive", "negative", "absolute", "fabs", "maximum", "minimum", "fmax", "fmin", "copysign")
_UNLIKE_FLOAT32 = ("nextafter",)

_FROM_TABLE = {row.ufunc.__name__: row.ufunc for row in OPERATIONS.values() if row.ufunc}
UFUNCS = {_FROM_TABLE.get(name) or getattr(np, name) for name in {*_LOGICAL, "isnat"}.union(*_RULES.values())}


def compare_integers(name: str, a: Value, b: Value) -> Expr:
    """By true value, whatever the two types."""
    if isinstance(a, Constant) or isinstance(b, Constant):
        other, large = (b, a) if isinstance(a, Constant) else (a, b)
        assert isinstance(large, Constant) and isinstance(other, Scalar)
        if other.dtype != np.uint64 or not 0 <= large.value <= Type.U64.high:
            far = Const(1 if large.value > 0 else -1)
            return COMPARISONS[name](*((far, ops.ZERO) if large is a else (ops.ZERO, far)))
        a, b = (numpy(Const(large.value, Type.U64)) if value is large else value for value in (a, b))
    x, y = scalar(a).expr, scalar(b).expr
    # The narrowest type that holds both keeps vectors short.
    for type in (*sorted((x.type, y.type), key=lambda t: t.size), Type.I64):
        if type.is_int and type.low <= min(x.low, y.low) and max(x.high, y.high) <= type.high:
            return COMPARISONS[name](ops.cast(x, type), ops.cast(y, type))
    negative = ops.lt(x if x.type.is_signed else y, 0)
    decided = COMPARISONS[name](*((ops.ZERO, ops.ONE) if x.type.is_signed else (ops.ONE, ops.ZERO)))
    return ops.select(negative, decided, COMPARISONS[name](ops.cast(x, Type.U64), ops.cast(y, Type.U64)))


def _is_integer(value: Value) -> bool:
    return is_large_int(value) or (isinstance(value, Scalar) and value.kind in "biu")


def loop_types(cx: Context, ufunc: np.ufunc, values: tuple[Value, ...], dtype: DType | None) -> tuple[DType, ...]:
    """The types of the operands and the result, as NumPy resolves them."""
    given: list[Any] = []
    for value in values:
        if isinstance(value, Object | Row):
            cx.refuse(f"`np.{ufunc.__name__}` of {describe(value)} cannot be compiled", "use its operator or method")
        if not isinstance(value, Scalar) and not is_large_int(value):
            cx.fail(TypeError, f"{ufunc.__name__} does not take {describe(value)}")
        weak = not isinstance(value, Scalar) or (value.weak and value.kind != "b")
        given.append((value.python_type if weak else value.dtype) if isinstance(value, Scalar) else int)
    with cx.failing_on(TypeError):
        options: Any = {"signature": (*[None] * ufunc.nin, dtype)} if dtype else {}
        types: tuple[DType, ...] = ufunc.resolve_dtypes((*given, None), **options)
    return types


def _compare_text(name: str, a: Value, b: Value) -> Expr:
    """Character by character, as if padded with zeros."""
    sides = [conversions.literal(np.array(x.value)) if _is_string(x) else x for x in (a, b)]
    if {getattr(x, "kind", None) for x in sides} not in ({"S"}, {"U"}):
        raise NeedsNumPy(f"comparing {describe(a)} and {describe(b)}")
    zero = Const(0, scalar(sides[0]).expr.type)
    pairs = list(zip_longest(*(scalar(x).parts for x in sides), fillvalue=zero))
    if name in ("equal", "not_equal"):
        return (ops.and_ if name == "equal" else ops.or_)(*starmap(COMPARISONS[name], pairs))
    result = COMPARISONS[name](zero, zero)
    for x, y in reversed(pairs):
        result = ops.select(ops.eq(x, y), result, COMPARISONS[name](x, y))
    return result


def _is_string(value: Value) -> TypeGuard[Constant]:
    """NumPy would drop a final zero."""
    text = value.value if isinstance(value, Constant) else None
    return isinstance(text, str | bytes) and text[-1:] not in ("\0", b"\0")


def apply_ufunc(cx: Context, ufunc: np.ufunc, *values: Value, dtype: DType | None = None) -> Scalar:
    name = ufunc.__name__
    if name in COMPARISONS and all(map(_is_integer, values)):
        return numpy(compare_integers(name, *values))
    kinds = {value.kind for value in values if isinstance(value, Scalar)}
    if kinds & set("SU") and name in COMPARISONS:
        return numpy(_compare_text(name, *values))
    if kinds & set("SU") or (kinds & set("mM") and any(isinstance(value, Constant) for value in values)):
        raise NeedsNumPy(f"`np.{name}` of {' and '.join(map(describe, values))}")
    *inputs, output = loop_types(cx, ufunc, values, dtype)
    if name in _LOGICAL:
        return Scalar((ops.apply(_LOGICAL[name], *(truth(scalar(value)) for value in values)),), BOOL)
    signature = "".join(map(kind_of, inputs))
    rule = _rule_for(name, signature, inputs[0])
    if rule is None:
        cx.refuse(f"`np.{name}` of {inputs[0]} cannot be compiled", f"convert the operands to {FLOAT} first")
    args = [conversions.promote(cx, value, type) for value, type in zip(values, inputs)]
    result = rule(cx, *(part for arg in args for part in arg.parts))
    parts = result if isinstance(result, tuple) else (result,)
    if is_half(output) and name in _NEVER_ROUNDED:
        return Scalar(parts, output)
    return cast(Scalar(parts, parts[0].type.dtype if is_half(output) else output), output)


def _rule_for(name: str, kinds: str, first: DType) -> Rule | None:
    if set(kinds) & set("mM"):
        on_counts = times.RULES.get(f"{name} {kinds}") or times.RULES.get(name)
        if on_counts is None:
            raise NeedsNumPy(f"`np.{name}` of {first}")
        return partial(times.apply, name, kinds, on_counts)
    if is_half(first) and name in (_UNLIKE_FLOAT32 if first == np.float16 else (*_UNLIKE_FLOAT32, "sign")):
        raise NeedsNumPy(f"`np.{name}` of {first}")
    if first == np.float16 and name in ("maximum", "minimum"):
        return _op(name[:3])  # of two zeros, these give the first
    return _RULES[kinds[0]].get(name)

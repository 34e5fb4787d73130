"""The ufuncs on datetime64 and timedelta64. NumPy has chosen the units, so operands are counts or plain numbers."""

from collections.abc import Callable
from functools import partial

from offload.ir import ops
from offload.ir.expr import Expr
from offload.ir.types import Type
from offload.rewrite.core.builder import Builder
from offload.rewrite.core.casts import truncated
from offload.rewrite.core.conversions import is_finite
from offload.rewrite.core.formats import NAT, raises_on_overflow


def _is_nat(*counts: Expr) -> Expr:
    return ops.or_(*(ops.eq(count, NAT) for count in counts))


def _keeping_nat(op: str, a: Expr, b: Expr) -> Expr:
    return ops.select(_is_nat(a, b), NAT, ops.apply(op, a, b))


def _ordered(op: str, a: Expr, b: Expr) -> Expr:
    """NaT is the least count, so it can pass the test only on the left."""
    return ops.and_(ops.apply(op, a, b), ops.ne(a, NAT))


def _scaled(op: str, count: Expr, factor: Expr) -> Expr:
    """Quotients are rounded towards zero, even by `//`."""
    if factor.type.is_float:
        real = ops.apply(op, ops.cast(count, Type.F64), factor)
        return ops.select(ops.and_(ops.ne(count, NAT), is_finite(real)), truncated(real, Type.I64), NAT)
    if op == "mul":
        return ops.select(_is_nat(count), NAT, ops.mul(count, factor))
    is_raised = ops.and_(ops.ne(ops.mod(count, factor), 0), ops.lt(ops.apply("xor", count, factor), 0))
    quotient = ops.add(ops.floordiv(count, factor), ops.cast(is_raised, Type.I64))
    return ops.select(ops.or_(_is_nat(count), ops.eq(factor, 0)), NAT, quotient)


def apply(name: str, kinds: str, rule: Callable[..., Expr], cx: Builder, *operands: Expr) -> Expr:
    op = {"add": "add", "subtract": "sub", "multiply": "mul"}.get(name)
    if op and "f" not in kinds and raises_on_overflow(op):
        fits = ops.and_(ops.apply(f"{op}_fits", *operands), ops.ne(ops.apply(op, *operands), NAT))
        is_missing = _is_nat(*(x for x, kind in zip(operands, kinds) if kind in "mM"))
        cx.check(ops.or_(fits, is_missing), OverflowError, f"overflow in `{name}` of times")
    return rule(*operands)


# By the ufunc's name, and by the kinds of its operands too where those matter.
RULES: dict[str, Callable[..., Expr]] = {
    **{"add": partial(_keeping_nat, "add"), "subtract": partial(_keeping_nat, "sub")},
    **{"negative": partial(ops.apply, "neg"), "absolute": partial(ops.apply, "abs"), "positive": lambda a: a},
    **{"less": partial(_ordered, "lt"), "less_equal": partial(_ordered, "le"), "equal": partial(_ordered, "eq")},
    **{"greater": lambda a, b: _ordered("lt", b, a), "greater_equal": lambda a, b: _ordered("le", b, a)},
    **{"minimum": ops.minimum, "maximum": partial(_keeping_nat, "max"), "fmax": ops.maximum},
    **{"isnat": _is_nat, "isnan": _is_nat, "isfinite": lambda a: ops.ne(a, NAT)},
    **dict.fromkeys(("multiply mi", "multiply mf"), partial(_scaled, "mul")),
    **dict.fromkeys(("multiply im", "multiply fm"), lambda factor, count: _scaled("mul", count, factor)),
    **dict.fromkeys(("divide mi", "divide mf", "floor_divide mi", "floor_divide mf"), partial(_scaled, "div")),
    "not_equal": lambda a, b: ops.not_(_ordered("eq", a, b)),
    "divide mm": lambda a, b: ops.select(
        _is_nat(a, b), float("nan"), ops.div(*(ops.cast(x, Type.F64) for x in (a, b)))
    ),
    "floor_divide mm": lambda a, b: ops.select(_is_nat(a, b), 0, ops.floordiv(a, b)),
    "remainder": lambda a, b: ops.select(ops.eq(b, 0), NAT, _keeping_nat("mod", a, b)),
}

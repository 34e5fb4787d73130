"""`(a * b + c) & mask` and `... % 2**k` on Python ints, as hashes and generators write them.

Only the low bits of the left side matter, so it is computed with wrapping arithmetic and may exceed 64 bits.
"""

import ast
from collections.abc import Mapping

from offload.ir import ops
from offload.ir.expr import Const, Expr
from offload.ir.types import Type
from offload.rewrite.context import Context
from offload.rewrite.core.conversions import TOO_LARGE
from offload.rewrite.core.values import NotConstant, Scalar, Value, known, python, type_of
from offload.rewrite.objects import operators

_WRAPPING = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.BitXor: "xor", ast.BitOr: "or", ast.LShift: "shl"}


def _leaves(node: ast.expr) -> list[ast.expr]:
    if not isinstance(node, ast.BinOp) or type(node.op) not in _WRAPPING:
        return [node]
    return _leaves(node.left) + ([node.right] if isinstance(node.op, ast.LShift) else _leaves(node.right))


def leaves_of(node: ast.BinOp) -> list[ast.expr]:
    """The operands of such an expression, if evaluating them all first changes nothing; else none."""
    inside = list(ast.walk(node)) if isinstance(node.op, ast.BitAnd | ast.Mod) else []
    grows = any(isinstance(part, ast.Mult | ast.LShift) for part in inside)
    calls = (part for part in inside if isinstance(part, ast.Call))
    if not grows or any(getattr(call.func, "id", None) != "int" for call in calls):
        return []
    return [*_leaves(node.left), node.right]


def lower(cx: Context, node: ast.BinOp, values: Mapping[ast.expr, Value]) -> Value:
    def plain(part: ast.expr) -> Value:
        if part in values:
            return values[part]
        assert isinstance(part, ast.BinOp)
        return operators.binary(cx, operators.OPERATORS[type(part.op).__name__], plain(part.left), plain(part.right))

    def wrapped(part: ast.expr) -> Expr:
        if part in values:
            value = values[part]
            return value.expr if isinstance(value, Scalar) else Const(known(value))
        assert isinstance(part, ast.BinOp)
        a, b = wrapped(part.left), wrapped(part.right)
        if not isinstance(part.op, ast.LShift):
            return ops.apply(_WRAPPING[type(part.op)], a, b)
        cx.check(ops.le(0, b), ValueError, "negative shift count")
        return ops.select(ops.lt(b, 64), ops.apply("shl", a, b), 0)

    mask = _mask(cx, node, values[node.right]) if all(type_of(v) is int for v in values.values()) else None
    if mask is None or not any(isinstance(value, Scalar) and value.expr.free for value in values.values()):
        return plain(node)
    result = ops.apply("and", wrapped(node.left), mask)
    cx.check(ops.le(0, result), OverflowError, f"{TOO_LARGE}; `np.uint64` has all 64, and wraps")
    return python(result)


def _mask(cx: Context, node: ast.BinOp, right: Value) -> int | None:
    try:
        number: int = known(python(cx.inputs.settle(right.expr, Type.I64.high)) if isinstance(right, Scalar) else right)
    except NotConstant:
        return None
    mask = number - isinstance(node.op, ast.Mod)
    is_mask = isinstance(node.op, ast.BitAnd) or number.bit_count() == 1
    return mask if is_mask and 0 <= mask <= Type.U64.high else None

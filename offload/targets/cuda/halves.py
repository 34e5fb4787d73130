"""Instruction selection for float16: the formulas of `rewrite.core.formats` become the card's own conversions.

    bitcast(select(...) | (bits & 0x8000) << 16)    ->    x = widen_half(bits)

The instructions give one NaN for all, so each function puts back the bits that its formula keeps.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.expr import Const, Expr, Op, Var
from offload.ir.types import Type
from offload.rewrite.core import formats

_HALF = np.dtype(np.float16)
# Each formula has this constant, and has its operand no deeper than this.
_LEAST_NORMAL, _DEPTH = Const(2.0**-14, Type.F32), 5
_NARROW = 'unsigned short h;\nasm("cvt.rn.f16.f32 %0, %1;" : "=h"(h) : "f"(a));\n'
_WIDEN = 'float x;\nasm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(h));\n'


class _Idiom(NamedTuple):
    name: str
    operand: Type
    formula: Callable[[Expr, formats.DType], Expr]
    source: str


# By the formula's last operation.
_IDIOMS = {
    "bitcast": _Idiom(
        "widen_half",
        Type.U32,
        formats.widened,
        f"unsigned short h = a;\n{_WIDEN}return x == x ? x : __uint_as_float((unsigned)(short)h << 13 | 0x7f800000);",
    ),
    "or": _Idiom(
        "narrow_half",
        Type.F32,
        formats.narrowed,
        f"{_NARROW}unsigned bits = __float_as_uint(a);\nreturn a == a ? h : bits >> 16 & 0x8000 | bits >> 13 & 0x7fff;",
    ),
    "copysign": _Idiom("round_half", Type.F32, formats.rounded, f"{_NARROW}{_WIDEN}return copysignf(x, a);"),
}


def convert_in_hardware(body: ir.Body) -> ir.Body:
    def change(stmt: ir.Stmt) -> Iterator[ir.Stmt]:
        exprs, named = list(walk.subexpressions(*walk.uses(stmt))), walk.Substitution()
        for expr in exprs if _LEAST_NORMAL in exprs else ():
            if isinstance(expr, Op) and (idiom := _IDIOMS.get(expr.op)) and (operand := _operand(expr, idiom)):
                var = Var("half", expr.type, expr.low, expr.high) if expr.type.is_int else Var("half", expr.type)
                yield ir.Verbatim(var, idiom.name, ("a",), idiom.source, (named(operand),), span=stmt.span)
                named.mapping[expr] = var
        yield walk.map_exprs(stmt, named) if named.mapping else stmt

    return walk.rewrite(body, lambda stmt: tuple(change(stmt)))


def _operand(expr: Expr, idiom: _Idiom) -> Expr | None:
    """Expressions are interned, so the formula gives this very one from the right operand."""
    level = [expr]
    for _ in range(_DEPTH):
        level = list(dict.fromkeys(arg for each in level for arg in each.args))
        for arg in level:
            if arg.type is idiom.operand and arg.free and idiom.formula(arg, _HALF) is expr:
                return arg
    return None

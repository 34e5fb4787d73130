"""The functions of `ops.MATH`, written once in operations that every target rounds alike. See docs/maths.md.

Passes and cost models see each function as one operation. A target expands it last, from its `Routine`.
"""

import functools
import math

from offload.ir import ops, walk
from offload.ir.expr import Const, Expr, Op, Var
from offload.ir.maths import exponentials, logarithms, powers, special, terms, trigonometry
from offload.ir.maths.routines import Formula, Routine, trace
from offload.ir.maths.terms import Term
from offload.ir.types import Type

__all__ = ["Routine", "fold", "length", "routine"]

_FORMULAS: dict[str, Formula] = {
    **{name: getattr(exponentials, name) for name in ("exp", "exp2", "expm1", "sinh", "cosh", "tanh")},
    **{name: getattr(logarithms, name) for name in ("log", "log2", "log10", "log1p", "asinh", "acosh", "atanh")},
    **{name: getattr(trigonometry, name) for name in ("sin", "cos", "tan", "asin", "acos", "atan", "atan2")},
    **{"pow": powers.power, "cbrt": powers.cbrt, "hypot": powers.hypot},
}
_DOUBLE_ONLY: dict[str, Formula] = {
    "erf": special.erf,
    "erfc": special.erfc,
    "tgamma": special.gamma,
    "lgamma": special.lgamma,
}


@functools.cache
def routine(op: str, type: Type) -> Routine:
    def widened(x: Term) -> Term:
        return Term(ops.cast(terms.apply(op, Term(ops.cast(x.expr, Type.F64))).expr, type))

    formula = _FORMULAS.get(op) or (_DOUBLE_ONLY[op] if type is Type.F64 else widened)
    names = "ab" if op in ("pow", "hypot", "atan2") else "x"
    return trace(f"{op}_{type}", formula, tuple(Var(name, type) for name in names))


def fold(expr: Expr) -> Expr:
    """The constant that an expression without variables gives at run time. Any other expression stays."""
    return expr if expr.free else _evaluate(expr, {})


def _evaluate(root: Expr, values: dict[Expr, Expr]) -> Expr:
    for expr in walk.subexpressions(root):
        if expr not in values:
            args = tuple(values[arg] for arg in expr.args)
            if isinstance(expr, Op) and expr.op in ops.MATH:
                value = _call(routine(expr.op, expr.type), args)
            else:
                value = walk.with_args(expr, args)
            # All that does not fold is a bitcast to NaN.
            values[expr] = value if isinstance(value, Const) else Const(math.nan, value.type)
    return values[root]


def _call(function: Routine, args: tuple[Expr, ...]) -> Expr:
    values: dict[Expr, Expr] = dict(zip(function.parameters, args))
    for condition, other in reversed(function.exceptions):
        if _evaluate(condition, values) is ops.TRUE:
            return _call(other, args)
    return _evaluate(function.value, values)


def length(*sides: Expr) -> Expr:
    """`hypot` for any number of sides, rounded once."""
    if len(sides) < 2:
        return ops.apply("abs", sides[0] if sides else Const(0.0, Type.F64))
    return ops.apply("hypot", *sides) if len(sides) == 2 else powers.length(*map(Term, sides)).expr

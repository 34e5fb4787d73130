"""The functions of `ops.MATH`, written once in operations that every target rounds alike. See docs/reference/maths.md.

Passes and cost models see each function as one operation. A target expands it last, from its `Routine`.

A formula uses only `+ - * /`, `sqrt`, a fused multiply-add, comparisons and integer operations on bits. It has no table
to gather from, and takes three steps:

- It reduces the argument to a short interval, as with `x = k ln 2 + r`.
- It approximates with a polynomial. `tools/fit_coefficients.py` fits them all, and writes `coefficients.py`.
- It rounds once. The leading terms are carried as a sum of two floats (`pairs`), so only the last addition loses much.

A formula has no branch. It may name rare inputs, such as subnormals and huge angles, for which another formula takes
over. That one stays out of line, behind a branch that a vector takes only if one of its lanes needs it.
"""

import functools
import math

from offload.ir import ops, walk
from offload.ir.expr import Const, Expr, Op, Var
from offload.ir.maths import exponentials, logarithms, powers, special, trigonometry
from offload.ir.maths.routines import Routine, trace
from offload.ir.maths.terms import Term
from offload.ir.operations import OPERATIONS
from offload.ir.types import Type

__all__ = ["Routine", "fold", "length", "routine"]

# Each defines formulas under the names of their operations. Those of `special` are for float64 only.
_MODULES = exponentials, logarithms, powers, trigonometry, special


@functools.cache
def routine(op: str, type: Type) -> Routine:
    def widened(*args: Term) -> Term:
        return Term(ops.cast(ops.apply(op, *(ops.cast(x.expr, Type.F64) for x in args)), type))

    home = next(module for module in _MODULES if hasattr(module, op))
    formula = widened if home is special and type is not Type.F64 else getattr(home, op)
    names = "x" if OPERATIONS[op].arity == 1 else "abc"[: OPERATIONS[op].arity]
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

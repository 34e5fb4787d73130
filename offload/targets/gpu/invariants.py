"""Loop-invariant code motion (LICM) for costly expressions, where the device's compiler cannot do it.

    for j: out[j] = a[j] / sqrt(v)      ->      fixed = sqrt(v); for j: out[j] = a[j] / fixed

Always legal, as expressions are pure and total.
"""

from collections.abc import Set
from dataclasses import replace

from offload.analysis.cost.code import is_costly
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.editing import hoisted
from offload.ir.expr import Expr, Var
from offload.ir.types import Type


def with_costly_named(body: ir.Body, known: Set[Var]) -> tuple[ir.Body, dict[Var, Expr]]:
    """The body with a variable for each costly expression, or choice of buffer, in `known` ones."""
    costly: dict[Expr, Expr] = {}
    for expr in walk.operations(walk.statements(body)):
        if (is_costly(expr) or expr.type is Type.BUFFER) and expr.free <= known:
            costly[expr] = Var("fixed", expr.type, expr.low, expr.high)
    if not costly:
        return body, {}
    return walk.substitute_body(body, costly), {var: expr for expr, var in costly.items() if isinstance(var, Var)}


def with_invariants_ahead(loop: ir.For) -> ir.Body:
    """For a loop that will be written out under tests, so that each copy would work them out again."""
    varying = {loop.index, *loop.carried}
    ahead, rest = hoisted(loop.body, lambda stmt: isinstance(stmt, ir.Let) and varying.isdisjoint(stmt.value.free))
    body, fixed = with_costly_named(tuple(rest), walk.free_vars(rest) - varying)
    return *ahead, *map(ir.Let, fixed, fixed.values()), replace(loop, body=body)

"""Store sinking: one store after a branch needs a single port to memory, or a single write to a channel.

    if p: a[i] = x; else: a[i] = y    ->    a[i] = x if p else y

Legal when both sides end by storing to the same element.
"""

from dataclasses import replace

from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.editing import with_assignment, without_assignment
from offload.ir.expr import Var
from offload.ir.report import Report


def merge_stores(program: ir.Program, report: Report) -> ir.Program:
    return replace(program, body=walk.rewrite(program.body, _merged))


def _merged(stmt: ir.Stmt) -> ir.Body:
    match stmt:
        case ir.For(body=[ir.Load(var, array, index), ir.Store(to, at, x)]) if (array, index, var) == (to, at, x):
            return ()  # Fusion leaves such a copy where a temporary array has taken its source's memory.
    if not isinstance(stmt, ir.If):
        return (stmt,)
    (then, then_values), (orelse, else_values) = without_assignment(stmt.then), without_assignment(stmt.orelse)
    match then[-1:], orelse[-1:]:
        case [ir.Store() as a], [ir.Store() as b] if (a.array, a.index) == (b.array, b.index):
            value = Var(f"{a.array.name}_value", a.array.type)
            results = (*stmt.results, value)
            then = with_assignment(then[:-1], results, (*then_values, a.value))
            orelse = with_assignment(orelse[:-1], results, (*else_values, b.value))
            return replace(stmt, then=then, orelse=orelse, results=results), replace(a, value=value)
    return (stmt,)

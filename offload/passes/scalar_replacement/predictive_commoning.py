"""Predictive commoning: what one iteration stores reaches the next in a variable, not through memory.

    for j in range(1, n):                       t = row[0]
        row[j] = row[j - 1] + x[j]      ->      for j in range(1, n): row[j] = t = t + x[j]

Legal when every iteration makes the load and the store, and no other store may touch either element.
"""

from dataclasses import replace

from offload.analysis.dependence.overlap import may_overlap
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects, variables_of
from offload.analysis.memory.elements import always_accessed
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import map_program, with_assignment, without_assignment
from offload.ir.expr import Expr, Var
from offload.ir.report import Report
from offload.passes.scalar_replacement.promotion import loads_if


def predictive_commoning(program: ir.Program, report: Report) -> ir.Program:
    aliasing = Aliasing(program)

    def change(stmt: ir.Stmt) -> ir.Body:
        if not isinstance(stmt, ir.For) or not (pairs := _recurrences(stmt, aliasing)):
            return (stmt,)
        for load in pairs:
            report.note(load.span, "mapping", "this element comes from the iteration before, in a register")
        return _carrying(stmt, pairs)

    return map_program(program, lambda body: walk.rewrite(body, change))


def _recurrences(loop: ir.For, aliasing: Aliasing) -> dict[ir.Load, ir.Store]:
    """The loads that get just what a store of the iteration before has left."""
    inside = effects(loop.body)
    if loop.order is not ir.Order.SEQUENTIAL or not inside.writes or inside.loops or inside.host or inside.may_not_end:
        return {}
    certain, moving = always_accessed(loop), variables_of(loop) - {loop.index}
    writes = [stmt for stmt in walk.statements(loop.body) if isinstance(stmt, ir.Store | ir.Update)]
    following = walk.Substitution({loop.index: poly.add(loop.index, 1)})
    later: dict[object, ir.Store] = {}
    found = {}
    for stmt in reversed(loop.body):
        if isinstance(stmt, ir.Store):
            later[stmt.array, stmt.index] = stmt
        elif isinstance(stmt, ir.Load) and (element := (stmt.array, stmt.index)) in certain:
            store = later.get(walk.map_parts(element, following))
            if store and store.array == stmt.array and all(e.free.isdisjoint(moving) for e in walk.parts(element)):
                others = [(other.array, other.index) for other in writes if other is not store]
                ends = element, (store.array, store.index)
                if not any(may_overlap(aliasing, end, other) for end in ends for other in others):
                    found[stmt] = store
    return dict(reversed(found.items()))


def _carrying(loop: ir.For, pairs: dict[ir.Load, ir.Store]) -> ir.Body:
    at_start = walk.Substitution({loop.index: loop.start})
    first = [replace(load, var=_like(load), index=tuple(map(at_start, load.index))) for load in pairs]
    held = [_like(load) for load in pairs]
    lets: dict[ir.Stmt, ir.Stmt] = {load: ir.Let(load.var, var, span=load.span) for load, var in zip(pairs, held)}
    body, values = without_assignment(loop.body)
    carried = (*loop.carried, *held)
    following: tuple[Expr, ...] = (*values, *(store.value for store in pairs.values()))
    body = with_assignment((lets.get(stmt, stmt) for stmt in body), carried, following)
    initial = (*loop.initial, *(load.var for load in first))
    return (*loads_if(ops.lt(loop.start, loop.stop), first), replace(loop, body=body, carried=carried, initial=initial))


def _like(load: ir.Load) -> Var:
    return Var(load.array.name, load.array.type)

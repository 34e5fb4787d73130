"""Reductions into fixed elements, such as `total[0] += v`, as reductions of variables."""

from dataclasses import dataclass

from offload.analysis.dependence.accesses import Access, Accesses
from offload.analysis.dependence.verdicts import Dependences, Independent
from offload.analysis.memory.effects import effects
from offload.analysis.memory.elements import Element, differ, inside_shape
from offload.analysis.reductions import folds
from offload.analysis.reductions.recognition import LAST_VALUE, Obstacle, reductions
from offload.ir import nodes as ir
from offload.ir import ops
from offload.ir.expr import Const, Expr, Var
from offload.passes.scalar_replacement.mem2reg import promote_loop

_MOST_CELLS = 16


@dataclass(frozen=True)
class Held:
    """The loop carries the elements, which are loaded before it and stored after it."""

    before: ir.Body
    loop: ir.For
    after: ir.Body


def hold_cells(dependences: Dependences) -> Held | None:
    """None unless there are elements on which iterations collide, and all that the loop then carries is reduced."""
    source, cells = dependences.accesses.loop, _cells(dependences)
    if not cells:
        return None
    before: list[ir.Stmt] = []
    first: dict[Element, Expr] = {}
    for cell, group in cells.items():
        if op := _update(group):
            first[cell] = folds.identity(op, cell[0].type)
        else:
            first[cell] = var = Var(cell[0].name, cell[0].type)
            before.append(_loaded(var, cell, group[0]))
    last = dict(first)
    unread = (cell for cell, group in cells.items() if all(isinstance(access.stmt, ir.Store) for access in group))
    (loop,), stored = promote_loop(source, last, unread)
    assert isinstance(loop, ir.For)
    found = reductions(loop, Accesses(loop, dependences.accesses.aliasing).unchanged)
    # Plain stores to one element are a race, though their last value could be worked out.
    if isinstance(found, Obstacle) or any(x.kind == LAST_VALUE and x.vars[0] not in source.carried for x in found):
        return None
    changed = {cell: differ(first[cell], last[cell]) for cell in cells} | stored
    return Held(tuple(before), loop, tuple(_stored(cell, cells[cell], changed[cell], last[cell]) for cell in cells))


def accumulates_sometimes(loop: ir.For) -> bool:
    """Whether it stores under a condition, and only into arrays that it reads, as a count does."""
    branches = (stmt for stmt in loop.body if isinstance(stmt, ir.If | ir.Block))
    return any(effects(stmt).writes for stmt in branches) and set(effects(loop).writes) <= set(effects(loop).reads)


def _cells(dependences: Dependences) -> dict[Element, list[Access]]:
    """The fixed elements that several iterations write, and that nothing in the loop reaches by another name."""
    accesses = dependences.accesses
    groups: dict[Element, list[Access]] = {}
    for access in accesses.all:
        stmt = access.stmt
        if isinstance(stmt, ir.Access) and accesses.is_fixed(*stmt.array.exprs, *stmt.index):
            groups.setdefault((stmt.array, stmt.index), []).append(access)
    groups = {cell: group for cell, group in groups.items() if any(access.writes for access in group)}
    if not 0 < len(groups) <= _MOST_CELLS:
        return {}
    colliding = {access for pair in dependences.pairs() for access in pair}

    def is_alone(group: list[Access]) -> bool:
        others = [
            x for x in accesses.all if x not in group and accesses.may_share(x.array.buffer, group[0].array.buffer)
        ]
        return all(dependences.between(access, other, gap=0) == Independent() for access in group for other in others)

    def is_one_kind(group: list[Access]) -> bool:
        return bool(_update(group)) or not any(isinstance(access.stmt, ir.Update) for access in group)

    return {c: g for c, g in groups.items() if not colliding.isdisjoint(g) and is_one_kind(g) and is_alone(g)}


def _update(group: list[Access]) -> str | None:
    """The operation, if an enclosing loop has made all the accesses updates."""
    names = {access.stmt.op if isinstance(access.stmt, ir.Update) else None for access in group}
    return names.pop() if len(names) == 1 else None


def _loaded(var: Var, cell: Element, access: Access) -> ir.If:
    """The loop may never reach the element, so it need not exist."""
    value = var.fresh()
    load = ir.Load(value, *cell, span=access.span), ir.Assign((var,), (value,))
    return ir.If(inside_shape(*cell), load, (ir.Assign((var,), (Const(0, var.type),)),), (var,), span=access.span)


def _stored(cell: Element, group: list[Access], changed: Expr, last: Expr) -> ir.If:
    """Only a change is stored, as the element may belong to another iteration of an enclosing loop otherwise."""
    span, op = group[-1].span, _update(group)
    store = ir.Update(*cell, op, last, span=span) if op else ir.Store(*cell, last, span=span)
    return ir.If(ops.and_(inside_shape(*cell), changed), (store,), span=span)

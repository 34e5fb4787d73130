"""Makes one loop of two that walk whole rows of contiguous arrays, so that short rows cost nothing."""

from dataclasses import replace

from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import map_program
from offload.ir.expr import Expr, Var
from offload.ir.report import Report
from offload.ir.types import MAX_LENGTH, Type
from offload.targets.cpu.schedule.loops import is_independent
from offload.targets.cpu.variance import step_along


def flatten_nests(program: ir.Program, report: Report) -> ir.Program:
    def visit(stmt: ir.Stmt) -> ir.Stmt:
        flat = _flatten(stmt) if isinstance(stmt, ir.For) and is_independent(stmt) else None
        if flat is not None:
            report.note(stmt.span, "mapping", "runs as one loop with the loop inside it, as the rows are contiguous")
        return flat or stmt

    return map_program(program, lambda body: walk.rewrite(body, visit))


def _inner(outer: ir.For) -> ir.For | None:
    """The independent loop that is the whole body, and passes on what the outer one carries."""
    match outer.body:
        case [ir.For() as inner] if not outer.carried and not inner.carried:
            pass
        case [ir.For() as inner, ir.Assign(_, values)] if values == inner.carried and inner.initial == outer.carried:
            if _kinds(inner) != _kinds(outer):
                return None
        case _:
            return None
    local = {outer.index, *outer.carried}
    return inner if is_independent(inner) and local.isdisjoint(inner.start.free | inner.stop.free) else None


def _kinds(loop: ir.For) -> list[tuple[int, bool]]:
    return [(len(reduction.vars), reduction.rounds) for reduction in loop.reductions]


def _flatten(outer: ir.For) -> ir.For | None:
    inner = _inner(outer)
    if inner is None:
        return None
    indices, row, size = {outer.index, inner.index}, inner.trips, poly.mul(outer.trips, inner.trips)
    local = walk.defined_in(inner.body) | {*outer.carried, *inner.carried}
    index = Var(inner.index.name, Type.I64, 0, MAX_LENGTH - 1)
    walkers: list[ir.Stmt] = []

    def flatten_access(stmt: ir.Stmt) -> ir.Stmt:
        if not isinstance(stmt, ir.Access) or all(indices.isdisjoint(subscript.free) for subscript in stmt.index):
            return stmt
        position = stmt.array.position(stmt.index)
        step = step_along(inner, position)
        if step is None or step is ops.ZERO or step_along(outer, position) is not poly.mul(step, row):
            return stmt
        if not local.isdisjoint(position.free) or stmt.array.overlaps_itself or _is_shared(stmt.array, outer):
            return stmt
        walkers.append(stmt)
        first = walk.substitute(position, {outer.index: outer.start, inner.index: inner.start})
        return replace(stmt, array=_flat(stmt.array, first, size, step), index=(index,))

    body = walk.rewrite(inner.body, flatten_access)
    # An access that always runs shows that the product of the lengths is no more than an array's size.
    if set(walkers).isdisjoint(inner.body) or not walk.free_vars(body).isdisjoint({*indices, *outer.carried}):
        return None
    renamed = dict(zip(inner.carried, outer.carried))
    body = walk.substitute_body(body, renamed) if renamed else body
    return replace(outer, index=index, start=ops.ZERO, stop=size, body=body, fastmath=inner.fastmath)


def _is_shared(array: ir.Array, loop: ir.For) -> bool:
    return any(array.geometry == shared.geometry for shared in loop.shared)


def _flat(array: ir.Array, first: Expr, size: Expr, step: Expr) -> ir.Array:
    return replace(array, dtype=array.type.dtype, offset=first, shape=(size,), strides=(step,))

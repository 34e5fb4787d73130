"""Splits a reduction down the columns of a large array, and interchanges its parts, so that memory is read in order.

    for j in columns:                       for p in parts:
        for i in rows: ... a[i, j]    ->        for j in columns: for i in part p: ... a[i, j]; keep the result
        ...                                 for j in columns: merge the parts' results; ...

Legal if both loops are independent, and nothing writes what the reduction reads. The parts depend on the number of rows
alone. Threads share them out, which serves an array with few columns too.
"""

from dataclasses import replace

from offload.analysis.memory.aliasing import Aliasing, may_change
from offload.analysis.memory.effects import effects, variables_of
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import bind, counter, in_branches, is_independent, is_short, map_hot_bodies, map_program
from offload.ir.expr import Const
from offload.ir.report import Report
from offload.ir.types import Type
from offload.targets.cpu import tuning
from offload.targets.cpu.schedule.loops import piece, pieces
from offload.targets.cpu.variance import step_along
from offload.transforms.split_reduction import Partials, from_seeds, rounds


def split_column_reductions(program: ir.Program, report: Report) -> ir.Program:
    aliasing = Aliasing(program)

    def visit(stmt: ir.Stmt) -> ir.Stmt:
        if not isinstance(stmt, ir.For) or not is_independent(stmt):
            return map_hot_bodies(stmt, lambda body: map(visit, body))
        rows = _column_reduction(stmt, aliasing)
        if rows is None:
            return stmt
        size = ops.mul(*(ops.cast(loop.trips, Type.F64) for loop in (stmt, rows)))
        large = ops.and_(ops.ge(rows.trips, 2 << tuning.PART_ROWS_LOG2), ops.ge(size, float(tuning.SPLIT_ELEMENTS)))
        if large is ops.FALSE:
            return stmt
        report.note(rows.span, "mapping", "on a large array, reduces a band of rows at a time")
        return in_branches(stmt, large, _in_parts(stmt, rows), (stmt,))

    return map_program(program, lambda body: map(visit, body))


def _column_reduction(columns: ir.For, aliasing: Aliasing) -> ir.For | None:
    """The loop that starts the body, if it only reduces what lies down a column, and may run before all the rest."""
    first = next((k for k, stmt in enumerate(columns.body) if not isinstance(stmt, ir.Let | ir.Load)), None)
    if first is None or not isinstance(rows := columns.body[first], ir.For) or not is_independent(rows):
        return None
    start = columns.body[: first + 1]
    done = effects(start)
    if done.observable or effects(rows.body).loops or is_short(rows) or any(r.overflow for r in rows.reductions):
        return None
    if any(may_change(aliasing, array, columns) for array in done.reads):
        return None
    fixed = variables_of(columns).isdisjoint(rows.start.free | rows.stop.free)
    matrix = any(isinstance(stmt, ir.Load) and _walks_a_matrix(stmt, columns, rows) for stmt in rows.body)
    return rows if fixed and matrix and walk.free_vars(start).isdisjoint(columns.carried) else None


def _walks_a_matrix(load: ir.Load, columns: ir.For, rows: ir.For) -> bool:
    """Each loop has an axis of its own, so the parts' results are a small part of the array."""
    steps = {(step_along(rows, subscript), step_along(columns, subscript)) for subscript in load.index}
    dense = step_along(columns, load.array.position(load.index)) is ops.ONE
    return dense and steps >= {(ops.ONE, ops.ZERO), (ops.ZERO, ops.ONE)} and not load.array.overlaps_itself


def _in_parts(columns: ir.For, rows: ir.For) -> ir.Body:
    code, height = list[ir.Stmt](), Const(tuning.PART_ROWS_LOG2)
    count = bind(code, "parts", pieces(rows.trips, height), 0)
    results = Partials(code, rows, count, columns.trips)
    position, column = columns.body.index(rows), ops.sub(columns.index, columns.start)

    number, each = counter("part", count), list[ir.Stmt]()
    part = from_seeds(piece(each, rows, number, height))
    if rounds(rows):
        part = replace(part, order=ir.Order.SEQUENTIAL, reductions=())
    body = *columns.body[:position], part, *results.stores(part.carried, number, column)
    sweep = ir.For(columns.index, columns.start, columns.stop, body, order=ir.Order.INDEPENDENT, span=columns.span)
    each += walk.clone((sweep,))[0]
    code.append(ir.For(number, ops.ZERO, count, tuple(each), order=ir.Order.INDEPENDENT, span=rows.span))
    merging = results.merging(count, column)
    return *code, replace(columns, body=tuple(merging if stmt is rows else stmt for stmt in columns.body))

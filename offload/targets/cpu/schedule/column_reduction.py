"""Reduces down the columns of a large array a band of rows at a time, so that memory is read in order.

for j in columns:                       for band in bands:
    for i in rows: ... a[i, j]    ->        for j in columns: for i in band: ... a[i, j]; keep the result
    ...                                 for j in columns: merge the bands' results; ...

The bands depend on the number of rows alone. Threads share them out, which serves an array with few columns too.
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
from offload.targets.cpu.schedule.reductions import Reducer
from offload.targets.cpu.variance import step_along


def reduce_in_bands(program: ir.Program, report: Report) -> ir.Program:
    aliasing = Aliasing(program)

    def visit(stmt: ir.Stmt) -> ir.Stmt:
        if not isinstance(stmt, ir.For) or not is_independent(stmt):
            return map_hot_bodies(stmt, lambda body: map(visit, body))
        rows = _column_reduction(stmt, aliasing)
        if rows is None:
            return stmt
        size = ops.mul(*(ops.cast(loop.trips, Type.F64) for loop in (stmt, rows)))
        large = ops.and_(ops.ge(rows.trips, 2 << tuning.BAND_ROWS_LOG2), ops.ge(size, float(tuning.BANDED_ELEMENTS)))
        if large is ops.FALSE:
            return stmt
        report.note(rows.span, "mapping", "on a large array, reduces a band of rows at a time")
        return in_branches(stmt, large, _banded(stmt, rows), (stmt,))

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
    """Each loop has an axis of its own, so the bands' results are a small part of the array."""
    steps = {(step_along(rows, subscript), step_along(columns, subscript)) for subscript in load.index}
    dense = step_along(columns, load.array.position(load.index)) is ops.ONE
    return dense and steps >= {(ops.ONE, ops.ZERO), (ops.ZERO, ops.ONE)} and not load.array.overlaps_itself


def _banded(columns: ir.For, rows: ir.For) -> ir.Body:
    code: list[ir.Stmt] = []
    reducer, height = Reducer([], rows), Const(tuning.BAND_ROWS_LOG2)
    count = bind(code, "bands", pieces(rows.trips, height), 0)
    results = [ir.Array.fresh(var.name, var.type.dtype, [count, columns.trips]) for var in rows.carried]
    code += (ir.Alloc(array, span=rows.span) for array in results)
    position, column = columns.body.index(rows), ops.sub(columns.index, columns.start)

    band, each = counter("band", count), list[ir.Stmt]()
    part = replace(piece(each, rows, band, height), initial=reducer.seeds)
    if reducer.rounds:
        part = replace(part, order=ir.Order.SEQUENTIAL, reductions=())
    stores = (ir.Store(array, (band, column), var) for array, var in zip(results, rows.carried))
    sweep = ir.For(columns.index, columns.start, columns.stop, (*columns.body[:position], part, *stores))
    each += walk.clone((replace(sweep, order=ir.Order.INDEPENDENT, span=columns.span),))[0]
    code.append(ir.For(band, ops.ZERO, count, tuple(each), order=ir.Order.INDEPENDENT, span=rows.span))

    band, values = counter("band", count), reducer.variables()
    loads = (ir.Load(var, array, (band, column)) for var, array in zip(values, results))
    merging = (*loads, ir.Assign(rows.carried, reducer.merge([], rows.carried, values)))
    merged = replace(rows, index=band, start=ops.ZERO, stop=count, body=merging)
    return *code, replace(columns, body=tuple(merged if stmt is rows else stmt for stmt in columns.body))

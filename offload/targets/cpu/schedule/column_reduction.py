"""Splits a reduction down the columns of a large array, and interchanges its parts, so that memory is read in order.

    for j in columns:                       for p in parts, for band in part p:
        for i in rows: ... a[i, j]    ->        for j in columns: for i in band: ... a[i, j]; merge with p's result
        ...                                 for j in columns: merge the parts' results; ...

Legal if both loops are independent, and nothing writes what the reduction reads. The parts depend on the array's shape
alone. Threads share them out, which serves an array with few columns too.

A neighbouring loop over the same rows, the *partner*, is fused band by band, so `a.T @ f(a @ x)` reads `a` once.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, product

from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import as_body, bind, counter, is_independent, map_hot_bodies, map_program, with_assignment
from offload.ir.expr import Const, Expr
from offload.ir.report import Report
from offload.ir.types import Type
from offload.targets.cpu import tuning
from offload.targets.cpu.schedule.loops import piece, pieces
from offload.targets.cpu.schedule.row_reduction import band_log2, is_along_rows, jam_if_tall, jam_rows, reduction_in
from offload.targets.cpu.variance import step_along
from offload.transforms.contraction import swapped
from offload.transforms.split_reduction import Partials, from_seeds, like, merge, rounds

_PARALLEL = ir.Order.INDEPENDENT


def split_column_reductions(program: ir.Program, report: Report) -> ir.Program:
    aliasing = Aliasing(program)

    def visit(body: ir.Body) -> ir.Body:
        loops = (stmt for stmt in body if isinstance(stmt, ir.For))
        found = [
            (x, *parts) for x in loops if (parts := reduction_in(x, aliasing)) and _pays(x, parts[1]) is not ops.FALSE
        ]
        if not found:
            return tuple(map(other, body))
        # Those down columns come first, while their partners are still plain loops.
        columns, inputs, rows = max(found, key=lambda each: bool(_matrices(each[0], each[2])))
        sweep = ir.For(columns.index, columns.start, columns.stop, (*inputs, rows))
        before, partners, after = _partner(body, body.index(columns), sweep, aliasing)
        report.note(rows.span, "mapping", "on a large array, reduces a band of rows at a time")
        for partner in partners[:1]:
            report.note(rows.span, "mapping", f"shares one pass over it with line {partner.span.line}")
        results = (s.carried if isinstance(s, ir.For) else walk.defines(s) for s in (*partners, columns))
        values = tuple(chain.from_iterable(results))
        apart = *map(other, partners[:1]), *partners[1:], other(columns)
        arms = _in_parts(columns, inputs, rows, partners, aliasing), apart
        choice = ir.If(
            _pays(columns, rows), as_body(arms[0], values), as_body(arms[1], values), values, span=columns.span
        )
        return *visit(before), choice, *visit(after)

    def other(stmt: ir.Stmt) -> ir.Stmt:
        if isinstance(stmt, ir.For) and is_independent(stmt):
            return jam_if_tall(stmt, aliasing, report)
        return map_hot_bodies(stmt, visit)

    return map_program(program, visit)


def _pays(columns: ir.For, rows: ir.For) -> Expr:
    if is_along_rows(columns, rows):
        # The same split serves a few very long rows: threads share out their length, and they share what they load.
        few = ops.lt(columns.trips, tuning.LEAST_JAMMED_ROWS)
        return ops.and_(few, ops.ge(rows.trips, tuning.SPLIT_ELEMENTS))
    size = ops.mul(*(ops.cast(loop.trips, Type.F64) for loop in (columns, rows)))
    large = ops.and_(ops.ge(rows.trips, 2 << tuning.PART_ROWS_LOG2), ops.ge(size, float(tuning.SPLIT_ELEMENTS)))
    return large if _matrices(columns, rows) else ops.FALSE


def _matrices(columns: ir.For, rows: ir.For) -> set[ir.Array]:
    """Those in which each loop has an axis of its own, so the parts' results are a small part of the array."""

    def walks(load: ir.Load) -> bool:
        steps = {(step_along(rows, subscript), step_along(columns, subscript)) for subscript in load.index}
        dense = step_along(columns, load.array.position(load.index)) is ops.ONE
        return dense and steps >= {(ops.ONE, ops.ZERO), (ops.ZERO, ops.ONE)} and not load.array.overlaps_itself

    return {stmt.array for stmt in rows.body if isinstance(stmt, ir.Load) and walks(stmt)}


def _partner(body: ir.Body, position: int, sweep: ir.For, aliasing: Aliasing) -> tuple[ir.Body, ir.Body, ir.Body]:
    """What runs before the partner, it and what follows it, and what runs after the loop at `position`.

    `sweep` is that loop with only its reduction. Each band of this will run just after that of the partner.
    """
    before, rows, after = body[:position], sweep.body[-1], body[position + 1 :]
    assert isinstance(rows, ir.For)

    def is_partner(loop: ir.For) -> bool:
        same = is_independent(loop) and not loop.shared and (loop.start, loop.stop) == (rows.start, rows.stop)
        loads = (stmt for stmt in walk.statements(loop.body) if isinstance(stmt, ir.Load) and loop.index in stmt.index)
        return same and any(load.array in _matrices(sweep, rows) for load in loads)

    def may_overtake(late: ir.Stmt, early: ir.Body) -> bool:
        a, b = effects(early), effects(late)
        stops = a.host or a.leaves or a.communicates or any(map(_may_guard_an_access, early))
        pairs = *((x, a.writes) for x in b.arrays), *((x, b.writes) for x in a.reads)
        touches = any(aliasing.may_touch(array.buffer, others) for array, others in pairs)
        return not (stops or touches) and walk.defined_in(early).isdisjoint(walk.free_vars([late]))

    def feeds_its_own_row(loop: ir.For) -> bool:
        stores = [stmt for stmt in walk.statements(loop.body) if isinstance(stmt, ir.Store | ir.Update)]
        loads = [stmt for stmt in walk.statements(sweep.body) if isinstance(stmt, ir.Load)]
        return walk.free_vars([sweep]).isdisjoint(loop.carried) and all(
            x.array == y.array and not y.array.overlaps_itself and (loop.index, rows.index) in zip(x.index, y.index)
            for x, y in product(stores, loads)
            if aliasing.may_alias(x.array.buffer, y.array.buffer)
        )

    for k, loop in enumerate(body):
        if k == position or not isinstance(loop, ir.For) or not is_partner(loop):
            continue
        first, *rest = body[min(k, position) : max(k, position)]
        allocs = tuple(stmt for stmt in rest if isinstance(stmt, ir.Alloc))
        between = tuple(stmt for stmt in rest if stmt not in allocs)
        if not all(may_overtake(alloc, (first, *between)) for alloc in allocs):
            continue
        if k > position and may_overtake(loop, (first, *between)):
            return (*before, *allocs), (loop,), (*between, *body[k + 1 :])
        # What stands between is compiled twice, and other nests would lose their own schedules.
        is_light = not any(is_independent(x) and effects(walk.bodies(x)[0]).loops for x in walk.statements(between))
        is_light &= all(var.type is not Type.BUFFER for stmt in between for var in walk.defines(stmt))
        if k < position and is_light and may_overtake(sweep, between) and feeds_its_own_row(loop):
            return (*body[:k], *allocs), (loop, *between), after
    return before, (), after


def _may_guard_an_access(stmt: ir.Stmt) -> bool:
    """A check in a loop guards only its own iteration, and one of floats guards no subscript."""
    if isinstance(stmt, ir.Check):
        return not all(var.type.is_float for var in stmt.ok.free) or not stmt.ok.free
    return effects(stmt).checks and not isinstance(stmt, ir.For)


def _in_parts(columns: ir.For, inputs: ir.Body, rows: ir.For, partners: ir.Body, aliasing: Aliasing) -> ir.Body:
    code, each, inside = list[ir.Stmt](), list[ir.Stmt](), list[ir.Stmt]()
    is_down = bool(_matrices(columns, rows))
    # Each row of a band is a stream from memory, unless the rows are short or a partner has brought them in.
    alone = ops.select(ops.ge(columns.trips, tuning.LONG_ROW), tuning.LEAST_BAND_LOG2, tuning.PART_ROWS_LOG2)
    height = band_log2(rows.trips, columns.trips) if partners else alone if is_down else Const(tuning.CHUNK_LOG2)
    height = bind(code, "band", height)
    spare = ops.maximum(
        ops.sub(ops.bit_length(rows.trips), tuning.PARTS_LOG2), 0 if partners else tuning.PART_ROWS_LOG2
    )
    length = bind(code, "part", ops.minimum(ops.maximum(spare, height), ops.add(height, tuning.RUN_LOG2)))
    count = bind(code, "parts", pieces(rows.trips, length), 0)
    results, column = Partials(code, rows, count, columns.trips), ops.sub(columns.index, columns.start)

    number = counter("part", count)
    part = piece(each, rows, number, length)
    bands = pieces(part.trips, height)
    step = counter("band", bands)
    band = from_seeds(piece(inside, part, step, height))
    body = [*inputs, replace(band, order=ir.Order.SEQUENTIAL, reductions=()) if rounds(rows) and is_down else band]
    body += results.stores(merge(rows, results.load(body, number, column), band.carried)[0], number, column)

    def sweeps(some: ir.For) -> Iterator[ir.For]:
        """Over some of the columns: the loop that starts a part's results, and the one that merges a band's."""
        for work in (results.stores(rows.seeds, number, column), tuple(body)):
            yield walk.copy_of(ir.For(some.index, some.start, some.stop, work, order=_PARALLEL, span=some.span))[0]

    if partners and isinstance(partner := partners[0], ir.For):
        (starting, merging), held = sweeps(columns), like(partner.carried)
        own, _ = walk.copy_of(replace(partner, start=band.start, stop=band.stop, initial=held))
        aliasing.learn(own)
        work = with_assignment((*inside, *jam_rows(own, aliasing), merging), held, own.carried)
        each += starting, ir.For(step, ops.ZERO, bands, work, held, partner.carried)
        work = with_assignment(each, partner.carried, held)
        code += replace(partner, index=number, start=ops.ZERO, stop=count, body=work), *partners[1:]
    else:
        chunks, cut = pieces(columns.trips, Const(tuning.CHUNK_LOG2)), list[ir.Stmt]()
        chunk = counter("chunk", chunks)
        starting, merging = sweeps(piece(cut, columns, chunk, Const(tuning.CHUNK_LOG2)))
        cut += starting, ir.For(step, ops.ZERO, bands, (*inside, merging))
        each.append(ir.For(chunk, ops.ZERO, chunks, tuple(cut), order=_PARALLEL, span=columns.span))
        code.append(ir.For(number, ops.ZERO, count, tuple(each), order=_PARALLEL, span=rows.span))
    return *code, replace(columns, body=swapped(columns.body, rows, results.merging(count, column)))

"""Tiles for a parallel nest that reads or writes some array across its rows.

    for i in rows:                        for tile in tiles:
        for j in columns:         ->          for square in tile: t[i, j] = a[j, i]
            b[i, j] += a[j, i]                for i in tile: for j in tile: b[i, j] += t[i, j]

Every array is then walked along its rows. The rows of a square are jammed, so each lane touches a run of the crossed
array, which `emit/squares.py` transposes in registers. Legal because no iteration depends on another. A load goes
through a copy if nothing before it can fail or write its element, and a store if nothing after it touches its element.
"""

from contextlib import suppress
from dataclasses import replace
from functools import reduce
from typing import Any

from offload.analysis.dependence.overlap import may_overlap
from offload.analysis.integers import flow
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects, variables_of
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import counter, in_branches, is_doall, map_program
from offload.ir.expr import Const, Expr, Var
from offload.ir.report import Report
from offload.ir.types import Type
from offload.targets.cpu import tuning
from offload.targets.cpu.machine import Machine
from offload.targets.cpu.schedule.lanes import LaneChooser
from offload.targets.cpu.statements import LaneLoop, Lanes
from offload.targets.cpu.variance import step_along
from offload.transforms.nest import Illegal, Nest, nest_of, require
from offload.transforms.skew import hull
from offload.transforms.split import strip
from offload.transforms.unroll_and_jam import jam


def in_tiles(program: ir.Program, machine: Machine, report: Report) -> ir.Program:
    aliasing = Aliasing(program)

    def visit(facts: Facts, body: ir.Body) -> ir.Body:
        return tuple(change(stmt, known) for stmt, known in flow.along(facts, body)) if effects(body).loops else body

    def change(stmt: ir.Stmt, facts: Facts) -> ir.Stmt:
        if isinstance(stmt, ir.For) and _is_plain(stmt):
            with suppress(Illegal):
                tiled = _tiled(
                    nest_of(stmt, aliasing, facts, wanted=lambda x: _is_plain(x.loops[-1])), program, machine
                )
                report.note(stmt.span, "mapping", "runs in tiles, as it goes across the rows of an array")
                return tiled
        return stmt if isinstance(stmt, LaneLoop) else flow.map_bodies(facts, stmt, visit)

    return map_program(program, lambda body: visit(Facts.of(program), body))


def _is_plain(loop: ir.For) -> bool:
    return is_doall(loop) and not loop.hints.tile


def _crossed(body: ir.Body, rows: ir.For, columns: ir.For) -> list[ir.Access]:
    """The accesses whose neighbouring elements belong to neighbouring rows, and not to neighbouring columns."""

    def reach(access: ir.Access, loop: ir.For) -> int:
        step = step_along(loop, access.array.position(access.index)) or ops.ZERO
        return max(-step.low, step.high)

    accesses = (stmt for stmt in walk.statements(body) if isinstance(stmt, ir.Access))
    return [x for x in accesses if 0 < reach(x, rows) <= tuning.SHUFFLED_STRIDE < reach(x, columns)]


def _tiled(nest: Nest, program: ir.Program, machine: Machine) -> ir.Stmt:
    *outers, columns = nest.loops
    done = effects(nest.body)
    require(outers and not (done.loops or done.allocates or done.recurses), "its body is not flat")
    rows = max(reversed(outers), key=lambda loop: len(_crossed(nest.body, loop, columns)))
    others = [loop for loop in outers if loop is not rows]
    require(_crossed(nest.body, rows, columns) and (not others or nest.is_rectangular), "it crosses no rows")
    (checks, body), wide = _checks_and_body(nest), hull(nest, columns, rows)
    is_large = ops.le(tuning.LEAST_TILED_SIDE, ops.minimum(rows.trips, wide.trips))
    crossed = _crossed(body, rows, columns)
    element = max((access.array.type for access in crossed), key=lambda type: type.size)
    # Narrower elements have no gather, so they gain at any size.
    if element.size >= 4:
        is_large = ops.and_(is_large, _overflows_cache(crossed[0], nest, [*outers[outers.index(rows) + 1 :], wide]))
    require(is_large is not ops.FALSE, "it is too small")
    side = min(machine.lanes(element), tuning.MOST_SQUARE_SIDE)
    height, width = max(tuning.CROSSED_BYTES // element.size, side), tuning.TILE_COLUMNS
    (down, tall), (along, broad) = _cut(rows, height), _cut(wide, width)
    place = poly.sub(rows.index, tall.start), poly.sub(columns.index, broad.start)

    def part(broad: ir.For, body: ir.Body) -> ir.For:
        start, stop = ops.maximum(columns.start, broad.start), ops.minimum(columns.stop, broad.stop)
        return _like(columns, start=start, stop=stop, body=body)

    def by_squares(copying: ir.Body) -> ir.Body:
        (lower, few), (further, some) = _cut(tall, side), _cut(broad, side)
        corners = [{rows.index: poly.add(few.start, k), columns.index: some.index} for k in range(side)]
        right, bottom = poly.add(some.start, side), poly.add(few.start, side)
        inside = ops.and_(ops.le(columns.start, some.start), ops.le(right, ops.minimum(columns.stop, broad.stop)))
        is_whole = ops.and_(ops.le(bottom, tall.stop), *(walk.substitute(inside, corners[k]) for k in (0, -1)))
        square = _like(some, stop=right, body=jam(copying, list(map(walk.Substitution, corners))), order=rows.order)
        lanes = LaneLoop(**{**vars(square), "schedule": Lanes(side, side, element)})
        choice = ir.If(is_whole, (lanes,), walk.clone((_like(few, body=(part(some, copying),)),))[0])
        return walk.clone(_nested([further, lower], (choice,)))[0] if copying else ()

    allocs, before, after, work = list[ir.Stmt](), list[ir.Stmt](), list[ir.Stmt](), list(body)
    for at, stmt in enumerate(body):
        if isinstance(stmt, ir.Load | ir.Store) and stmt in crossed and _can_copy(body, at, stmt, nest.aliasing):
            # The padding keeps a column of the copy out of one set of the cache.
            copy = ir.Array.fresh("transposed", stmt.array.type.dtype, [Const(height), Const(width + side)])
            value = Var("element", copy.type)
            allocs.append(ir.Alloc(copy, span=stmt.span))
            work[at] = replace(stmt, array=copy, index=place)
            if isinstance(stmt, ir.Load):
                before += replace(stmt, var=value), ir.Store(copy, place, value)
            else:
                after += ir.Load(value, copy, place), replace(stmt, value=value)
    chooser = LaneChooser(replace(program, body=(*allocs, *program.body)), machine, Report())
    row = chooser.body((replace(part(broad, tuple(work)), order=columns.order),))
    # All loads come first, so that the parts of a complex number form one run.
    fill, drain = (by_squares(tuple(sorted(x, key=lambda s: isinstance(s, ir.Store)))) for x in (before, after))
    tile = *allocs, *fill, *walk.clone((_like(tall, body=row),))[0], *drain
    levels = [*(_like(loop, body=()) for loop in others), down, along]
    code = _nested([replace(loop, order=rows.order) for loop in levels], tile)
    return in_branches(nest.loops[0], is_large, (*checks, *code), nest.loops[:1])


def _overflows_cache(access: ir.Access, nest: Nest, loops: list[ir.For]) -> Expr:
    """Whether the loops touch too many lines to keep for the next row. A stride of 2 ** k uses few of the sets."""
    step = step_along(nest.loops[-1], access.array.position(access.index))
    step = ops.mul(step if step and step.free.isdisjoint(variables_of(nest.loops[0])) else ops.ONE, access.array.unit)
    room = ops.maximum(ops.apply("and", step, ops.sub(0, step)), tuning.LINE_BYTES)
    factors = (ops.cast(factor, Type.F64) for factor in (room, *(loop.trips for loop in loops)))
    return ops.lt(float(tuning.CROSSED_CACHE_BYTES), reduce(ops.mul, factors))


def _cut(loop: ir.For, size: int) -> tuple[ir.For, ir.For]:
    """A loop over strips that only finds their bounds, and the loop over one strip."""
    count, code = ops.ceiling(loop.trips, size), list[ir.Stmt]()
    part = strip(code, loop, ops.mul(number := counter("tile", count), size), Const(size))
    return ir.For(number, ops.ZERO, count, tuple(code), span=loop.span), part


def _nested(loops: list[ir.For], body: ir.Body) -> ir.Body:
    for loop in reversed(loops):
        body = (replace(loop, body=(*loop.body, *body)),)
    return body


def _can_copy(body: ir.Body, at: int, access: ir.Load | ir.Store, aliasing: Aliasing) -> bool:
    element, is_load = (access.array, access.index), isinstance(access, ir.Load)
    others = walk.statements(body[:at] if is_load else body[at + 1 :])
    rivals = (s for s in others if isinstance(s, ir.Access) and not (is_load and isinstance(s, ir.Load)))
    is_fixed = walk.defined_in(body).isdisjoint(walk.variables(walk.parts(element)))
    is_apart = not any(may_overlap(aliasing, element, (rival.array, rival.index)) for rival in rivals)
    return is_fixed and is_apart and not (is_load and effects(body[:at]).checks)


def _checks_and_body(nest: Nest) -> tuple[ir.Body, ir.Body]:
    """A nest that makes all the checks that stand between the loops, and the body with the rest of that code in it."""
    *outers, columns = nest.loops
    unchecked = (replace(loop, body=tuple(s for s in loop.body if not isinstance(s, ir.Check))) for loop in outers)
    body = nest.with_loops(*unchecked, columns).perfect().body
    require(nest.is_repeatable, "it overwrites what it reads between its loops")
    checking = nest.with_loops(*map(_like, outers), _like(columns, body=())).loops[:1]
    return walk.clone(checking)[0] if effects(nest.prologue).checks else (), body


def _like(loop: ir.For, **changes: Any) -> ir.For:
    """The loop in order, and without lanes."""
    return replace(
        ir.For(loop.index, loop.start, loop.stop, loop.body, fastmath=loop.fastmath, span=loop.span), **changes
    )

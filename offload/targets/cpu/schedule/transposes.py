"""Tiles for a parallel nest that reads or writes some array across its rows.

    for i in rows:                        for tile in tiles:
        for j in columns:         ->          for square in tile:
            b[i, j] = a[j, i]                     for j in lanes: b[i, j] = a[j, i]; b[i + 1, j] = a[j, i + 1]; ...

The rows of a square are jammed, so each lane touches a run of the crossed array, which `emit/squares.py` transposes in
registers. Legal because no iteration depends on another.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from offload.analysis.cost.code import own_cost
from offload.analysis.integers import flow
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import counter, in_branches, is_independent, map_program
from offload.ir.expr import Const
from offload.ir.report import Report
from offload.targets.cpu import tuning
from offload.targets.cpu.machine import Machine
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
                tiled = _tiled(nest_of(stmt, aliasing, facts, wanted=lambda nest: _is_plain(nest.loops[-1])), machine)
                report.note(stmt.span, "mapping", "runs in tiles, as it goes across the rows of an array")
                return tiled
        return stmt if isinstance(stmt, LaneLoop) else flow.map_bodies(facts, stmt, visit)

    return map_program(program, lambda body: visit(Facts.of(program), body))


def _is_plain(loop: ir.For) -> bool:
    return is_independent(loop) and not (loop.carried or loop.shared or loop.hints.tile)


def _crossed(body: ir.Body, rows: ir.For, columns: ir.For) -> list[ir.Array]:
    """The arrays whose neighbouring elements belong to neighbouring rows, and not to neighbouring columns."""

    def reach(access: ir.Access, loop: ir.For) -> int:
        step = step_along(loop, access.array.position(access.index)) or ops.ZERO
        return max(-step.low, step.high)

    accesses = (stmt for stmt in walk.statements(body) if isinstance(stmt, ir.Access))
    return [x.array for x in accesses if 0 < reach(x, rows) <= tuning.SHUFFLED_STRIDE < reach(x, columns)]


def _tiled(nest: Nest, machine: Machine) -> ir.Stmt:
    *outers, columns = nest.loops
    done = effects(nest.body)
    require(outers and not (done.loops or done.allocates or done.recurses), "its body is not flat")
    rows = max(reversed(outers), key=lambda loop: len(_crossed(nest.body, loop, columns)))
    crossed, others = _crossed(nest.body, rows, columns), [loop for loop in outers if loop is not rows]
    require(crossed and (not others or nest.is_rectangular), "it goes along the rows of all its arrays")
    checks, body = _checks_and_body(nest)
    element = max((array.type for array in crossed), key=lambda type: type.size)
    side, wide = min(machine.lanes(element), tuning.MOST_SQUARE_SIDE), hull(nest, columns, rows)
    is_large = ops.and_(ops.le(side, rows.trips), ops.le(side, wide.trips))
    is_light = own_cost(body) <= tuning.SQUARE_COST
    require(is_large is not ops.FALSE, "it is too small")
    require(is_light or not any(isinstance(loop, LaneLoop) for loop in outers), "it is best left in its lanes")

    levels = [_like(loop, body=(), order=loop.order) for loop in others]

    def cut(loop: ir.For, size: int, order: ir.Order = ir.Order.SEQUENTIAL) -> ir.For:
        count, code = ops.ceiling(loop.trips, size), list[ir.Stmt]()
        part = strip(code, loop, ops.mul(number := counter("tile", count), size), Const(size))
        levels.append(ir.For(number, ops.ZERO, count, tuple(code), order=order, span=rows.span))
        return part

    def one_by_one(tall: ir.For, broad: ir.For, inner: ir.For) -> ir.Body:
        start, stop = ops.maximum(columns.start, broad.start), ops.minimum(columns.stop, broad.stop)
        return walk.clone((_like(tall, body=(replace(inner, start=start, stop=stop, body=body),)),))[0]

    height, width = (max(size // element.size, side) for size in tuning.TRANSPOSE_TILE_BYTES)
    tall, broad = cut(rows, height, rows.order), cut(wide, width, rows.order)
    if is_light:
        tall, broad = cut(tall, side), cut(broad, side)
        corners = [{rows.index: poly.add(tall.start, k), columns.index: broad.index} for k in range(side)]
        right, bottom = poly.add(broad.start, side), poly.add(tall.start, side)
        inside = ops.and_(ops.le(columns.start, broad.start), ops.le(right, columns.stop))
        is_whole = ops.and_(ops.le(bottom, rows.stop), *(walk.substitute(inside, corners[k]) for k in (0, -1)))
        square = _like(broad, stop=right, body=jam(body, list(map(walk.Substitution, corners))), order=rows.order)
        lanes = LaneLoop(**{**vars(square), "schedule": Lanes(side, side, element)})
        code: ir.Body = (ir.If(is_whole, (lanes,), one_by_one(tall, broad, _like(columns))),)
    else:
        code = one_by_one(tall, broad, columns)
    for level in reversed(levels):
        code = (replace(level, body=(*level.body, *code)),)
    return in_branches(nest.loops[0], is_large, (*checks, *code), nest.loops[:1])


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

"""Overlapped tiling (ghost zones): a block takes a 1-D stencil through many steps in shared memory.

    for t in range(steps):                  for some steps at a time:
        for i in cells: sweep(i)    ->          for tile in tiles:                       # a block each
                                                    load the tile, and a halo on each side
                                                    for t in those steps: sweep them all
                                                    stage the tile
                                                copy the staged tiles back

A sweep spoils the cells at the window's edge, as their neighbours are missing, but the damage stays within the halo.
Legal if each changing array is used at constant offsets from the row, and no spoilt value is checked or is an index.
"""

from dataclasses import dataclass, replace
from functools import reduce

from offload.analysis.dependence.sweeps import Stage, Step, read_step
from offload.analysis.memory.aliasing import Aliasing, may_change
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import bind, counter, hoisted, is_independent
from offload.ir.expr import Const, Expr, Var, ordered
from offload.ir.types import MAX_LENGTH, Type
from offload.targets.cfamily import nodes as c
from offload.targets.gpu import kernels, tuning
from offload.targets.gpu.nodes import Machine
from offload.targets.gpu.survey import has_parallel
from offload.transforms.nest import require
from offload.transforms.split import in_strips
from offload.transforms.split_tiling import rotate_scratch

_NULL = Const(0, Type.BUFFER)


@dataclass(frozen=True)
class Stencil:
    """No access to the `arrays` is over `reach` from its row, and a step spoils `spread` cells on each side."""

    loop: ir.For
    step: Step
    arrays: frozenset[ir.Array]
    reach: int
    spread: int

    @property
    def top(self) -> Expr:
        return ops.sub(reduce(ops.minimum, (stage.start for stage in self.step.stages)), self.reach)

    @property
    def cells(self) -> Expr:
        bottom = ops.add(reduce(ops.maximum, (stage.stop for stage in self.step.stages)), self.reach)
        return ops.minimum(ops.trips(self.top, bottom), MAX_LENGTH)

    @property
    def pays(self) -> Expr:
        swept = reduce(ops.maximum, (ops.trips(stage.start, stage.stop) for stage in self.step.stages))
        # A variable that some paths leave unset has no array to load.
        buffers = ordered(var for var in walk.free_vars([self.loop]) if var.type is Type.BUFFER)
        return ops.and_(
            ops.ge(self.loop.trips, tuning.MANY_TILED_STEPS),
            ops.gt(swept, ops.maximum(ops.floordiv(self.cells, 2), tuning.WINDOW)),
            *(ops.ne(buffer, _NULL) for buffer in (*buffers, *self.loop.initial) if buffer.type is Type.BUFFER),
        )


def stencil_of(loop: ir.Stmt, aliasing: Aliasing, same: walk.Substitution) -> Stencil | None:
    if not isinstance(loop, ir.For) or is_independent(loop) or not has_parallel(loop.body):
        return None
    if not (step := read_step(loop, aliasing, same, tuning.MOST_STAGES)):
        return None
    arrays: set[ir.Array] = set()
    reach = spread = 0
    for stage in step.stages:
        done, own = effects(stage.body), walk.defined_in(stage.body)
        reads, writes = [], []
        for access, offset in stage.offsets(same):
            if done.loops or done.checks or not own.isdisjoint(walk.variables((*access.index, access.array.buffer))):
                return None
            if may_change(aliasing, access.array, loop):
                if offset is None or len(access.index) > 1 or access.array.packed:
                    return None
                arrays.add(access.array)
                reach = max(reach, abs(offset))
                reads.append(offset)
                writes += [offset] * (not isinstance(access, ir.Load))
        spread += max((abs(read - write) for read in reads for write in writes), default=0)
    return Stencil(loop, step, frozenset(arrays), reach, spread) if spread else None


def in_tiles(stencil: Stencil, machine: Machine, aliasing: Aliasing, size: int = tuning.WINDOW) -> ir.Body:
    """Statements for the host, which stand for the loop. A block holds `size` cells of each array."""
    allocations, loop, parts = rotate_scratch(stencil.loop, stencil.step)
    between = [part for part in parts if not isinstance(part, Stage)]
    carrying, others = hoisted(between, lambda stmt: isinstance(stmt, ir.Let | ir.Assign))
    require(not any(isinstance(stmt, ir.Assign) for stmt in others), "it carries a value from memory")
    margin, out = 2 * stencil.reach, list[ir.Stmt](allocations)
    require(margin + stencil.spread * tuning.MANY_TILED_STEPS // 2 <= tuning.NARROW_HALO, "it reaches too far")
    top, cells = bind(out, "top", stencil.top), bind(out, "cells", stencil.cells, 0)
    # A wide halo saves launches, and repeats work: it is for arrays that would leave multiprocessors idle.
    is_few = ops.le(cells, machine.multiprocessors * size // 2)
    halo = bind(out, "halo", ops.select(is_few, size // 4, tuning.NARROW_HALO))
    height = ops.sub(size, ops.mul(halo, 2))
    strips = in_strips(replace(loop, body=tuple(carrying)), ops.floordiv(ops.sub(halo, margin), stencil.spread))
    at, strip = next((at, stmt) for at, stmt in enumerate(strips.body) if isinstance(stmt, ir.For))

    tiles = ops.ceiling(cells, height)
    tile, slot, cell = counter("tile", tiles), counter("slot", Const(size)), counter("cell", cells)
    origin = ops.sub(ops.add(top, ops.mul(tile, height)), halo)
    row = ops.add(origin, slot)

    def in_window(condition: Expr, *body: ir.Stmt) -> ir.For:
        return _parallel(slot, Const(size), ir.If(condition, body, span=loop.span))

    def swept(stage: Stage) -> ir.For:
        index = stage.sweep.index if stage.sweep else None
        named = (ir.Let(index, ops.sub(row, poly.sub(stage.row, index))),) if index else ()
        due = _within(row, stage.start, stage.stop), _within(slot, Const(stencil.reach), Const(size - stencil.reach))
        return in_window(ops.and_(*due), *named, *stage.body)

    body = tuple(swept(part) if isinstance(part, Stage) else part for part in parts)
    steps = replace(loop, start=strip.start, stop=strip.stop, body=body)
    steps, renamed = walk.copy_of(steps)
    steps = replace(steps, initial=strip.initial)
    changing = {walk.map_parts(array, renamed) for array in stencil.arrays}
    local = Aliasing(ir.Program("tile", tuple(ordered(walk.free_vars([steps]))), (), (steps,)))
    touched = (array for array in (*effects(steps).reads, *effects(steps).writes) if array in changing)
    homes = {root: replace(array, buffer=root) for array in touched for root in ordered(local.roots(array.buffer))}
    if sum(home.unit for home in homes.values()) * size > tuning.WINDOW_BYTES:
        require(size > machine.largest_block, "it has too many arrays")
        return in_tiles(stencil, machine, aliasing, size // 2)
    kinds = {home.type: [root for root in homes if homes[root].type is home.type] for home in homes.values()}
    windows = {type: ir.Array.fresh("window", type.dtype, [Const(len(kinds[type])), Const(size)]) for type in kinds}

    def number(array: ir.Array) -> Expr:
        """Which window holds the array. Steps may swap buffers, and two variables may name one."""
        found: Expr = ops.ZERO
        for k, root in reversed(list(enumerate(kinds[array.type]))):
            if any(aliasing.may_alias(root, other) for other in local.roots(array.buffer)):
                found = ops.select(ops.eq(array.buffer, root), k, found)
        return found

    def on_chip(stmt: ir.Stmt) -> ir.Stmt:
        if isinstance(stmt, ir.Access) and stmt.array in changing:
            index = number(stmt.array), ops.sub(stmt.index[0], origin)
            return replace(stmt, array=windows[stmt.array.type], index=index)
        return stmt

    loading, staging, copying = list[ir.Stmt](), list[ir.Stmt](), list[ir.Stmt]()
    written = local.roots_of(effects(steps).writes)
    for root, home in homes.items():
        value, window, [length] = Var("value", home.type), windows[home.type], home.shape
        load = ir.Load(value, home, (row,)), ir.Store(window, (number(home), slot), value)
        loading.append(in_window(_within(row, ops.ZERO, length), *load))
        if root in written:
            out.append(ir.Alloc(staged := ir.Array.fresh("staged", home.type.dtype, [cells])))
            save = ir.Load(value, window, (number(home), slot)), ir.Store(staged, (ops.sub(row, top),), value)
            is_own = _within(slot, halo, ops.add(halo, height)), _within(row, top, ops.add(top, cells))
            staging.append(in_window(ops.and_(*is_own), *save))
            place = ops.add(top, cell)
            back = ir.Load(value, staged, (cell,)), ir.Store(home, (place,), value)
            copying.append(walk.copy_of(ir.If(_within(place, ops.ZERO, length), back))[0])
    each = ir.For(tile, ops.ZERO, tiles, (*loading, *walk.rewrite([steps], on_chip), *staging), span=loop.span)
    declared = tuple(c.Declare(window, "shared") for window in windows.values())
    launches = (
        *kernels.per_team(each, machine.largest_block, cells, machine, aliasing, declared),
        *kernels.per_thread(_parallel(cell, cells, *copying), machine),
    )
    return *out, replace(strips, body=(*strips.body[:at], *launches, *strips.body[at:]))


def _parallel(index: Var, count: Expr, *body: ir.Stmt) -> ir.For:
    return walk.copy_of(ir.For(index, ops.ZERO, count, body, order=ir.Order.INDEPENDENT, span=body[0].span))[0]


def _within(value: Expr, start: Expr, stop: Expr) -> Expr:
    return ops.and_(ops.le(start, value), ops.lt(value, stop))

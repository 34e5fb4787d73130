"""Register and shared-memory tiling of nests shaped like a matrix product.

    for i, j:                           for each block's tile, and each thread's square of it:
        for k: s += a[i, k] * b[k, j] ->    for step in steps of k:
                                                the block copies a[tile, step] and b[step, tile] to shared memory
                                                for k in step: the square's sums, unrolled and jammed

Legal as the iterations of the nest are independent. Every result sees its own operations in source order.
"""

from dataclasses import dataclass, replace
from itertools import product

from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import with_assignment
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type
from offload.targets.cfamily import nodes as c
from offload.targets.gpu import tuning
from offload.targets.gpu.kernels import Grid
from offload.targets.gpu.nodes import Machine
from offload.targets.gpu.reductions import serialise
from offload.targets.gpu.spaces import flatten
from offload.targets.gpu.survey import strided
from offload.transforms.collapse import Axis, IterationSpace
from offload.transforms.split_reduction import like
from offload.transforms.unroll_and_jam import jam


def is_like_matmul(nest: IterationSpace) -> bool:
    """Whether an inner loop loads values that a whole row of iterations shares, and others that a column does.

    A tile's edge repeats iterations without storing, so what they load must not steer an access.
    """
    body = nest.loop.body
    everything = list(walk.statements(body))
    if len(nest.axes) < 2 or len(everything) > tuning.LARGEST_TILED_BODY:
        return False
    if not all(isinstance(s, ir.Let | ir.Load | ir.Store | ir.For | ir.Assign) for s in everything):
        return False
    defined = walk.defined_in(body) - {s.index for s in everything if isinstance(s, ir.For)}
    row, column = nest.axes[-2].index, nest.axes[-1].index
    shared_by: set[tuple[bool, bool]] = set()
    for stmt in everything:
        if isinstance(stmt, ir.Load | ir.Store):
            if any(not defined.isdisjoint(part.free) for part in (*stmt.index, *stmt.array.exprs)):
                return False
        elif isinstance(stmt, ir.For):
            if not (defined | {row, column}).isdisjoint(stmt.start.free | stmt.stop.free):
                return False
            moves = (walk.free_vars([load]) for load in stmt.body if isinstance(load, ir.Load))
            shared_by.update((row in free, column in free) for free in moves)
    return {(True, False), (False, True)} <= shared_by


@dataclass(frozen=True)
class _Side:
    """One axis of a block's tile. `slot` stands for an iteration's place along it."""

    axis: Axis
    length: int
    tile: Var
    slot: Var

    def offset(self, slot: Expr) -> Expr:
        return ops.add(ops.mul(self.tile, self.length), slot)

    def index(self, slot: Expr) -> Expr:
        """Places beyond the axis repeat its last index."""
        return ops.add(self.axis.start, ops.minimum(self.offset(slot), ops.sub(self.axis.count, 1)))

    def slots(self, lane: Expr) -> list[Expr]:
        starts = range(0, self.length, tuning.TILE_THREADS * tuning.TILE_RUN)
        return [ops.add(ops.mul(lane, tuning.TILE_RUN), start + k) for start in starts for k in range(tuning.TILE_RUN)]


def tiled(nest: IterationSpace, square: int, machine: Machine) -> ir.Body:
    """Each thread takes `square` by `square` iterations of the last two axes."""
    grid, length = Grid.of(machine, tuning.TILE_THREADS * tuning.TILE_THREADS), square * tuning.TILE_THREADS
    sides = [
        _Side(axis, length, Var(f"{axis.index.name}_tile", Type.I64, 0, 1 << 50), Var("slot", Type.I64, 0, length - 1))
        for axis in nest.axes[-2:]
    ]
    stager = _Stager(grid, sides)
    body = walk.rewrite(serialise(nest.loop.body), stager.staged)
    lanes = ops.floordiv(grid.thread, tuning.TILE_THREADS), ops.mod(grid.thread, tuning.TILE_THREADS)
    points = [list(zip(sides, slots)) for slots in product(*map(_Side.slots, sides, lanes))]
    copies = [
        walk.Substitution({var: value for side, slot in point for var, value in _names(side, slot)}) for point in points
    ]
    inside = [ops.and_(*(ops.lt(side.offset(slot), side.axis.count) for side, slot in point)) for point in points]
    axes = (*nest.axes[:-2], *(Axis(side.tile, ops.ZERO, ops.ceiling(side.axis.count, length)) for side in sides))
    ahead: list[ir.Stmt] = []
    loop = flatten(IterationSpace(axes, replace(nest.loop, body=jam(body, copies, inside))), ahead)
    turns = grid.turns(loop.index, loop.stop, loop.body, grid.threads, loop.span)
    return (*ahead, *grid.launch((*stager.declarations, turns), loop.stop, nest.size, 1))


def _names(side: _Side, slot: Expr) -> list[tuple[Var, Expr]]:
    return [(side.slot, slot), (side.axis.index, side.index(slot))]


class _Stager:
    def __init__(self, grid: Grid, sides: list[_Side]) -> None:
        self.grid, self.sides = grid, sides
        self.declarations: list[ir.Stmt] = []
        self._room = tuning.PANEL_BYTES

    def staged(self, loop: ir.Stmt) -> ir.Stmt:
        """An innermost loop in steps, before each of which the block loads what its rows and columns share."""
        if not isinstance(loop, ir.For) or isinstance(loop, c.Strided) or effects(loop.body).loops:
            return loop
        loads = [stmt for stmt in loop.body if isinstance(stmt, ir.Load)]
        depth = tuning.PANEL_STEP_BYTES // max([4, *(load.var.type.size for load in loads)])
        step, within = Var("step", Type.I64, loop.index.low, loop.index.high), Var("within", Type.I64, 0, depth - 1)
        filling: list[ir.Stmt] = []
        replaced: dict[ir.Stmt, ir.Stmt] = {}
        for load in loads:
            free = walk.free_vars([load])
            sides = [side for side in self.sides if side.axis.index in free]
            if len(sides) == 1 and loop.index in free and (panel := self._panel(load, depth)):
                filling += self._fill(panel, load, sides[0], loop, step)
                replaced[load] = ir.Load(load.var, panel, (within, sides[0].slot), span=load.span)
        if not replaced:
            return loop
        carried = like(loop.carried)
        names = {loop.index: ops.add(step, within), **dict(zip(loop.carried, carried))}
        body = walk.substitute_body((replaced.get(stmt, stmt) for stmt in loop.body), names)
        count = ops.minimum(ops.sub(loop.stop, step), depth)
        inner = ir.For(within, ops.ZERO, count, body, carried, loop.carried, hints=ir.Hints(unroll=4))
        turn = with_assignment((c.Barrier("block"), *filling, c.Barrier("block"), inner), loop.carried, carried)
        return c.Strided(step, loop.start, loop.stop, turn, loop.carried, loop.initial, step=Const(depth))

    def _panel(self, load: ir.Load, depth: int) -> ir.Array | None:
        # The padding spreads a column of the panel over the memory banks.
        shape = [Const(depth), Const(self.sides[0].length + tuning.TILE_RUN)]
        panel = ir.Array.fresh(f"{load.array.name}_panel", load.var.type.dtype, shape)
        self._room -= panel.size.high * panel.unit
        if self._room < 0:
            return None
        self.declarations.append(c.Declare(panel, "shared"))
        return panel

    def _fill(self, panel: ir.Array, load: ir.Load, side: _Side, loop: ir.For, step: Var) -> list[ir.Stmt]:
        """Neighbouring threads load along whichever index is dense in memory."""
        depth, threads = panel.shape[0].high, self.grid.threads
        along_loop = strided((load,), loop.index) < strided((load,), side.axis.index)
        width = depth if along_loop else side.length
        loads: list[ir.Stmt] = []
        stores: list[ir.Stmt] = []
        for turn in range(depth * side.length // threads):
            slow = ops.add(ops.floordiv(self.grid.thread, width), turn * threads // width)
            fast = ops.mod(self.grid.thread, width)
            within, slot = (fast, slow) if along_loop else (slow, fast)
            index, value = ops.minimum(ops.add(step, within), ops.sub(loop.stop, 1)), load.var.fresh()
            names = {loop.index: index, side.axis.index: side.index(slot), load.var: value}
            loads += walk.substitute_body([load], names)
            stores.append(ir.Store(panel, (within, slot), value))
        return loads + stores

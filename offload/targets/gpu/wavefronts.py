"""Wavefronts on a device: a launch for each diagonal of tiles, a block for each tile, and a thread for each row."""

from itertools import accumulate

from offload.analysis.memory.aliasing import Aliasing
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import counter, is_short
from offload.ir.expr import Const, Expr
from offload.targets.cfamily.nodes import Declare
from offload.targets.gpu import kernels, tuning
from offload.targets.gpu.nodes import Machine
from offload.targets.gpu.windows import Window, windows
from offload.transforms.nest import require
from offload.transforms.wavefront import Tile, Wavefront


def plan(machine: Machine, aliasing: Aliasing, nest: Wavefront) -> tuple[Expr, ir.Body]:
    loops = (stmt for stmt in walk.statements(nest.outer.body) if isinstance(stmt, ir.For | ir.Loop))
    require(sum(not is_short(loop) for loop in loops) == 1, "a thread would have long loops")
    height, width, declared = Const(tuning.WAVE_ROWS), tuning.WAVE_WIDTH, list[ir.Stmt]()

    def sweep(tile: Tile, left: Expr, steps: int) -> tuple[ir.For, list[Window]]:
        step, lane = counter("step", Const(steps)), counter("row", height)
        row, column = poly.add(tile.top, lane), poly.total(left, step, poly.mul(lane, -nest.lag))
        cell = ir.If(ops.lt(row, tile.bottom), nest.piece(row, column, poly.add(column, 1)))
        rows = ir.For(lane, ops.ZERO, height, (cell,), order=ir.Order.INDEPENDENT)
        loop = ir.For(step, ops.ZERO, Const(steps), (rows,), hints=ir.Hints(unroll=tuning.WAVE_UNROLL))
        return loop, list(windows(loop, lane, aliasing))

    def in_sweeps(tile: Tile) -> ir.Body:
        """Each is as long as lets its windows fit in shared memory. Of the shortest, those that fit are kept."""
        for steps in tuning.WINDOW_STEPS:
            number = counter("sweep", count := Const(width // steps))
            loop, wanted = sweep(tile, poly.add(tile.left, poly.mul(number, steps)), steps)
            if sum(window.bytes for window in wanted) <= machine.bin_bytes:
                break
        body: ir.Body = (loop,)
        for window, needed in zip(wanted, accumulate(window.bytes for window in wanted)):
            if needed <= machine.bin_bytes:
                fill, drain = window.copies()
                body = *fill, *walk.rewrite(body, window.redirected), *drain
                declared.extend(Declare(array, "shared") for array in window.arrays)
        return (ir.For(number, ops.ZERO, count, body),)

    def launch(tiles: ir.For) -> ir.Body:
        return kernels.per_team(tiles, machine.block, ops.ZERO, machine, aliasing, tuple(declared))

    # Its time goes with the number of steps, and the CPU's with the number of elements.
    steps = ops.add(nest.length, ops.mul(nest.outer.trips, nest.lag + 1))
    pays = ops.le(ops.mul(steps, tuning.WAVE_STEP_ELEMENTS), ops.mul(nest.outer.trips, nest.length))
    return pays, nest.in_tiles(height, Const(width), in_sweeps, launch)

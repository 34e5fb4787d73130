"""Time skewing with split tiling: several steps of a stencil run on each row, and tiles of rows run in parallel.

    for t in range(steps):                for block in strips(steps):
        for i in rows: first(i)     ->        for phase in range(2):
        for i in rows: second(i)                  for tile in tiles:             # independent
                                                      for front in tile:         # a skewed row
                                                          for t in block: first(front - ...); second(front - ...)

Count the sweeps of a block as levels. Rows are skewed by the dependence distance for each level, which leaves no
distance negative, so the loop over steps may go inside. Each tile is then split into a trapezium, which needs nothing
from its neighbours, and a wedge, which runs in a second phase.

    level 2   . . # # . . . . # # . .
    level 1   . # # # # . . # # # # .        # first phase
    level 0   # # # # # # # # # # # #        . second phase

Legal when `read_step` finds the distance, and the wedges do not overlap: a block has at most `most_steps`.
"""

from dataclasses import replace

from offload.analysis.dependence.sweeps import Stage, Step
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import bind, counter
from offload.ir.expr import Const, Expr, Var
from offload.transforms.split import in_strips


def most_steps(step: Step, height: Expr, lag: Expr) -> Expr:
    """For tiles of `height` rows, if the last sweep may be up to `lag` rows behind the first."""
    return ops.floordiv(ops.minimum(lag, ops.floordiv(height, 2)), step.skew)


def split_tile(loop: ir.For, step: Step, top: Expr, rows: Expr, height: Expr, steps: Expr) -> ir.Body:
    """Blocks of `steps`, in tiles of `height`. The sweeps keep within the `rows` that start at `top`."""
    # With no sweeps, the loop over a block's steps only works out what is carried to the next block.
    between = tuple(part for part in step.parts if not isinstance(part, Stage))
    blocks = in_strips(replace(loop, body=between), steps, "block")
    at, block = next((at, stmt) for at, stmt in enumerate(blocks.body) if isinstance(stmt, ir.For))

    phase = counter("phase", Const(2))
    tiles = ops.add(ops.ceiling(rows, height), phase)
    fronts = ops.select(ops.eq(phase, 0), height, ops.mul(steps, 2 * step.skew))
    tile, front = counter("tile", tiles), counter("front", fronts)
    level = ops.mul(ops.sub(loop.index, block.start), len(step.stages))
    body: list[ir.Stmt] = []
    for part in step.parts:
        if isinstance(part, Stage):
            behind = bind(body, "behind", ops.mul(level, step.distance), 0, steps.high * step.skew)
            row = bind(body, "row", ops.add(top, ops.sub(ops.add(ops.mul(tile, height), front), behind)))
            body.append(_one_row(part, row, ops.eq(ops.lt(front, ops.mul(behind, 2)), ops.eq(phase, 1))))
            level = ops.add(level, 1)
        else:
            body.append(part)
    times, _ = walk.copy_of(replace(loop, start=block.start, stop=block.stop, body=tuple(body)))
    wave = ir.For(front, ops.ZERO, fronts, (replace(times, initial=block.initial),))
    parallel = ir.For(tile, ops.ZERO, tiles, (wave,), order=ir.Order.INDEPENDENT, span=loop.span)
    phases = ir.For(phase, ops.ZERO, Const(2), (parallel,), hints=ir.Hints(unroll=1))
    return *step.scratch, replace(blocks, body=(*blocks.body[:at], phases, *blocks.body[at:]))


def _one_row(stage: Stage, row: Expr, is_due: Expr) -> ir.If:
    named = (ir.Let(stage.row, row),) if isinstance(stage.row, Var) and stage.is_sweep else ()
    return ir.If(ops.and_(is_due, ops.le(stage.start, row), ops.lt(row, stage.stop)), (*named, *stage.body))

"""Time skewing with split tiling: several steps of a stencil run on each row, and tiles of rows run in parallel.

    for t in range(steps):                for block in strips(steps):
        for i in rows: first(i)     ->        for phase in range(2):
        for i in rows: second(i)                  for tile in tiles:             # independent
                                                      for front in tile:         # a few skewed rows
                                                          for t in block: first(front - ...); second(front - ...)

Count the sweeps of a block as levels. Rows are skewed by the dependence distance for each level, which leaves no
distance negative, so the loop over steps may go inside. Each tile is then split into a trapezium, which needs nothing
from its neighbours, and a wedge, which runs in a second phase.

    level 2   # # # # . . . . # # # #
    level 1   # # # # # . . # # # # #        # first phase
    level 0   # # # # # # # # # # # #        . second phase

Legal when `read_step` finds the distance, and the wedges do not overlap: a block has at most `most_steps`.
"""

from dataclasses import replace

from offload.analysis.dependence.sweeps import Stage, Step
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import bind, counter, with_assignment, without_assignment
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type
from offload.transforms.split import in_strips


def most_steps(step: Step, height: Expr, lag: Expr) -> Expr:
    """For tiles of `height` rows, if the last sweep may be up to `lag` rows behind the first."""
    return ops.floordiv(ops.minimum(lag, ops.floordiv(height, 2)), step.skew)


def split_tile(loop: ir.For, step: Step, top: Expr, rows: Expr, height: Expr, width: Expr, steps: Expr) -> ir.Body:
    """Blocks of `steps`, in tiles of `height`, with fronts of `width`. The sweeps keep within `rows` from `top`."""
    allocations, loop, parts = rotate_scratch(loop, step)
    # With no sweeps, the loop over a block's steps only works out what is carried to the next block.
    between = tuple(part for part in parts if not isinstance(part, Stage))
    blocks = in_strips(replace(loop, body=between), steps, "block")
    at, block = next((at, stmt) for at, stmt in enumerate(blocks.body) if isinstance(stmt, ir.For))

    phase, last = counter("phase", Const(2)), ops.sub(ops.ceiling(rows, height), 1)
    tiles, is_wedge = ops.sub(ops.add(last, 1), phase), ops.eq(phase, 1)
    tile, in_tile, lag = counter("tile", tiles), list[ir.Stmt](), ops.mul(steps, step.skew)
    origin = bind(in_tile, "origin", ops.add(top, ops.mul(ops.add(tile, phase), height)))
    reach = ops.select(ops.eq(tile, last), ops.add(height, lag), height)
    reach = bind(in_tile, "reach", ops.select(is_wedge, ops.mul(lag, 2), reach))
    fronts = ops.ceiling(reach, width)
    front, in_front = counter("front", fronts), list[ir.Stmt]()
    # Carried, so that estimates do not judge a tile by its middle front, which may be empty.
    first = Var("first", Type.I64, origin.low, min(origin.high + reach.high, Type.I64.high))
    end = bind(in_front, "end", ops.minimum(ops.add(first, width), ops.add(origin, reach)))

    level = ops.mul(ops.sub(loop.index, block.start), len(step.stages))
    body: list[ir.Stmt] = []
    for part in parts:
        if isinstance(part, Stage):
            behind = bind(body, "behind", ops.mul(level, step.distance), 0, lag.high)
            start, stop, edge = ops.sub(first, behind), ops.sub(end, behind), ops.add(origin, behind)
            start = ops.select(ops.or_(is_wedge, ops.eq(tile, 0)), start, ops.maximum(start, edge))
            _clipped(body, part, start, ops.select(is_wedge, ops.minimum(stop, edge), stop))
            level = ops.add(level, 1)
        else:
            body.append(part)
    times, _ = walk.copy_of(replace(loop, start=block.start, stop=block.stop, body=tuple(body)))
    in_front += replace(times, initial=block.initial), ir.Assign((first,), (end,))
    wave = ir.For(front, ops.ZERO, fronts, tuple(in_front), carried=(first,), initial=(origin,))
    parallel = ir.For(tile, ops.ZERO, tiles, (*in_tile, wave), order=ir.Order.INDEPENDENT, span=loop.span)
    phases = ir.For(phase, ops.ZERO, Const(2), (parallel,), hints=ir.Hints(unroll=1))
    return *allocations, replace(blocks, body=(*blocks.body[:at], phases, *blocks.body[at:]))


def rotate_scratch(loop: ir.For, step: Step) -> tuple[list[ir.Alloc], ir.For, tuple[Stage | ir.Stmt, ...]]:
    """Where each step made an array, the steps take turns with a ring of them, which is made beforehand."""
    allocations: list[ir.Alloc] = []
    names: list[ir.Stmt] = []
    values = without_assignment(loop.body)[1]
    for alloc, lifetime in step.scratch.items():
        buffer = alloc.array.buffer
        assert isinstance(buffer, Var)
        made, ring = ([buffer.fresh() for _ in range(lifetime + 1)] for _ in range(2))
        allocations += (replace(alloc, array=replace(alloc.array, buffer=var)) for var in made)
        names.append(ir.Let(buffer, ring[0]))
        loop = replace(loop, carried=(*loop.carried, *ring), initial=(*loop.initial, *made))
        values = *values, *ring[1:], ring[0]
    parts = (part for part in step.parts if not isinstance(part, ir.Assign))
    return allocations, loop, (*names, *parts, *with_assignment((), loop.carried, values))


def _clipped(code: list[ir.Stmt], stage: Stage, start: Expr, stop: Expr) -> None:
    """Run the rows of a stage that are in this range."""
    if sweep := stage.sweep:
        shift = poly.sub(stage.row, sweep.index)
        start = bind(code, "start", ops.maximum(ops.sub(start, shift), sweep.start))
        stop = bind(code, "stop", ops.minimum(ops.sub(stop, shift), sweep.stop))
        code.append(replace(sweep, start=start, stop=stop))
    else:
        code.append(ir.If(ops.and_(ops.le(start, stage.row), ops.lt(stage.row, stop)), stage.body))

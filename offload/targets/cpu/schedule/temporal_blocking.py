"""Temporal blocking: when several steps of a stencil run on each row while it is in the cache, and how many.

Threads then meet twice for a block of steps, not after each sweep. A step may swap its arrays, make new ones, set
borders and record a probe. A `while` loop, a periodic border, a reduction in the step, a `raise` that may happen, or a
sweep far from the others rules it out.
"""

from functools import reduce

from offload.analysis.cost.work import estimate
from offload.analysis.dependence.sweeps import Step, read_step
from offload.analysis.memory.aliasing import Aliasing
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import bind, in_branches, is_independent, map_hot_bodies, map_program
from offload.ir.expr import Expr
from offload.ir.report import Report
from offload.ir.types import MAX_LENGTH, Type
from offload.passes.simplify.lengths import equal_lengths
from offload.targets.cpu import tuning
from offload.targets.cpu.statements import thread_count
from offload.transforms.split_tiling import most_steps, split_tile


def block_time_steps(program: ir.Program, report: Report) -> ir.Program:
    aliasing, same = Aliasing(program), walk.Substitution(equal_lengths(program))

    def visit(body: ir.Body) -> ir.Body:
        code: list[ir.Stmt] = []
        for stmt in body:
            if is_independent(stmt):
                code.append(stmt)
            elif isinstance(stmt, ir.For) and (step := _stencil(stmt, aliasing, same)):
                text = "unless the grid is small, runs several steps on each row while it is in the cache"
                report.note(stmt.span, "mapping", text, gist="several steps at a time")
                _block(code, stmt, step)
            else:
                code.append(map_hot_bodies(stmt, visit))
        return tuple(code)

    return map_program(program, visit)


def _stencil(loop: ir.For, aliasing: Aliasing, same: walk.Substitution) -> Step | None:
    step = read_step(loop, aliasing, same, tuning.MOST_STEP_SKEW)
    if step is None or not 0 < step.skew <= tuning.MOST_STEP_SKEW:
        return None
    return step if any(stage.sweep for stage in step.stages) else None


def _block(code: list[ir.Stmt], loop: ir.For, step: Step) -> None:
    """Blocks pay if they bring rows to a nearer cache or save forks, and the rows that their sweeps need fit."""
    top = bind(code, "top", reduce(ops.minimum, (stage.start for stage in step.stages)))
    bottom = reduce(ops.maximum, (stage.stop for stage in step.stages))
    rows = bind(code, "rows", ops.minimum(ops.maximum(ops.sub(bottom, top), 1), MAX_LENGTH))
    threads = thread_count(code)
    row_bytes = bind(code, "bytes", ops.maximum(_row_bytes(loop, step), 1))
    cached = bind(code, "cached", ops.floordiv(tuning.WAVE_BYTES, row_bytes))
    overflows = bind(code, "overflows", ops.lt(ops.mul(cached, threads), rows))
    width = bind(code, "width", ops.maximum(ops.floordiv(tuning.FRONT_BYTES, row_bytes), 1))
    enough = ops.maximum(ops.floordiv(width, tuning.FRONT_ROWS_PER_LAG * step.skew), tuning.MOST_BLOCK_STEPS)
    share = ops.ceiling(rows, ops.mul(threads, ops.select(overflows, tuning.TIME_TILES_PER_THREAD, 1)))
    height = bind(code, "height", ops.maximum(share, _least_height(loop, step, rows, enough)), 1, MAX_LENGTH)
    fitting = most_steps(step, height, ops.sub(cached, ops.add(width, 2 * step.distance)))
    steps = bind(code, "steps", ops.minimum(fitting, enough))
    sweeps = ops.mul(ops.minimum(steps, loop.trips), sum(bool(stage.sweep) for stage in step.stages))
    swept = (ops.minimum(ops.trips(stage.start, stage.stop), MAX_LENGTH) for stage in step.stages)
    pays = ops.and_(
        ops.le(ops.select(overflows, 2, tuning.LEAST_CACHED_SWEEPS), sweeps),
        ops.lt(ops.mul(width, tuning.LEAST_FRONTS), rows),
        ops.le(rows, ops.mul(reduce(ops.maximum, swept), tuning.MOST_ROWS_PER_SWEPT)),
    )
    blocked = split_tile(loop, step, top, rows, height, width, ops.maximum(steps, 1))
    code.append(in_branches(loop, pays, blocked, (loop,)))


def _least_height(loop: ir.For, step: Step, rows: Expr, steps: Expr) -> Expr:
    """The rows of a tile that is worth a thread. A low tile also has fewer than `steps`."""
    work = ops.add(estimate(loop, tuning.FEW_TRIPS).value, 1.0)
    work = ops.div(work, ops.cast(ops.maximum(loop.trips, 1), Type.F64))
    row_steps = ops.div(ops.mul(ops.cast(rows, Type.F64), float(tuning.TIME_TILE_WORK)), work)
    full, low = ops.div(row_steps, ops.cast(steps, Type.F64)), ops.apply("sqrt", ops.mul(row_steps, 2.0 * step.skew))
    return ops.minimum(ops.cast(ops.minimum(ops.maximum(full, low), float(MAX_LENGTH)), Type.I64), rows)


def _row_bytes(loop: ir.For, step: Step) -> Expr:
    offsets = (pair for stage in step.stages for pair in stage.offsets())
    arrays = {access.array.buffer: access.array for access, offset in offsets if offset is not None}
    local = walk.defined_in((loop,))
    sizes = (poly.product(array.unit, *array.shape[1:]) for array in arrays.values())
    return poly.total(*(size for size in sizes if local.isdisjoint(size.free)))

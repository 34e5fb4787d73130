"""Temporal blocking: when several steps of a stencil run on each row while it is in the cache, and how many."""

from functools import reduce

from offload.analysis.dependence.sweeps import Step, read_step
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import bind, in_branches, is_independent, map_hot_bodies, map_program
from offload.ir.expr import Expr
from offload.ir.report import Report
from offload.ir.types import MAX_LENGTH
from offload.targets.cpu import tuning
from offload.targets.cpu.statements import thread_count
from offload.transforms.split_tiling import most_steps, split_tile


def block_time_steps(program: ir.Program, report: Report) -> ir.Program:
    aliasing = Aliasing(program)

    def visit(body: ir.Body) -> ir.Body:
        code: list[ir.Stmt] = []
        for stmt in body:
            if is_independent(stmt):
                code.append(stmt)
            elif isinstance(stmt, ir.For) and (step := _stencil(stmt, aliasing)):
                text = "on large grids, runs several steps on each row while it is in the cache"
                report.note(stmt.span, "mapping", text)
                _block(code, stmt, step)
            else:
                code.append(map_hot_bodies(stmt, visit))
        return tuple(code)

    return map_program(program, visit)


def _stencil(loop: ir.For, aliasing: Aliasing) -> Step | None:
    step = read_step(loop, aliasing, tuning.MOST_STEP_SKEW)
    if step is None or not 0 < step.skew <= tuning.MOST_STEP_SKEW:
        return None
    return step if any(stage.is_sweep and effects(stage.body).loops for stage in step.stages) else None


def _block(code: list[ir.Stmt], loop: ir.For, step: Step) -> None:
    """Blocks pay if a thread's rows overflow its cache, and the rows that two sweeps need fit in it."""
    top = bind(code, "top", reduce(ops.minimum, (stage.start for stage in step.stages)))
    bottom = reduce(ops.maximum, (stage.stop for stage in step.stages))
    rows = bind(code, "rows", ops.minimum(ops.maximum(ops.sub(bottom, top), 1), MAX_LENGTH))
    threads = thread_count(code)
    height = bind(code, "height", ops.ceiling(rows, ops.mul(threads, tuning.TIME_TILES_PER_THREAD)), 1, MAX_LENGTH)
    row_bytes = bind(code, "bytes", ops.maximum(_row_bytes(loop, step), 1))
    cached = bind(code, "cached", ops.floordiv(tuning.WAVE_BYTES, row_bytes))
    fitting = most_steps(step, height, ops.sub(cached, 2 * step.distance + 1))
    steps = bind(code, "steps", ops.minimum(fitting, tuning.MOST_BLOCK_STEPS))
    swept = (ops.minimum(ops.trips(stage.start, stage.stop), MAX_LENGTH) for stage in step.stages)
    pays = ops.and_(
        ops.le(2, ops.mul(ops.minimum(steps, loop.trips), len(step.stages))),
        ops.le(tuning.LEAST_ROW_BYTES, row_bytes),
        ops.lt(ops.mul(cached, threads), rows),
        ops.le(rows, ops.mul(reduce(ops.maximum, swept), tuning.MOST_ROWS_PER_SWEPT)),
    )
    code.append(in_branches(loop, pays, split_tile(loop, step, top, rows, height, ops.maximum(steps, 1)), (loop,)))


def _row_bytes(loop: ir.For, step: Step) -> Expr:
    offsets = (pair for stage in step.stages for pair in stage.offsets())
    arrays = {access.array.buffer: access.array for access, offset in offsets if offset is not None}
    local = walk.defined_in((loop,))
    sizes = (poly.product(array.unit, *array.shape[1:]) for array in arrays.values())
    return poly.total(*(size for size in sizes if local.isdisjoint(size.free)))

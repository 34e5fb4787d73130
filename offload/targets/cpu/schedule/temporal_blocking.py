"""Runs several time steps of a stencil on each row while it is in the cache.

Count the stages of a block of steps as levels. A wave moves down a band of rows, with each level `reach` rows behind
the one before, so that what it needs is done and what it overwrites is no longer needed. Bands run in parallel, each
level narrower than the last; a second phase fills the wedges that this leaves between them.

    level 2   . . # # . . . . # # . .
    level 1   . # # # # . . # # # # .        # first phase
    level 0   # # # # # # # # # # # #        . second phase
"""

from dataclasses import replace
from functools import reduce

from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import in_branches, lets, map_hot_bodies, map_program, with_assignment
from offload.ir.expr import Const, Expr, Var
from offload.ir.report import Report
from offload.ir.types import MAX_LENGTH
from offload.targets.cpu import tuning
from offload.targets.cpu.schedule.loops import bind, counter, is_independent
from offload.targets.cpu.schedule.stages import Stage, Step, read_step
from offload.targets.cpu.statements import thread_count

_MOST_ROWS_PER_SWEPT = 4


def block_time_steps(program: ir.Program, report: Report) -> ir.Program:
    aliasing = Aliasing(program)

    def visit(body: ir.Body) -> ir.Body:
        code: list[ir.Stmt] = []
        for stmt in body:
            if is_independent(stmt):
                code.append(stmt)
            elif isinstance(stmt, ir.For) and (step := read_step(stmt, aliasing)) and _is_stencil(step):
                report.note(
                    stmt.span, "mapping", "on large grids, runs several steps on each row while it is in the cache"
                )
                _Blocker(code, stmt, step).choose()
            else:
                code.append(map_hot_bodies(stmt, visit))
        return tuple(code)

    return map_program(program, visit)


def _is_stencil(step: Step) -> bool:
    sweeps = [stage for stage in step.stages if stage.is_sweep and effects(stage.body).loops]
    return bool(sweeps) and 0 < step.reach * len(step.stages) <= tuning.MOST_STEP_REACH


class _Blocker:
    def __init__(self, code: list[ir.Stmt], loop: ir.For, step: Step) -> None:
        self._code, self._loop, self._step = code, loop, step
        self._lag = step.reach * len(step.stages)
        self._top = bind(code, "top", reduce(ops.minimum, (stage.start for stage in step.stages)))
        bottom = reduce(ops.maximum, (stage.stop for stage in step.stages))
        self._rows = bind(code, "rows", ops.minimum(ops.maximum(ops.sub(bottom, self._top), 1), MAX_LENGTH))
        self._threads = thread_count(code)
        self._band = bind(
            code, "band", ops.ceiling(self._rows, ops.mul(self._threads, tuning.BANDS_PER_THREAD)), 1, MAX_LENGTH
        )

    def choose(self) -> None:
        """Blocks pay if a thread's rows overflow its cache, and a wave of at least two levels fits in it."""
        code, loop, step = self._code, self._loop, self._step
        row_bytes = bind(code, "bytes", ops.maximum(self._row_bytes(), 1))
        cached = bind(code, "cached", ops.floordiv(tuning.WAVE_BYTES, row_bytes))
        depth = ops.minimum(ops.sub(cached, 2 * step.reach + 1), ops.floordiv(self._band, 2))
        steps = bind(code, "steps", ops.minimum(ops.floordiv(depth, self._lag), tuning.MOST_BLOCK_STEPS))
        pays = ops.and_(
            ops.le(2, ops.mul(ops.minimum(steps, loop.trips), len(step.stages))),
            ops.le(tuning.LEAST_ROW_BYTES, row_bytes),
            ops.lt(ops.mul(cached, self._threads), self._rows),
            # Waves visit every row from the top to the bottom, also those that lie between the stages' ranges.
            ops.le(self._rows, ops.mul(reduce(ops.maximum, map(_height, step.stages)), _MOST_ROWS_PER_SWEPT)),
        )
        code.append(in_branches(loop, pays, (*step.scratch, *self._blocks(ops.maximum(steps, 1))), (loop,)))

    def _row_bytes(self) -> Expr:
        offsets = (pair for stage in self._step.stages for pair in stage.offsets())
        arrays = {access.array.buffer: access.array for access, offset in offsets if offset is not None}
        local = walk.defined_in((self._loop,))
        sizes = (poly.product(array.unit, *array.shape[1:]) for array in arrays.values())
        return poly.total(*(size for size in sizes if local.isdisjoint(size.free)))

    def _blocks(self, steps: Expr) -> ir.Body:
        loop, code = self._loop, list[ir.Stmt]()
        count, state = ops.ceiling(loop.trips, steps), tuple(var.fresh() for var in loop.carried)
        block = counter("block", count)
        first = bind(code, "first", ops.add(loop.start, ops.mul(block, steps)), loop.index.low, loop.index.high)
        end = bind(code, "end", ops.add(first, ops.minimum(ops.sub(loop.stop, first), steps)))
        times = replace(loop, start=first, stop=end, initial=state)
        code.append(self._phases(times, steps))
        # What the loop carries is worked out once more, for the next block.
        between = tuple(part for part in self._step.parts if not isinstance(part, Stage))
        advance, change = walk.clone((replace(times, body=between),))
        body = with_assignment((*code, *advance), state, map(change, loop.carried))
        return ir.For(block, ops.ZERO, count, body, state, loop.initial, span=loop.span), *lets(loop.carried, state)

    def _phases(self, times: ir.For, steps: Expr) -> ir.For:
        phase = counter("phase", Const(2))
        bands = ops.add(ops.ceiling(self._rows, self._band), phase)
        height = ops.select(ops.eq(phase, 0), self._band, ops.mul(steps, 2 * self._lag))
        band, front = counter("band", bands), counter("front", height)
        level = ops.mul(ops.sub(times.index, times.start), len(self._step.stages))
        body: list[ir.Stmt] = []
        for part in self._step.parts:
            if isinstance(part, Stage):
                behind = bind(body, "behind", ops.mul(level, self._step.reach), 0, tuning.MOST_BLOCK_STEPS * self._lag)
                row = bind(body, "row", ops.add(self._top, ops.sub(ops.add(ops.mul(band, self._band), front), behind)))
                is_due = ops.eq(ops.lt(front, ops.mul(behind, 2)), ops.eq(phase, 1))
                body.append(_run_row(part, row, is_due))
                level = ops.add(level, 1)
            else:
                body.append(part)
        wave, _ = walk.clone((replace(times, body=tuple(body)),))
        fronts = ir.For(front, ops.ZERO, height, wave)
        parallel = ir.For(band, ops.ZERO, bands, (fronts,), order=ir.Order.INDEPENDENT, span=times.span)
        return ir.For(phase, ops.ZERO, Const(2), (parallel,), hints=ir.Hints(unroll=1))


def _height(stage: Stage) -> Expr:
    return ops.minimum(ops.trips(stage.start, stage.stop), MAX_LENGTH)


def _run_row(stage: Stage, row: Expr, is_due: Expr) -> ir.If:
    named = (ir.Let(stage.row, row),) if isinstance(stage.row, Var) and stage.is_sweep else ()
    return ir.If(ops.and_(is_due, ops.le(stage.start, row), ops.lt(row, stage.stop)), (*named, *stage.body))

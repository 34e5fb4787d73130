"""Wavefronts on the CPU. Threads share each wave's tiles, and run a few rows at a time, so that their waits overlap.

In a nest of three loops, the outer two form the wavefront if they are long enough, and otherwise the inner two. A
maximum, a count or a flag is kept for each row and merged afterwards. A float sum over the whole nest, a `break`, a
`raise` that may happen, or an array made in the body rules it out.
"""

from collections.abc import Iterator
from dataclasses import replace

from offload.analysis.cost.code import own_cost
from offload.analysis.cost.recurrences import Recurrences
from offload.analysis.cost.work import estimate
from offload.analysis.integers import flow
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import bind, counter, has_fallback, in_branches, is_independent, map_program, size
from offload.ir.expr import Expr
from offload.ir.report import Report
from offload.ir.types import Type
from offload.passes.wavefronts import as_wavefront
from offload.targets.cpu import tuning
from offload.targets.cpu.statements import Fork, thread_count
from offload.transforms.wavefront import FAR, Tile, Wavefront


def run_wavefronts(program: ir.Program, report: Report) -> ir.Program:
    aliasing = Aliasing(program)

    def visit(facts: Facts, body: ir.Body) -> Iterator[ir.Stmt]:
        for stmt, known in flow.along(facts, body):
            if is_independent(stmt) or not effects(stmt).loops:
                yield stmt
            elif isinstance(stmt, ir.If) and has_fallback(stmt):
                yield replace(stmt, then=tuple(visit(known.assume(stmt.condition), stmt.then)))
            else:
                plain = flow.map_bodies(known, stmt, visit)
                if isinstance(stmt, ir.For) and (waves := as_wavefront(stmt, known, aliasing, report, _plan)):
                    plain = in_branches(stmt, *waves, (plain,))
                yield plain

    return map_program(program, lambda body: visit(Facts.of(program), body) if effects(body).loops else body)


def _plan(nest: Wavefront) -> tuple[Expr, ir.Body]:
    together, work = _rows_together(nest.inner), estimate(nest.outer, tuning.FEW_TRIPS).value
    if together > 1 and not effects(nest.inner.body).loops:
        nest.lag += tuning.WAVE_SLACK
    pays = ops.and_(
        ops.le(tuning.LEAST_WAVE_ROWS, nest.outer.trips),
        ops.le(tuning.WAVE_SLOPES * together * nest.lag, nest.length),
        ops.le(float(tuning.BAND_WORK * (2 * tuning.BANDS_PER_THREAD) ** 2), work) if together == 1 else ops.TRUE,
    )
    code: list[ir.Stmt] = []
    threads, height, width = _sizes(code, nest, together, bind(code, "work", work))

    def in_groups(tile: Tile) -> ir.Body:
        if together == 1:
            return (nest.row_by_row(tile),)
        groups, body = ops.ceiling(ops.sub(tile.bottom, tile.top), together), list[ir.Stmt]()
        group = counter("group", height)
        top = bind(body, "top", ops.add(tile.top, ops.mul(group, together)), tile.top.low, tile.top.high)
        left, right = (ops.sub(side, ops.mul(group, together * nest.lag)) for side in (tile.left, tile.right))
        body += nest.jammed(Tile(top, ops.minimum(ops.add(top, together), tile.bottom), left, right), together)
        return (ir.For(group, ops.ZERO, groups, tuple(body)),)

    def among_threads(tiles: ir.For) -> ir.Body:
        """One thread gets the first tile and the last, which are parts that add up to about one."""
        part, turn, seats = counter("part", threads), counter("turn", tiles.stop), ops.minimum(threads, tiles.stop)
        body = ir.Let(tiles.index, ops.add(part, ops.mul(turn, threads))), *tiles.body
        turns = ir.For(turn, ops.ZERO, ops.ceiling(ops.sub(tiles.stop, part), threads), body)
        return (Fork(part, ops.ZERO, seats, (turns,), order=tiles.order, seats=ops.maximum(seats, 1), span=tiles.span),)

    return pays, (*code, *nest.in_tiles(height, width, in_groups, among_threads))


def _sizes(code: list[ir.Stmt], nest: Wavefront, together: int, work: Expr) -> tuple[Expr, Expr, Expr]:
    """The threads that pay, and the height and width of a tile, for a wave of one tile each."""

    def whole(name: str, amount: Expr) -> Expr:
        return bind(code, name, ops.cast(ops.minimum(ops.maximum(amount, 1.0), float(FAR)), Type.I64), 1, FAR)

    # More bands set all threads going sooner, and take more forks. The sum of the two costs is least at this root.
    bands = whole("bands", ops.apply("sqrt", ops.div(work, tuning.BAND_WORK)))
    across = whole("across", ops.div(work, ops.mul(ops.cast(nest.rows, Type.F64), tuning.TILE_ROW_WORK)))
    length, slope = ops.minimum(nest.length, nest.columns), tuning.WAVE_SLOPES * nest.lag
    useful = ops.floordiv(ops.minimum(bands, ops.floordiv(nest.rows, together)), tuning.BANDS_PER_THREAD)
    useful = ops.minimum(ops.minimum(useful, across), ops.floordiv(length, slope * together))
    threads = bind(code, "threads", ops.maximum(ops.minimum(thread_count(code), useful), 1))
    share, is_shared = bind(code, "share", ops.ceiling(length, threads)), ops.lt(1, threads)
    groups = ops.floordiv(ops.minimum(ops.floordiv(nest.rows, bands), ops.floordiv(share, slope)), together)
    height = bind(code, "height", ops.select(is_shared, ops.mul(ops.maximum(groups, 1), together), nest.rows))
    slant = ops.mul(height, nest.lag)
    width = ops.select(is_shared, ops.sub(share, slant), ops.add(nest.columns, slant))
    return threads, height, bind(code, "width", ops.maximum(width, 1))


def _rows_together(row: ir.For) -> int:
    """As many as have work to do while one waits for its last result."""
    loops = [stmt for stmt in walk.statements([row]) if isinstance(stmt, ir.For)]
    if any(map(is_independent, loops)):
        return 1
    main = max((loop for loop in loops if not effects(loop.body).loops), key=lambda loop: loop.trips.high, default=row)
    chains = Recurrences(main, main.carried[: tuning.MOST_CHAINS], (array.buffer for array in effects(main).writes))
    wait = max((paths.get(source, 0.0) for source, paths in chains.to.items()), default=0.0)
    count = min(int(tuning.WAVE_OVERLAP * wait / own_cost(main.body)), tuning.MOST_WAVE_ROWS)
    return max(min(count, tuning.MOST_WAVE_STATEMENTS // size([row])), 1)

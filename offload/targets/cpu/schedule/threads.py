"""Work sharing: cuts the outermost independent loops into parts for threads, and gives float reductions their tree.

    for i in parallel: s += x[i]    ->    for part in threads: sums[part] = sum(x[i] for i in part)
                                          s += tree(sums)

How many threads and parts there are is decided when the loop starts, from an estimate of its work.
"""

from dataclasses import dataclass, replace

from offload.analysis.cost.code import own_cost
from offload.analysis.cost.work import estimate
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import bind, counter, is_independent, map_program
from offload.ir.expr import Const, Expr
from offload.ir.report import Report
from offload.ir.types import Type
from offload.targets.cpu import tuning
from offload.targets.cpu.schedule.copies import Copies, affordable_seats
from offload.targets.cpu.schedule.loops import parallel_nest, piece, pieces
from offload.targets.cpu.schedule.reductions import run_log2, strip_log2, total
from offload.targets.cpu.statements import Fork, LaneLoop, thread_count
from offload.transforms import split_reduction
from offload.transforms.nest import Nest
from offload.transforms.split_reduction import ArrayReduction, Partials, Values, like, rounds

_MOST_PARTS = 1 << 20


def assign_threads(program: ir.Program, report: Report) -> ir.Program:
    threads = _Threads(Aliasing(program), report)
    return map_program(program, lambda body: threads.body(body, may_fork=True, repeats=False))


@dataclass(frozen=True)
class _Cut:
    """A loop's range as `count` pieces of `2 ** size_log2`."""

    size_log2: Expr
    count: Expr


class _Threads:
    def __init__(self, aliasing: Aliasing, report: Report) -> None:
        self._aliasing, self._report = aliasing, report

    def body(self, body: ir.Body, may_fork: bool, repeats: bool) -> ir.Body:
        code: list[ir.Stmt] = []
        for stmt in body:
            if isinstance(stmt, ir.For) and is_independent(stmt) and not isinstance(stmt, Fork):
                self._loop(code, stmt, may_fork, repeats)
            else:
                again = repeats or (isinstance(stmt, ir.For | ir.Loop) and not isinstance(stmt, Fork))
                code.append(walk.map_bodies(stmt, lambda inner: self.body(inner, may_fork, again)))  # noqa: B023
        return tuple(code)

    def _loop(self, code: list[ir.Stmt], loop: ir.For, may_fork: bool, repeats: bool) -> None:
        work = self._work_to_share(loop) if may_fork else None
        shared = split_reduction.array_reductions(loop) if work is not None else []
        if stays := not all(array.can_privatise(loop) for array in shared):
            text = "runs on one thread, as the array that it adds into cannot be copied"
            self._report.note(loop.span, "mapping", text)
        is_short = loop.trips.high <= tuning.SHORT_LOOP
        inner_forks = work is not None and (stays or (is_short and not shared)) and not isinstance(loop, LaneLoop)
        levels = 1 if work is None or inner_forks else tuning.FORKED_LEVELS
        loop = replace(loop, body=self.body(loop.body, inner_forks, repeats=True))
        run = run_log2(code, loop)
        if work is None or stays:
            if not rounds(loop):
                code.append(loop)
                return
            totals = total(code, loop, run)
        elif repeats and not effects(loop.body).loops and own_cost(loop.body) <= tuning.INLINE_COST:
            totals = self._fork_if_long(code, loop, run, work, shared)
        else:
            totals = self._fork(code, loop, run, work, shared, levels)
        if loop.initial != loop.seeds:
            totals = split_reduction.merge_checked(code, loop, loop.initial, totals)
        code += map(ir.Let, loop.carried, totals)

    def _work_to_share(self, loop: ir.For) -> Expr | None:
        work = estimate(loop, tuning.MANY_TRIPS)
        if work.most >= 2 * tuning.SEAT_WORK:
            return work.value
        self._report.note(loop.span, "mapping", "runs on one thread, as it is too short for more to pay")
        return None

    def _fork_if_long(
        self, code: list[ir.Stmt], loop: ir.For, run: Expr, work: Expr, shared: list[ArrayReduction]
    ) -> Values:
        results, inline, forked = like(loop.carried), list[ir.Stmt](), list[ir.Stmt]()
        copy, _ = walk.copy_of(loop)
        for arm, totals in (
            (inline, total(inline, copy, run)),
            (forked, self._fork(forked, loop, run, work, shared, 1)),
        ):
            arm += [ir.Assign(results, totals)] if results else []
        code.append(ir.If(ops.lt(work, 2 * tuning.SEAT_WORK), tuple(inline), tuple(forked), results, span=loop.span))
        return results

    def _fork(
        self, code: list[ir.Stmt], loop: ir.For, run: Expr, work: Expr, shared: list[ArrayReduction], levels: int
    ) -> Values:
        self._note_fork(loop, shared)
        nest = parallel_nest(loop, self._aliasing, levels)
        seats, wanted = _seats_and_parts(code, loop, bind(code, "work", work), shared)
        cuts = _cut(code, nest.loops, run, wanted)
        parts = bind(code, "parts", poly.product(*(cut.count for cut in cuts)), 0, _MOST_PARTS)
        seats = bind(code, "seats", ops.maximum(ops.minimum(seats, parts), 1))
        copies = [Copies(code, array, seats) for array in shared]
        results = Partials(code, loop, parts)

        part, seat, body = counter("part", parts), counter("seat", seats), list[ir.Stmt]()
        totals = total(body, _part(body, nest, cuts, part), run)
        redirected = (*body, *results.stores(totals, part))
        for copy in copies:
            redirected = copy.redirect(redirected, seat)
        code.append(Fork(part, ops.ZERO, parts, redirected, order=loop.order, seats=seats, seat=seat, span=loop.span))
        code += (copy.merge() for copy in copies)
        if rounds(loop):
            return split_reduction.in_tree(code, loop, parts, results.load)
        merging = replace(split_reduction.from_seeds(results.merging(parts)), order=ir.Order.SEQUENTIAL, reductions=())
        code += [merging] if loop.carried else []
        return merging.carried

    def _note_fork(self, loop: ir.For, shared: list[ArrayReduction]) -> None:
        notes = ["is shared among threads when it has enough work"]
        notes += ["sums in a fixed tree, so the result is the same for any number of threads"] * rounds(loop)
        notes += [
            f"gives each thread a copy of `{array.array.name}`, and uses fewer if it is large" for array in shared
        ]
        for text in notes:
            self._report.note(loop.span, "mapping", text)


def _seats_and_parts(code: list[ir.Stmt], loop: ir.For, work: Expr, shared: list[ArrayReduction]) -> tuple[Expr, Expr]:
    """How many threads pay, and into how many parts to cut the work, at most."""
    threads = thread_count(code)
    useful = ops.mul(work, 1 / tuning.SEAT_WORK)
    if shared:
        useful = ops.minimum(useful, affordable_seats(loop, shared))
    seats = bind(code, "useful", _at_most(useful, threads), 0, threads.high)
    parts = _at_most(ops.mul(work, 1 / tuning.PART_WORK), ops.mul(seats, tuning.PARTS_PER_SEAT))
    return seats, bind(code, "wanted", ops.select(ops.lt(1, seats), parts, 1), 1, _MOST_PARTS)


def _at_most(amount: Expr, limit: Expr) -> Expr:
    return ops.select(ops.lt(amount, ops.cast(limit, Type.F64)), ops.cast(amount, Type.I64), limit)


def _cut(code: list[ir.Stmt], loops: tuple[ir.For, ...], outer_grain_log2: Expr, wanted: Expr) -> list[_Cut]:
    """Inner loops are cut only if the outer ones give too few parts."""
    cuts: list[_Cut] = []
    spare = ops.sub(ops.bit_length(wanted), 1)
    for loop in loops:
        count = bind(code, "count", loop.trips)
        whole = ops.bit_length(ops.maximum(ops.sub(count, 1), 0))
        grain = Const(strip_log2(loop)) if cuts else outer_grain_log2
        size_log2 = bind(code, "size", ops.minimum(ops.maximum(ops.sub(whole, spare), grain), 62), 0)
        cuts.append(_Cut(size_log2, bind(code, "pieces", pieces(count, size_log2), 0, _MOST_PARTS)))
        spare = ops.sub(spare, ops.maximum(ops.sub(whole, size_log2), 0))
    return cuts


def _part(code: list[ir.Stmt], nest: Nest, cuts: list[_Cut], number: Expr) -> ir.For:
    """The nest over one part."""
    inner: list[ir.For] = []
    for loop, cut in zip(nest.loops[:0:-1], reversed(cuts)):
        inner.insert(0, piece(code, loop, ops.mod(number, cut.count), cut.size_log2))
        number = ops.floordiv(number, cut.count)
    return nest.with_loops(piece(code, nest.loops[0], number, cuts[0].size_log2), *inner).loops[0]

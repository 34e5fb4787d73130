"""Work sharing: cuts the outermost independent loops into parts for threads, and gives float reductions their tree.

    for i in parallel: s += x[i]    ->    for part in threads: sums[part] = sum(x[i] for i in part)
                                          s += tree(sums)

How many threads and parts there are is decided when the loop starts, from an estimate of its work. The forks
inside a sequential loop time themselves to find out how much work is worth a thread.
"""

import itertools
from dataclasses import replace

from offload.analysis.cost.code import own_cost
from offload.analysis.cost.work import Work, estimate
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import bind, counter, is_independent, map_program
from offload.ir.expr import Const, Expr, Var
from offload.ir.report import Report
from offload.ir.types import Type
from offload.passes.specialise import Sample
from offload.records import record
from offload.targets.cpu import tuning
from offload.targets.cpu.schedule.copies import Copies, affordable_seats
from offload.targets.cpu.schedule.loops import parallel_nest, pieces
from offload.targets.cpu.schedule.reductions import reduced, run_log2, strip_log2, total
from offload.targets.cpu.statements import MOST_THREADS, Fork, LaneLoop, Pace, thread_count
from offload.transforms import split_reduction
from offload.transforms.nest import Nest
from offload.transforms.split import strip
from offload.transforms.split_reduction import ArrayReduction, Partials, Values, like, rounds

_MOST_PARTS = 1 << 20
# A progress bar moves as each part ends.
_PARTS_FOR_A_BAR = 128


def assign_threads(program: ir.Program, report: Report, sample: Sample | None = None) -> ir.Program:
    """A loop that is too short for threads in the `sample` gets no code for them."""
    threads = _Threads(Aliasing(program), report, sample or Sample({}))
    return map_program(program, lambda body: threads.body(body, may_fork=True, repeats=False))


@record
class _Cut:
    """A loop's range as `count` pieces of `size`."""

    size: Expr
    count: Expr


class _Threads:
    def __init__(self, aliasing: Aliasing, report: Report, sample: Sample) -> None:
        self._aliasing, self._report, self._sample = aliasing, report, sample
        self._loops = itertools.count()
        # The number of the outermost sequential loop that one thread runs around the code at hand.
        self._pace: int | None = None

    def body(self, body: ir.Body, may_fork: bool, repeats: bool) -> ir.Body:
        code: list[ir.Stmt] = []
        for stmt in body:
            self._sample.learn(stmt)
            if isinstance(stmt, Fork):
                code.append(replace(stmt, body=self._inside(stmt.body, may_fork, repeats, None)))
            elif isinstance(stmt, ir.For) and is_independent(stmt):
                self._loop(code, stmt, may_fork, repeats)
            elif isinstance(stmt, ir.For | ir.Loop):
                pace = self._pace if repeats else next(self._loops)
                code.append(replace(stmt, body=self._inside(stmt.body, may_fork, True, pace)))
            else:
                code.append(walk.map_bodies(stmt, lambda inner: self.body(inner, may_fork, repeats)))
        return tuple(code)

    def _inside(self, body: ir.Body, may_fork: bool, repeats: bool, pace: int | None) -> ir.Body:
        outer, self._pace = self._pace, pace
        body = self.body(body, may_fork, repeats)
        self._pace = outer
        return body

    def _loop(self, code: list[ir.Stmt], loop: ir.For, may_fork: bool, repeats: bool) -> None:
        work = self._work_to_share(loop) if may_fork else None
        shared = split_reduction.array_reductions(loop) if work is not None else []
        if stays := not all(array.can_privatise(loop) for array in shared):
            text = "runs on one thread, as the array that it adds into cannot be copied"
            self._report.note(loop.span, "mapping", text)
        is_short = loop.trips.high <= tuning.SHORT_LOOP
        inner_forks = work is not None and (stays or (is_short and not shared)) and not isinstance(loop, LaneLoop)
        levels = 1 if work is None or inner_forks else tuning.FORKED_LEVELS
        loop = replace(loop, body=self._inside(loop.body, inner_forks, True, None))
        run = run_log2(code, loop)
        if work is None or stays:
            if not rounds(loop):
                code.append(loop)
                return
            totals = total(code, loop, run)
        elif self._sample.assumes(ops.lt(work, self._least_work)):
            is_one_run = rounds(loop) and self._sample.assumes(ops.le(loop.trips, 1 << run.low))
            totals = reduced(code, loop) if is_one_run else total(code, loop, run)
        elif repeats and not effects(loop.body).loops and own_cost(loop.body) <= tuning.INLINE_COST:
            totals = self._fork_if_long(code, loop, run, work, shared)
        else:
            totals = self._fork(code, loop, run, work, shared, levels)
        if loop.initial != loop.seeds:
            totals = split_reduction.merge_checked(code, loop, loop.initial, totals)
        code += map(ir.Let, loop.carried, totals)

    @property
    def _least_work(self) -> int:
        return 2 * tuning.SEAT_WORK if self._pace is None else tuning.LEAST_TIMED_WORK

    def _work_to_share(self, loop: ir.For) -> Expr | None:
        work = estimate(loop, tuning.MANY_TRIPS)
        if self._pace is not None:
            work += _moving_rows(loop)
        if work.most >= self._least_work:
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
        code.append(ir.If(ops.lt(work, self._least_work), tuple(inline), tuple(forked), results, span=loop.span))
        return results

    def _fork(
        self, code: list[ir.Stmt], loop: ir.For, run: Expr, work: Expr, shared: list[ArrayReduction], levels: int
    ) -> Values:
        self._note_fork(loop, shared)
        nest = parallel_nest(loop, self._aliasing, levels)
        work = bind(code, "work", work)
        seats = _seats(code, nest, work, shared, self._pace)
        is_short = bind(code, "short", ops.lt(work, ops.mul(ops.cast(seats, Type.F64), tuning.STEALING_WORK)))
        wanted = _wanted_parts(code, loop, work, seats, is_short)
        bar = next((s.hints.bar for s in walk.statements([loop]) if isinstance(s, ir.For) and s.hints.bar), None)
        if bar:
            wanted = ops.maximum(wanted, _at_most(ops.mul(work, 1 / tuning.PART_WORK), Const(_PARTS_FOR_A_BAR)))
        cuts = _cut(code, nest.loops, run, wanted)
        parts = bind(code, "parts", poly.product(*(cut.count for cut in cuts)), 0, _MOST_PARTS)
        seats = bind(code, "seats", ops.maximum(ops.minimum(seats, parts), 1))
        copies = [Copies(code, array, seats) for array in shared]
        results = Partials(code, loop, parts)

        part, seat, body = counter("part", parts), counter("seat", seats), list[ir.Stmt]()
        totals = total(body, _part(body, nest, cuts, part), run)
        redirected = (*body, *results.stores(totals, part))
        if bar:
            flags = ir.Array.fresh("finished", Type.U8.dtype, [Var("count", Type.I64, 0, _MOST_PARTS)])
            code.append(ir.Host(bar.follow, (parts,), results=(flags,), span=loop.span))
            redirected += (ir.Store(flags, (part,), Const(1, Type.U8)),)
        for copy in copies:
            redirected = copy.redirect(redirected, seat)
        fork = Fork(part, ops.ZERO, parts, redirected, order=loop.order, span=loop.span)
        code.append(replace(fork, seats=seats, seat=seat, is_short=is_short))
        code += (copy.merge() for copy in copies)
        if rounds(loop):
            return split_reduction.in_tree(code, loop, parts, results.load)
        merging = replace(split_reduction.from_seeds(results.merging(parts)), order=ir.Order.SEQUENTIAL, reductions=())
        code += [merging] if loop.carried else []
        return merging.carried

    def _note_fork(self, loop: ir.For, shared: list[ArrayReduction]) -> None:
        self._report.note(loop.span, "mapping", "is shared among threads when it has enough work", gist="on threads")
        notes = ["sums in a fixed tree, so the result is the same for any number of threads"] * rounds(loop)
        notes += ["gives each thread a copy of what it adds into, and uses fewer if that is large"] * bool(shared)
        for text in notes:
            self._report.note(loop.span, "mapping", text)


def _moving_rows(loop: ir.For) -> Work:
    """Even a cheap loop down a grid's border should fork as the sweeps do, or it fetches each row from another core."""
    local = walk.defined_in((loop,))
    for stmt in walk.statements(loop.body):
        if not isinstance(stmt, ir.Store) or stmt.array.rank < 2:
            continue
        if loop.index in stmt.index[0].free and local.isdisjoint((stride := stmt.array.strides[0]).free):
            is_apart = ops.le(tuning.LINE_BYTES // stmt.array.unit, stride)
            rows = ops.cast(ops.select(is_apart, loop.trips, 0), Type.F64)
            return Work(rows, loop.trips.high) * Work.of(tuning.ROW_WORK)
    return Work.of(0)


def _seats(code: list[ir.Stmt], nest: Nest, work: Expr, shared: list[ArrayReduction], pace: int | None) -> Expr:
    """How many threads pay."""
    loop = nest.loops[0]
    threads: Expr = thread_count(code)
    if shared:
        threads = bind(code, "most", _at_most(affordable_seats(loop, shared), threads), 0, threads.high)
    if pace is None:
        return bind(code, "useful", _at_most(ops.mul(work, 1 / tuning.SEAT_WORK), threads), 0, threads.high)
    threads = bind(code, "most", ops.minimum(threads, loop.trips)) if len(nest.loops) == 1 else threads
    timed, seats = Var("timed", Type.I64, 1, MOST_THREADS), Var("useful", Type.I64, 1, MOST_THREADS)
    may_pay = ops.and_(ops.le(tuning.LEAST_TIMED_WORK, work), ops.lt(1, threads))
    ask = Pace(timed, work, threads, pace), ir.Assign((seats,), (timed,))
    code.append(ir.If(may_pay, ask, (ir.Assign((seats,), (ops.ONE,)),), (seats,)))
    return seats


def _wanted_parts(code: list[ir.Stmt], loop: ir.For, work: Expr, seats: Expr, is_short: Expr) -> Expr:
    """A tree's parts are powers of two, so it takes several for each thread to even out their shares."""
    few = ops.mul(seats, tuning.SUBTREES_PER_SEAT if rounds(loop) else 1)
    many = _at_most(ops.mul(work, 1 / tuning.PART_WORK), ops.mul(seats, tuning.PARTS_PER_SEAT))
    return bind(code, "wanted", ops.select(ops.lt(1, seats), ops.select(is_short, few, many), 1), 1, _MOST_PARTS)


def _at_most(amount: Expr, limit: Expr) -> Expr:
    return ops.select(ops.lt(amount, ops.cast(limit, Type.F64)), ops.cast(amount, Type.I64), limit)


def _cut(code: list[ir.Stmt], loops: tuple[ir.For, ...], outer_grain_log2: Expr, wanted: Expr) -> list[_Cut]:
    """Into equal pieces of whole grains. Inner loops are cut only if the outer ones give too few parts."""
    cuts: list[_Cut] = []
    for loop in loops:
        grain = Const(strip_log2(loop)) if cuts else outer_grain_log2
        grains = bind(code, "grains", pieces(bind(code, "count", loop.trips), grain), 0)
        each = bind(code, "each", ops.floordiv(ops.maximum(ops.sub(grains, 1), 0), wanted), 0)
        each = ops.minimum(each, ops.sub(ops.apply("shr", Const(1 << 62), grain), 1))
        each = bind(
            code, "each", ops.apply("shl", ops.ONE, ops.bit_length(each)) if rounds(loop) else ops.add(each, 1), 1
        )
        count = bind(code, "pieces", ops.ceiling(grains, each), 0, _MOST_PARTS)
        cuts.append(_Cut(bind(code, "size", ops.apply("shl", each, grain), 1, 1 << 62), count))
        if loop is not loops[-1]:
            spare = ops.select(ops.lt(grains, wanted), ops.floordiv(wanted, ops.maximum(grains, 1)), 1)
            wanted = bind(code, "wanted", spare, 1, _MOST_PARTS)
    return cuts


def _part(code: list[ir.Stmt], nest: Nest, cuts: list[_Cut], number: Expr) -> ir.For:
    """The nest over one part."""
    inner: list[ir.For] = []
    for loop, cut in zip(nest.loops[:0:-1], reversed(cuts)):
        inner.insert(0, strip(code, loop, ops.mul(ops.mod(number, cut.count), cut.size), cut.size))
        number = ops.floordiv(number, cut.count)
    return nest.with_loops(strip(code, nest.loops[0], ops.mul(number, cuts[0].size), cuts[0].size), *inner).loops[0]

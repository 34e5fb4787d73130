"""Producer inlining (deforestation): the elements of a temporary array are computed where they are loaded.

    for i in ...: t[i] = a[i] * 2
    for i in ...: b[i] = t[i] + t[i + 1]      ->      for i in ...: b[i] = a[i] * 2 + a[i + 1] * 2

Legal when the producer is pure, and nothing overwrites its inputs before the last use.
Temporaries are decided from last to first, so that each sees where its loads end up. The program is then rewritten
once, which copies each computation once for each place that needs it, however long the chain of temporaries.
"""

import math
from bisect import bisect_right
from collections import ChainMap, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from offload.analysis.dependence.accesses import Access
from offload.analysis.dependence.overlap import loop_independent, never_meet
from offload.analysis.dependence.survey import common_loops
from offload.analysis.integers import bounds, flow
from offload.analysis.integers import inequalities as iq
from offload.analysis.memory.effects import effects
from offload.analysis.memory.elements import Index
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.expr import Expr
from offload.passes.fuse.context import NO_TEMPORARY, Context
from offload.passes.fuse.producer import UNBOUNDED, Producer, find_producer

# What it costs to move one element to or from memory, in the units of `Producer.cost`.
_STREAM = 10
# A loop that may run in order, without SIMD, takes on no more work than this for each element.
_MOST_IN_ORDER = 8
_MOST_COPIES = 32
_LARGEST_TILE = 1 << 14


def absorb_operands(body: ir.Body, context: Context) -> ir.Body:
    """Join the operations of each array expression, so that `inline_producers` weighs whole expressions."""
    return _Absorber(body, context).run()


def inline_producers(body: ir.Body, context: Context) -> ir.Body:
    return _Inliner(body, context).run()


def obstructing_stores(body: ir.Body, context: Context) -> set[ir.Stmt]:
    """Those that alone keep a temporary array: for each of its inputs, the first that changes it too early."""
    inliner = _Inliner(body, context)
    inliner.decide()
    return inliner.obstructing


def inlinable(body: ir.Body, context: Context) -> set[ir.Array]:
    inliner = _Inliner(body, context)
    inliner.decide()
    return {producer.array for producer in inliner.inlined.values()}


class _Inliner:
    def __init__(self, body: ir.Body, context: Context) -> None:
        self.body, self.context = body, context
        self.survey = context.survey(body)
        found = (find_producer(alloc, self.survey) for alloc in self.survey.allocs)
        self.producers = {producer.nest[0]: producer for producer in found if producer is not None}
        temporaries = {producer.array.buffer for producer in self.producers.values()}
        writes = {b: [a for a in accesses if a.writes] for b, accesses in self.survey.accesses.items()}
        # A producer's stores come before every load of its array, so they overwrite nothing.
        self.overwrites = {buffer: found for buffer, found in writes.items() if found and buffer not in temporaries}
        self.obstructing: set[ir.Stmt] = set()
        self.inlined: dict[Expr, Producer] = {}
        # For each load in an inlined producer, the loads that it becomes.
        self.moved: dict[ir.Stmt, list[Access]] = {}
        self.gained: defaultdict[ir.Stmt, set[Expr]] = defaultdict(set)

    def decide(self) -> None:
        for producer in sorted(self.producers.values(), key=lambda producer: -producer.site.start):
            uses = self._uses(producer)
            moved = {load.stmt: [_moved(load, producer, use) for use in uses] for load in producer.loads}
            reason = self.objection(producer, uses, [load for loads in moved.values() for load in loads])
            if reason:
                self.context.reasons[producer.array] = reason
                continue
            self.inlined[producer.array.buffer] = producer
            self.moved.update(moved)
            for use in uses:
                self.gained[_consumer(producer, use)] |= producer.streams

    def run(self) -> ir.Body:
        self.decide()
        for producer in self.inlined.values():
            self.context.note(producer.alloc.span, NO_TEMPORARY)
        if not self.inlined:
            return self.body
        dropped: set[ir.Stmt] = {stmt for made in self.inlined.values() for stmt in (made.alloc, made.nest[0])}
        return _expand(self.body, self.inlined, dropped, ChainMap())

    def objection(self, producer: Producer, uses: list[Access], loads: list[Access]) -> str | None:
        between = [stmt for use in uses for stmt in use.around[len(producer.site.around) :]]
        if any(isinstance(stmt, ir.Task) for stmt in between):
            return "another task uses it"
        if any(isinstance(stmt, ir.For) and stmt.fastmath != producer.nest[-1].fastmath for stmt in between):
            return "it is used under another setting of fastmath"
        if len(uses) > _MOST_COPIES or not self._is_worthwhile(producer, uses):
            return "computing its elements again at each use would cost more"
        first, depth = dict[Expr, Access](), len(producer.site.around)
        for load in loads:
            writes = () if load.array.buffer in first else self.writes_before(producer, load)
            if write := next((write for write in writes if not self._is_harmless(write, load, depth)), None):
                first[load.array.buffer] = replace(write, array=load.array)
        self.obstructing.update(write.stmt for write in first.values())
        for write in first.values():
            return f"line {write.stmt.span.line} may change `{write.array.name}` before all of it has been used"
        return None

    def writes_before(self, producer: Producer, load: Access) -> Iterator[Access]:
        """The writes to a load's memory that may come between the producer and the load's new place."""
        loops = load.around[len(producer.site.around) :]
        end = max(load.position, self.survey.sites[loops[0]].end) if loops else load.position
        for buffer, writes in self.overwrites.items():
            first, last = (bisect_right(writes, limit, key=lambda w: w.position) for limit in (producer.site.end, end))
            if first < last and self.context.aliasing.may_alias(buffer, load.array.buffer):
                yield from writes[first:last]

    def _is_harmless(self, write: Access, load: Access, depth: int) -> bool:
        varies = self.survey.varies_below(depth)
        loops = common_loops(write, load)[depth:]
        reads_first = load.position < write.position and loop_independent(load, write, loops, varies)
        return reads_first or never_meet(load, write, varies, self.context.facts)

    def _uses(self, producer: Producer) -> list[Access]:
        """Where the array's elements are needed, once for each element and loop nest, at the last such place."""
        uses: dict[object, Access] = {}
        for load in self.survey.accesses[producer.array.buffer]:
            for use in () if load.writes else self.moved.get(load.stmt, [load]):
                key = (use.index or ())[: producer.array.rank], use.around
                if key not in uses or uses[key].position < use.position:
                    uses[key] = use
        return list(uses.values())

    def _is_worthwhile(self, producer: Producer, uses: list[Access]) -> bool:
        if self._is_tile(producer, uses):
            return False
        if producer.is_trivial:
            return True
        loops = [stmt for use in uses for stmt in use.around[len(producer.site.around) :]]
        if producer.cost > _MOST_IN_ORDER and not all(map(_may_be_parallel, loops)):
            return False
        evaluations = sum(_repeats(producer, use) for use in uses)
        if evaluations <= 1 or evaluations >= UNBOUNDED:
            return evaluations <= 1
        consumers = dict.fromkeys(_consumer(producer, use) for use in uses)
        fetched = sum(len(producer.streams - self._streams(consumer)) for consumer in consumers)
        # A store costs two moves, as the line is fetched first.
        stored = producer.cost + evaluations + _STREAM * (len(producer.streams) + 2 + len(consumers))
        return evaluations * producer.cost + _STREAM * fetched <= stored

    def _is_tile(self, producer: Producer, uses: list[Access]) -> bool:
        """Whether hardware would read its inputs again and again, in place of one small copy on the chip."""
        is_hardware = any(isinstance(loop, ir.For) and loop.hints.literal for use in uses for loop in use.around)
        if not is_hardware or not producer.loads or all(_repeats(producer, use) == 1 for use in uses):
            return False
        facts = next(known for stmt, known in flow.everywhere(self.context.facts, self.body) if stmt is producer.alloc)
        return math.prod(bounds.upper(facts, n, n.free).high for n in producer.array.shape) <= _LARGEST_TILE

    def _streams(self, consumer: ir.Stmt) -> set[Expr]:
        return {array.buffer for array in effects(consumer).reads} | self.gained[consumer]


class _Absorber(_Inliner):
    """Takes only what is sure to pay: one evaluation, in another producer, with no other write between."""

    @cached_property
    def overwritten_at(self) -> list[int]:
        return sorted(write.position for writes in self.overwrites.values() for write in writes)

    def objection(self, producer: Producer, uses: list[Access], loads: list[Access]) -> str | None:
        if len(uses) != 1 or _repeats(producer, uses[0]) != 1 or _consumer(producer, uses[0]) not in self.producers:
            return "it is needed more than once"
        # Moving past a store would also move the loads of the producers that this one reads.
        end = self.survey.sites[_consumer(producer, uses[0])].end
        if bisect_right(self.overwritten_at, producer.site.end) < bisect_right(self.overwritten_at, end):
            return "its inputs may change before it is used"
        return super().objection(producer, uses, [])


def _moved(load: Access, producer: Producer, use: Access) -> Access:
    change = walk.Substitution(producer.at(use.index or ()))
    inner = load.around[len(producer.site.around) + len(producer.nest) :]
    index = tuple(map(change, load.index or ()))
    return replace(load, index=index, context=replace(use.context, around=(*use.around, *inner)), position=use.position)


def _consumer(producer: Producer, use: Access) -> ir.Stmt:
    depth = len(producer.site.around)
    return use.around[depth] if len(use.around) > depth else use.stmt


def _may_be_parallel(stmt: ir.Stmt) -> bool:
    return isinstance(stmt, ir.For) and (stmt.order is not ir.Order.SEQUENTIAL or stmt.reorder)


def _repeats(producer: Producer, use: Access) -> int:
    """How often a use loads each element: every loop that has no axis to itself repeats it."""
    # For each subscript, the loops that move it.
    claims: list[tuple[Expr, list[ir.For]]] = [(subscript, []) for subscript in use.index or ()]
    count = 1
    for loop in use.around[len(producer.site.around) :]:
        if not isinstance(loop, ir.For):
            return UNBOUNDED
        moved = ((e, others) for e, others in claims if loop.index in e.free)
        others = next((others for e, others in moved if all(_are_digits(e, loop, other) for other in others)), None)
        if others is None:
            count *= max(min(loop.stop.high - loop.start.low, UNBOUNDED), 1)
        else:
            others.append(loop)
    return count


def _are_digits(subscript: Expr, *loops: ir.For) -> bool:
    """Whether one loop seems to step over all that the other covers, as in `64 * i + j`, unlike `i + j`."""
    steps = [poly.build(iq.split(poly.terms(subscript), loop.index)[0]) for loop in loops]
    return any(
        other.free < low.stop.free <= step.free or step.low >= low.stop.high * other.high > 0
        for step, other, low in zip(steps, steps[::-1], loops[::-1])
    )


_Computed = ChainMap[tuple[Expr, Index], tuple[Expr, ...]]


def _expand(body: ir.Body, inlined: dict[Expr, Producer], dropped: set[ir.Stmt], computed: _Computed) -> ir.Body:
    result: list[ir.Stmt] = []
    pending = list(reversed(body))
    while pending:
        stmt = pending.pop()
        if isinstance(stmt, ir.Load) and (producer := inlined.get(stmt.array.buffer)):
            key = stmt.array.buffer, stmt.index[: stmt.array.rank]
            element: ir.Body = ()
            if key not in computed:
                element, change = walk.clone(producer.element, producer.at(stmt.index))
                computed[key] = tuple(map(change, producer.values))
            pending.append(ir.Let(stmt.var, _part(computed[key], stmt.index[-1]), span=stmt.span))
            pending.extend(reversed(element))
        elif stmt not in dropped:
            result.append(walk.map_bodies(stmt, lambda inner: _expand(inner, inlined, dropped, computed.new_child())))
    return tuple(result)


def _part(values: tuple[Expr, ...], subscript: Expr) -> Expr:
    return values[0] if len(values) == 1 else ops.select(ops.eq(subscript, 0), *values)

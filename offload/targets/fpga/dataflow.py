"""Task-level pipelining (dataflow): nests run at once, and each streams its outputs to later ones through channels.

    for i: t[i] = f(a[i])    ->    stage 1: for i: send(f(a[i]))
    for i: b[i] = g(t[i])          stage 2: for i: b[i] = g(receive())

Legal when the nests conflict only in arrays that one writes in order, and that later ones read by windows.
No stage can wait for ever: each FIFO holds all that it would if the stages ran in step, each at a fixed lag.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

from offload.analysis.integers import flow
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.expr import Const, Expr, Var, ordered
from offload.passes.fuse.context import edited
from offload.targets.fpga import tuning
from offload.targets.fpga.clamps import is_bounded
from offload.targets.fpga.fills import filler_of
from offload.targets.fpga.hints import Hint
from offload.targets.fpga.kernels import Builder, usual_path
from offload.targets.fpga.memories import Arrays, copying, read_only_loads
from offload.targets.fpga.nodes import FPGA, Channel, Send
from offload.targets.fpga.windows import Part, Range, Window, is_near, locate, sweepable, windows_of
from offload.targets.gpu import survey
from offload.transforms.nest import Nest, nest_of


@dataclass(frozen=True, eq=False)
class Step:
    """A statement that, where `guards` hold, is one loop with only checks `before` it and only names `after` it."""

    stmt: ir.Stmt
    guards: Sequence[Expr]
    before: ir.Body
    loop: ir.For
    after: ir.Body


def _step(stmt: ir.Stmt) -> Step | None:
    if not effects(stmt).loops or not survey.can_fall_back((stmt,)) or not survey.self_contained(stmt, FPGA, ()):
        return None
    guards, body = usual_path((stmt,))
    position = next((p for p, inner in enumerate(body) if effects(inner).loops), None)
    if position is None:
        return None
    before, loop, after = body[:position], body[position], body[position + 1 :]
    plain = all(isinstance(s, ir.Let | ir.Check) for s in before) and all(isinstance(s, ir.Let) for s in after)
    if not plain or not isinstance(loop, ir.For) or not walk.falls_through(loop.body):
        return None
    return Step(stmt, guards, before, loop, after)


@dataclass(frozen=True)
class Link:
    """The `store` of one step, which fills `box`, and the window of a later one that reads its elements.

    What the one sends at some point of its nest, the other takes `delay` further on in its own.
    """

    producer: Step
    consumer: Step
    store: ir.Store
    window: Window
    box: Sequence[Range]
    delay: Sequence[Expr]


@dataclass(frozen=True)
class Chain:
    """It stands for a list's statements up to `end`. Those in `ahead` come first; only rare calls need `spared`.

    An array that nothing else looks at needs no memory. `fillers` then has the value of its unwritten elements.
    """

    steps: tuple[Step, ...]
    facts: Facts
    end: int
    links: tuple[Link, ...] = ()
    ahead: ir.Body = ()
    spared: ir.Body = ()
    fillers: Mapping[Expr, Expr] = field(default_factory=dict)
    hints: Mapping[Expr, Hint | None] = field(default_factory=dict)

    @property
    def loops(self) -> ir.Body:
        return tuple(step.loop for step in self.steps)


def _assuming(facts: Facts, guards: Sequence[Expr], passed: Sequence[ir.Stmt]) -> Facts:
    return facts.assume(*guards, *(stmt.ok for stmt in passed if isinstance(stmt, ir.Check)))


class ChainFinder:
    """Looks for chains in one list of statements."""

    def __init__(self, body: ir.Body, aliasing: Arrays) -> None:
        self._body, self._aliasing = body, aliasing
        self._allocations = {stmt.array.buffer: stmt for stmt in body if isinstance(stmt, ir.Alloc)}
        self._inputs = {stmt: walk.free_vars([stmt]) for stmt in body}

    def starting_at(self, position: int, facts: Facts) -> Chain | None:
        if (first := _step(self._body[position])) is None:
            return None
        start = Chain((first,), _assuming(facts, first.guards, first.before), position + 1)
        found = (self._grown(start, hopeful) for hopeful in (False, True))
        chain = max(found, key=lambda chain: len(chain.links))
        if not chain.links:
            return None
        chain = self._without_memory(chain)
        # Small arrays are better kept in one kernel, if the region would send another of them to global memory.
        small = {b for b, alloc in self._allocations.items() if self._aliasing.on_chip_length(alloc, facts) is not None}
        evicted = small.difference(chain.fillers) & {array.buffer for array in effects(chain.loops).reads}
        is_small = all(link.store.array.buffer in small for link in chain.links) and not any(chain.hints.values())
        return None if is_small and evicted else self._sharing_inputs(chain)

    def _grown(self, chain: Chain, hopeful: bool) -> Chain:
        """If `hopeful`, a nest that shares nothing with the chain joins it too, as a later one may read from both."""
        best, skipped = chain, list[ir.Stmt]()
        for end, stmt in enumerate(self._body[chain.end :], chain.end + 1):
            last, is_free = chain.steps[-1], self._may_overtake(stmt, chain)
            if last.loop.carried and survey.used_from(0, (last.stmt,), survey.last_uses(self._body)):
                break
            step = _step(stmt) if not is_free or (hopeful and effects(stmt).reads) else None
            if step and (longer := self._extended(chain, step, skipped)):
                chain, skipped = replace(longer, end=end), []
                linked = {step for link in chain.links for step in (link.producer, link.consumer)}
                best = chain if len(linked) == len(chain.steps) else best
            elif is_free:
                skipped.append(stmt)
            else:
                break
        return best

    def _conflicts(self, stmt: ir.Stmt, others: Sequence[ir.Stmt]) -> set[Var]:
        mine, theirs, roots = effects(stmt), effects(others), self._aliasing.roots_of
        touched = roots(theirs.arrays)
        return roots(mine.writes) & touched | roots(mine.reads) & roots(theirs.writes)

    def _may_overtake(self, stmt: ir.Stmt, chain: Chain) -> bool:
        done, steps = effects(stmt), [step.stmt for step in chain.steps]
        if done.host or done.leaves or done.may_not_end or not walk.falls_through((stmt,)):
            return False
        independent = self._inputs[stmt].isdisjoint(walk.defined_in(steps)) and not self._conflicts(stmt, steps)
        return independent and not isinstance(stmt, ir.Assign)

    def _extended(self, chain: Chain, step: Step, skipped: list[ir.Stmt]) -> Chain | None:
        """With the step, if all that it shares with the others is arrays that they can send it."""
        facts, inside = _assuming(chain.facts, step.guards, [*skipped, *step.before]), walk.defined_in([step.loop])
        # After an error the streams hold values on which a loop might never end.
        loops = ((s, known) for s, known in flow.everywhere(facts, [step.loop]) if isinstance(s, ir.For | ir.Loop))
        endless = effects(chain.loops).checks and not all(is_bounded(*each, inside) for each in loops)
        if endless or self._inputs[step.stmt] & walk.defined_in(earlier.stmt for earlier in chain.steps):
            return None
        links = list(chain.links)
        for producer in chain.steps:
            for buffer in ordered(self._conflicts(step.loop, [producer.loop])):
                if not (found := self._links(producer, step, buffer, facts)):
                    return None
                links += found
        steps = (*chain.steps, step)
        if len({len(link.box) for link in links}) > 1 or _slack(steps, links) is None:
            return None
        return replace(chain, steps=steps, facts=facts, links=tuple(links), ahead=(*chain.ahead, *skipped))

    def _links(self, producer: Step, consumer: Step, buffer: Var, facts: Facts) -> list[Link]:
        """One for each window on the array. Stores that differ in a constant subscript are streams of their own."""
        written, read = (self._accesses(each.loop, buffer) for each in (producer, consumer))
        written = written if producer.stmt in self._inputs else written[1:]
        stores, loads = [a for a in written if isinstance(a, ir.Store)], [a for a in read if isinstance(a, ir.Load)]
        array = written[0].array
        if len(stores + loads) < len(written + read) or any(access.array != array for access in (*written, *read)):
            return []
        if self._aliasing.hints.of("on_chip", self._allocations.get(buffer, array)):
            return []
        if array.buffer is not buffer or array.overlaps_itself or not self._aliasing.is_whole(array):
            return []
        nests = (sweepable(producer.loop, k + 1, facts, self._aliasing) for k in range(tuning.MOST_AXES))
        writer = next((nest for nest in nests if nest and stores[0] in nest.body), None)
        reader = writer and sweepable(consumer.loop, len(writer.loops), facts, self._aliasing)
        sent = {found[0]: (store, found[1]) for store in stores if writer and (found := _stream(store, writer, facts))}
        if not writer or not reader or len(sent) < len(stores):
            return []
        # Two streams must be sure never to meet.
        if len(sent) > 1 and (len({axes for axes, _ in sent}) > 1 or walk.variables(x for _, at in sent for x in at)):
            return []
        links = []
        for window in windows_of(reader, loads, facts):
            if window.pattern.part in sent:
                store, shifts = sent[window.pattern.part]
                box = [(poly.add(low, by), poly.add(high, by)) for (low, high), by in zip(writer.ranges, shifts)]
                links.append(Link(producer, consumer, store, window, box, list(map(poly.sub, shifts, window.lead))))
        # The consumer sweeps the whole box, even where another axis of it is empty.
        is_close = all(is_near(low, facts) for link in links for low, _ in link.box)
        return links if is_close and sum(len(link.window.offsets) for link in links) == len(loads) else []

    def _accesses(self, loop: ir.For, root: Var) -> list[ir.Access]:
        return [access for access in survey.accesses([loop]) if root in self._aliasing.roots(access.array.buffer)]

    def _without_memory(self, chain: Chain) -> Chain:
        """Spares each array that only the steps use, but for one fill before them."""
        members, fillers, spared = {step.stmt for step in chain.steps}, {}, list[ir.Stmt]()
        for array in dict.fromkeys(link.store.array for link in chain.links):
            users = [stmt for stmt in self._body if array.buffer in self._inputs[stmt]]
            others = [stmt for stmt in users if stmt not in members]
            filler = filler_of(others[0], array, chain.facts) if others else Const(0, array.type)
            if array.buffer in self._allocations and others in ([], users[:1]) and filler is not None:
                fillers[array.buffer] = filler
                spared += self._allocations[array.buffer], *others
        arrays = {link.store.array.buffer: link.store.array for link in chain.links}
        hints = {b: self._aliasing.hints.of("stream", self._allocations.get(b, array)) for b, array in arrays.items()}
        return replace(chain, fillers=fillers, spared=tuple(spared), hints=hints)

    def _sharing_inputs(self, chain: Chain) -> Chain:
        """An input that several steps sweep from end to end is read by one more, as if that had just stored it."""
        loads = read_only_loads(chain.loops, self._aliasing)
        for array in dict.fromkeys(load.array for load in loads if load.array.buffer not in self._aliasing.contents):
            readers = [step for step in chain.steps if array in effects(step.loop).reads]
            if len(readers) < 2 or not isinstance(array.buffer, Var) or len(array.shape) != len(chain.links[0].box):
                continue
            [copy] = copying(array, array, readers[0].loop.span)
            assert isinstance(copy, ir.For)
            source = Step(copy, (), (), copy, ())
            found = [self._links(source, reader, array.buffer, chain.facts) for reader in readers]
            steps, links = (source, *chain.steps), (*chain.links, *(link for each in found for link in each))
            ends = zip(array.shape, nest_of(readers[0].loop, self._aliasing).loops)
            is_swept = all(chain.facts.proves(ops.le(n, poly.add(x.trips, tuning.MOST_WINDOW_ROWS))) for n, x in ends)
            if all(found) and is_swept and _slack(steps, links):
                fillers = {**chain.fillers, array.buffer: Const(0, array.type)}
                chain = replace(chain, steps=steps, links=links, fillers=fillers)
        return chain


def _stream(store: ir.Store, nest: Nest, facts: Facts) -> tuple[Part, list[Expr]] | None:
    """The part of the array that every iteration stores to, and how far its subscripts are from the indices."""
    located = locate(store, nest, walk.defined_in(nest.loops[:1]), facts) if store in nest.body else None
    if located is None or not all(isinstance(offset, Const) for offset in located[1]):
        return None
    pattern, offsets = located
    return pattern.part, [poly.add(pattern.origin[axis], offset) for axis, offset in zip(pattern.axes, offsets)]


def _slack(steps: Sequence[Step], links: Sequence[Link]) -> list[list[int]] | None:
    """For each link and loop, the iterations for which a value waits when the stages run in step. None if not constant.

    Each stage lags as little as its inputs allow, and then as much as its outputs allow, which shortens the waits.
    """
    along = []
    for axis in range(len(links[0].box) if links else 0):
        lag: dict[Step, Expr] = dict.fromkeys(steps, ops.ZERO)

        def wait(link: Link) -> Expr:
            return poly.add(link.delay[axis], poly.sub(lag[link.consumer], lag[link.producer]))  # noqa: B023

        for end, sign, order in (("consumer", -1, steps), ("producer", 1, steps[::-1])):
            for step in order:
                if waits := [wait(link) for link in links if getattr(link, end) is step]:
                    lag[step] = poly.add(lag[step], poly.mul(reduce(ops.minimum, waits), sign))
        if not all(isinstance(wait(link), Const) for link in links):
            return None
        along.append([wait(link).low for link in links])
    return [list(waits) for waits in zip(*along)]


def stage_bodies(chain: Chain, builder: Builder) -> list[ir.Body] | None:
    """Each step as a kernel. None if the rows cannot be fitted to line buffers and FIFOs."""
    channels, bodies = [], []
    for link, waits in zip(chain.links, _slack(chain.steps, chain.links) or ()):
        depth, widths = tuning.CHANNEL_DEPTH + waits[-1], [ops.sub(high, low) for low, high in link.box]
        for axis, wait in enumerate(waits[:-1], 1):
            if (room := builder.room(widths[axis:], chain.facts) if wait else 0) is None:
                return None
            depth += wait * room
        if depth * link.store.array.unit > tuning.MOST_FIFO_BYTES:
            return None
        if hint := chain.hints.get(link.store.array.buffer):
            depth, hint.is_followed = max(depth - tuning.CHANNEL_DEPTH + 2, hint.depth or depth), True
        channels.append((link, Channel(link.store.array.name, link.store.array.type, depth)))
    for step in chain.steps:
        [loop] = builder.with_arrays((step.loop,), chain.facts)
        nest = sweepable(loop, len(chain.links[0].box), chain.facts, builder.aliasing)
        if nest is None:
            return None
        fed = [
            replace(link.window, channel=channel, box=link.box, filler=chain.fillers.get(link.store.array.buffer))
            for link, channel in channels
            if link.consumer is step
        ]
        edits: dict[ir.Stmt, ir.Body] = {
            stmt: () for stmt in nest.body if isinstance(stmt, ir.Store) and stmt.array.buffer in chain.fillers
        }
        for link, channel in (pair for pair in channels if pair[0].producer is step):
            store = link.store
            edits[store] = (*edits.get(store, (store,)), Send(channel, store.value, span=store.span))
        nest = nest.with_body(edited(nest.body, edits))
        others = builder.stencils(nest, chain.facts)
        windows = fed + [w for w in others if not any(w.pattern == each.pattern for each in fed)]
        body = builder.swept(nest, windows, chain.facts) if windows else nest.loops[:1]
        if body is None:
            return None
        bodies.append(builder.with_tables(body, chain.facts))
    return bodies

"""Task-level pipelining (dataflow): nests run at once, and each streams its output to the next through a channel.

    for i: t[i] = f(a[i])    ->    stage 1: for i: send(f(a[i]))
    for i: b[i] = g(t[i])          stage 2: for i: b[i] = g(receive())

Legal when the nests conflict in that array alone, the first writes it in order, and the second reads it by one window.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from offload.analysis.integers.facts import Facts
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import with_assignment, without_assignment
from offload.ir.expr import Const, Expr, Var
from offload.targets.fpga import tuning
from offload.targets.fpga.kernels import Builder, usual_path
from offload.targets.fpga.memories import Arrays
from offload.targets.fpga.nodes import FPGA, Attempt, Channel, Send
from offload.targets.fpga.windows import Range, Window, is_near, locate, sweepable, windows_of
from offload.targets.gpu import survey
from offload.transforms.nest import Nest


@dataclass(frozen=True)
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
    """An array that one step writes in `box`, and the next reads.

    If nothing else looks at it, it needs no memory, and `filler` is the value of its other elements.
    """

    channel: Channel
    buffer: Expr
    box: Sequence[Range]
    filler: Expr | None

    @property
    def private(self) -> bool:
        return self.filler is not None


@dataclass
class Chain:
    """It stands for a list's statements up to `end`. Those in `ahead` come first; only rare calls need `spared`."""

    steps: list[Step]
    facts: Facts
    end: int
    links: list[Link] = field(default_factory=list)
    ahead: list[ir.Stmt] = field(default_factory=list)
    spared: list[ir.Stmt] = field(default_factory=list)

    @property
    def depth(self) -> int:
        return len(self.links[0].box)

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
        self._users = Counter(var for inputs in self._inputs.values() for var in inputs)

    def starting_at(self, position: int, facts: Facts) -> Chain | None:
        first = _step(self._body[position])
        if first is None:
            return None
        chain = Chain([first], _assuming(facts, first.guards, first.before), position + 1)
        skipped: list[ir.Stmt] = []
        for end, stmt in enumerate(self._body[position + 1 :], position + 2):
            if chain.steps[-1].loop.carried:
                break
            if self._may_overtake(stmt, chain):
                skipped.append(stmt)
            elif (step := _step(stmt)) and self._extend(chain, step, skipped):
                chain.end, skipped = end, []
            else:
                break
        return chain if chain.links else None

    def _conflicts(self, stmt: ir.Stmt, others: Sequence[ir.Stmt]) -> set[Var]:
        mine, theirs, roots = effects(stmt), effects(others), self._aliasing.roots_of
        touched = roots((*theirs.reads, *theirs.writes))
        return roots(mine.writes) & touched | roots(mine.reads) & roots(theirs.writes)

    def _may_overtake(self, stmt: ir.Stmt, chain: Chain) -> bool:
        done, steps = effects(stmt), [step.stmt for step in chain.steps]
        if done.host or done.leaves or done.may_not_end or not walk.falls_through((stmt,)):
            return False
        independent = self._inputs[stmt].isdisjoint(walk.defined_in(steps)) and not self._conflicts(stmt, steps)
        return independent and not isinstance(stmt, ir.Assign)

    def _extend(self, chain: Chain, step: Step, skipped: list[ir.Stmt]) -> bool:
        """Add the step, if all that it shares with the others is an array that the last can send it."""
        producer, facts = chain.steps[-1], _assuming(chain.facts, step.guards, [*skipped, *step.before])
        shared = self._conflicts(step.loop, chain.loops)
        # After an error the stream holds zeros, on which a `while` loop might never end.
        endless = effects(step.loop).may_not_end and effects(chain.loops).checks
        needs_results = self._inputs[step.stmt] & walk.defined_in(earlier.stmt for earlier in chain.steps)
        if len(shared) != 1 or endless or needs_results or self._conflicts(step.loop, chain.loops[:-1]):
            return False
        [buffer] = shared
        written, read = (self._accesses(each.loop, buffer) for each in (producer, step))
        if len(written) != 1 or not isinstance(store := written[0], ir.Store) or store.array.buffer is not buffer:
            return False
        depth = len(store.index)
        if depth not in (1, 2) or (chain.links and depth != chain.depth) or store.array.overlaps_itself:
            return False
        writer, reader = (sweepable(each.loop, depth, facts, self._aliasing) for each in (producer, step))
        box = _box(store, writer, facts)
        if box is None or not _in_one_window(read, store.array, reader, facts):
            return False
        spared = self._setting_up(buffer, producer.stmt, step.stmt)
        filler = _filler(spared[-1], store.array, facts) if len(spared) > 1 else Const(0, store.array.type)
        private = bool(spared) and filler is not None
        if not private and not self._aliasing.is_whole(store.array):
            return False
        channel = Channel(store.array.name, store.array.type, tuning.CHANNEL_DEPTH)
        chain.links.append(Link(channel, buffer, box, filler if private else None))
        chain.steps.append(step)
        chain.ahead += skipped
        chain.spared += spared if private else ()
        chain.facts = facts
        return True

    def _accesses(self, loop: ir.For, root: Var) -> list[ir.Access]:
        return [access for access in survey.accesses([loop]) if root in self._aliasing.roots(access.array.buffer)]

    def _setting_up(self, buffer: Var, producer: ir.Stmt, consumer: ir.Stmt) -> list[ir.Stmt]:
        """The array's allocation, and any one statement before the producer that uses it, if nothing else does."""
        if buffer not in self._allocations or self._users[buffer] > 3:
            return []
        users = [stmt for stmt in self._body if buffer in self._inputs[stmt]]
        return [self._allocations[buffer], *users[:-2]] if users[-2:] == [producer, consumer] else []


def _box(store: ir.Store, nest: Nest | None, facts: Facts) -> list[Range] | None:
    """The subscripts that the nest stores to, if it visits each once, row by row."""
    if nest is None or store not in nest.body:
        return None
    located = locate(store, nest, walk.defined_in(nest.loops[:1]), facts)
    if located is None or located[0].axes != tuple(range(len(store.index))):
        return None
    pattern, offsets = located
    if not all(isinstance(offset, Const) for offset in offsets):
        return None
    shifts = map(poly.add, pattern.origin, offsets)
    box = [(poly.add(start, shift), poly.add(stop, shift)) for (start, stop), shift in zip(nest.ranges, shifts)]
    # The consumer sweeps the whole box, even where another axis of it is empty.
    return box if all(is_near(low, facts) for low, _ in box) else None


def _in_one_window(accesses: Sequence[ir.Access], array: ir.Array, nest: Nest | None, facts: Facts) -> bool:
    loads = [access for access in accesses if isinstance(access, ir.Load) and access.array == array]
    if nest is None or len(loads) < len(accesses):
        return False
    return any(
        len(window.offsets) == len(loads) and window.pattern.axes == tuple(range(len(array.shape)))
        for window in windows_of(nest, loads, facts)
    )


def _filler(stmt: ir.Stmt, array: ir.Array, facts: Facts) -> Expr | None:
    """The constant that the statement stores in every element of the array, if it does no more."""
    index = []
    for length in array.shape:
        if not isinstance(stmt, ir.For) or len(stmt.body) != 1 or stmt.start is not ops.ZERO:
            return None
        if not facts.proves(ops.le(length, stmt.stop)):
            return None
        index.append(stmt.index)
        stmt = stmt.body[0]
    fills = isinstance(stmt, ir.Store) and (stmt.array, stmt.index) == (array, tuple(index))
    return stmt.value if isinstance(stmt, ir.Store) and fills and isinstance(stmt.value, Const) else None


def stage_bodies(chain: Chain, builder: Builder) -> list[ir.Body] | None:
    """Each step as a kernel. None if the rows cannot be fitted to line buffers."""
    links: Mapping[int, Link] = dict(enumerate(chain.links))
    bodies = []
    for position, step in enumerate(chain.steps):
        [loop] = builder.with_arrays((step.loop,), chain.facts)
        nest = sweepable(loop, chain.depth, chain.facts, builder.aliasing)
        if nest is None:
            return None
        nest = _keeping_count(nest, links.get(position))
        fed = [_fed(nest, links[position - 1], chain.facts)] if position else []
        others = builder.stencils(nest, chain.facts)
        windows = fed + [w for w in others if not any(w.pattern == each.pattern for each in fed)]
        body = builder.swept(nest, windows, chain.facts) if windows else nest.loops[:1]
        if body is None:
            return None
        bodies.append(builder.with_tables(body, chain.facts))
    return bodies


def _fed(nest: Nest, link: Link, facts: Facts) -> Window:
    loads = [s for s in survey.accesses(nest.body) if isinstance(s, ir.Load) and s.array.buffer is link.buffer]
    [window] = windows_of(nest, loads, facts)
    return replace(window, channel=link.channel, box=link.box, filler=link.filler)


def _keeping_count(nest: Nest, link: Link | None) -> Nest:
    """The nest with a `Send` at the end of each iteration, which no failed check can skip."""
    work, values = without_assignment(nest.body)
    carried = nest.loops[-1].carried
    stores = [s for s in work if link and isinstance(s, ir.Store) and s.array.buffer is link.buffer]
    if link and link.private:
        work = tuple(stmt for stmt in work if stmt not in stores)
    values += tuple(store.value for store in stores)
    if effects(work).checks:
        results = (*(var.fresh() for var in carried), *(Var("sent", store.value.type) for store in stores))
        fallback = (*carried, *(Const(0, store.value.type) for store in stores))
        work = (Attempt(ir.Label("iteration"), with_assignment(work, results, values), results, fallback),)
        values = results
    sends = [Send(link.channel, values[-1], span=stores[0].span)] if link else []
    return nest.with_body(with_assignment((*work, *sends), carried, values[: len(carried)]))

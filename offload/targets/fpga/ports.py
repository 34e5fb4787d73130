"""Global memory: which accesses form a burst, and loops shaped so that their ports can be widened.

The vendors burst an access that every iteration makes, to rising neighbours, for a count that is known at the start.
They widen it to several elements a cycle if the count is plainly a multiple of that number.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace

from offload.analysis.integers import inequalities as iq
from offload.analysis.integers.bounds import computable
from offload.analysis.integers.facts import Facts
from offload.analysis.integers.monotonicity import unit_slope
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.expr import Expr
from offload.records import record
from offload.targets.cfamily.nodes import Strided
from offload.targets.fpga import tuning
from offload.targets.fpga.banking import apart, positions
from offload.targets.fpga.nodes import copies, is_innermost, is_unrolled, within_loops


@record
class Run:
    """Neighbouring elements that one iteration reads, or writes. If it is `sequential`, the next starts after them."""

    accesses: tuple[ir.Access, ...]
    length: int
    sequential: bool

    @property
    def port(self) -> tuple[Expr, bool]:
        return self.accesses[0].array.buffer, isinstance(self.accesses[0], ir.Load)

    @property
    def cycles(self) -> int:
        """Only a burst is widened."""
        width = tuning.PORT_BYTES // self.accesses[0].array.type.size if self.sequential else 1
        return -(-self.length // width)


def runs_of(loop: ir.For | ir.Loop, on_chip: Container[Expr]) -> Iterator[Run]:
    found: defaultdict[tuple[object, Expr], defaultdict[int, list[ir.Access]]] = defaultdict(lambda: defaultdict(list))
    for stmt, loops in within_loops((loop,)):
        if isinstance(stmt, ir.Access) and stmt.array.buffer not in on_chip:
            for varying, constant in map(apart, positions(stmt, loops)):
                found[(stmt.array.buffer, type(stmt)), varying][constant].append(stmt)
    inside = walk.defined_in([loop])
    for (_, varying), places in found.items():
        step = poly.terms(varying).get((loop.index,), 0) if isinstance(loop, ir.For) else 0
        is_steady = isinstance(loop, ir.For) and inside.isdisjoint(poly.sub(varying, poly.mul(loop.index, step)).free)
        for first in (at for at in sorted(places) if at - 1 not in places):
            length = next(n for n in range(len(places) + 1) if first + n not in places)
            accesses = dict.fromkeys(access for n in range(length) for access in places[first + n])
            yield Run(tuple(accesses), length, is_steady and step == length)


def obstacles(loop: ir.For | ir.Loop, on_chip: Container[Expr]) -> dict[Run, str]:
    """For each run of a pipeline, what keeps it from being a burst, if anything."""
    runs = list(runs_of(loop, on_chip))
    branches = [stmt for stmt in walk.statements(loop.body) if isinstance(stmt, ir.If | ir.Block)]
    conditional, sharing = set(walk.statements(branches)), Counter(run.port for run in runs)

    def cause(run: Run) -> str:
        causes = {
            "its addresses do not follow on from each other": not run.sequential,
            "the loop may end early": effects(loop.body).leaves,
            "it is under a condition": not conditional.isdisjoint(run.accesses),
            "another access shares its port": sharing[run.port] > 1,
        }
        return next((text for text, holds in causes.items() if holds), "")

    return {run: cause(run) for run in runs}


def trimmed(loops: Sequence[ir.For], conditions: Iterable[Expr]) -> list[ir.For] | None:
    """The loops of a nest, with just the iterations in which the conditions hold, if bounds can say that."""
    loops = list(loops)
    for condition in (part for each in conditions for part in iq.conjuncts(each) if part is not ops.TRUE):
        depth = max((k for k, loop in enumerate(loops) if loop.index in condition.free), default=None)
        if depth is None:
            loops[0] = replace(loops[0], stop=ops.select(condition, loops[0].stop, loops[0].start))
            continue
        for inequality in iq.inequalities(condition) or [{}]:
            loop = loops[depth]
            slope, rest = unit_slope(inequality, loop.index) or (0, {})
            limit = poly.plus({}, rest, -1) if slope > 0 else iq.shifted(rest, 1)
            if (
                isinstance(loop, Strided)
                or not slope
                or not poly.representable(limit)
                or computable(bound := poly.build(limit)) is not ops.TRUE
            ):
                return None
            start, stop = (ops.maximum(loop.start, bound), loop.stop) if slope > 0 else (loop.start, bound)
            loops[depth] = replace(loop, start=start, stop=ops.minimum(loop.stop, stop))
    return loops


def in_whole_words(loop: ir.Stmt, facts: Facts, on_chip: Container[Expr]) -> ir.Body:
    """A partly unrolled loop that streams gets a count that is a multiple of its copies, and a loop for the rest."""
    count = copies(loop)
    if not isinstance(loop, ir.For) or count == 1 or is_unrolled(loop) or not is_innermost(loop):
        return (loop,)
    if isinstance(loop, Strided) or effects(loop).leaves or not any(run.sequential for run in runs_of(loop, on_chip)):
        return (loop,)
    whole = replace(loop, stop=poly.add(loop.start, poly.mul(ops.floordiv(loop.trips, count), count)))
    if is_whole(loop) or facts.proves(ops.eq(ops.mod(loop.trips, count), 0)):
        return (loop if is_whole(loop) else whole,)
    first, _ = walk.copy_of(whole)
    return first, replace(loop, start=whole.stop, initial=first.carried, hints=ir.Hints(unroll=1))


def is_whole(loop: ir.For) -> bool:
    """Whether its count is plainly a multiple of its copies."""
    return not any(c % copies(loop) for c in poly.unwrapped("sub", loop.stop, loop.start).values())

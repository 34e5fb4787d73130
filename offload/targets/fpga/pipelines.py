"""Loop pipelining and coalescing: chooses the directives of each loop. It claims only what it has proven."""

from collections import defaultdict
from dataclasses import dataclass, replace

from offload.analysis.dependence.accesses import Accesses
from offload.analysis.dependence.verdicts import Dependences, Independent
from offload.analysis.integers import flow
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.aliasing import Aliasing
from offload.errors import NOWHERE
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.editing import without_assignment
from offload.ir.expr import Expr, Var
from offload.ir.report import Report
from offload.targets.cfamily.nodes import Strided
from offload.targets.fpga import estimates, memories, sums, tuning
from offload.targets.fpga.nodes import Memory, Pipeline, copies, is_rolled, is_unrolled
from offload.targets.gpu.nodes import Circuit


def build_pipelines(program: ir.Program, report: Report) -> ir.Program:
    def prepare(stmt: ir.Stmt) -> ir.Stmt:
        if isinstance(stmt, Circuit):
            return replace(stmt, body=memories.partition(sums.serialise(stmt.body, report), report))
        return stmt

    def visit(facts: Facts, body: ir.Body) -> ir.Body:
        return tuple(plan(stmt, known) for stmt, known in flow.along(facts, body))

    def plan(stmt: ir.Stmt, facts: Facts) -> ir.Stmt:
        if not isinstance(stmt, Circuit):
            return flow.map_bodies(facts, stmt, visit)
        on_chip = {s.array.buffer: s for s in walk.statements(stmt.body) if isinstance(s, Memory)}
        return replace(stmt, body=_Planner(aliasing, on_chip, report).body(facts, stmt.body))

    program = replace(program, body=walk.rewrite(program.body, prepare))
    aliasing = Aliasing(program)
    return replace(program, body=visit(Facts.of(program), program.body))


@dataclass(frozen=True)
class _Planner:
    aliasing: Aliasing
    on_chip: dict[Expr, Memory]
    report: Report

    def body(self, facts: Facts, body: ir.Body) -> ir.Body:
        return tuple(self.statement(stmt, known) for stmt, known in flow.along(facts, body))

    def statement(self, stmt: ir.Stmt, facts: Facts) -> ir.Stmt:
        planned = flow.map_bodies(facts, stmt, self.body)
        if not is_rolled(stmt):
            if is_unrolled(stmt):
                self.note(stmt, f"unrolled: its {copies(stmt)} copies are part of the pipeline round it")
            return planned
        assert isinstance(planned, ir.For | ir.Loop)
        distances = self.distances(planned, facts) if isinstance(planned, ir.For) else {}
        innermost = not any(map(is_rolled, walk.statements(planned.body)))
        if innermost:
            estimates.report_on(planned, distances, self.on_chip, self.report)
        else:
            self.note(stmt, "an outer loop: the pipelines inside it set its pace")
        if isinstance(planned, ir.Loop):
            return planned
        return _with_inner_loops(replace(planned, schedule=Pipeline(innermost, self.worth_saying(planned, distances))))

    def note(self, loop: ir.Stmt, text: str) -> None:
        """Only for a line of its own: a loop over several axes is one loop to the user."""
        inner = (stmt.span for stmt in walk.statements(walk.bodies(loop)[0]) if isinstance(stmt, ir.For | ir.Loop))
        if loop.span is not NOWHERE and loop.span not in inner:
            self.report.note(loop.span, "hardware", text)

    def distances(self, loop: ir.For, facts: Facts) -> dict[Expr, int | None]:
        """For each buffer that the loop writes, how near two iterations that conflict in it can be; None if never."""
        accesses = Accesses(loop, self.aliasing)
        dependences = Dependences(accesses, facts)
        found: dict[Expr, int | None] = {access.array.buffer: None for access in accesses.all if access.writes}
        for count, (a, b) in enumerate(dependences.pairs()):
            buffers = [buffer for buffer in (a.array.buffer, b.array.buffer) if buffer in found]
            if all(found[buffer] == 1 for buffer in buffers):
                continue
            near = [1]
            if count < tuning.MOST_PAIRS:
                verdict = dependences.between(a, b)
                if isinstance(verdict, Independent) and all(map(facts.proves, verdict.guards)):
                    continue
                # A strided loop's index moves further than its iterations do.
                if not isinstance(loop, Strided):
                    near = [int(d.low) for pair in ((a, b), (b, a)) if (d := dependences.distance(*pair, loop.index))]
            for buffer in buffers:
                found[buffer] = min([*near, *filter(None, [found[buffer]])], default=None)
        return found

    def worth_saying(self, loop: ir.For, distances: dict[Expr, int | None]) -> tuple[tuple[Expr, int | None], ...]:
        """The proofs about arrays that the loop both reads and writes, where a compiler might fear a dependence."""
        sites: defaultdict[Expr, int] = defaultdict(int)
        for access in Accesses(loop, self.aliasing).all:
            sites[access.array.buffer] += 1 + isinstance(access.stmt, ir.Update)
        inside = walk.defined_in([loop])
        return tuple(
            (buffer, distance)
            for buffer, distance in distances.items()
            if isinstance(buffer, Var) and buffer not in inside and sites[buffer] > 1
            if not (buffer in self.on_chip and self.on_chip[buffer].registers)
            if distance is None or (distance > 1 and copies(loop) == 1)
        )


def _with_inner_loops(loop: ir.For) -> ir.For:
    """Coalesce the loop with the one that is all its body, unless that would void a proof about the inner one."""

    def holds_across(inner: ir.For) -> bool:
        return all((buffer, None) in loop.schedule.apart and gap is None for buffer, gap in inner.schedule.apart)

    def mark(stmt: ir.Stmt) -> ir.Stmt:
        if isinstance(stmt, ir.For) and stmt.schedule:
            return stmt if holds_across(stmt) else replace(stmt, schedule=replace(stmt.schedule, flushes=True))
        return walk.map_bodies(stmt, lambda body: map(mark, body))

    loop = walk.map_bodies(loop, lambda body: map(mark, body))
    match without_assignment(loop.body)[0]:
        case [ir.For(schedule=Pipeline(flushes=False, coalesce=depth)) as inner] if _can_merge(loop, inner):
            alone = replace(inner, schedule=replace(inner.schedule, coalesce=1))
            return replace(loop, body=(alone, *loop.body[1:]), schedule=replace(loop.schedule, coalesce=depth + 1))
    return loop


def _can_merge(outer: ir.For, inner: ir.For) -> bool:
    plain = all(copies(loop) == 1 and not isinstance(loop, Strided) for loop in (outer, inner))
    # A proof about the outer loop says nothing of two iterations of the inner one.
    return plain and set(outer.schedule.apart) <= set(inner.schedule.apart) and not outer.hints.pipeline

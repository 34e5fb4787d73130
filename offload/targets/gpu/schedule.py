"""Decides where each loop runs: across a device, in one block or thread of it, or on the CPU.

Parallel nests become `Kernel`s, and long sequential ones `Task`s for the CPU. What is left that touches memory is for
`offload.targets.gpu.split` to put in kernels of one block.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from offload.analysis.integers import flow
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.errors import PerformanceWarning
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import as_body, has_fallback, is_independent
from offload.ir.expr import Expr, Var
from offload.ir.report import Report
from offload.passes.parallelise.sizes import measure
from offload.targets.gpu import survey, tuning
from offload.targets.gpu.grids import Grids
from offload.targets.gpu.nodes import CPU, Circuit, Machine, Scratch
from offload.targets.gpu.scratch import bound_allocations
from offload.targets.gpu.versions import Way, first_of
from offload.transforms.split_reduction import rounds


def schedule(program: ir.Program, report: Report, target: str, machines: Callable[[str], Machine]) -> ir.Program:
    scheduler = _Scheduler(target, machines, Aliasing(program), report)
    return replace(program, body=scheduler.body(Facts.of(program), program.body))


def _unbound(stmt: walk.S) -> walk.S:
    """The statement with plain allocations again, for the host to make."""

    def change(inner: ir.Stmt) -> ir.Stmt:
        return ir.Alloc(inner.array, span=inner.span) if isinstance(inner, Scratch) else inner

    return walk.map_bodies(stmt, lambda body: walk.rewrite(body, change))


def _is_whole_loop(stmt: ir.Stmt) -> bool:
    """Whether this is a loop, or the block that a loop breaks out of."""
    if isinstance(stmt, ir.Block):
        loops = (inner for inner in walk.statements(stmt.body) if isinstance(inner, ir.For | ir.Loop))
        return any(stmt.label in effects(loop).exits for loop in loops)
    return isinstance(stmt, ir.For | ir.Loop)


@dataclass(frozen=True)
class _Scheduler:
    target: str
    machines: Callable[[str], Machine]
    aliasing: Aliasing
    report: Report
    brief: bool = False
    runs_ahead: bool = False  # in a loop or a task, where the host should not wait for the device

    def body(self, facts: Facts, body: ir.Body) -> ir.Body:
        out: list[ir.Stmt] = []
        used = survey.last_uses(body)
        for stmt, before in flow.along(facts, body):
            live = [var for var in survey.outlives(stmt) if var in used]
            out += self.statement(stmt, live, before) if stmt.BODIES else (stmt,)
        return tuple(out)

    def inside(self, stmt: ir.Stmt, facts: Facts) -> ir.Body:
        """The host runs the statement itself."""
        self.aliasing.learn(stmt)
        stmt = _unbound(stmt) if effects(stmt).allocates else stmt
        if isinstance(stmt, ir.For):
            stmt = replace(stmt, order=ir.Order.SEQUENTIAL, reductions=(), shared=())
        inner = replace(self, runs_ahead=True) if isinstance(stmt, ir.For | ir.Loop | ir.Task) else self
        return (flow.map_bodies(facts, stmt, inner.body),)

    def statement(self, stmt: ir.Stmt, live: Sequence[Var], facts: Facts) -> ir.Body:
        if isinstance(stmt, Circuit):
            return (stmt,)
        if isinstance(stmt, ir.Task) and stmt.target:
            return replace(self, target=stmt.target).inside(stmt, facts)
        if self.target == CPU:
            return (_without_hints(stmt),) if is_independent(stmt) else self.inside(stmt, facts)
        if not self.machines(self.target).threaded:
            return (flow.map_bodies(facts, stmt, self.body),)
        if isinstance(stmt, ir.If) and has_fallback(stmt):
            # The device decides by itself whether to repeat a reduction in order.
            if self.runs_ahead and not effects(stmt.then).loops and not survey.has_parallel(stmt.orelse):
                bounded = bound_allocations(stmt, facts, self.aliasing)
                if survey.self_contained(stmt, self.target, live) and not survey.free_allocation(bounded):
                    return (bounded,)
            usual, rare = flow.inside(facts, stmt)
            orelse = replace(self, brief=True).body(rare, stmt.orelse)
            return (replace(stmt, then=self.body(usual, stmt.then), orelse=orelse),)
        if not _is_whole_loop(stmt):
            return self.inside(stmt, facts)
        if isinstance(stmt, ir.For) and survey.is_parallel(stmt):
            sizes = measure(stmt, self.aliasing) if effects(stmt).allocates else None
            bounded = bound_allocations(stmt, facts, self.aliasing, sizes.longest if sizes else None)
            assert isinstance(bounded, ir.For)
            measuring = self.parallel(sizes.loop, sizes.loop.carried, facts) if sizes else ()
            return *measuring, *self.parallel(bounded, live, facts)
        bounded = bound_allocations(stmt, facts, self.aliasing)
        fits = survey.self_contained(stmt, self.target, live) and not survey.free_allocation(bounded)
        if survey.has_parallel([stmt]):
            return self.steps(bounded, live, facts) if fits else self.inside(stmt, facts)
        if next(survey.accesses([stmt]), None) and survey.can_fall_back([stmt]):
            if survey.sweeps_its_arrays(stmt) or (not fits and not survey.needs_host(stmt, self.target)):
                self.note(stmt, "this loop is sequential, so the CPU runs it and its arrays follow")
                return self.on_cpu(stmt, live)
            if fits:
                self.note(stmt, "this loop is sequential, and one thread runs it, which saves moving its arrays")
        return (bounded,) if fits else self.inside(stmt, facts)

    def parallel(self, loop: ir.For, live: Sequence[Var], facts: Facts) -> ir.Body:
        if not (alloc := survey.free_allocation(loop)):
            stepwise = partial(replace(self, brief=True).inside, facts=facts)
            machine = self.machines(self.target)
            # The mapping groups a float sum, whose bits must be the same on every device.
            if any(map(rounds, walk.statements([loop]))):
                machine = replace(machine, multiprocessors=tuning.MULTIPROCESSORS)
            return Grids(machine, self.aliasing, self.report, stepwise, self.brief).schedule(loop, live, facts)
        text = f"nothing bounds the size of this array before its loop starts, so the loop cannot run on {self.target}"
        advice = "allocate the largest size that it needs, and take a slice"
        self.report.note(alloc.span, "mapping", f"{text}; the CPU runs it", advice, PerformanceWarning)
        return self.on_cpu(loop, live) if survey.can_fall_back([loop]) else self.inside(loop, facts)

    def steps(self, stmt: ir.Stmt, live: Sequence[Var], facts: Facts) -> ir.Body:
        """A sequential loop round parallel ones."""
        width = survey.widest_step(stmt, (stmt,), facts, tuning.MANY_TRIPS)
        movable = survey.sweeps_its_arrays(stmt) and survey.can_fall_back([stmt])
        tiny, small = ops.le(width, tuning.TINY_STEP) if movable else ops.FALSE, ops.le(width, tuning.SMALL_STEP)
        if small is not ops.FALSE:
            self.note(stmt, "if its steps are small, one block runs this whole loop, with barriers between them")
        if tiny is not ops.FALSE:
            self.note(stmt, "if its steps are tiny, the CPU runs this loop and its arrays follow")
        positions = [survey.outlives(stmt).index(var) for var in live]

        def on_cpu(copy: ir.Stmt) -> ir.Body:
            return self.on_cpu(copy, [survey.outlives(copy)[position] for position in positions])

        ways: list[tuple[Expr, Way[ir.Stmt]]] = [
            (ops.not_(small), partial(self.inside, facts=facts)),
            (ops.apply("likely", ops.not_(tiny)), lambda copy: (copy,)),
            (ops.TRUE, on_cpu),
        ]
        return first_of(stmt, live, ways)

    def on_cpu(self, stmt: ir.Stmt, live: Sequence[Var]) -> ir.Body:
        body = as_body((_unbound(stmt),), live)
        return (ir.Task("sequential", replace(self, target=CPU).body(Facts(), body), tuple(live), CPU, span=stmt.span),)

    def note(self, stmt: ir.Stmt, text: str) -> None:
        self.report.note(stmt.span, "mapping", f"on {self.target}: {text}")


def _without_hints(loop: ir.Stmt) -> ir.Stmt:
    """The iterations of a parallel loop run where the loop does."""
    return walk.rewrite([loop], lambda stmt: replace(stmt, target=None) if isinstance(stmt, ir.Task) else stmt)[0]

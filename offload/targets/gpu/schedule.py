"""Decides where each loop runs: across a device, in one block or thread of it, or on the CPU.

Parallel nests become `Kernel`s, and long sequential ones `Task`s for the CPU. What is left that touches memory is for
`offload.targets.gpu.split` to put in kernels of one block.

A sequential loop round parallel steps is placed by its widest step. From narrow to wide, it runs on the CPU, in one
block, in a persistent kernel, or as a launch for each step. A purely sequential loop runs on the CPU if it is long
enough to pay for moving its arrays, and otherwise in one thread.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial, reduce

from offload.analysis.cost.code import own_statements
from offload.analysis.cost.work import Estimate, one_version
from offload.analysis.integers import flow
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects, variables_of
from offload.errors import PerformanceWarning
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import as_body, has_fallback, in_branches, is_independent, lets
from offload.ir.expr import Expr, Var
from offload.ir.report import Report
from offload.ir.types import Type
from offload.passes.parallelise.sizes import measure
from offload.passes.simplify.lengths import equal_lengths
from offload.passes.wavefronts import as_wavefront
from offload.targets.gpu import persistent, rounds, survey, tuning, wavefronts
from offload.targets.gpu.borders import with_borders_joined
from offload.targets.gpu.grids import Grids
from offload.targets.gpu.nodes import CPU, Circuit, Machine, Scratch
from offload.targets.gpu.overlapped_tiling import Stencil, in_tiles, stencil_of
from offload.targets.gpu.scans import scan_of
from offload.targets.gpu.scratch import bound_allocations
from offload.targets.gpu.versions import Way, first_of
from offload.transforms.nest import Illegal

_ON_CPU = "on the CPU"


def schedule(program: ir.Program, report: Report, target: str, machines: Callable[[str], Machine]) -> ir.Program:
    same = walk.Substitution(equal_lengths(program))
    scheduler = _Scheduler(target, machines, Aliasing(program), report, survey.has_parallel(program.body), same)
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


def _is_quicker_on_cpu(loop: ir.For) -> Expr:
    """Whether a block's barriers take longer than the CPU's work and the arrays' moves. Sizes alone decide it."""
    model = Estimate((loop,), tuning.MANY_TRIPS)

    def steps(loop: ir.For) -> Expr:
        count, inner = model.trips(loop).value, own_statements(loop.body, one_version)
        nested = (s for s in inner if isinstance(s, ir.For) and not survey.is_parallel(s) and survey.has_parallel([s]))
        return ops.mul(count, reduce(ops.add, map(steps, nested), ops.cast(ops.ONE, Type.F64)))

    moving = ops.cast(ops.add(survey.bytes_touched(loop), tuning.MOVE_BYTES), Type.F64)
    work = ops.add(model.total().value, ops.mul(moving, tuning.WORK_PER_BYTE))
    return ops.lt(work, ops.mul(steps(loop), tuning.WORK_PER_STEP))


def _in_copy(stmt: ir.Stmt, live: Sequence[Var], copy: ir.Stmt) -> list[Var]:
    return [survey.outlives(copy)[survey.outlives(stmt).index(var)] for var in live]


@dataclass(frozen=True)
class _Scheduler:
    target: str
    machines: Callable[[str], Machine]
    aliasing: Aliasing
    report: Report
    has_kernels: bool  # whether the nearest loop round this code, or else the program, holds a parallel one
    same: walk.Substitution  # gives equal lengths one name
    in_task: bool = False
    brief: bool = False
    persists: ir.For | None = None  # the loop round this code that will be one kernel

    def body(self, facts: Facts, body: ir.Body) -> ir.Body:
        out: list[ir.Stmt] = []
        used = survey.last_uses(body)
        for stmt, before in flow.along(facts, body):
            live = [var for var in survey.outlives(stmt) if var in used]
            if (
                self.target != CPU
                and not stmt.BODIES
                and getattr(stmt, "function", "") != "open"
                and (deed := survey.cpu_only(stmt))
            ):
                self.note(stmt, f"this {deed}, which the CPU does", _ON_CPU)
            out += self.statement(stmt, live, before) if stmt.BODIES else (stmt,)
        return tuple(out)

    def inside(self, stmt: ir.Stmt, facts: Facts) -> ir.Body:
        """The host runs the statement itself."""
        self.aliasing.learn(stmt)
        stmt = _unbound(stmt) if effects(stmt).allocates else stmt
        if isinstance(stmt, ir.For):
            stmt = replace(stmt, order=ir.Order.SEQUENTIAL, reductions=(), shared=())
        inner = replace(self, in_task=True) if isinstance(stmt, ir.Task) else self
        if isinstance(stmt, ir.For | ir.Loop):
            inner = replace(inner, has_kernels=survey.has_parallel([stmt]))
        return (flow.map_bodies(facts, stmt, inner.body),)

    def statement(self, stmt: ir.Stmt, live: Sequence[Var], facts: Facts) -> ir.Body:
        if isinstance(stmt, Circuit):
            return (stmt,)
        if isinstance(stmt, rounds.Round):
            loop = next(inner for inner in walk.statements(stmt.body) if isinstance(inner, ir.For))
            body = replace(self, persists=loop, report=Report()).body(facts, stmt.body)
            machine = self.machines(self.target)
            return persistent.fuse((replace(stmt, body=body),), live, stmt.blocks, facts, machine, self.aliasing)
        if isinstance(stmt, ir.Task) and stmt.target:
            return replace(self, target=stmt.target).inside(stmt, facts)
        if self.target == CPU:
            return (_without_hints(stmt),) if is_independent(stmt) else self.inside(stmt, facts)
        if not self.machines(self.target).threaded:
            return (flow.map_bodies(facts, stmt, self.body),)
        stmt = survey.as_fallback(stmt)
        if isinstance(stmt, ir.If) and has_fallback(stmt):
            # The device decides by itself whether to repeat a reduction in order, so the host need not wait for it.
            if not effects(stmt.then).loops and not survey.has_parallel(stmt.orelse):
                bounded = bound_allocations(stmt, facts, self.aliasing)
                if survey.self_contained(stmt, self.target, live) and not survey.free_allocation(bounded):
                    return (bounded,)
            usual, rare = flow.inside(facts, stmt)
            orelse = replace(self, brief=True).body(rare, stmt.orelse)
            return (replace(stmt, then=self.body(usual, stmt.then), orelse=orelse),)
        if not _is_whole_loop(stmt) or (self.persists and self.persists.index in variables_of(stmt)):
            return self.inside(stmt, facts)
        if deed := survey.cpu_only(stmt):
            return self.partly_on_cpu(stmt, deed, live, facts)
        if isinstance(stmt, ir.For) and survey.is_parallel(stmt):
            sizes = measure(stmt, self.aliasing) if effects(stmt).allocates else None
            bounded = bound_allocations(stmt, facts, self.aliasing, sizes.longest if sizes else None)
            assert isinstance(bounded, ir.For)
            measuring = self.parallel(sizes.loop, sizes.loop.carried, facts) if sizes else ()
            return *measuring, *self.parallel(bounded, live, facts)
        if isinstance(stmt, ir.For) and not (self.persists or self.brief or survey.needs_host(stmt, self.target)):
            plan = partial(wavefronts.plan, self.machines(self.target), self.aliasing)
            if waves := as_wavefront(stmt, facts, self.aliasing, self.report, plan):
                return (in_branches(stmt, *waves, self.loop(stmt, stmt.carried, facts)),)
        stencil = stencil_of(stmt, self.aliasing, self.same)
        return self.tiled(stencil, live, facts) if stencil else self.loop(stmt, live, facts)

    def loop(self, stmt: ir.Stmt, live: Sequence[Var], facts: Facts) -> ir.Body:
        """One whose iterations run in order."""
        bounded = bound_allocations(stmt, facts, self.aliasing)
        fits = survey.self_contained(stmt, self.target, live) and not survey.free_allocation(bounded)
        if survey.has_parallel([stmt]):
            return self.steps(bounded, live, facts) if fits else self.across_device(bounded, live, facts)
        if next(survey.accesses([stmt]), None) and survey.can_fall_back([stmt]):
            if fits:
                return self.sequential(bounded, live, facts)
            if survey.sweeps_its_arrays(stmt) or not survey.needs_host(stmt, self.target):
                self.note(stmt, "this loop is sequential, so the CPU runs it and its arrays follow", _ON_CPU)
                return self.on_cpu(stmt, live)
        return (bounded,) if fits else self.inside(stmt, facts)

    def partly_on_cpu(self, stmt: ir.Stmt, deed: str, live: Sequence[Var], facts: Facts) -> ir.Body:
        """A loop that no device can run. Only its large parallel steps are worth a launch in each iteration."""
        steps = [inner for inner in walk.statements([stmt]) if survey.is_parallel(inner)]
        small: Expr = ops.TRUE
        if not survey.is_parallel(stmt) and not all(map(survey.cpu_only, steps)):
            small = ops.le(survey.widest_step(stmt, (stmt,), facts, tuning.MANY_TRIPS), tuning.SMALL_STEP)
        unless = "" if small is ops.TRUE else ", unless it has large parallel steps"
        self.note(stmt, f"this loop {deed}, so the CPU runs it and its arrays follow{unless}", _ON_CPU + unless)
        whole = partial(self.copy_on_cpu, stmt, live)
        return first_of(stmt, live, [(small, whole), (ops.TRUE, partial(self.inside, facts=facts))])

    def sequential(self, stmt: ir.Stmt, live: Sequence[Var], facts: Facts) -> ir.Body:
        """A loop with nothing parallel in it goes to the CPU, if it is long enough to pay for moving its arrays."""
        sweeps = survey.sweeps_its_arrays(stmt)
        turns = survey.longest_chain((stmt,), facts, variables_of(stmt), survey.VAST if sweeps else tuning.FEW_TRIPS)
        pays: Expr = ops.TRUE if sweeps else ops.FALSE
        if self.persists and not survey.regroups(stmt):
            pays = ops.FALSE
        elif turns.low < survey.VAST and not survey.regroups(stmt) and (self.has_kernels or not sweeps):
            each = tuning.SCAN_TURN_BYTES if scan_of(stmt, self.aliasing) else tuning.TURN_BYTES
            pays = ops.gt(ops.mul(turns, each), ops.add(survey.bytes_touched(stmt), tuning.MOVE_BYTES))
        if pays is not ops.FALSE:
            when, gist = ("", _ON_CPU) if pays is ops.TRUE else ("if it is long, ", f"{_ON_CPU} if it is long")
            self.note(stmt, f"this loop is sequential, so {when}the CPU runs it and its arrays follow", gist)
        if pays is not ops.TRUE:
            when = "" if pays is ops.FALSE else "if it is short, "
            self.note(stmt, f"this loop is sequential, and {when}one thread runs it, which saves moving its arrays")
        return first_of(stmt, live, [(pays, partial(self.copy_on_cpu, stmt, live)), (ops.TRUE, lambda copy: (copy,))])

    def copy_on_cpu(self, stmt: ir.Stmt, live: Sequence[Var], copy: ir.Stmt) -> ir.Body:
        return self.on_cpu(copy, _in_copy(stmt, live, copy))

    def parallel(self, loop: ir.For, live: Sequence[Var], facts: Facts) -> ir.Body:
        if not (alloc := survey.free_allocation(loop)):
            stepwise = partial(replace(self, brief=True).inside, facts=facts)
            machine = self.machines(self.target)
            # The mapping groups a float sum, whose bits must be the same on every device.
            if survey.regroups(loop):
                machine = replace(machine, multiprocessors=tuning.MULTIPROCESSORS)
            grids = Grids(machine, self.aliasing, self.report, stepwise, self.brief)
            return grids.schedule(loop, live, facts, in_stages=not self.persists)
        text = f"nothing bounds the size of this array before its loop starts, so the loop cannot run on {self.target}"
        advice = "allocate the largest size that it needs, and take a slice"
        self.report.note(alloc.span, "mapping", f"{text}; the CPU runs it", advice, PerformanceWarning, _ON_CPU)
        return self.on_cpu(loop, live) if survey.can_fall_back([loop]) else self.inside(loop, facts)

    def steps(self, stmt: ir.Stmt, live: Sequence[Var], facts: Facts) -> ir.Body:
        """A sequential loop round parallel ones, which one block could run."""
        width = survey.widest_step(stmt, (stmt,), facts, tuning.MANY_TRIPS)
        tiny, small = ops.le(width, tuning.TINY_STEP), ops.le(width, tuning.SMALL_STEP)
        # Those widths decide how a float sum is grouped. Other loops get the kernel that is quickest.
        if is_free := not survey.regroups(stmt):
            loop = next(inner for inner in walk.statements([stmt]) if isinstance(inner, ir.For | ir.Loop))
            if (plan := self.plan(loop, facts)) and variables_of(stmt).isdisjoint(plan.pays.free):
                small = ops.and_(small, ops.or_(ops.le(width, tuning.SMALL_FREE_STEP), ops.not_(plan.pays)))
        if isinstance(stmt, ir.For) and not survey.regroups(stmt, only_users=True):
            tiny = ops.or_(tiny, _is_quicker_on_cpu(stmt))
        if not survey.sweeps_its_arrays(stmt) or not survey.can_fall_back([stmt]) or (self.persists and is_free):
            tiny = ops.FALSE
        if small is not ops.FALSE:
            self.note(stmt, "if its steps are small, one block runs this whole loop, with barriers between them")
        if tiny is not ops.FALSE:
            gist = f"{_ON_CPU} if its steps are tiny"
            self.note(stmt, "if its steps are tiny, the CPU runs this loop and its arrays follow", gist)
        ways: list[tuple[Expr, Way[ir.Stmt]]] = [
            (ops.not_(small), lambda copy: self.across_device(copy, _in_copy(stmt, live, copy), facts)),
            (ops.apply("likely", ops.not_(tiny)), lambda copy: (copy,)),
            (ops.TRUE, partial(self.copy_on_cpu, stmt, live)),
        ]
        return first_of(stmt, live, ways)

    def plan(self, stmt: ir.Stmt, facts: Facts) -> rounds.Plan | None:
        if self.persists or self.brief or not isinstance(stmt, ir.For | ir.Loop):
            return None
        return rounds.plan(stmt, facts, self.machines(self.target), self.aliasing)

    def across_device(self, stmt: ir.Stmt, live: Sequence[Var], facts: Facts) -> ir.Body:
        """A sequential loop whose steps get the whole device: in a persistent kernel if that pays, or else launched."""
        launched, plan = partial(self.inside, facts=facts), self.plan(stmt, facts)
        if plan and isinstance(stmt, ir.For | ir.Loop):

            def persisting(copy: ir.For | ir.Loop) -> ir.Body:
                loop, renamed = walk.copy_of(plan.in_rounds(copy))
                return *launched(loop), *lets(survey.outlives(copy), map(renamed, survey.outlives(copy)))

            with suppress(Illegal):
                body = first_of(stmt, live, [(plan.pays, persisting), (ops.TRUE, launched)])
                self.note(stmt, "if it has many short steps, one kernel runs them, and its blocks meet between steps")
                return body
        return launched(stmt)

    def tiled(self, stencil: Stencil, live: Sequence[Var], facts: Facts) -> ir.Body:
        """A choice between the tiled form of a 1-D stencil and its others."""
        loop, aliasing = stencil.loop, self.aliasing

        def tiled(copy: ir.For) -> ir.Body:
            aliasing.learn(copy)
            own = stencil_of(copy, aliasing, self.same)
            assert own
            return in_tiles(own, self.machines(self.target), aliasing)

        def otherwise(copy: ir.For) -> ir.Body:
            aliasing.learn(copy)
            joined = replace(copy, body=tuple(with_borders_joined(copy.body, aliasing, self.same)))
            return self.loop(joined, _in_copy(loop, live, copy), facts)

        # Tiles write back cells that they have not changed, and that another task may be changing.
        if not (self.persists or self.brief or self.in_task):
            with suppress(Illegal):
                body = first_of(loop, live, [(stencil.pays, tiled), (ops.TRUE, otherwise)])
                self.note(loop, "if its arrays are long, each block takes a tile through many steps in shared memory")
                return body
        return otherwise(loop)

    def on_cpu(self, stmt: ir.Stmt, live: Sequence[Var]) -> ir.Body:
        body = as_body((_unbound(stmt),), live)
        return (ir.Task("sequential", replace(self, target=CPU).body(Facts(), body), tuple(live), CPU, span=stmt.span),)

    def note(self, stmt: ir.Stmt, text: str, gist: str = "") -> None:
        self.report.note(stmt.span, "mapping", f"on {self.target}: {text}", gist=gist)


def _without_hints(loop: ir.Stmt) -> ir.Stmt:
    """The iterations of a parallel loop run where the loop does."""
    return walk.rewrite([loop], lambda stmt: replace(stmt, target=None) if isinstance(stmt, ir.Task) else stmt)[0]

"""Hardware/software partitioning: decides what becomes a kernel, and what is left to the host.

The chip holds only the usual version of each nest. The host's CPU runs the versions for rare calls: those that
raise, wrap a subscript or pass overlapping arrays, and those whose rows outgrow the line buffers.
"""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import partial

from offload.analysis import joins
from offload.analysis.integers import flow
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.effects import effects
from offload.errors import CompileError, PerformanceWarning, Span
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import as_body, has_fallback, inlined, is_independent, with_assignment, without_assignment
from offload.ir.expr import Expr, Var
from offload.ir.report import Remark, Report
from offload.ir.types import Type
from offload.targets.fpga import memories, tuning
from offload.targets.fpga.dataflow import Chain, ChainFinder, stage_bodies
from offload.targets.fpga.fills import dead_fills, one_fill_each
from offload.targets.fpga.hints import Hints
from offload.targets.fpga.kernels import Builder, usual_path
from offload.targets.fpga.nodes import FPGA, Dataflow, Stage
from offload.targets.gpu import survey
from offload.targets.gpu.nodes import CPU, Circuit
from offload.targets.gpu.scratch import bound_allocations


def map_to_kernels(program: ir.Program, report: Report, target: str, channels: bool, hints: Hints) -> ir.Program:
    """`target` is where the code outside hinted tasks runs."""
    mapper = _Mapper(memories.Arrays(program, hints), report, channels, target, program.name)
    return replace(program, body=mapper.body(Facts.of(program), program.body))


def _on_cpu(body: ir.Body, results: tuple[Var, ...]) -> ir.Body:
    """A branch that assigns `results`, for the CPU."""
    body, values = without_assignment(body)
    inner = tuple(var.fresh() for var in results)
    return with_assignment([ir.Task("rare_calls", with_assignment(body, inner, values), inner, CPU)], results, inner)


def _too_wide(span: Span) -> ir.Host:
    text = (
        f"this array outgrows the FPGA's line buffers ({tuning.USUAL_LINE} elements for a row, {tuning.PLANES[0]} "
        "for a plane), so the CPU runs this loop\n"
        f"{span.excerpt()}\n  fix: `assert` the greatest shape, which then sizes the buffers"
    )
    remark = Remark(span, "hardware", text, warning=PerformanceWarning)
    return ir.Host(ir.Routine("too_wide", "notice", partial(remark.warn_once, [None])), span=span)


def _swaps_arrays(stmt: ir.Stmt, own: Set[Var]) -> bool:
    """Whether a sequential loop changes which array a variable holds. A kernel's ports are best left fixed."""
    if is_independent(stmt):
        return False
    held = (value for var, value in joins.assignments(stmt) if var.type is Type.BUFFER and stmt.BODIES)
    return not walk.variables(held) <= own or any(_swaps_arrays(s, own) for body in walk.bodies(stmt) for s in body)


def _first_loop(body: ir.Body) -> ir.Stmt:
    return next(stmt for stmt in walk.statements(body) if isinstance(stmt, ir.For | ir.Loop))


@dataclass(frozen=True)
class _Mapper:
    aliasing: memories.Arrays
    report: Report
    channels: bool
    target: str
    name: str

    def body(self, facts: Facts, body: ir.Body) -> ir.Body:
        if self.target != FPGA:
            return tuple(self.inside(stmt, known) for stmt, known in flow.along(facts, body))
        names = dict(self.flattened(body))
        parts = {part: name for stmt, name in names.items() for part in one_fill_each(stmt)}
        dead = dead_fills(tuple(parts), facts)
        needed = {stmt: name for stmt, name in parts.items() if stmt not in dead}
        body = self.with_channels(facts, needed) if self.channels else tuple(needed)
        names, body = (names, tuple(names)) if body == tuple(parts) else (needed, body)
        last_use, out, end = survey.last_uses(body), list[ir.Stmt](), 0
        for position, (stmt, known) in enumerate(flow.along(facts, body)):
            if position < end:
                continue
            end = self.sharing_on_chip(body, position, known, last_use)
            group = body[position:end]
            named = replace(self, name=names.get(group[-1], self.name))
            out += named.statements(group, survey.used_from(end, group, last_use), known) if stmt in names else group
        return tuple(out)

    def with_channels(self, facts: Facts, names: dict[ir.Stmt, str]) -> ir.Body:
        """The statements that `names` lists, with finished ones in place of each chain."""
        body, out, end = tuple(names), list[ir.Stmt](), 0
        last_use, finder = survey.last_uses(body), ChainFinder(body, self.aliasing)
        for position, (stmt, known) in enumerate(flow.along(facts, body)):
            if position < end:
                continue
            chain = finder.starting_at(position, known)
            if chain and (made := self.joined(chain, names, last_use)):
                out = [*(earlier for earlier in (*out, *chain.ahead) if earlier not in chain.spared), *made]
                end = chain.end
            else:
                out.append(stmt)
        return tuple(out)

    def flattened(self, body: ir.Body) -> Iterator[tuple[ir.Stmt, str]]:
        """The statements with the FPGA's tasks opened, each with the name of its task."""
        for stmt in body:
            if isinstance(stmt, ir.Task) and stmt.target in (None, FPGA) and walk.falls_through(stmt.body):
                yield from replace(self, name=stmt.name).flattened(inlined(stmt))
            else:
                yield stmt, self.name

    def inside(self, stmt: ir.Stmt, facts: Facts) -> ir.Stmt:
        mapper = replace(self, target=stmt.target or self.target, name=stmt.name) if isinstance(stmt, ir.Task) else self
        return flow.map_bodies(facts, stmt, mapper.body)

    def sharing_on_chip(self, body: ir.Body, start: int, facts: Facts, last_use: dict[Var, int]) -> int:
        """The end of the statements that must be one kernel for the array made at `start` to stay on the chip."""
        first = body[start]
        if not isinstance(first, ir.Alloc) or self.aliasing.on_chip_length(first, facts) is None:
            return start + 1
        end, needed, own = start, start, set[Var]()
        for stmt, known in flow.along(facts, body[start:]):
            own |= self.small_arrays(stmt, known)
            goes_on = walk.falls_through((stmt,)) and not isinstance(stmt, ir.Assign)
            fits = isinstance(stmt, ir.Alloc) or (goes_on and self.fits(stmt, (), known))
            if end > needed or not fits or _swaps_arrays(stmt, own):
                break
            buffers = (var for var in survey.outlives(stmt) if var in own and var.type is Type.BUFFER)
            end, needed = end + 1, max([needed, *(last_use.get(var, end) for var in buffers)])
        while end > start and not (effects(body[end - 1]).reads or effects(body[end - 1]).writes):
            end -= 1
        group = body[start:end]
        # An array that is needed afterwards is made before the kernel, so nothing in it may decide its name or size.
        allocs = {stmt.array.buffer: stmt for stmt in group if isinstance(stmt, ir.Alloc)}
        kept = {var for var in survey.used_from(end, group, last_use) if var.type is Type.BUFFER} | allocs.keys() - own
        plain = kept <= allocs.keys() and survey.passed_around(group).isdisjoint(kept)
        if not plain or not walk.free_vars(allocs[var] for var in kept).isdisjoint(walk.defined_in(group)):
            return start + 1
        is_read = first.array.buffer in self.aliasing.roots_of(effects(group).reads)
        return end if is_read and effects(group).loops else start + 1

    def small_arrays(self, stmt: ir.Stmt, facts: Facts) -> set[Var]:
        """Its own variables, if all the arrays that it makes fit the chip."""
        made = ((s, known) for s, known in flow.everywhere(facts, [stmt]) if isinstance(s, ir.Alloc))
        return (
            walk.defined_in([stmt]) if all(self.aliasing.on_chip_length(*each) is not None for each in made) else set()
        )

    def fits(self, stmt: ir.Stmt, live: Sequence[Var], facts: Facts) -> bool:
        """Whether one kernel can hold the statement."""
        if not survey.self_contained(stmt, FPGA, live):
            return False
        alloc = survey.free_allocation(bound_allocations(stmt, facts, self.aliasing))
        if alloc and is_independent(stmt):
            cause = "on an FPGA a local array needs a constant bound, and nothing bounds the size of this one"
            raise CompileError(cause, alloc.span, "allocate the largest size that it needs, and take a slice")
        return not alloc

    def statements(self, group: ir.Body, live: tuple[Var, ...], facts: Facts) -> ir.Body:
        stmt = group[0]
        repeats = isinstance(stmt, ir.For | ir.Loop | ir.Block) and effects(stmt).loops
        fits = len(group) > 1 or (repeats and self.fits(stmt, live, facts))
        if len(group) > 1 or (fits and not _swaps_arrays(stmt, self.small_arrays(stmt, facts))):
            return self.kernel(group, live, facts)
        versioned = has_fallback(stmt) and effects(stmt).loops and survey.self_contained(stmt, FPGA, live)
        if isinstance(stmt, ir.If) and versioned and survey.can_fall_back(stmt.orelse):
            self.note_rare_calls(stmt.span)
            usual = self.body(facts.assume(stmt.condition), stmt.then)
            return (replace(stmt, then=usual, orelse=_on_cpu(stmt.orelse, stmt.results)),)
        driven = self.inside(stmt, facts)
        if fits and not survey.needs_host(driven, FPGA):
            return self.kernel(group, live, facts)
        if isinstance(driven, ir.For | ir.Loop):
            self.report.note(stmt.span, "hardware", "the host runs this loop, and launches the kernels in it")
        if isinstance(driven, ir.For):
            driven = replace(driven, order=ir.Order.SEQUENTIAL, reductions=(), shared=())
        return (driven,)

    def kernel(self, group: ir.Body, live: tuple[Var, ...], facts: Facts) -> ir.Body:
        first, group = self.for_host(group, live, facts)
        live = tuple(var for var in live if var.type is not Type.BUFFER)
        facts = facts.assume(*(stmt.ok for stmt in first if isinstance(stmt, ir.Check)))
        builder = Builder(self.aliasing, self.report, walk.defined_in(group), survey.can_fall_back(group))
        builder.blank = {stmt.array.buffer: stmt for stmt in first if isinstance(stmt, ir.Alloc)}
        guards, body = usual_path(group) if builder.may_decline else ([], group)
        checks, body = self.for_host(body, (), facts)
        body = builder.kernel(body, facts.assume(*guards, *(s.ok for s in checks if isinstance(s, ir.Check))))
        span = _first_loop(group).span
        circuit = Circuit(self.name_of(group, self.name), as_body(body, live), live, span=span)
        usual = (*checks, *builder.ahead, circuit)
        return *first, *self.guarded(usual, guards, builder.widths, group, live, span)

    def for_host(self, group: ir.Body, live: tuple[Var, ...], facts: Facts) -> tuple[ir.Body, ir.Body]:
        """The checks and allocations that the host can make first, and the rest."""
        inside, first, may_overtake = walk.defined_in(group), [], True
        for stmt, known in flow.along(facts, group):
            if isinstance(stmt, ir.Alloc):
                moves = stmt.array.buffer in live or not self.small_arrays(stmt, known)
            else:
                moves = isinstance(stmt, ir.Check) and may_overtake
            if moves and walk.free_vars([stmt]).isdisjoint(inside):
                first.append(stmt)
            else:
                # What a check that stays has established may be why a later one is right.
                may_overtake &= not (effects(stmt).checks or effects(stmt).may_not_end)
        return tuple(first), tuple(stmt for stmt in group if stmt not in first)

    def joined(self, chain: Chain, tasks: Mapping[ir.Stmt, str], last_use: dict[Var, int]) -> ir.Body | None:
        originals = tuple(step.stmt for step in chain.steps if step.stmt in tasks)
        if not all(self.fits(loop, (), chain.facts) for loop in chain.loops):
            return None
        builder = Builder(self.aliasing, self.report, walk.defined_in(originals), may_decline=True)
        bodies = stage_bodies(chain, builder)
        live, last = survey.used_from(chain.end, originals, last_use), chain.steps[-1]
        if bodies is None or any(var.type is Type.BUFFER for var in live):
            return None
        names = [self.name_of((step.loop,), tasks.get(step.stmt, "load")) for step in chain.steps]
        stages = [Stage(name, body, span=loop.span) for name, body, loop in zip(names, bodies, chain.loops)]
        carried, inner = last.loop.carried, tuple(var.fresh() for var in last.loop.carried)
        stages[-1] = replace(stages[-1], body=as_body(bodies[-1], carried, inner), results=inner)
        span = _first_loop(originals).span
        flowing = Dataflow(self.name, with_assignment(stages, carried, inner), carried, span=span)
        for link in (link for link in chain.links if link.producer.stmt in tasks):
            array, line = link.store.array, link.producer.loop.span
            is_private = array.buffer in chain.fillers
            kept = "it never reaches global memory" if is_private else "it is stored too, as other code sees it"
            self.report.note(line, "hardware", f"`{array.name}` goes to later loops by FIFO; {kept}")
        before = (stmt for step in chain.steps for stmt in step.before)
        after = (stmt for step in chain.steps for stmt in step.after)
        guards = [guard for step in chain.steps for guard in step.guards]
        usual = (*before, *builder.ahead, flowing, *after)
        return self.guarded(usual, guards, builder.widths, (*chain.spared, *originals), live, span)

    def guarded(
        self, usual: ir.Body, guards: list[Expr], widths: list[Expr], rare: ir.Body, live: tuple[Var, ...], span: Span
    ) -> ir.Body:
        if not guards and not widths:
            return usual
        self.note_rare_calls(span)
        notice = (ir.If(ops.not_(ops.and_(*widths)), (_too_wide(span),)),) if widths else ()
        condition = ops.apply("likely", ops.and_(*dict.fromkeys((*guards, *widths))))
        return (ir.If(condition, as_body(usual, live), (*notice, *_on_cpu(as_body(rare, live), live)), live),)

    def note_rare_calls(self, span: Span) -> None:
        text = "the host tests the sizes before it launches this kernel, and its CPU runs the calls that fail the test"
        self.report.note(span, "hardware", text)

    def name_of(self, body: ir.Body, task: str) -> str:
        loop = _first_loop(body)
        return loop.hints.name or task if isinstance(loop, ir.For) else task

"""Puts independent tasks of one device on queues of their own, by marking where each chain of them starts.

A fork costs a few events, and interrupts a batch of launches. So it happens only if an estimate, made as it starts,
says that at least two chains are long.

Only tasks fork, not bare loops, and forks do not nest. A task with a `while` loop does not fork after one whose kernels
can fail, since no error stops a kernel that has begun. The host issues one chain after another, so a chain that reads a
value back, or makes a long run of launches, holds up those after it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import groupby

from offload.analysis.cost.work import Estimate, Work
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import is_independent, map_hot_bodies, target_inside
from offload.ir.expr import Expr
from offload.ir.report import Report
from offload.ir.types import Type
from offload.passes.tasks.task_dependences import Together, is_preparation, peel, plan
from offload.targets.gpu import survey, tuning
from offload.targets.gpu.nodes import CPU, Chain


def assign_streams(program: ir.Program, report: Report, target: str) -> ir.Program:
    if sum(map(_is_task, walk.statements(program.body))) < 2:
        return program
    return replace(program, body=_Marker(Aliasing(program), report).body(program.body, target, ops.FALSE))


@dataclass(frozen=True)
class _Marker:
    """`target` is where a list runs. Forks do not nest: `forked` says whether one round the list takes place."""

    aliasing: Aliasing
    report: Report

    def body(self, body: ir.Body, target: str, forked: Expr) -> ir.Body:
        places = (target_inside(stmt, target) for stmt in body if _is_task(stmt))
        device = next((place for place in places if place != CPU), CPU)
        out: list[ir.Stmt] = []
        for ours, group in groupby(body, partial(_stays_on, device=device, around=target)):
            run = tuple(group)
            free = ours and device != CPU and not _needs_stopping(run)
            for step in plan(run, self.aliasing, _may_be_long, _goes_ahead) if free else run:
                if isinstance(step, Together):
                    out += self.fork(step.chains, device, target, forked)
                else:
                    out.append(self.inside(step, target, forked))
        return tuple(out)

    def inside(self, stmt: ir.Stmt, target: str, forked: Expr) -> ir.Stmt:
        if is_independent(stmt):
            return stmt
        return map_hot_bodies(stmt, partial(self.body, target=target_inside(stmt, target), forked=forked))

    def fork(self, chains: Sequence[ir.Body], device: str, target: str, forked: Expr) -> Iterator[ir.Stmt]:
        long = (ops.cast(ops.ge(_duration(chain).value, float(tuning.LONG_CHAIN)), Type.I64) for chain in chains)
        pays = ops.and_(ops.not_(forked), ops.ge(reduce(ops.add, long), 2))
        for number, chain in enumerate(chains):
            span = chain[0].span
            self.report.note(span, "mapping", f"on {device}: overlaps with independent tasks if they are long")
            yield Chain(f"chain {number}", (), device=device, number=number, pays=pays, span=span)
            for stmt in chain:
                yield self.inside(stmt, target, ops.or_(forked, pays))
        yield Chain("join", (), device=device, number=None, pays=pays, span=span)


def _is_task(stmt: ir.Stmt) -> bool:
    """Whether the user made it a node. The tasks in which the profiler wraps loops have the spans of those."""
    if not isinstance(stmt, ir.Task):
        return False
    return bool(stmt.target) or not any(isinstance(inner, ir.For) and inner.span == stmt.span for inner in stmt.body)


def _stays_on(stmt: ir.Stmt, device: str, around: str) -> bool:
    """Work elsewhere keeps its place, which was chosen so that it overlaps the device's."""
    return is_preparation(stmt) or (target_inside(stmt, around) == device and not survey.needs_host(stmt, device))


def _needs_stopping(run: ir.Body) -> bool:
    """Whether a `while` loop might never end, but for a failure before it. No error stops a kernel that has begun."""
    if not effects(run).may_not_end:
        return False
    work = [effects(stmt) for stmt in peel(run, _goes_ahead) if not is_preparation(stmt)]
    first_to_fail = next((k for k, done in enumerate(work) if done.checks), len(work))
    return any(done.may_not_end for done in work[first_to_fail + 1 :])


def _goes_ahead(stmt: ir.Stmt) -> bool:
    """An allocation stays in its task, so that the tasks' own arrays are not all live at once."""
    return is_preparation(stmt) and not effects(stmt).allocates


def _may_be_long(stmt: ir.Stmt) -> bool:
    if not _is_task(stmt) or (not survey.has_parallel([stmt]) and survey.sweeps_its_arrays(stmt)):
        return False
    return _duration((stmt,)).most >= tuning.LONG_CHAIN


def _duration(body: ir.Body) -> Work:
    """In operations of one thread: its longest chain of them, and its share of all."""
    chain, whole = _CriticalPath(body, tuning.MANY_TRIPS).total(), Estimate(body, tuning.MANY_TRIPS).total()
    return chain + whole * Work.of(1 / tuning.CHAIN_THREADS)


class _CriticalPath(Estimate):
    """Counts one iteration of each parallel loop."""

    def loop(self, loop: ir.For, scale: float) -> Work:
        return super().loop(replace(loop, stop=ops.add(loop.start, 1)) if survey.is_parallel(loop) else loop, scale)

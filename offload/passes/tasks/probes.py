"""Instrumentation for the profiler. It runs after the common passes, so it changes none of their choices."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from offload.errors import Span
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import as_body
from offload.ir.expr import Expr, Var
from offload.ir.types import Type
from offload.records import record

SiteKind = Literal["task", "loop", "host", "library"]


class Timed(ir.Task):
    """A task that adds the event `2 * site` to the log at the address `log` as it starts, and the next as it ends."""

    log: Expr = ops.ZERO
    site: int = 0


@record
class Site:
    """A timed node. `around` has the sites that enclose it."""

    name: str
    kind: SiteKind
    span: Span
    around: tuple[int, ...]


def add_probes(program: ir.Program, log_address: Callable[[], int], inner_loops: bool) -> tuple[ir.Program, list[Site]]:
    """Time each task, each host or library node, and each loop that is in no other. Parallel loops stay as they are.

    With `inner_loops`, so are `while` loops, and the parts of a loop that steps through parallel ones.
    """
    probes = _Probes(inner_loops)
    opening = ir.Host(ir.Routine("profile", "host", lambda: (log_address(),)), results=(probes.log,))
    return replace(program, body=(opening, *probes.body(program.body, (), repeats=False))), probes.sites


def _is_long_and_parallel(stmt: ir.Stmt) -> bool:
    return isinstance(stmt, ir.For) and stmt.order is ir.Order.INDEPENDENT and bool(stmt.trips.free)


class _Probes:
    def __init__(self, inner_loops: bool) -> None:
        self._inner_loops = inner_loops
        self.log = Var("log", Type.I64)
        self.sites: list[Site] = []

    def body(self, body: ir.Body, around: tuple[int, ...], repeats: bool) -> ir.Body:
        return tuple(self._statement(stmt, around, repeats) for stmt in body)

    def _statement(self, stmt: ir.Stmt, around: tuple[int, ...], repeats: bool) -> ir.Stmt:
        if isinstance(stmt, ir.Task):
            return self._timed(stmt, "task", around, lambda inside: self.body(stmt.body, inside, repeats))
        if isinstance(stmt, ir.Host) and stmt.routine.kind != "notice":
            results = tuple(walk.defines(stmt))
            call = ir.Task(stmt.routine.name, as_body((stmt,), results), results, span=stmt.span)
            return self._timed(call, stmt.routine.kind, around, lambda _: call.body)
        if isinstance(stmt, ir.For) and not repeats:
            loop = ir.Task(stmt.hints.name or "loop", as_body((stmt,), stmt.carried), stmt.carried, span=stmt.span)
            return self._timed(loop, "loop", around, lambda inside: self.body(loop.body, inside, repeats=True))
        if isinstance(stmt, ir.Loop) and self._inner_loops and not repeats:
            loop = ir.Task("loop", (stmt,), span=stmt.span)
            return self._timed(loop, "loop", around, lambda inside: self.body(loop.body, inside, repeats=True))
        if isinstance(stmt, ir.For) and stmt.order is ir.Order.INDEPENDENT:
            return stmt
        if isinstance(stmt, ir.For | ir.Loop):
            repeats = not (self._inner_loops and any(map(_is_long_and_parallel, walk.statements(stmt.body))))
        return walk.map_bodies(stmt, lambda inner: self.body(inner, around, repeats))

    def _timed(
        self, task: ir.Task, kind: SiteKind, around: tuple[int, ...], body: Callable[[tuple[int, ...]], ir.Body]
    ) -> Timed:
        site = len(self.sites)
        name = f"{kind} at line {task.span.line}" if task.name == kind else task.name
        self.sites.append(Site(name, kind, task.span, around))
        return Timed(
            task.name, body((*around, site)), task.results, task.target, log=self.log, site=site, span=task.span
        )

"""Turns the statements of one kernel into hardware: its arrays, windows and tables."""

import math
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field, replace

from offload.analysis.integers import flow
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import (
    has_fallback,
    inlined,
    is_short,
    size,
    trip_count,
)
from offload.ir.expr import Expr, Var
from offload.ir.report import Report
from offload.targets.fpga import memories, tuning
from offload.targets.fpga.nodes import Memory, copies, is_rolled
from offload.targets.fpga.windows import Sweep, Window, sweepable, windows_of
from offload.targets.gpu import survey
from offload.targets.gpu.scratch import bound_allocations
from offload.transforms.nest import Nest


def usual_path(body: ir.Body) -> tuple[list[Expr], ir.Body]:
    """The statements without their versions for rare calls, and the guards from before them that this relies on."""
    inside, guards = walk.defined_in(body), []

    def visit(body: ir.Body) -> Iterator[ir.Stmt]:
        for stmt in body:
            guarded = isinstance(stmt, ir.If) and has_fallback(stmt) and inside.isdisjoint(stmt.condition.free)
            if isinstance(stmt, ir.If) and guarded and effects(stmt).loops and walk.falls_through(stmt.then):
                guards.append(stmt.condition.args[0])
                yield from visit(inlined(stmt))
            else:
                yield walk.map_bodies(stmt, visit)

    return guards, tuple(visit(body))


def _fills_memory(loop: ir.For, on_chip: Set[Expr]) -> bool:
    stores = (access for access in survey.accesses(loop.body) if not isinstance(access, ir.Load))
    return any(s.array.buffer not in on_chip and any(loop.index in at.free for at in s.index) for s in stores)


def unroll_short_loops(body: ir.Body, on_chip: Set[Expr], in_loop: bool = False) -> ir.Body:
    """Mark the short loops inside others, so that the loop round them is the one to be pipelined."""

    def visit(stmt: ir.Stmt) -> ir.Stmt:
        inside = in_loop or isinstance(stmt, ir.For | ir.Loop)
        stmt = walk.map_bodies(stmt, lambda inner: unroll_short_loops(inner, on_chip, inside))
        if not (in_loop and isinstance(stmt, ir.For) and is_short(stmt)) or stmt.hints.unroll or stmt.hints.pipeline:
            return stmt
        count, inner = trip_count(stmt) or 1, list(walk.statements(stmt.body))
        weight = count * (len(inner) + sum((copies(s) - 1) * size(walk.bodies(s)[0]) for s in inner if copies(s) > 1))
        if (
            weight > tuning.UNROLLING_BUDGET
            or any(map(is_rolled, inner))
            or (count > tuning.WIDEST_STORE and _fills_memory(stmt, on_chip))
        ):
            return stmt
        return replace(stmt, hints=replace(stmt.hints, unroll=count))

    return tuple(map(visit, body))


@dataclass
class Builder:
    """Builds the kernels of some statements, which define `inside`.

    The host must run `ahead` first. The kernels serve only calls whose rows fit, as `widths` test.
    """

    aliasing: memories.Arrays
    report: Report
    inside: Set[Var]
    may_decline: bool
    ahead: list[ir.Stmt] = field(default_factory=list)
    widths: list[Expr] = field(default_factory=list)

    def kernel(self, body: ir.Body, facts: Facts) -> ir.Body:
        return self.with_tables(self._with_windows(facts, self.with_arrays(body, facts)), facts)

    def with_arrays(self, body: ir.Body, facts: Facts) -> ir.Body:
        whole = bound_allocations(ir.Task("kernel", body), facts, self.aliasing)
        ahead, body = memories.place_arrays(walk.bodies(whole)[0], facts, self.report)
        self.ahead += ahead
        return unroll_short_loops(body, {s.array.buffer for s in walk.statements(body) if isinstance(s, Memory)})

    def with_tables(self, body: ir.Body, facts: Facts) -> ir.Body:
        return memories.cache_tables(body, facts, self.aliasing, self.report)

    def _with_windows(self, facts: Facts, body: ir.Body) -> ir.Body:
        return tuple(new for stmt, known in flow.along(facts, body) for new in self._windowed(stmt, known))

    def _windowed(self, stmt: ir.Stmt, facts: Facts) -> ir.Body:
        for depth in (2, 1):
            nest = sweepable(stmt, depth, facts, self.aliasing)
            if nest and (windows := self.stencils(nest, facts)) and (swept := self.swept(nest, windows, facts)):
                return swept
        return (flow.map_bodies(facts, stmt, self._with_windows),)

    def stencils(self, nest: Nest, facts: Facts) -> list[Window]:
        windows = windows_of(nest, memories.read_only_loads(nest.loops[:1], self.aliasing), facts)
        return [window for window in windows if math.prod(window.shape) > 1]

    def swept(self, nest: Nest, windows: Sequence[Window], facts: Facts) -> ir.Body | None:
        """None if nothing before the kernel can tell whether the rows fit the line buffers."""
        sweep = Sweep(nest, windows, facts)
        if not facts.proves(ops.le(sweep.width, sweep.line)):
            widest = survey.limit(facts, sweep.width, self.inside)
            if widest is None or not self.may_decline:
                return None
            self.widths.append(ops.le(widest, sweep.line))
        for window in windows:
            self._explain(nest, window, sweep.line)
        return sweep.statements()

    def _explain(self, nest: Nest, window: Window, line: int) -> None:
        text = f"each element of `{window.pattern.array.name}` is read once"
        if window.has_lines:
            rows, columns = window.shape
            text += f", into a {rows} by {columns} window with line buffers of {rows - 1} by {line} elements"
        elif window.shape[-1] > 1:
            text += f", into a shift register of {window.shape[-1]}"
        self.report.note(nest.loops[0].span, "hardware", text)

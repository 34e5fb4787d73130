"""Turns the statements of one kernel into hardware: its arrays, windows and tables."""

import math
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field

from offload.analysis.integers import flow
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import has_fallback, inlined
from offload.ir.expr import Expr, Var
from offload.ir.report import Report
from offload.targets.fpga import memories, tuning
from offload.targets.fpga.nodes import is_rolled, memories_of
from offload.targets.fpga.shapes import greatest
from offload.targets.fpga.unrolling import unroll_short_loops, unroll_taps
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


def _is_worth_sweeping(nest: Nest, windows: Sequence[Window]) -> bool:
    if len(nest.loops) > 2:
        # An outer loop along which no window reaches is left out, as more arrays may slide without it.
        return any(window.shape[0] > 1 for window in windows)
    # A sweep runs in order, so it would keep the rows between `starts[i]` and `starts[i + 1]` from taking turns.
    inner = [stmt for stmt in walk.statements(nest.body) if isinstance(stmt, ir.For) and is_rolled(stmt)]
    ends = walk.variables(end for loop in inner for end in (loop.start, loop.stop))
    return any(load.var not in ends for window in windows for load in window.offsets)


@dataclass
class Builder:
    """Builds the kernels of some statements, which define `inside`.

    The host must run `ahead` first. The kernels serve only calls whose rows fit, as `widths` test.
    The arrays in `blank` were made just before, and hold nothing yet.
    """

    aliasing: memories.Arrays
    report: Report
    inside: Set[Var]
    may_decline: bool
    blank: Mapping[Expr, ir.Alloc] = field(default_factory=dict)
    ahead: list[ir.Stmt] = field(default_factory=list)
    widths: list[Expr] = field(default_factory=list)

    def kernel(self, body: ir.Body, facts: Facts) -> ir.Body:
        return self.with_tables(self._with_windows(facts, self.with_arrays(body, facts)), facts)

    def with_arrays(self, body: ir.Body, facts: Facts) -> ir.Body:
        whole = bound_allocations(ir.Task("kernel", body), facts, self.aliasing)
        ahead, body = memories.place_arrays(walk.bodies(whole)[0], facts, self.aliasing, self.report)
        self.ahead += ahead
        return unroll_short_loops(body, set(memories_of(body)))

    def with_tables(self, body: ir.Body, facts: Facts) -> ir.Body:
        return memories.cache_tables(body, facts, self.aliasing, self.report, self.blank)

    def _with_windows(self, facts: Facts, body: ir.Body) -> ir.Body:
        return tuple(new for stmt, known in flow.along(facts, body) for new in self._windowed(stmt, known))

    def _windowed(self, stmt: ir.Stmt, facts: Facts) -> ir.Body:
        for depth in range(tuning.MOST_AXES, 0, -1):
            nest = sweepable(stmt, depth, facts, self.aliasing)
            windows = self.stencils(nest, facts) if nest else []
            if nest and _is_worth_sweeping(nest, windows) and (swept := self.swept(nest, windows, facts)):
                return swept
        return (flow.map_bodies(facts, stmt, self._with_windows),)

    def stencils(self, nest: Nest, facts: Facts) -> list[Window]:
        windows = windows_of(nest, memories.read_only_loads(nest.loops[:1], self.aliasing), facts)
        return [window for window in windows if math.prod(window.shape) > 1]

    def room(self, shape: Sequence[Expr], facts: Facts) -> int | None:
        """The elements to give a buffer of this shape. None if nothing before the kernel can tell whether it fits."""
        usual, most = (tuning.USUAL_LINE, tuning.LONGEST_LINE) if len(shape) == 1 else tuning.PLANES
        if (bound := math.prod(max(greatest(width, facts), 1) for width in shape)) <= most:
            return bound
        size: Expr = ops.ONE
        for width in shape:
            if (widest := survey.limit(facts, width, self.inside)) is None or not self.may_decline:
                return None
            size = ops.mul(size, ops.minimum(ops.maximum(widest, 0), usual + 1)) if len(shape) > 1 else widest
        self.widths.append(ops.le(size, usual))
        return usual

    def swept(self, nest: Nest, windows: Sequence[Window], facts: Facts) -> ir.Body | None:
        sweep = Sweep(nest, windows, facts)
        room = {depth: size for depth, shape in sweep.delays.items() if (size := self.room(shape, facts))}
        if len(room) < len(sweep.delays):
            return None
        for window in windows:
            self._explain(nest, window, room)
        taps = {var for window in windows for at in window.offsets.values() for var in walk.variables(at)}
        return unroll_taps(sweep.statements(room), taps)

    def _explain(self, nest: Nest, window: Window, room: Mapping[int, int]) -> None:
        text, shape = f"each element of `{window.pattern.array.name}` is read once", window.shape
        lines = [f"{math.prod(shape[:k]) * (n - 1)} by {room[k]}" for k, n in enumerate(shape[:-1]) if n > 1]
        if lines:
            text += (
                f", into a {' by '.join(map(str, shape))} window with line buffers of {' and '.join(lines)} elements"
            )
        elif shape[-1] > 1:
            text += f", into a shift register of {shape[-1]}"
        self.report.note(nest.loops[0].span, "hardware", text)

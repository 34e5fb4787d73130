"""Chooses the kernels for one parallel nest. Where sizes decide, the host picks a version at run time.

Between threads and teams it picks by `costs`.

    The nest                                Runs as
    is rectangular                          one flat range, with the axis of unit stride across neighbouring threads
    is a large stencil, or transposes       strips and patches (`patches`)
    has many short rows, end to end         a segmented reduction (`segments`)
    is shaped like a matrix product         tiles in registers and shared memory (`tiles`)
    has a reduction                         a block for each part, and one that merges; the length fixes the tree
    updates a shared array                  bins in shared memory if they fit (`bins`), else atomics
    has long loops inside                   a team for each iteration (`cooperative_groups`, `loop_fission`, `scans`)
    has too few iterations                  stages (`stages`); or small blocks, down to four lanes of a warp
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce

from offload.analysis.integers.facts import Facts
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Expr, Var
from offload.ir.report import Report
from offload.targets.gpu import bins, costs, loop_fission, patches, rows, segments, stages, survey, tuning
from offload.targets.gpu.mappings import Mappings
from offload.targets.gpu.nodes import Machine
from offload.targets.gpu.spaces import thread_space
from offload.targets.gpu.tiles import is_like_matmul
from offload.targets.gpu.versions import Way, first_of
from offload.transforms.collapse import IterationSpace

Ways = list[tuple[Expr, Way[ir.For]]]


@dataclass(frozen=True)
class Grids:
    """`stepwise` schedules a loop that the host runs in order. `brief` asks for few versions: the code seldom runs."""

    machine: Machine
    aliasing: Aliasing
    report: Report
    stepwise: Callable[[ir.For], ir.Body]
    brief: bool

    def schedule(self, loop: ir.For, live: Sequence[Var], facts: Facts, in_stages: bool = True) -> ir.Body:
        nest = thread_space(loop, self.aliasing)
        ways: Ways = [*self._tiles(nest)]
        chosen = bins.candidates(nest.loop, self.machine.bin_bytes)
        fit = ops.and_(*(each.fit for each in chosen))
        if survey.has_parallel(nest.loop.body) or self._holds_fission(nest):
            inside = _within(facts, loop, nest)
            ways = ways if self.brief else [*self._too_few(loop, nest, facts, in_stages), *ways]
            width = survey.widest_step(loop, nest.loop.body, inside, tuning.TYPICAL_ROW, self._can_fission)
            teams = self._teams(nest, width)
            if chosen and survey.has_parallel(nest.loop.body):
                by_blocks = ops.and_(fit, ops.ge(width, self.machine.block), ops.or_(*(pays for pays, _ in teams)))
                ways.append((by_blocks, partial(self._mappings.with_bins, in_turn=True)))
            if not self.brief and (found := segments.find(loop, self.aliasing)):
                self._note(loop, "if it has many rows, a block shares out the elements of those that lie end to end")
                many = ops.ge(nest.size, self.machine.filled_by(tuning.ENOUGH_THREADS))
                long = ops.ge(found.elements, ops.mul(nest.size, tuning.TOO_SHORT_TO_SHARE))
                ways.append((ops.and_(many, long), self._mappings.in_segments))
            ways += teams
        if chosen:
            names = ", ".join(each.array.name for each in chosen)
            self._note(loop, f"each block gathers its updates of {names} in shared memory, if they fit there")
            ways.append((fit, self._mappings.with_bins))
        if effects(nest.loop.body).loops and not loop.carried and not self.brief:
            ways.append(
                (ops.lt(nest.size, self.machine.filled_by(tuning.RUNNING_THREADS)), self._mappings.by_few_threads)
            )
        ways += [] if self.brief else self._patches(nest)
        ways.append((ops.TRUE, self._mappings.by_threads))
        self._note(loop, _describe(nest))
        return first_of(loop, live, [(condition, partial(self._knowing, way)) for condition, way in ways])

    def _knowing(self, way: Way[ir.For], copy: ir.For) -> ir.Body:
        self.aliasing.learn(copy)
        return way(copy)

    def _can_fission(self, stmt: ir.Stmt) -> bool:
        return not self.brief and loop_fission.fission(stmt, self.aliasing) is not None

    def _holds_fission(self, nest: IterationSpace) -> bool:
        return any(map(self._can_fission, walk.statements(nest.loop.body)))

    def _too_few(self, loop: ir.For, nest: IterationSpace, facts: Facts, in_stages: bool) -> Ways:
        """For iterations that could not fill the device even with a team each, or not without jumping about."""
        joining, inside = stages.joining(nest), _within(facts, loop, nest)
        if not joining:
            width = survey.widest_step(loop, nest.loop.body, inside, tuning.TYPICAL_ROW)
            few = ops.and_(ops.le(nest.size, tuning.SMALLEST_TEAM), ops.ge(width, tuning.VERY_LONG_ROW))
            if few is not ops.FALSE:
                self._note(loop, "if its iterations are few and very long, they run in turn, each on the whole device")
            return [(few, self.stepwise)]
        width = survey.widest_step(loop, tuple(joining), inside, tuning.TYPICAL_ROW)
        across = any(stages.runs_across(inner, nest, self.aliasing) for inner in joining)
        most = self.machine.filled_by(tuning.ENOUGH_THREADS if across else tuning.ENOUGH_BLOCKS)
        shortest = tuning.SMALLEST_TEAM if across else tuning.LONG_ROW
        is_worth_it = ops.ge(ops.mul(nest.size, width), tuning.WORTH_STAGES)
        few = ops.and_(ops.lt(nest.size, most), ops.ge(width, shortest), is_worth_it)
        if not in_stages or few is ops.FALSE:
            return []
        self._note(loop, "if its iterations are few, each parallel loop inside runs for all of them at once")
        return [(few, partial(self._in_stages, facts=facts))]

    def _in_stages(self, loop: ir.For, facts: Facts) -> ir.Body:
        nest = thread_space(loop, self.aliasing)
        parts = stages.Stages(nest, self.aliasing)
        out = list(parts.ahead)
        for stage, by_warps in parts.loops:
            if by_warps is None:
                deeper = len(thread_space(stage, self.aliasing).axes) > len(nest.axes)
                out += self.schedule(stage, stage.carried, facts, in_stages=deeper)
            else:
                out += self._mappings.by_teams(stage, self._warp) if by_warps else self._mappings.by_threads(stage)
        return tuple(out)

    @property
    def _mappings(self) -> Mappings:
        return Mappings(self.machine, self.aliasing, self.brief)

    @property
    def _warp(self) -> int:
        return self.machine.warp or tuning.SMALLEST_TEAM

    def _note(self, loop: ir.For, text: str) -> None:
        self.report.note(loop.span, "mapping", f"on {self.machine.target}: {text}", gist=f"on {self.machine.target}")

    def _tiles(self, nest: IterationSpace) -> Ways:
        if self.brief or nest.loop.carried or not is_like_matmul(nest):
            return []
        self._note(nest.loop, "if it is large, results are tiled in registers, and their operands in shared memory")
        broad = ops.and_(*(ops.ge(axis.count, tuning.SMALLEST_TEAM) for axis in nest.axes[-2:]))
        return [
            (ops.and_(broad, ops.ge(nest.size, size)), partial(self._mappings.in_tiles, square=square))
            for size, square in tuning.TILES
        ]

    def _patches(self, nest: IterationSpace) -> Ways:
        way: Way[ir.For]
        if patches.is_transposing(nest):
            self._note(nest.loop, "if it is large, each block takes a patch, as one of its arrays is transposed")
            way, least = self._mappings.in_patches, tuning.SMALLEST_TEAM
        elif height := patches.strip_height(nest):
            self._note(nest.loop, f"if it is large, a thread takes {height} rows, with no tests away from the borders")
            way, least = partial(self._mappings.in_strips, height=height), tuning.LONG_SIDE
        else:
            return []
        return [
            (
                ops.and_(ops.ge(nest.size, tuning.LARGE_NEST), *(ops.ge(axis.count, least) for axis in nest.axes[-2:])),
                way,
            )
        ]

    def _teams(self, nest: IterationSpace, width: Expr) -> Ways:
        """When a warp or a block should take each iteration, and share the loops of `width` inside."""
        blocks = () if self.brief else dict.fromkeys((self.machine.largest_block, self.machine.block // 2))
        times = {size: costs.duration(nest, size, self.machine, self.aliasing) for size in (*blocks, self._warp, 1)}
        # While one thread of a block runs a loop in order, the other warps stand idle.
        in_order = self._holds_fission(nest)
        near_best = ops.mul(reduce(ops.minimum, times.values()), tuning.TOLERANCE)
        near_best = ops.minimum(near_best, ops.div(times[self._warp], tuning.TOLERANCE)) if in_order else near_best
        few = ops.lt(nest.size, self.machine.filled_by(tuning.ENOUGH_TEAMS))
        share = ops.select(few, tuning.SHARE_OF_FEW, tuning.SHARE)
        self._note(nest.loop, "if its inner loops are long, a warp or a block shares each iteration")
        pays = {size: ops.and_(ops.ge(width, ops.mul(share, size)), ops.le(times[size], near_best)) for size in blocks}
        pays[self._warp] = ops.lt(times[self._warp], times[1])
        ways: Ways = [(condition, partial(self._mappings.by_teams, size=size)) for size, condition in pays.items()]
        found = None if self.brief or in_order else rows.find(nest.loop.body, self.aliasing)
        if not found or not found.length.free.isdisjoint(nest.varying):
            return ways
        names = ", ".join(dict.fromkeys(array.name for array, _ in found.rows))
        self._note(nest.loop, f"a team keeps its row of {names} in registers, if it fits there")
        sizes = sorted({self._warp, self.machine.block // 2, self.machine.block, self.machine.largest_block})
        fit = {size: ops.and_(ops.or_(*pays.values()), ops.le(found.length, size * tuning.ROW_ITEMS)) for size in sizes}
        return [*((fit[size], partial(self._mappings.by_teams, size=size, holds_rows=True)) for size in sizes), *ways]


def _within(facts: Facts, loop: ir.For, nest: IterationSpace) -> Facts:
    indices = {axis.index for axis in nest.axes}
    levels = (stmt for stmt in walk.statements([loop]) if isinstance(stmt, ir.For) and stmt.index in indices)
    return reduce(Facts.within, levels, facts)


def _describe(nest: IterationSpace) -> str:
    if not nest.loop.is_users:
        return "threads share out its elements" + "; blocks reduce them in a tree" * bool(nest.loop.carried)
    names = [axis.index.name for axis in nest.axes]
    text = f"threads share out {', '.join(names)}, with neighbouring threads on neighbouring {names[-1]}"
    if nest.loop.carried:
        text += f"; blocks reduce {', '.join(var.name for var in nest.loop.carried)} in a tree"
    return text

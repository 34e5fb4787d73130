"""Chooses the kernels for one parallel nest. Where sizes decide, the host picks a version at run time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

from offload.analysis.aliasing import Aliasing
from offload.analysis.effects import effects
from offload.analysis.facts import Facts
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Const, Expr, Var
from offload.ir.report import Report
from offload.ir.types import Type
from offload.targets.device import bins, costs, heads, kernels, reductions, rows, stages, survey
from offload.targets.device.jam import rows_together
from offload.targets.device.nests import Nest, collapse, flatten
from offload.targets.device.nodes import Kernel, Machine
from offload.targets.device.survey import ceiling
from offload.targets.device.teams import atomically
from offload.targets.device.tiles import is_like_matmul, tiled
from offload.targets.device.versions import Way, first_of

# Enough threads, teams, and the largest blocks, to keep a large GPU busy.
_ENOUGH_THREADS = 1 << 16
_ENOUGH_BLOCKS = 1 << 9
_ENOUGH_TEAMS = 1 << 11
# A reduction has at most this many parts, whatever the device, so that its tree depends on its length alone.
_MOST_PARTS = 1 << 12
# A part is this many times as long as its bins, which it must clear and add up.
_UPDATES_PER_BIN = 8
_SMALLEST_TEAM = 64
_LONG_ROW = 1 << 13
# The inner iterations, in all, that pay for a few more launches.
_WORTH_STAGES = 1 << 19
_TYPICAL_ROW = 64
# The least iterations for each thread of a block. With many more, the rows in flight overflow the cache.
_SHARE, _SHARE_OF_FEW = 7, 2
# A block is worth that share if it seems no slower than this, beside the best way.
_TOLERANCE = 1.5
# Outputs from which each thread takes a square of this side.
_TILES = ((1 << 22, 8), (1 << 16, 4))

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
        nest = collapse(loop, self.aliasing)
        ways: Ways = [*self._tiles(nest)]
        chosen = bins.candidates(nest.loop, self.machine.bin_bytes)
        fit = ops.and_(*(each.fit for each in chosen))
        if survey.has_parallel(nest.loop.body) or any(map(self._has_head, walk.statements(nest.loop.body))):
            inside = facts
            for inner in walk.statements([loop]):
                if isinstance(inner, ir.For) and any(inner.index is axis.index for axis in nest.axes):
                    inside = inside.within(inner)
            if not self.brief:
                ways = [*self._too_few(loop, nest, facts, inside, in_stages), *ways]
            width = survey.widest_step(loop, nest.loop.body, inside, _TYPICAL_ROW, self._has_head)
            teams = self._teams(nest, width)
            if chosen and survey.has_parallel(nest.loop.body):
                by_blocks = ops.and_(fit, ops.ge(width, self.machine.block), ops.or_(*(pays for pays, _ in teams)))
                ways.append((by_blocks, partial(self._with_bins, in_turn=True)))
            ways += teams
        if chosen:
            names = ", ".join(each.array.name for each in chosen)
            self._note(loop, f"each block gathers its updates of {names} in shared memory, if they fit there")
            ways.append((fit, self._with_bins))
        if effects(nest.loop.body).loops and not loop.carried and not self.brief:
            ways.append((ops.lt(nest.size, _ENOUGH_THREADS // 2), self._by_few_threads))
        ways.append((ops.TRUE, self._by_threads))
        self._note(loop, _describe(nest))
        return first_of(loop, live, [(condition, partial(self._knowing, way)) for condition, way in ways])

    def _knowing(self, way: Way[ir.For], copy: ir.For) -> ir.Body:
        self.aliasing.learn(copy)
        return way(copy)

    def _has_head(self, stmt: ir.Stmt) -> bool:
        return not self.brief and heads.halves(stmt, self.aliasing) is not None

    def _too_few(self, loop: ir.For, nest: Nest, facts: Facts, inside: Facts, in_stages: bool) -> Ways:
        """For iterations that could not fill the device even with a team each, or not without jumping about."""
        joining = stages.joining(nest)
        if not joining:
            width = survey.widest_step(loop, nest.loop.body, inside, _TYPICAL_ROW)
            few = ops.and_(ops.le(nest.size, _SMALLEST_TEAM), ops.ge(width, 1 << 17))
            if few is not ops.FALSE:
                self._note(loop, "if its iterations are few and very long, they run in turn, each on the whole device")
            return [(few, self.stepwise)]
        width = survey.widest_step(loop, tuple(joining), inside, _TYPICAL_ROW)
        across = any(stages.runs_across(inner, nest, self.aliasing) for inner in joining)
        most, shortest = (_ENOUGH_THREADS, _SMALLEST_TEAM) if across else (_ENOUGH_BLOCKS, _LONG_ROW)
        is_worth_it = ops.ge(ops.mul(nest.size, width), _WORTH_STAGES)
        few = ops.and_(ops.lt(nest.size, most), ops.ge(width, shortest), is_worth_it)
        if not in_stages or few is ops.FALSE:
            return []
        self._note(loop, "if its iterations are few, each parallel loop inside runs for all of them at once")
        return [(few, partial(self._in_stages, facts=facts))]

    def _in_stages(self, loop: ir.For, facts: Facts) -> ir.Body:
        nest = collapse(loop, self.aliasing)
        parts = stages.Stages(nest, self.aliasing)
        out = list(parts.ahead)
        for stage, by_warps in parts.loops:
            if by_warps is None:
                deeper = len(collapse(stage, self.aliasing).axes) > len(nest.axes)
                out += self.schedule(stage, stage.carried, facts, in_stages=deeper)
            else:
                out += self._by_teams(stage, self._warp) if by_warps else self._by_threads(stage)
        return tuple(out)

    @property
    def _warp(self) -> int:
        return self.machine.warp or _SMALLEST_TEAM

    def _note(self, loop: ir.For, text: str) -> None:
        self.report.note(loop.span, "mapping", f"on {self.machine.target}: {text}")

    def _tiles(self, nest: Nest) -> Ways:
        if self.brief or nest.loop.carried or not is_like_matmul(nest):
            return []
        self._note(nest.loop, "if it is large, results are tiled in registers, and their operands in shared memory")
        broad = ops.and_(*(ops.ge(axis.count, _SMALLEST_TEAM) for axis in nest.axes[-2:]))
        return [
            (ops.and_(broad, ops.ge(nest.size, size)), partial(self._tiled, square=square)) for size, square in _TILES
        ]

    def _teams(self, nest: Nest, width: Expr) -> Ways:
        """When a warp or a block should take each iteration, and share the loops of `width` inside."""
        blocks = () if self.brief else dict.fromkeys((self.machine.largest_block, self.machine.block // 2))
        times = {size: costs.duration(nest, size, self.aliasing) for size in (*blocks, self._warp, 1)}
        # While one thread of a block runs a loop in order, the other warps stand idle.
        in_order = any(map(self._has_head, walk.statements(nest.loop.body)))
        near_best = ops.mul(reduce(ops.minimum, times.values()), _TOLERANCE)
        near_best = ops.minimum(near_best, ops.div(times[self._warp], _TOLERANCE)) if in_order else near_best
        share = ops.select(ops.lt(nest.size, _ENOUGH_TEAMS), _SHARE_OF_FEW, _SHARE)
        self._note(nest.loop, "if its inner loops are long, a warp or a block shares each iteration")
        pays = {size: ops.and_(ops.ge(width, ops.mul(share, size)), ops.le(times[size], near_best)) for size in blocks}
        pays[self._warp] = ops.lt(times[self._warp], times[1])
        ways: Ways = [(condition, partial(self._by_teams, size=size)) for size, condition in pays.items()]
        found = None if self.brief or in_order else rows.find(nest.loop.body, self.aliasing)
        if not found or not found.length.free.isdisjoint(nest.varying):
            return ways
        names = ", ".join(dict.fromkeys(array.name for array, _ in found.rows))
        self._note(nest.loop, f"a team keeps its row of {names} in registers, if it fits there")
        sizes = sorted({self._warp, self.machine.block // 2, self.machine.block, self.machine.largest_block})
        fit = {size: ops.and_(ops.or_(*pays.values()), ops.le(found.length, size * rows.ITEMS)) for size in sizes}
        return [*((fit[size], partial(self._by_teams, size=size, holds_rows=True)) for size in sizes), *ways]

    def _tiled(self, loop: ir.For, square: int) -> ir.Body:
        return _filling(tiled(collapse(loop, self.aliasing), square, self.machine), loop)

    def _by_threads(self, loop: ir.For) -> ir.Body:
        if loop.carried:
            block = self.machine.block
            return self._in_parts(loop, block, Const(block), _MOST_PARTS, lambda part: ((), (part,)))
        ahead: list[ir.Stmt] = []
        nest = collapse(loop, self.aliasing)
        flat = flatten(nest if self.brief else rows_together(nest), ahead)
        return (*ahead, *_filling(kernels.per_thread(flat, self.machine), loop))

    def _by_few_threads(self, loop: ir.For) -> ir.Body:
        ahead: list[ir.Stmt] = []
        flat = flatten(collapse(loop, self.aliasing), ahead)
        return (*ahead, *_filling(kernels.per_few_threads(flat, self.machine, self.aliasing), loop))

    def _by_teams(self, loop: ir.For, size: int, holds_rows: bool = False) -> ir.Body:
        def for_a_team(loop: ir.For) -> tuple[ir.Body, ir.For]:
            declared, body = tuple[ir.Stmt, ...](), loop.body
            if holds_rows and (found := rows.find(body, self.aliasing)):
                declared, body = rows.in_registers(body, found)
            chunks = heads.Chunks(size, kernels.block_for(size, self.machine), self.aliasing)
            body = body if self.brief else chunks.body(body)
            return (*declared, *chunks.declared), replace(loop, body=body)

        def in_turn(part: ir.For) -> tuple[ir.Body, ir.Body]:
            declared, part = for_a_team(part)
            return declared, (reductions.in_order(part),)

        if loop.carried:
            return self._in_parts(loop, size, ops.ONE, 4 * _MOST_PARTS, in_turn)
        ahead: list[ir.Stmt] = []
        declared, flat = for_a_team(flatten(collapse(loop, self.aliasing), ahead))
        kernel = kernels.per_team(flat, size, flat.stop, self.machine, self.aliasing, declared)
        return (*ahead, *_filling(kernel, loop))

    def _with_bins(self, loop: ir.For, in_turn: bool = False) -> ir.Body:
        """A block's threads share its iterations, or if it takes those `in_turn`, the loops inside them."""
        block, nest = self.machine.block, collapse(loop, self.aliasing)
        chosen = bins.candidates(nest.loop, self.machine.bin_bytes)
        largest = reduce(ops.maximum, [ops.minimum(each.array.size, each.capacity) for each in chosen])
        grain = ops.mul(ceiling(ops.maximum(largest, 1), block), block * _UPDATES_PER_BIN)
        if effects(nest.loop.body).loops:
            grain = Const(1 if in_turn else block)

        def work(part: ir.For) -> tuple[ir.Body, ir.Body]:
            return bins.gather(reductions.in_order(part) if in_turn else part, chosen)

        return self._in_parts(loop, block, grain, _MOST_PARTS, work)

    def _in_parts(
        self, loop: ir.For, team: int, grain: Expr, most: int, work: Callable[[ir.For], tuple[ir.Body, ir.Body]]
    ) -> ir.Body:
        """Each team reduces a stretch, a multiple of `grain` long. A last loop, left for one block, merges them."""
        out: list[ir.Stmt] = []
        flat = flatten(collapse(loop, self.aliasing), out)
        flat = replace(flat, body=atomically(flat))
        length, parts = Var("part_length", Type.I64, grain.low, 1 << 50), Var("parts", Type.I64, 0, most)
        out.append(ir.Let(length, ops.mul(ops.maximum(ceiling(flat.stop, ops.mul(grain, most)), 1), grain)))
        out.append(ir.Let(parts, ceiling(flat.stop, length)))
        number = Var("part", Type.I64, 0, most - 1)
        start = ops.mul(number, length)
        part = reductions.part(flat, start, ops.minimum(ops.add(start, length), flat.stop))
        partials = [ir.Array.fresh(f"{var.name}_parts", var.type.dtype, [Const(most)]) for var in flat.carried]
        declared, body = work(part)
        stores = (ir.Store(array, (number,), var) for array, var in zip(partials, part.carried))
        each = ir.For(number, ops.ZERO, parts, (*body, *stores), span=loop.span)
        out += map(ir.Alloc, partials)
        out += _filling(kernels.per_team(each, team, flat.stop, self.machine, self.aliasing, declared), loop)
        return (*out, reductions.merging(flat, partials, parts)) if partials else tuple(out)


def _filling(body: ir.Body, loop: ir.For) -> ir.Body:
    return tuple(replace(stmt, fills=survey.fills(loop)) if isinstance(stmt, Kernel) else stmt for stmt in body)


def _describe(nest: Nest) -> str:
    names = [axis.index.name for axis in nest.axes]
    text = f"threads share out {', '.join(names)}, with neighbouring threads on neighbouring {names[-1]}"
    if nest.loop.carried:
        text += f"; blocks reduce {', '.join(var.name for var in nest.loop.carried)} in a tree"
    return text

"""Chooses the kernels for one parallel nest. Where sizes decide, the host picks a version at run time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

from offload.analysis.aliasing import Aliasing
from offload.analysis.facts import Facts
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Const, Expr, Var
from offload.ir.report import Report
from offload.ir.types import Type
from offload.targets.device import bins, kernels, reductions, survey
from offload.targets.device.jam import rows_together
from offload.targets.device.nests import Nest, collapse, flatten
from offload.targets.device.nodes import Kernel, Machine
from offload.targets.device.survey import ceiling
from offload.targets.device.teams import atomically
from offload.targets.device.tiles import is_like_matmul, tiled
from offload.targets.device.versions import Way, first_of

# Enough threads, and enough teams, to keep a large GPU busy.
_ENOUGH_THREADS = 1 << 14
_ENOUGH_TEAMS = 1 << 11
# A reduction has at most this many parts, whatever the device, so that its tree depends on its length alone.
_MOST_PARTS = 1 << 12
# A part is this many times as long as its bins, which it must clear and add up.
_UPDATES_PER_BIN = 8
_SMALLEST_TEAM = 64
_TYPICAL_ROW = 64
# The least iterations for each thread of a block. With many more, the rows in flight overflow the cache.
_SHARE, _SHARE_OF_FEW = 7, 2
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

    def schedule(self, loop: ir.For, live: Sequence[Var], facts: Facts) -> ir.Body:
        nest = collapse(loop, self.aliasing)
        ways: Ways = [*self._tiles(nest)]
        few: Expr = ops.FALSE
        if survey.has_parallel(nest.loop.body):
            for inner in walk.statements([loop]):
                if isinstance(inner, ir.For) and any(inner.index is axis.index for axis in nest.axes):
                    facts = facts.within(inner)
            width = survey.widest_step(loop, nest.loop.body, facts, _TYPICAL_ROW)
            ways += self._teams(nest, width)
            if not self.brief:
                few = ops.and_(ops.le(nest.size, _SMALLEST_TEAM), ops.ge(width, 1 << 17))
        if chosen := bins.candidates(nest.loop, self.machine.bin_bytes):
            names = ", ".join(each.array.name for each in chosen)
            self._note(loop, f"each block gathers its updates of {names} in shared memory, if they fit there")
            ways.append((ops.and_(*(each.fit for each in chosen)), self._with_bins))
        ways.append((ops.TRUE, self._by_threads))
        self._note(loop, _describe(nest))
        if few is not ops.FALSE:
            self._note(loop, "if its iterations are few and very long, they run in turn, each on the whole device")
        return first_of(loop, live, [(few, self.stepwise), *ways])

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
        """When a warp or a block should take each iteration, and share the parallel loops of `width` inside."""
        inner = [
            stmt for stmt in walk.statements(nest.loop.body) if isinstance(stmt, ir.For) and survey.is_parallel(stmt)
        ]
        innermost = [loop for loop in inner if not survey.has_parallel(loop.body)]
        across = sum(survey.strided(loop.body, nest.axes[-1].index) for loop in innermost)
        along = sum(survey.strided(loop.body, loop.index) for loop in innermost)
        scarce = ops.and_(ops.lt(nest.size, _ENOUGH_THREADS), ops.ge(width, _SMALLEST_TEAM))
        pays = ops.ge(width, 24) if along < across else scarce
        share = ops.select(ops.lt(nest.size, _ENOUGH_TEAMS), _SHARE_OF_FEW, _SHARE)
        blocks = () if self.brief else (self.machine.largest_block, self.machine.block // 2)
        if pays is not ops.FALSE:
            self._note(nest.loop, "if its inner parallel loops are long, a warp or a block shares each iteration")
        return [
            *((ops.and_(pays, ops.ge(width, ops.mul(share, n))), partial(self._by_teams, size=n)) for n in blocks),
            (pays, partial(self._by_teams, size=self.machine.warp or _SMALLEST_TEAM)),
        ]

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

    def _by_teams(self, loop: ir.For, size: int) -> ir.Body:
        if loop.carried:
            return self._in_parts(loop, size, ops.ONE, 4 * _MOST_PARTS, lambda part: ((), (reductions.in_order(part),)))
        ahead: list[ir.Stmt] = []
        flat = flatten(collapse(loop, self.aliasing), ahead)
        return (*ahead, *_filling(kernels.per_team(flat, size, flat.stop, self.machine, self.aliasing), loop))

    def _with_bins(self, loop: ir.For) -> ir.Body:
        block = self.machine.block
        chosen = bins.candidates(collapse(loop, self.aliasing).loop, self.machine.bin_bytes)
        largest = reduce(ops.maximum, [ops.minimum(each.array.size, each.capacity) for each in chosen])
        grain = ops.mul(ceiling(ops.maximum(largest, 1), block), block * _UPDATES_PER_BIN)
        return self._in_parts(loop, block, grain, _MOST_PARTS, partial(bins.gather, chosen=chosen))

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
        return (*out, _merging(flat, partials, parts)) if partials else tuple(out)


def _merging(loop: ir.For, partials: list[ir.Array], parts: Expr) -> ir.For:
    number, values = Var("part", Type.I64, 0, parts.high), reductions.like(loop.carried)
    merged, fits = reductions.merge(loop, loop.carried, values)
    loads = (ir.Load(var, array, (number,)) for var, array in zip(values, partials))
    body = (*loads, *reductions.overflows(loop, fits), ir.Assign(loop.carried, merged))
    return replace(loop, index=number, start=ops.ZERO, stop=parts, body=body, shared=(), hints=ir.Hints())


def _filling(body: ir.Body, loop: ir.For) -> ir.Body:
    return tuple(replace(stmt, fills=survey.fills(loop)) if isinstance(stmt, Kernel) else stmt for stmt in body)


def _describe(nest: Nest) -> str:
    names = [axis.index.name for axis in nest.axes]
    text = f"threads share out {', '.join(names)}, with neighbouring threads on neighbouring {names[-1]}"
    if nest.loop.carried:
        text += f"; blocks reduce {', '.join(var.name for var in nest.loop.carried)} in a tree"
    return text

"""The ways to run one parallel nest on a device. Each gives statements for the host that stand for its loop."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce

from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type
from offload.targets.gpu import bins, kernels, loop_fission, patches, rows, segments, survey, tuning
from offload.targets.gpu.cooperative_groups import atomically
from offload.targets.gpu.nodes import Kernel, Machine
from offload.targets.gpu.reductions import in_order
from offload.targets.gpu.spaces import flatten, thread_space
from offload.targets.gpu.tiles import tiled
from offload.transforms.collapse import IterationSpace
from offload.transforms.split_reduction import Partials, part


@dataclass(frozen=True)
class Mappings:
    """`brief` asks for small code: it seldom runs."""

    machine: Machine
    aliasing: Aliasing
    brief: bool

    def in_tiles(self, loop: ir.For, square: int) -> ir.Body:
        return _filling(tiled(thread_space(loop, self.aliasing), square, self.machine), loop)

    def by_threads(self, loop: ir.For) -> ir.Body:
        if loop.carried:
            block = self.machine.block
            return self._in_parts(loop, block, Const(block), tuning.MOST_PARTS, lambda part: ((), (part,)))
        nest = thread_space(loop, self.aliasing)
        shares = not self.brief and patches.reuse(nest)
        return self._per_thread(patches.in_strips(nest, tuning.STENCIL_ROWS) if shares else nest, loop)

    def in_strips(self, loop: ir.For, height: int) -> ir.Body:
        return self._per_thread(patches.in_strips(thread_space(loop, self.aliasing), height, unclamped=True), loop)

    def in_patches(self, loop: ir.For) -> ir.Body:
        strips = patches.in_strips(thread_space(loop, self.aliasing), tuning.STENCIL_ROWS)
        return self._per_thread(patches.in_patches(strips, self.machine.block), loop)

    def _per_thread(self, nest: IterationSpace, loop: ir.For) -> ir.Body:
        ahead: list[ir.Stmt] = []
        flat = flatten(nest, ahead)
        return (*ahead, *_filling(kernels.per_thread(flat, self.machine), loop))

    def by_few_threads(self, loop: ir.For) -> ir.Body:
        ahead: list[ir.Stmt] = []
        flat = flatten(thread_space(loop, self.aliasing), ahead)
        return (*ahead, *_filling(kernels.per_few_threads(flat, self.machine, self.aliasing), loop))

    def by_teams(self, loop: ir.For, size: int, holds_rows: bool = False) -> ir.Body:
        def for_a_team(loop: ir.For) -> tuple[ir.Body, ir.For]:
            declared, body = tuple[ir.Stmt, ...](), loop.body
            if holds_rows and (found := rows.find(body, self.aliasing)):
                declared, body = rows.in_registers(body, found)
            chunks = loop_fission.Chunks(size, kernels.block_for(size, self.machine), self.aliasing)
            body = body if self.brief else chunks.body(body)
            return (*declared, *chunks.declared), replace(loop, body=body)

        def in_turn(part: ir.For) -> tuple[ir.Body, ir.Body]:
            declared, part = for_a_team(part)
            return declared, in_order(part)

        if loop.carried:
            return self._in_parts(loop, size, ops.ONE, 4 * tuning.MOST_PARTS, in_turn)
        ahead: list[ir.Stmt] = []
        declared, flat = for_a_team(flatten(thread_space(loop, self.aliasing), ahead))
        kernel = kernels.per_team(flat, size, flat.stop, self.machine, self.aliasing, declared)
        return (*ahead, *_filling(kernel, loop))

    def in_segments(self, loop: ir.For) -> ir.Body:
        found, block = segments.find(loop, self.aliasing), self.machine.block
        assert found
        declared, tiles = segments.in_blocks(found, block)
        return _filling(kernels.per_team(tiles, block, loop.trips, self.machine, self.aliasing, declared), loop)

    def with_bins(self, loop: ir.For, in_turn: bool = False) -> ir.Body:
        """A block's threads share its iterations, or if it takes those `in_turn`, the loops inside them."""
        block, nest = self.machine.block, thread_space(loop, self.aliasing)
        chosen = bins.candidates(nest.loop, self.machine.bin_bytes)
        largest = reduce(ops.maximum, [ops.minimum(each.array.size, each.capacity) for each in chosen])
        grain = ops.mul(ops.ceiling(ops.maximum(largest, 1), block), block * tuning.UPDATES_PER_BIN)
        if effects(nest.loop.body).loops:
            grain = Const(1 if in_turn else block)

        def work(part: ir.For) -> tuple[ir.Body, ir.Body]:
            return bins.gather(in_order(part) if in_turn else (part,), chosen)

        return self._in_parts(loop, block, grain, tuning.MOST_PARTS, work)

    def _in_parts(
        self, loop: ir.For, team: int, grain: Expr, most: int, work: Callable[[ir.For], tuple[ir.Body, ir.Body]]
    ) -> ir.Body:
        """Each team reduces a stretch, a multiple of `grain` long. A last loop, left for one block, merges them."""
        out: list[ir.Stmt] = []
        flat = flatten(thread_space(loop, self.aliasing), out)
        flat = replace(flat, body=atomically(flat))
        length, parts = Var("part_length", Type.I64, grain.low, 1 << 50), Var("parts", Type.I64, 0, most)
        out.append(ir.Let(length, ops.mul(ops.maximum(ops.ceiling(flat.stop, ops.mul(grain, most)), 1), grain)))
        out.append(ir.Let(parts, ops.ceiling(flat.stop, length)))
        number = Var("part", Type.I64, 0, most - 1)
        own, partials = part(flat, number, length), Partials(out, flat, Const(most), suffix="_parts")
        declared, body = work(own)
        each = ir.For(number, ops.ZERO, parts, (*body, *partials.stores(own.carried, number)), span=loop.span)
        out += _filling(kernels.per_team(each, team, flat.stop, self.machine, self.aliasing, declared), loop)
        return (*out, partials.merging(parts)) if flat.carried else tuple(out)


def _filling(body: ir.Body, loop: ir.For) -> ir.Body:
    return tuple(replace(stmt, fills=survey.fills(loop)) if isinstance(stmt, Kernel) else stmt for stmt in body)

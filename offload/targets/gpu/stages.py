"""Loop distribution for a nest with too few iterations: the parallel loops inside it then join its range.

    for j in columns:                       for j in columns, p in parts: partial[p, j] = reduce part p of the rows
        for i in rows: reduce        ->     for j in columns: merge partial[:, j]; kept[j] = the result
        for i in rows: store                for j in columns, i in rows: store, with kept[j]

Legal as the nest's iterations are independent, if no array passes from one stage to the next.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Var, ordered
from offload.ir.types import Type
from offload.targets.gpu import survey, tuning
from offload.targets.gpu.spaces import flatten, nested, thread_space
from offload.transforms.collapse import IterationSpace
from offload.transforms.split_reduction import Partials, part


def joining(nest: IterationSpace) -> list[ir.For]:
    """The parallel loops that can join the nest's range. None, if it cannot be split."""
    body, carried = nest.loop.body, set(nest.loop.carried)
    varying = nest.varying
    loops = [stmt for stmt in body if isinstance(stmt, ir.For) and survey.is_parallel(stmt)]
    loops = [loop for loop in loops if varying.isdisjoint(loop.start.free | loop.stop.free)]
    before_last = body[: body.index(loops[-1]) + 1] if loops else ()
    shares_buffers = any(var.type is Type.BUFFER for stmt in body for var in survey.outlives(stmt))
    return [] if shares_buffers or not carried.isdisjoint(walk.free_vars(before_last)) else loops


def runs_across(loop: ir.For, nest: IterationSpace, aliasing: Aliasing) -> bool:
    """Whether neighbouring elements belong to neighbouring iterations of the nest, rather than of this loop in it."""
    inner = thread_space(loop, aliasing)
    return survey.strided(inner.loop.body, inner.axes[-1].index) > survey.strided((loop,), nest.axes[-1].index)


class Stages:
    """`ahead` is for the host. Each of `loops` that runs over parts says whether warps should share them."""

    def __init__(self, nest: IterationSpace, aliasing: Aliasing) -> None:
        self._nest, self._aliasing = nest, aliasing
        self._place = tuple(ops.sub(axis.index, axis.start) for axis in nest.axes)
        self.ahead: list[ir.Stmt] = []
        self._joins: dict[ir.Stmt, bool | None] = {}
        joins: dict[ir.Stmt, list[ir.Stmt]] = {loop: self._joined(loop) for loop in joining(nest)}
        body = [new for stmt in nest.loop.body for new in joins.get(stmt, [stmt])]
        groups = [tuple(group) for _, group in groupby(body, lambda stmt: stmt if stmt in self._joins else None)]
        self.loops = list(self._stages(groups))
        for stmt in self.ahead:
            aliasing.learn(stmt)

    def _array(self, var: Var) -> ir.Array:
        array = ir.Array.fresh(var.name, var.type.dtype, [axis.count for axis in self._nest.axes])
        self.ahead.append(ir.Alloc(array, span=self._nest.loop.span))
        return array

    def _joined(self, loop: ir.For) -> list[ir.Stmt]:
        if not loop.carried:
            self._joins[loop] = None
            return [loop]
        along = not runs_across(loop, self._nest, self._aliasing)
        inner = thread_space(loop, self._aliasing)
        is_fixed = self._nest.varying.isdisjoint(inner.size.free)
        flat = flatten(inner, self.ahead, in_kernel=True) if is_fixed else loop
        count = flat.trips
        least = tuning.SHORTEST_WARP_PART if along else tuning.SHORTEST_PART
        wanted = ops.maximum(ops.floordiv(tuning.STAGE_PARTS, ops.maximum(self._nest.size, 1)), 1)
        length, parts = Var("part_length", Type.I64, least), Var("parts", Type.I64, 0, tuning.STAGE_PARTS)
        self.ahead.append(ir.Let(length, ops.maximum(ops.ceiling(count, wanted), least)))
        self.ahead.append(ir.Let(parts, ops.ceiling(count, length)))
        partials = Partials(self.ahead, flat, parts, *(axis.count for axis in self._nest.axes))
        number = Var("part", Type.I64, 0, tuning.STAGE_PARTS - 1)
        own = part(flat, number, length)
        body = own, *partials.stores(own.carried, number, *self._place)
        each = ir.For(number, ops.ZERO, parts, body, order=ir.Order.INDEPENDENT, shared=flat.shared, span=loop.span)
        self._joins[each] = along
        return [each, partials.merging(parts, *self._place)]

    def _stages(self, groups: list[ir.Body]) -> Iterator[tuple[ir.For, bool | None]]:
        """A value that a later stage needs is kept in an array."""
        kept: dict[Var, ir.Array] = {}
        for position, group in enumerate(groups):
            needed = walk.free_vars(sum(groups[position + 1 :], ()))
            loads = [ir.Load(var, kept[var], self._place) for var in ordered(walk.free_vars(group).intersection(kept))]
            given = {var: self._array(var) for stmt in group for var in survey.outlives(stmt) if var in needed}
            kept.update(given)
            stores = [ir.Store(array, self._place, var) for var, array in given.items()]
            loop = replace(self._nest.loop, body=(*loads, *group, *stores))
            if position + 1 < len(groups):
                loop = replace(loop, carried=(), initial=(), reductions=())
            if loop.carried or effects(loop.body).observable:
                own = [*(load.var for load in loads), *(axis.index for axis in self._nest.axes)]
                [stage] = walk.substitute_body([nested(replace(self._nest, loop=loop))], {v: v.fresh() for v in own})
                assert isinstance(stage, ir.For)
                yield stage, self._joins.get(group[0])

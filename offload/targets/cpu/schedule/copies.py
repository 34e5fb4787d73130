"""Array privatisation for reductions: each thread but the first accumulates into a copy of the array.

    for i in parallel: h[k[i]] += w[i]    ->    for i in parallel: copies[thread][k[i]] += w[i]
                                                for copy in copies: h += copy

Legal when the loop only updates the array, with one associative operation.
"""

from dataclasses import replace

from offload.analysis.cost.work import estimate
from offload.ir import nodes as ir
from offload.ir import ops, poly
from offload.ir.editing import bind, counter
from offload.ir.expr import Expr, Var
from offload.ir.types import Type
from offload.targets.cpu import tuning
from offload.transforms.split_reduction import ArrayReduction


def affordable_seats(loop: ir.For, arrays: list[ArrayReduction]) -> Expr:
    """As a float64. The loop's time falls with more copies, and the time to fill and merge them rises."""
    elements = ops.add(ops.cast(poly.total(*(shared.array.size for shared in arrays)), Type.F64), tuning.COPY_GAP)
    balanced = ops.apply("sqrt", ops.div(estimate(loop, tuning.FEW_TRIPS).value, ops.mul(elements, tuning.COPY_COST)))
    return ops.minimum(balanced, ops.add(ops.div(tuning.COPY_BYTES / 8, elements), 1))


class Copies:
    def __init__(self, code: list[ir.Stmt], shared: ArrayReduction, seats: Expr) -> None:
        self._shared, array = shared, shared.array
        self._count, self._spacing = ops.sub(seats, 1), poly.add(array.size, tuning.COPY_GAP)
        self._memory = ir.Array.fresh(array.name, array.type.dtype, [poly.mul(self._count, self._spacing)])
        (length,) = self._memory.shape
        position = counter("position", length)
        code.append(ir.Alloc(self._memory))
        neutral = ops.identity(shared.op, array.type)
        code.append(ir.For(position, ops.ZERO, length, (ir.Store(self._memory, (position,), neutral),)))

    def _copy(self, number: Expr) -> ir.Array:
        array = self._shared.array
        strides = ir.Array.fresh(array.name, array.type.dtype, array.shape).strides
        return replace(array, buffer=self._memory.buffer, offset=poly.mul(number, self._spacing), strides=strides)

    def redirect(self, body: ir.Body, seat: Var) -> ir.Body:
        """Send the updates of each seat to its own array."""
        original, copy, code = self._shared.array, self._copy(ops.sub(seat, 1)), list[ir.Stmt]()

        def choose(first: Expr, other: Expr) -> Expr:
            return bind(code, original.name, ops.select(ops.eq(seat, 0), first, other))

        own = replace(
            original,
            buffer=choose(original.buffer, copy.buffer),
            offset=choose(original.offset, copy.offset),
            strides=tuple(map(choose, original.strides, copy.strides)),
        )
        return (*code, *self._shared.redirect(body, lambda update: replace(update, array=own)))

    def merge(self) -> ir.Stmt:
        array, number = self._shared.array, counter("copy", self._count)
        index, value = tuple(counter("element", extent) for extent in array.shape), Var(array.name, array.type)
        body: ir.Body = ir.Load(value, self._copy(number), index), ir.Update(array, index, self._shared.op, value)
        for subscript, extent in reversed(list(zip(index, array.shape))):
            body = (ir.For(subscript, ops.ZERO, extent, body),)
        return ir.For(number, ops.ZERO, self._count, body)

"""Gives each thread but the first a copy of the arrays that a loop accumulates into, and merges the copies after it."""

from dataclasses import dataclass, replace

from offload.analysis.reductions.folds import identity
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import bind, counter
from offload.ir.expr import Expr, Var
from offload.ir.types import Type
from offload.targets.cpu import tuning
from offload.targets.cpu.schedule.work import estimate


@dataclass(frozen=True)
class Shared:
    array: ir.Array
    op: str


def shared_arrays(loop: ir.For) -> list[Shared] | None:
    """None if one cannot be copied before the loop."""
    if not loop.shared:
        return []
    local, found = walk.defined_in((loop,)), dict[object, Shared]()
    geometries = {array.geometry for array in loop.shared}
    for stmt in walk.statements(loop.body):
        if isinstance(stmt, ir.Update) and stmt.array.geometry in geometries:
            array, shared = stmt.array, Shared(stmt.array, stmt.op)
            if array.packed or any(not local.isdisjoint(expr.free) for expr in array.exprs):
                return None
            if found.setdefault(array.geometry, shared) != shared:
                return None
    return list(found.values())


def affordable_seats(loop: ir.For, arrays: list[Shared]) -> Expr:
    """As a float64. The loop's time falls with more copies, and the time to fill and merge them rises."""
    elements = ops.add(ops.cast(poly.total(*(shared.array.size for shared in arrays)), Type.F64), tuning.COPY_GAP)
    balanced = ops.apply("sqrt", ops.div(estimate(loop, tuning.FEW_TRIPS).value, ops.mul(elements, tuning.COPY_COST)))
    return ops.minimum(balanced, ops.add(ops.div(tuning.COPY_BYTES / 8, elements), 1))


class Copies:
    def __init__(self, code: list[ir.Stmt], shared: Shared, seats: Expr) -> None:
        self._shared, array = shared, shared.array
        self._count, self._spacing = ops.sub(seats, 1), poly.add(array.size, tuning.COPY_GAP)
        self._memory = ir.Array.fresh(array.name, array.type.dtype, [poly.mul(self._count, self._spacing)])
        (length,) = self._memory.shape
        position = counter("position", length)
        code.append(ir.Alloc(self._memory))
        code.append(
            ir.For(position, ops.ZERO, length, (ir.Store(self._memory, (position,), identity(shared.op, array.type)),))
        )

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

        def visit(stmt: ir.Stmt) -> ir.Stmt:
            return replace(stmt, array=own) if isinstance(stmt, ir.Update) and stmt.array == original else stmt

        return (*code, *walk.rewrite(body, visit))

    def merge(self) -> ir.Stmt:
        array, number = self._shared.array, counter("copy", self._count)
        index, value = tuple(counter("element", extent) for extent in array.shape), Var(array.name, array.type)
        body: ir.Body = ir.Load(value, self._copy(number), index), ir.Update(array, index, self._shared.op, value)
        for subscript, extent in reversed(list(zip(index, array.shape))):
            body = (ir.For(subscript, ops.ZERO, extent, body),)
        return ir.For(number, ops.ZERO, self._count, body)

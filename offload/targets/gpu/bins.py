"""Array privatisation for histograms: a block gathers its updates in shared memory.

    for i: h[k[i]] += 1     ->      clear bins; for i in the block's part: bins[k[i]] += 1; h += bins

Legal if the loop only updates the array, with one operation.
"""

from functools import partial

from offload.analysis.memory.elements import differ
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type
from offload.records import record
from offload.targets.cfamily import nodes as c
from offload.targets.gpu.spaces import flatten
from offload.targets.gpu.survey import accesses
from offload.transforms.collapse import Axis, IterationSpace
from offload.transforms.split_reduction import ArrayReduction, array_reductions


@record
class Bins(ArrayReduction):
    type: Type
    capacity: int

    @property
    def fit(self) -> Expr:
        return ops.le(self.array.size, self.capacity)


def candidates(loop: ir.For, room: int) -> list[Bins]:
    """The loop's shared arrays that `room` bytes of shared memory might stand in for."""
    found = []
    repeated = {
        s for inner in walk.statements(loop.body) if isinstance(inner, ir.For | ir.Loop) for s in accesses([inner])
    }
    for reduction in array_reductions(loop):
        array, op = reduction.array, reduction.op
        uses = [access for access in accesses(loop.body) if access.array.buffer is array.buffer]
        updates = [use for use in uses if isinstance(use, ir.Update) and use.array == array]
        if len(updates) < len(uses) or not reduction.can_privatise(loop):
            continue
        # Counts are quickest in 32 bits, which no block's share of the iterations can outgrow.
        counts = op == "add" and all(u.value.low >= 0 and u.value.high <= 1 and u not in repeated for u in updates)
        type = Type.I32 if not array.type.is_float and (counts or array.type.size < 4) else array.type
        capacity = room // len({each.buffer for each in loop.shared}) // type.size
        if array.size.low <= capacity:
            found.append(Bins(array, op, type, min(capacity, array.size.high)))
    return found


def gather(body: ir.Body, chosen: list[Bins]) -> tuple[ir.Body, ir.Body]:
    """What a kernel must declare, and the statements for a block that replace these."""
    declared: list[ir.Stmt] = []
    before: list[ir.Stmt] = []
    after: list[ir.Stmt] = []
    for bins in chosen:
        local = ir.Array.fresh(f"{bins.array.name}_bins", bins.type.dtype, [Const(bins.capacity)])
        slot = Var("bin", Type.I64, 0, bins.capacity)
        clear = ir.Store(local, (slot,), ops.identity(bins.op, bins.type))
        declared.append(c.Declare(local, "shared"))
        before.append(ir.For(slot, ops.ZERO, bins.array.size, (clear,), order=ir.Order.INDEPENDENT))
        body = bins.redirect(body, partial(_to_bins, local=local))
        after.append(_flush(bins, local))
    return tuple(declared), (*before, *body, *after)


def _slot(array: ir.Array, index: tuple[Expr, ...]) -> tuple[Expr]:
    return (poly.total(*(poly.product(at, *array.shape[axis + 1 :]) for axis, at in enumerate(index))),)


def _to_bins(update: ir.Update, local: ir.Array) -> ir.Stmt:
    slot, value = _slot(update.array, update.index), ops.cast(update.value, local.type)
    return c.Atomic(local, slot, update.op, value, span=update.span)


def _flush(bins: Bins, local: ir.Array) -> ir.For:
    """Bins that nothing hit are left alone."""
    array = bins.array
    axes = tuple(Axis(Var("bin", Type.I64, 0, bins.capacity), ops.ZERO, length) for length in array.shape or [ops.ONE])
    index = tuple(axis.index for axis in axes)[: len(array.shape)]
    value = Var("gathered", bins.type)
    hit = differ(value, ops.identity(bins.op, bins.type))
    update = c.Atomic(array, index, bins.op, ops.cast(value, array.type))
    body = (ir.Load(value, local, _slot(array, index)), ir.If(hit, (update,)))
    return flatten(IterationSpace(axes, ir.For(axes[0].index, ops.ZERO, ops.ZERO, body, order=ir.Order.INDEPENDENT)))

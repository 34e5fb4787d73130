"""Segmented reduction: a block takes many short rows that lie end to end, as in a sparse matrix (CSR-stream).

    for row in rows:                                for each chunk of the rows' whole range:
        for k in range(at[row], at[row + 1]):  ->       for k in parallel: passed[k] = a[k] * x[column[k]]
            total += a[k] * x[column[k]]                for row in parallel: add its part of `passed`, in order

Neighbouring threads then load neighbouring elements, however uneven the rows are. This is loop fission, and legal where
that is. A block first tests that its rows do lie end to end, and otherwise gives each a thread.
"""

from dataclasses import dataclass, replace
from itertools import takewhile

from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import counter, has_fallback, inlined
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import MAX_LENGTH, Type
from offload.targets.cfamily.nodes import Declare
from offload.targets.gpu import tuning
from offload.targets.gpu.loop_fission import fission
from offload.transforms.fission import Fission
from offload.transforms.split_reduction import like


@dataclass(frozen=True)
class Segments:
    """Where `usual` holds, an iteration of `rows` is `head`, and then under `guard`, `ahead`, `inner` and `tail`."""

    rows: ir.For
    usual: Expr
    head: ir.Body
    guard: Expr
    ahead: ir.Body
    inner: ir.For
    parts: Fission
    tail: ir.Body

    @property
    def elements(self) -> Expr:
        """A guess at those of all the rows: the length of an array that they run along."""
        along = (
            s.array.shape[0] for s in self.inner.body if isinstance(s, ir.Load) and s.index[:1] == (self.inner.index,)
        )
        known = (length for length in along if length.free.isdisjoint(walk.defined_in([self.rows])))
        return next(known, ops.ZERO)


def find(rows: ir.For, aliasing: Aliasing) -> Segments | None:
    """A loop whose inner one takes both its bounds from memory."""
    usual: Expr = ops.TRUE
    guard: Expr = ops.TRUE
    (head, rest), ahead = _after_values(rows.body), tuple[ir.Stmt, ...]()
    if rest and isinstance(choice := rest[0], ir.If) and has_fallback(choice):
        usual, rest = choice.condition, (*inlined(choice), *rest[1:])
    match rest:
        case [ir.If(condition, then, (), ())]:
            guard, (ahead, rest) = condition, _after_values(then)
    if not rest or not isinstance(loop := rest[0], ir.For) or rows.carried or rows.shared or effects(rows).allocates:
        return None
    if guard not in (ops.TRUE, ops.lt(loop.start, loop.stop)) or effects(loop).writes:
        return None
    inner, own = _along_array(loop, walk.defined_in(head)), walk.defined_in(head)
    if own.isdisjoint(inner.start.free) or own.isdisjoint(inner.stop.free) or effects((*loop.body, *rest[1:])).loops:
        return None
    # Rows that are picked by an index from memory seldom lie end to end.
    if any(isinstance(s, ir.Load) and s.var in inner.start.free and own & walk.free_vars([s]) for s in head):
        return None
    # What belongs to the row stays in the ordered part, as what the loop carries does.
    parts = fission(replace(inner, carried=(*inner.carried, rows.index, *own, *walk.defined_in(ahead))), aliasing)
    fits = all(var.type is not Type.BUFFER for var in inner.carried) and len(inner.carried) <= tuning.ITEMS_PER_THREAD
    return Segments(rows, usual, head, guard, ahead, inner, parts, rest[1:]) if parts and fits else None


def _after_values(body: ir.Body) -> tuple[ir.Body, ir.Body]:
    values = tuple(takewhile(lambda stmt: isinstance(stmt, ir.Let | ir.Load), body))
    return values, body[len(values) :]


def _along_array(loop: ir.For, own: set[Var]) -> ir.For:
    """A loop over a slice counts from 0. This one counts the places in the array that it loads first."""
    match loop.body:
        case [ir.Load(index=(at,)), *_] if loop.start is ops.ZERO and (shift := poly.sub(at, loop.index)).free & own:
            if walk.defined_in([loop]).isdisjoint(shift.free) and max(-shift.low, shift.high) < 1 << 60:
                index = Var(loop.index.name, Type.I64, shift.low, shift.high + loop.index.high)
                body = walk.substitute_body(loop.body, {loop.index: poly.sub(index, shift)})
                return replace(loop, index=index, start=shift, stop=poly.add(shift, loop.stop), body=body)
    return loop


def in_blocks(found: Segments, threads: int) -> tuple[ir.Body, ir.For]:
    """What a kernel must declare, and a loop from 0 for teams of so many `threads`."""
    rows, head, inner, parts = found.rows, found.head, found.inner, found.parts
    length = threads * max(tuning.CHUNK_BYTES // threads // sum(value.type.size for value in parts.passed), 1)
    passed = [ir.Array.fresh("passed", value.type.dtype, [Const(length)]) for value in parts.passed]
    totals = [ir.Array.fresh(var.name, var.type.dtype, [Const(threads)]) for var in inner.carried]
    apart = ir.Array.fresh("apart", Type.I32.dtype, [])
    tile, place = counter("tile", ops.ceiling(rows.trips, threads)), counter("place", Const(threads))
    first = ops.add(rows.start, ops.mul(tile, threads))
    last = ops.sub(ops.minimum(ops.add(first, threads), rows.stop), 1)

    def shared(index: Var, count: Expr, body: ir.Body, updated: tuple[ir.Array, ...] = ()) -> ir.Stmt:
        loop = ir.For(index, ops.ZERO, count, body, order=ir.Order.INDEPENDENT, shared=updated, span=inner.span)
        return walk.copy_of(loop)[0]

    def each_row(*body: ir.Stmt, updated: tuple[ir.Array, ...] = ()) -> ir.Stmt:
        return shared(
            place, ops.sub(ops.add(last, 1), first), (ir.Let(rows.index, ops.add(first, place)), *body), updated
        )

    def guarded(*body: ir.Stmt) -> ir.Body:
        return (*found.ahead, *body) if found.guard is ops.TRUE else (ir.If(found.guard, (*found.ahead, *body)),)

    def keep(values: tuple[Expr, ...]) -> ir.Body:
        return tuple(ir.Store(array, (place,), value) for array, value in zip(totals, values))

    def kept(variables: tuple[Var, ...]) -> ir.Body:
        return tuple(ir.Load(var, array, (place,)) for array, var in zip(totals, variables))

    (of_first, low), (of_last, high), (of_next, following) = (
        walk.clone(head, {rows.index: row}) for row in (first, last, ops.minimum(ops.add(rows.index, 1), last))
    )
    joins = ops.or_(ops.eq(rows.index, last), ops.eq(inner.stop, following(inner.start)))
    bounded = ops.and_(ops.le(0, inner.start), ops.le(inner.start, inner.stop), ops.le(inner.stop, MAX_LENGTH))
    mark = ir.If(ops.not_(ops.and_(found.usual, joins, bounded)), (ir.Update(apart, (), "or", Const(1, Type.I32)),))

    chunk, slot = Var("chunk", Type.I64, 0, MAX_LENGTH), counter("slot", Const(length))
    start, count = Var("start", Type.I64, 0, MAX_LENGTH), Var("count", Type.I64, 1, length)
    stores = (ir.Store(array, (slot,), value) for array, value in zip(passed, parts.passed))
    loads = (ir.Load(var, array, (ops.sub(inner.index, start),)) for array, var in zip(passed, parts.passed.values()))
    begin, end, so_far = ops.maximum(inner.start, start), ops.add(start, count), like(inner.carried)
    ordered = replace(
        inner, start=begin, stop=ops.minimum(inner.stop, end), body=(*loads, *parts.serial), initial=so_far
    )
    turn = (
        ir.Let(start, ops.add(low(inner.start), ops.mul(chunk, length))),
        ir.Let(count, ops.minimum(ops.sub(high(inner.stop), start), length)),
        shared(slot, count, (ir.Let(inner.index, ops.add(start, slot)), *parts.parallel, *stores)),
        each_row(*head, *guarded(*kept(so_far), ordered, *keep(inner.carried))),
    )
    chunks = ir.For(chunk, ops.ZERO, ops.ceiling(ops.sub(high(inner.stop), low(inner.start)), length), turn)
    is_apart = Var("is_apart", Type.I32)
    body = (
        ir.Store(apart, (), Const(0, Type.I32)),
        each_row(*head, *of_next, mark, *guarded(*keep(inner.initial)), updated=(apart,)),
        ir.Load(is_apart, apart, ()),
        ir.If(
            ops.apply("likely", ops.eq(is_apart, 0)),
            (*of_first, *of_last, chunks, each_row(*head, *guarded(*kept(inner.carried), *found.tail))),
            (each_row(*rows.body),),
        ),
    )
    declared = tuple(Declare(array, "shared") for array in (*passed, *totals, apart))
    return declared, ir.For(tile, ops.ZERO, ops.ceiling(rows.trips, threads), body, span=rows.span)

"""Independent loops inside one another, as one loop over all their iterations."""

from dataclasses import dataclass, replace
from functools import reduce

from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import with_assignment, without_assignment
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type
from offload.targets.gpu.nodes import WIDE
from offload.targets.gpu.survey import strided


@dataclass(frozen=True)
class Axis:
    index: Var
    start: Expr
    count: Expr


@dataclass(frozen=True)
class Nest:
    """`loop` has the innermost body, and the whole nest's reductions; its own range means nothing."""

    axes: tuple[Axis, ...]
    loop: ir.For

    @property
    def size(self) -> Expr:
        return reduce(ops.mul, (axis.count for axis in self.axes))

    @property
    def varying(self) -> set[Var]:
        """The variables that the host cannot know."""
        return walk.defined_in(self.loop.body) | {axis.index for axis in self.axes} | set(self.loop.carried)


def single(loop: ir.For) -> Nest:
    return Nest((Axis(loop.index, loop.start, loop.trips),), loop)


def collapse(loop: ir.For, aliasing: Aliasing) -> Nest:
    """The largest nest with a rectangular range. The axis that steps least through memory comes last."""
    nest = single(loop)
    while deeper := _absorb(nest, aliasing):
        nest = deeper
    if len(nest.axes) > 1 and all(reduction.commutative for reduction in nest.loop.reductions):
        fastest = min(reversed(nest.axes), key=lambda axis: strided(nest.loop.body, axis.index))
        return replace(nest, axes=(*(axis for axis in nest.axes if axis is not fastest), fastest))
    return nest


def _absorb(nest: Nest, aliasing: Aliasing) -> Nest | None:
    """The nest with one more axis. What stood before the inner loop is repeated in each of its iterations."""
    outer = nest.loop
    body, ending = (outer.body[:-1], outer.body[-1]) if outer.carried else (outer.body, None)
    if not body or not isinstance(inner := body[-1], ir.For) or inner.order is not ir.Order.INDEPENDENT:
        return None
    prefix = body[:-1]
    before, written = effects(prefix), effects(inner).writes
    if before.writes or before.loops or before.allocates or before.host:
        return None
    if any(aliasing.may_touch(array.buffer, written) for array in before.reads):
        return None
    named = walk.Substitution()
    for stmt in prefix:
        if isinstance(stmt, ir.Let):
            named.mapping[stmt.var] = named(stmt.value)
    start, stop = named(inner.start), named(inner.stop)
    varying = walk.defined_in(prefix) | {axis.index for axis in nest.axes} | set(outer.carried)
    joined = _joined(outer, (*prefix, *inner.body), inner, ending)
    if joined is None or not varying.isdisjoint(start.free | stop.free):
        return None
    count, inner = ops.trips(start, stop), joined
    if before.checks and count.low == 0:
        # The checks must run even if the inner loop is empty.
        inner, count = _only_if(ops.lt(start, stop), inner), ops.maximum(count, 1)
    loop = replace(inner, body=prefix + inner.body, shared=outer.shared + inner.shared, span=outer.span)
    return Nest((*nest.axes, Axis(inner.index, start, count)), loop)


def _joined(outer: ir.For, work: ir.Body, inner: ir.For, ending: ir.Stmt | None) -> ir.For | None:
    """The inner loop with the outer one's carried variables, if it does nothing but continue their reductions."""
    if not outer.carried and not inner.carried:
        return inner
    if not isinstance(ending, ir.Assign) or len(outer.carried) != len(inner.carried):
        return None
    renamed = dict(zip(inner.carried, inner.initial))
    if tuple(renamed.get(value) for value in ending.values) != outer.carried:  # type: ignore[call-overload]
        return None
    if not walk.free_vars(work).isdisjoint(outer.carried):
        return None
    reductions = []
    for reduction in outer.reductions:
        twin = next((r for r in inner.reductions if tuple(renamed[v] for v in r.vars) == reduction.vars), None)
        if twin is None:
            return None
        same = walk.Substitution({**renamed, **dict(zip(twin.others, reduction.others))})
        if tuple(map(same, twin.merged)) != reduction.merged:
            return None
        commutative = reduction.commutative and twin.commutative
        reductions.append(replace(reduction, commutative=commutative, rounds=reduction.rounds or twin.rounds))
    initial = dict(zip(outer.carried, outer.initial))
    carried = tuple(var for var in inner.initial if isinstance(var, Var))
    return replace(
        inner,
        body=walk.substitute_body(inner.body, renamed),
        carried=carried,
        initial=tuple(initial[var] for var in carried),
        reductions=tuple(reductions),
    )


def _only_if(condition: Expr, loop: ir.For) -> ir.For:
    results, (work, values) = tuple(var.fresh() for var in loop.carried), without_assignment(loop.body)
    branch = ir.If(
        condition, with_assignment(work, results, values), with_assignment((), results, loop.carried), results
    )
    return replace(loop, body=with_assignment((branch,), loop.carried, results))


def nested(nest: Nest) -> ir.For:
    """The nest as loops again. With reductions, that is one loop."""
    if nest.loop.carried:
        return flatten(nest)
    loop, body = nest.loop, nest.loop.body
    for axis in reversed(nest.axes):
        loop = replace(loop, index=axis.index, start=axis.start, stop=ops.add(axis.start, axis.count), body=body)
        body = (loop,)
    return loop


def flatten(nest: Nest, ahead: list[ir.Stmt] | None = None, in_kernel: bool = False) -> ir.For:
    """One loop from 0. Given `ahead`, a list of statements to go before it, it divides by multiplying.

    A launch vouches only for the length of its own range, so a loop `in_kernel` has to test its length.
    """
    first = nest.axes[0]
    if len(nest.axes) == 1 and first.start is ops.ZERO:
        return replace(nest.loop, stop=first.count)
    flat = Var("item", Type.I64, 0, Type.I64.high - 1)
    lets: list[ir.Stmt] = []
    rest: Expr = flat
    for axis in reversed(nest.axes[1:]):
        quotient, remainder = _divide(rest, axis.count, ahead, ops.gt(nest.size, Type.I32.high) if in_kernel else WIDE)
        rest = Var("row", Type.I64, 0)
        lets += [ir.Let(rest, quotient), ir.Let(axis.index, ops.add(axis.start, remainder))]
    lets.append(ir.Let(first.index, ops.add(first.start, rest)))
    body = _contiguous(nest, flat) if len(nest.axes) > 1 else nest.loop.body
    size = nest.size
    if ahead is not None and size.args:
        size = Var("items", Type.I64, 0)
        ahead.append(ir.Let(size, nest.size))
    return replace(nest.loop, index=flat, start=ops.ZERO, stop=size, body=(*_needed(lets, body), *body))


def _needed(lets: list[ir.Stmt], body: ir.Body) -> ir.Body:
    wanted, kept = walk.free_vars(body), []
    for let in reversed(lets):
        if not wanted.isdisjoint(walk.defines(let)):
            kept.append(let)
            wanted |= walk.free_vars([let])
    return tuple(reversed(kept))


def _divide(dividend: Expr, divisor: Expr, ahead: list[ir.Stmt] | None, is_wide: Expr) -> tuple[Expr, Expr]:
    divisor = ops.maximum(divisor, 1)
    wide = ops.floordiv(dividend, divisor)
    wide_rest = ops.sub(dividend, ops.mul(wide, divisor))
    if ahead is None:
        return wide, wide_rest
    small = ops.cast(dividend, Type.U32)
    if isinstance(divisor, Const):
        narrow = ops.floordiv(small, ops.cast(divisor, Type.U32))
    else:
        # Granlund and Montgomery's multiplier: exact for dividends below 2**31.
        shift, magic = Var("shift", Type.U64, 31, 62), Var("magic", Type.U32)
        capped = ops.cast(ops.minimum(divisor, 1 << 31), Type.U64)
        power = ops.apply("shl", Const(1, Type.U64), shift)
        ahead.append(ir.Let(shift, ops.sub(Const(31 + 64, Type.U64), ops.apply("clz", ops.sub(capped, 1)))))
        ahead.append(ir.Let(magic, ops.cast(ops.floordiv(ops.add(power, ops.sub(capped, 1)), capped), Type.U32)))
        product = ops.mul(ops.cast(small, Type.U64), ops.cast(magic, Type.U64))
        narrow = ops.cast(ops.apply("shr", product, shift), Type.U32)
    narrow_rest = ops.sub(small, ops.mul(narrow, ops.cast(divisor, Type.U32)))
    return (
        ops.select(is_wide, wide, ops.cast(narrow, Type.I64)),
        ops.select(is_wide, wide_rest, ops.cast(narrow_rest, Type.I64)),
    )


def _contiguous(nest: Nest, flat: Var) -> ir.Body:
    """The body, in which accesses that walk memory as the nest walks its range use the flat index."""
    rank: Expr = ops.ZERO
    for axis in nest.axes:
        rank = poly.add(poly.mul(rank, axis.count), poly.sub(axis.index, axis.start))
    varying = nest.varying

    def change(stmt: ir.Stmt) -> ir.Stmt:
        if isinstance(stmt, ir.Load | ir.Store):
            first = poly.sub(stmt.array.position(stmt.index), rank)
            if varying.isdisjoint(first.free):
                row = replace(stmt.array, offset=first, shape=(nest.size,), strides=(ops.ONE,))
                return replace(stmt, array=row, index=(flat,))
        return stmt

    return walk.rewrite(nest.loop.body, change)

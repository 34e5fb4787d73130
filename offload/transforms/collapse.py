"""Loop collapsing, or coalescing: a nest becomes one loop over all its iterations.

    for i in range(n):                    for k in range(n * m):
        for j in range(m):        ->          i, j = divmod(k, m)
            b[i, j] = a[j, i]                 b.flat[k] = a[j, i]

Legal for independent loops that span a rectangle, if the prologue may be repeated, and inner loops do no more than
continue the outer one's reductions. `space_of` takes in only such loops.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce

from offload.analysis.integers import inequalities as iq
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import is_independent, with_assignment, without_assignment
from offload.ir.expr import Expr, Var
from offload.ir.types import Type
from offload.records import record
from offload.transforms.nest import Nest, nest_of


@record
class Axis:
    index: Var
    start: Expr
    count: Expr


@record
class IterationSpace:
    """`loop` has the innermost body, and the whole nest's reductions; its own range means nothing."""

    axes: tuple[Axis, ...]
    loop: ir.For

    @property
    def size(self) -> Expr:
        return reduce(ops.mul, (axis.count for axis in self.axes))

    @property
    def varying(self) -> set[Var]:
        """The variables that are not known before the nest."""
        return walk.defined_in(self.loop.body) | {axis.index for axis in self.axes} | set(self.loop.carried)


def single(loop: ir.For) -> IterationSpace:
    return IterationSpace((Axis(loop.index, loop.start, loop.trips),), loop)


def space_of(loop: ir.For, aliasing: Aliasing, depth: int | None = None) -> IterationSpace:
    """That of the largest nest, of up to `depth` loops, that can be collapsed."""
    space = single(loop)
    while len(space.axes) != depth and (deeper := _deeper(space, nest_of(space.loop, aliasing, depth=2))):
        space = deeper
    return space


def _deeper(space: IterationSpace, nest: Nest) -> IterationSpace | None:
    """The space with the nest's second loop for one more axis. The prologue is repeated in each of its iterations."""
    outer, inner = nest.loops[0], nest.loops[-1]
    if inner is outer or not all(map(is_independent, nest.loops)) or not nest.is_repeatable:
        return None
    if any(axis.index in inner.start.free | inner.stop.free for axis in space.axes) or not (joined := _joined(nest)):
        return None
    count = inner.trips
    if effects(nest.prologue).checks and count.low == 0:
        # The checks must run even if the inner loop is empty.
        joined, count = _only_if(ops.lt(inner.start, inner.stop), joined), ops.maximum(count, 1)
    loop = replace(joined, body=nest.prologue + joined.body, shared=outer.shared + inner.shared, span=outer.span)
    return IterationSpace((*space.axes, Axis(inner.index, inner.start, count)), loop)


def _joined(nest: Nest) -> ir.For | None:
    """The inner loop with the outer one's carried variables, if it does nothing but continue their reductions."""
    outer, inner = nest.loops
    if not outer.carried:
        return inner
    if not walk.free_vars((*nest.prologue, *nest.body)).isdisjoint(outer.carried):
        return None
    renamed = dict(zip(inner.carried, inner.initial))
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


def collapse(
    space: IterationSpace,
    flat: Var,
    linearises: Callable[[ir.Access, Expr], bool],
    divide: Callable[[Expr, Expr], tuple[Expr, Expr]] = lambda a, b: (ops.floordiv(a, b), ops.mod(a, b)),
) -> ir.For:
    """The loop of `flat` from 0 to the space's size, which must fit 64 bits.

    An access that moves by one step in memory throughout the space needs no division, if the target `linearises` it.
    """
    rank: Expr = ops.ZERO
    for axis in space.axes:
        rank = poly.add(poly.mul(rank, axis.count), poly.sub(axis.index, axis.start))
    varying = space.varying

    def linearised(stmt: ir.Stmt) -> ir.Stmt:
        if not isinstance(stmt, ir.Access):
            return stmt
        array, position = stmt.array, stmt.array.position(stmt.index)
        step = poly.build(iq.split(poly.terms(position), space.axes[-1].index)[0])
        first = poly.sub(position, poly.mul(rank, step))
        if step is ops.ZERO or not varying.isdisjoint(first.free | step.free) or not linearises(stmt, step):
            return stmt
        row = replace(array, dtype=array.type.dtype, offset=first, shape=(space.size,), strides=(step,))
        return replace(stmt, array=row, index=(flat,))

    body = walk.rewrite(space.loop.body, linearised) if len(space.axes) > 1 else space.loop.body
    lets: list[ir.Stmt] = []
    rest: Expr = flat
    for axis in reversed(space.axes[1:]):
        quotient, remainder = divide(rest, ops.maximum(axis.count, 1))
        rest = Var("row", Type.I64, 0)
        lets += [ir.Let(rest, quotient), ir.Let(axis.index, ops.add(axis.start, remainder))]
    lets.append(ir.Let(space.axes[0].index, ops.add(space.axes[0].start, rest)))
    return replace(space.loop, index=flat, start=ops.ZERO, stop=space.size, body=(*_needed(lets, body), *body))


def _needed(lets: list[ir.Stmt], body: ir.Body) -> ir.Body:
    wanted, kept = walk.free_vars(body), []
    for let in reversed(lets):
        if not wanted.isdisjoint(walk.defines(let)):
            kept.append(let)
            wanted |= walk.free_vars([let])
    return tuple(reversed(kept))

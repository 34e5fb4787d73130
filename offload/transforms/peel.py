"""Index-set splitting: a loop runs as several, over consecutive parts of its range. Peeling is the case of short ends.

    for i in range(n): ...    ->      for i in range(0, p): ...
                                      for i in range(p, n): ...

No iteration moves, so it is legal at any points: they are clamped to the range, and to their order. To keep code small,
parts that need no code of their own take turns in one copy of the loop.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import reduce

from offload.analysis.integers import inequalities as iq
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import in_branches, lets, with_assignment
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type
from offload.transforms.nest import require


def isolate(loop: ir.For, point: Expr) -> ir.For:
    """Three turns of the loop: up to one iteration, for that alone, and from there on."""
    require(not loop.carried, "its iterations build up one result")
    turn = Var("phase", Type.I64, 0, 2)
    before = ops.minimum(ops.maximum(point, loop.start), loop.stop)
    after = ops.select(ops.lt(before, loop.stop), ops.add(before, 1), before)
    start, stop = _in_turn(turn, loop.start, before, after), _in_turn(turn, before, after, loop.stop)
    return ir.For(turn, ops.ZERO, Const(3), (replace(loop, start=start, stop=stop),), span=loop.span)


def peel(
    loop: ir.For,
    lows: Iterable[Expr],
    highs: Iterable[Expr],
    usable: Expr,
    finish_border: Callable[[ir.For], ir.For],
    finish_interior: Callable[[ir.For], ir.Body],
) -> ir.Body:
    """Two turns of one border loop, with the `interior` after the first. Unless `usable`, all is border."""
    turn, (low, high) = Var("border", Type.I64, 0, 1), interior(loop, lows, highs)
    before = ops.select(usable, ops.minimum(low, loop.stop), loop.start)
    after = ops.select(usable, ops.maximum(low, high), loop.start)
    carried = tuple(var.fresh() for var in loop.carried)

    border = _over(loop, _in_turn(turn, loop.start, after), _in_turn(turn, before, loop.stop), carried)
    inner = _over(loop, low, high, border.carried)
    skipped = lets(inner.carried, border.carried)
    middle = in_branches(inner, ops.and_(ops.eq(turn, 0), usable), finish_interior(inner), skipped)
    body = with_assignment((finish_border(border), middle), carried, middle.results)
    turns = ir.For(turn, ops.ZERO, Const(2), body, carried, loop.initial, span=loop.span, hints=ir.Hints(unroll=1))
    return turns, *lets(loop.carried, carried)


def interior(loop: ir.For, lows: Iterable[Expr], highs: Iterable[Expr]) -> tuple[Expr, Expr]:
    """The part of the range in which the index is at least each of `lows`, and below each of `highs`."""
    return _extreme("max", loop.start, *lows), _extreme("min", loop.stop, *highs)


def _extreme(op: str, *values: Expr) -> Expr:
    """Values that differ by a constant meet first, and so fold."""
    groups: dict[object, Expr] = {}
    for value in values:
        key = iq.direction(poly.terms(value))
        groups[key] = ops.apply(op, groups.get(key, value), value)
    return reduce(lambda a, b: ops.apply(op, a, b), groups.values())


def _in_turn(turn: Var, *bounds: Expr) -> Expr:
    earlier = reversed(list(enumerate(bounds[:-1])))
    return reduce(lambda later, each: ops.select(ops.eq(turn, each[0]), each[1], later), earlier, bounds[-1])


def _over(loop: ir.For, start: Expr, stop: Expr, initial: tuple[Expr, ...]) -> ir.For:
    """A copy of the loop, over part of its range."""
    index = Var(loop.index.name, Type.I64, max(start.low, loop.index.low), min(stop.high - 1, loop.index.high))
    copy, _ = walk.copy_of(loop)
    body = walk.substitute_body(copy.body, {copy.index: index})
    return replace(copy, index=index, start=start, stop=stop, body=body, initial=initial)

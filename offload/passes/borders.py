"""A loop as its interior and its two borders, in the original order."""

from collections.abc import Callable
from dataclasses import replace

from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import in_branches, lets, with_assignment
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type


def with_borders(
    loop: ir.For,
    low: Expr,
    high: Expr,
    usable: Expr,
    finish_border: Callable[[ir.For], ir.For],
    finish_interior: Callable[[ir.For], ir.Body],
) -> ir.Body:
    """Two turns of one border loop, with the interior after the first. Unless `usable`, all is border."""
    turn = Var("border", Type.I64, 0, 1)
    first = ops.eq(turn, 0)
    before = ops.select(usable, ops.minimum(low, loop.stop), loop.start)
    after = ops.select(usable, ops.maximum(low, high), loop.start)
    carried = tuple(var.fresh() for var in loop.carried)

    border = _over(loop, ops.select(first, loop.start, after), ops.select(first, before, loop.stop), carried)
    interior = _over(loop, low, high, border.carried)
    skipped = lets(interior.carried, border.carried)
    middle = in_branches(interior, ops.and_(first, usable), finish_interior(interior), skipped)
    body = with_assignment((finish_border(border), middle), carried, middle.results)
    turns = ir.For(turn, ops.ZERO, Const(2), body, carried, loop.initial, span=loop.span, hints=ir.Hints(unroll=1))
    return turns, *lets(loop.carried, carried)


def _over(loop: ir.For, start: Expr, stop: Expr, initial: tuple[Expr, ...]) -> ir.For:
    """A copy of the loop, over part of its range."""
    index = Var(loop.index.name, Type.I64, max(start.low, loop.index.low), min(stop.high - 1, loop.index.high))
    copy, _ = walk.copy_of(loop)
    body = walk.substitute_body(copy.body, {copy.index: index})
    return replace(copy, index=index, start=start, stop=stop, body=body, initial=initial)

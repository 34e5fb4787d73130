"""Finding where a mask is true, in blocks that run at once."""

from collections.abc import Sequence

import numpy as np

from offload.ir import nodes as ir
from offload.ir import ops, poly
from offload.ir.expr import Const, Expr
from offload.ir.types import MAX_LENGTH
from offload.rewrite.arrays import memory_order
from offload.rewrite.arrays.elementwise import Index, tabulate
from offload.rewrite.context import Context
from offload.rewrite.core import casts, views
from offload.rewrite.core.registry import register
from offload.rewrite.core.values import INT, Scalar, Tuple, Value, View, numpy
from offload.rewrite.library.numpy import reshaping, scans, shapes
from offload.rewrite.library.numpy.arguments import numbers
from offload.rewrite.library.numpy.packed import Search, searches
from offload.rewrite.library.numpy.reductions import fold, identity

_BLOCK = 500


@register(np.nonzero, method="nonzero")
def nonzero(cx: Context, a: Value) -> Value:
    view = numbers(cx, a)
    if not view.rank:
        cx.fail(ValueError, "Calling nonzero on 0d arrays is not allowed")
    # NumPy's vectors are the columns of one matrix, and so not contiguous.
    interleaved = view.rank > 1 and memory_order.shows(cx)
    return Tuple(tuple(memory_order.noted(cx, each, (), view.rank > 1) for each in _search(cx, view, interleaved)))


@register(np.flatnonzero)
def _flatnonzero(cx: Context, a: Value) -> View:
    return _search(cx, reshaping.flat(cx, numbers(cx, a)))[0]


def coordinates(cx: Context, mask: View) -> tuple[View, ...]:
    """For reading only. A mask that indexes several arrays is searched once, so their lengths are one value."""
    for search in reversed(searches(cx)):
        if search.mask == mask and search.holds_at_end_of(cx.body):
            return search.found
    found = _search(cx, mask)
    searches(cx).append(Search(mask, found, cx.body, len(cx.body)))
    return found


def _search(cx: Context, mask: View, interleaved: bool = False) -> tuple[View, ...]:
    """Count each block of each row, lay the counts end to end, and let each block fill in its own stretch."""
    length = mask.shape[-1]
    blocks = (*mask.shape[:-1], ops.floordiv(poly.add(length, _BLOCK - 1), _BLOCK))

    def block(index: Index) -> View:
        start = poly.mul(index[-1], _BLOCK)
        return shapes.window(views.at(mask, index[:-1]), 0, start, ops.minimum(poly.sub(length, start), _BLOCK))

    def is_set(part: View, index: Index) -> Expr:
        return casts.truth(views.load(cx, part, index))

    def count(index: Index) -> Scalar:
        part = block(index)
        return fold(cx, "add", part.shape, identity("add", INT), lambda k: numpy(is_set(part, k)))

    starts, total = scans.offsets(cx, reshaping.flat(cx, tabulate(cx, blocks, count)))
    shape = (cx.let("count", ops.minimum(ops.maximum(total, 0), MAX_LENGTH)),)
    if interleaved:
        columns = views.allocate_in(cx, INT, (Const(mask.rank), *shape), (1, 0))
        found = tuple(views.at(columns, (Const(axis),)) for axis in range(mask.rank))
    else:
        found = tuple(views.allocate(cx, INT, shape) for _ in mask.shape)
    starts = reshaping.reshaped(cx, starts, blocks)

    def gather(index: Index) -> None:
        part = block(index)

        def step(k: Expr, held: tuple[Expr, ...]) -> Sequence[Expr]:
            def record() -> None:
                for vector, place in zip(found, (*index[:-1], poly.add(poly.mul(index[-1], _BLOCK), k))):
                    views.store(cx, vector, held, numpy(place))

            hit = is_set(part, (k,))
            cx.branch(hit, record)
            return (ops.add(held[0], ops.cast(hit, k.type)),)

        cx.loop(ops.ZERO, part.shape[0], step, views.load(cx, starts, index).parts, ir.Order.SEQUENTIAL)

    cx.nest(blocks, gather)
    return found

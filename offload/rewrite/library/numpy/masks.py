"""Finding where a mask is true (stream compaction).

Each row is packed into words of 64 bits. A running sum of their counts tells each word where its elements go.
"""

from collections.abc import Sequence

import numpy as np

from offload.ir import nodes as ir
from offload.ir import ops, poly
from offload.ir.expr import Const, Expr
from offload.ir.types import MAX_LENGTH, Type
from offload.rewrite.arrays import memory_order
from offload.rewrite.arrays.elementwise import Index, tabulate
from offload.rewrite.context import Context
from offload.rewrite.core import casts, views
from offload.rewrite.core.registry import register
from offload.rewrite.core.values import INT, Scalar, Tuple, Value, View, numpy
from offload.rewrite.library.numpy import reshaping, scans
from offload.rewrite.library.numpy.arguments import numbers
from offload.rewrite.library.numpy.numbering import are_equal
from offload.rewrite.library.numpy.packed import Search, searches
from offload.rewrite.library.numpy.reductions import fold, identity

_WORD = np.dtype(np.uint64)
_BITS = 64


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
        if search.holds_at_end_of(cx.body) and are_equal(cx.body, search.mask, mask):
            return search.found
    found = _search(cx, mask)
    searches(cx).append(Search(mask, found, cx.body, len(cx.body)))
    return found


def _search(cx: Context, mask: View, interleaved: bool = False) -> tuple[View, ...]:
    words, one = _packed(cx, mask), Const(1, Type.U64)
    counts = tabulate(cx, words.shape, lambda index: numpy(_count(views.load(cx, words, index).expr)))
    starts, total = scans.offsets(cx, reshaping.flat(cx, counts))
    # The mask's size shows a device that the count has a bound, for which it can make room beforehand.
    most = ops.minimum(mask.size, MAX_LENGTH) if cx.scope.target != "cpu" and mask.size.free else MAX_LENGTH
    shape = (cx.let("count", ops.minimum(ops.maximum(total, 0), most)),)
    if interleaved:
        columns = views.allocate_in(cx, INT, (Const(mask.rank), *shape), (1, 0))
        found = tuple(views.at(columns, (Const(axis),)) for axis in range(mask.rank))
    else:
        found = tuple(views.allocate(cx, INT, shape) for _ in mask.shape)
    starts = reshaping.reshaped(cx, starts, words.shape)

    def record(place: Expr, index: Index) -> None:
        for vector, coordinate in zip(found, index):
            cx.emit(ir.Coordinate(vector.base, vector.subscript((place,)), coordinate))

    def by_word(index: Index) -> None:
        """Takes the lowest bit off until none is left, so no branch depends on a single element."""
        word, start = views.load(cx, words, index).expr, views.load(cx, starts, index).expr

        def step(k: Expr, left: tuple[Expr, ...]) -> Sequence[Expr]:
            less = ops.sub(left[0], one)
            bit = _count(ops.apply("and", less, ops.apply("not", left[0])))
            record(poly.add(start, k), (*index[:-1], poly.add(poly.mul(index[-1], _BITS), bit)))
            return (ops.apply("and", left[0], less),)

        cx.loop(ops.ZERO, _count(word), step, (word,), ir.Order.SEQUENTIAL)

    def by_element(index: Index) -> None:
        """Neighbouring threads store to neighbouring places."""
        home = (*index[:-1], ops.floordiv(index[-1], _BITS))
        word, start = views.load(cx, words, home).expr, views.load(cx, starts, home).expr
        bit = ops.apply("shl", one, ops.cast(ops.mod(index[-1], _BITS), Type.U64))
        place = poly.add(start, _count(ops.apply("and", word, ops.sub(bit, one))))
        cx.branch(ops.ne(ops.apply("and", word, bit), 0), lambda: record(place, index))

    if cx.scope.target == "cpu" or cx.scope.parallel_depth:
        cx.nest(words.shape, by_word)
    else:
        cx.nest(mask.shape, by_element)
    return found


def _packed(cx: Context, mask: View) -> View:
    def word(index: Index) -> Scalar:
        start = poly.mul(index[-1], _BITS)

        def bit(k: Index) -> Scalar:
            is_set = casts.truth(views.load(cx, mask, (*index[:-1], poly.add(start, k[0]))))
            return numpy(ops.apply("shl", ops.cast(is_set, Type.U64), ops.cast(k[0], Type.U64)))

        return fold(cx, "or", (ops.minimum(poly.sub(mask.shape[-1], start), _BITS),), identity("or", _WORD), bit)

    return tabulate(cx, (*mask.shape[:-1], ops.floordiv(poly.add(mask.shape[-1], _BITS - 1), _BITS)), word)


def _count(word: Expr) -> Expr:
    return ops.cast(ops.apply("popcount", word), Type.I64)

"""Arrays put together from pieces of others."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from offload.ir import nodes as ir
from offload.ir import ops, poly
from offload.ir.expr import Expr
from offload.rewrite.arrays import elementwise, memory_order
from offload.rewrite.arrays.elementwise import Index, as_array, tabulate
from offload.rewrite.context import Context
from offload.rewrite.core import conversions, strides, views
from offload.rewrite.core.registry import register
from offload.rewrite.core.values import BOOL, INT, NONE, Constant, DType, Scalar, Tuple, Value, View, constant, numpy
from offload.rewrite.library.numpy import arguments, indexing, neighbours, reshaping, scans, shapes
from offload.rewrite.library.numpy.arguments import ONE, ZERO, axis_of, changed, common_length, is_number, numbers
from offload.rewrite.library.numpy.creation import filled
from offload.rewrite.library.numpy.nodes import call_library
from offload.rewrite.library.numpy.ufuncs import dtype_of


def _pieces(cx: Context, arrays: Value) -> list[View]:
    pieces = [as_array(cx, item) for item in arguments.items(cx, arrays, "the list of arrays")]
    if not pieces:
        cx.fail(ValueError, "need at least one array to join")
    return pieces


def _joined(cx: Context, pieces: Sequence[View], axis: Value, dtype: DType | None = None) -> View:
    if not pieces[0].rank:
        cx.fail(ValueError, "zero-dimensional arrays cannot be concatenated")
    along, shape = axis_of(cx, axis, pieces[0].rank), pieces[0].shape
    for piece in pieces:
        if piece.rank != len(shape):
            cx.fail(ValueError, "all the input arrays must have same number of dimensions")
        arguments.check_cast(cx, piece.dtype, dtype or piece.dtype)
        text = "all the input array dimensions except for the concatenation axis must match, but {} is not {}"
        shape = tuple(n if k == along else common_length(cx, n, piece.shape[k], text) for k, n in enumerate(shape))
    total = poly.total(*(piece.shape[along] for piece in pieces))
    shape = changed(shape, along, views.checked_shape(cx, [total])[0])
    pieces = [replace(piece, shape=changed(shape, along, piece.shape[along])) for piece in pieces]
    dtype = dtype or np.result_type(*(piece.dtype for piece in pieces))
    result = memory_order.allocate(cx, dtype, shape, lambda case: case.kept(*pieces))
    start: Expr = ops.ZERO
    for piece in pieces:
        elementwise.assign(cx, shapes.window(result, along, start, piece.shape[along]), piece)
        start = poly.add(start, piece.shape[along])
    return result


@register(np.concatenate, np.concat)
def _concatenate(cx: Context, arrays: Value, axis: Value = ZERO, out: Value = NONE, *, dtype: Value = NONE) -> Value:
    pieces = _pieces(cx, arrays)
    if axis == NONE:
        pieces, axis = [reshaping.flat(cx, piece) for piece in pieces], ZERO
    return arguments.deliver(cx, _joined(cx, pieces, axis, dtype_of(cx, dtype)), out)


@register(np.append)
def _append(cx: Context, arr: Value, values: Value, axis: Value = NONE) -> Value:
    return _concatenate(cx, Tuple((arr, values)), axis)


@register(np.stack)
def _stack(cx: Context, arrays: Value, axis: Value = ZERO, out: Value = NONE, *, dtype: Value = NONE) -> Value:
    pieces = tuple(shapes.expand_dims(cx, piece, axis) for piece in _pieces(cx, arrays))
    return _concatenate(cx, Tuple(pieces), axis, out, dtype=dtype)


def _stack_along(rank: int, axis: int, cx: Context, tup: Value, *, dtype: Value = NONE) -> View:
    pieces = [as_array(cx, shapes.at_least(rank, cx, piece)) for piece in _pieces(cx, tup)]
    return _joined(cx, pieces, constant(min(axis, pieces[0].rank - 1)), dtype_of(cx, dtype))


register(np.hstack)(partial(_stack_along, 1, 1))
register(np.vstack)(partial(_stack_along, 2, 0))
register(np.dstack)(partial(_stack_along, 3, 2))


@register(np.column_stack)
def _column_stack(cx: Context, tup: Value) -> View:
    return _joined(cx, [shapes.with_new_axes(piece, range(piece.rank, 2)) for piece in _pieces(cx, tup)], ONE)


@register(np.roll)
def _roll(cx: Context, a: Value, shift: Value, axis: Value = NONE) -> View:
    view = numbers(cx, a)
    if axis == NONE:
        return reshaping.reshaped(cx, _roll(cx, reshaping.flat(cx, view), shift, ZERO), view.shape)
    amounts = arguments.integers(cx, shift, "`shift`")
    axes = arguments.axis_list(cx, axis, view.rank)
    amounts, axes = (
        amounts * len(axes) if len(amounts) == 1 else amounts,
        axes * len(amounts) if len(axes) == 1 else axes,
    )
    if len(amounts) != len(axes):
        cx.fail(ValueError, "'shift' and 'axis' should be scalars or sequences of one length")
    shifts: list[Expr] = [ops.ZERO] * view.rank
    for k, amount in zip(axes, amounts):
        part = ops.mod(amount, view.shape[k])
        shifts[k] = part if shifts[k] is ops.ZERO else ops.mod(poly.add(shifts[k], part), view.shape[k])

    def make(order: Sequence[int]) -> View:
        return views.unpermute(_rolled(cx, views.permute(view, order), [shifts[axis] for axis in order]), order)

    return memory_order.laid_out(cx, view.shape, lambda case: case.kept(view), make, range(view.rank))


def _rolled(cx: Context, view: View, shifts: Sequence[Expr]) -> View:
    def element(index: Index, pieces: bool = False) -> Scalar:
        source = [_unrolled(*parts) for parts in zip(index, shifts, view.shape)]
        return views.load(cx, view, (*source[:-1], index[-1]) if pieces else source)

    if shifts[-1] is ops.ZERO or cx.scope.target != "cpu":
        return tabulate(cx, view.shape, element)
    # SIMD needs a subscript that steps evenly, so each row moves in two pieces.
    result, kept = views.allocate(cx, view.dtype, view.shape), ops.maximum(poly.sub(view.shape[-1], shifts[-1]), 0)

    def move(start: Expr, goal: Expr, index: Index) -> None:
        value = element((*index[:-1], poly.add(index[-1], start)), pieces=True)
        views.store(cx, result, (*index[:-1], poly.add(index[-1], goal)), value)

    cx.nest((*view.shape[:-1], kept), partial(move, ops.ZERO, shifts[-1]))
    cx.nest((*view.shape[:-1], shifts[-1]), partial(move, kept, ops.ZERO))
    return result


def _unrolled(index: Expr, shift: Expr, length: Expr) -> Expr:
    back = poly.sub(index, shift)
    return ops.select(ops.lt(index, shift), poly.add(back, length), back)


def _stretched(cx: Context, view: View, counts: dict[int, Expr], inside: bool) -> View:
    """Each axis of `counts` repeated that often: element by element if `inside`, else as a whole."""
    places = {k + seen + inside: counts[k] for seen, k in enumerate(sorted(counts))}
    spread = shapes.with_new_axes(view, list(places))
    shape = views.checked_shape(cx, [places.get(k, length) for k, length in enumerate(spread.shape)])
    merged = [poly.mul(length, ops.maximum(counts.get(k, ops.ONE), 0)) for k, length in enumerate(view.shape)]
    return reshaping.reshaped(
        cx, elementwise.dense_copy(cx, replace(spread, shape=shape)), views.checked_shape(cx, merged)
    )


@register(np.repeat, method="repeat")
def _repeat(cx: Context, a: Value, repeats: Value, axis: Value = NONE) -> Value:
    view, along = reshaping.along(cx, as_array(cx, a), axis)
    if is_number(repeats):
        return _stretched(cx, view, {along: conversions.to_index(cx, repeats)}, inside=True)
    counts = elementwise.broadcast_to(cx, numbers(cx, repeats), view.shape[along : along + 1])
    arguments.check_cast(cx, counts.dtype, INT, constant("safe"))

    def checked(index: Index) -> Scalar:
        return numpy(views.checked_shape(cx, [ops.cast(views.load(cx, counts, index).expr, ops.ZERO.type)])[0])

    starts, total = scans.offsets(cx, lengths := tabulate(cx, counts.shape, checked))
    sources = views.allocate(cx, INT, views.checked_shape(cx, [total]))

    def run(index: Index) -> None:
        start, length = views.load(cx, starts, index).expr, views.load(cx, lengths, index).expr
        cx.loop(
            ops.ZERO,
            length,
            lambda k, _: views.store(cx, sources, (poly.add(start, k),), numpy(index[0])),
            order=ir.Order.SEQUENTIAL,
        )

    cx.nest(counts.shape, run)
    return indexing.take(cx, view, along, sources)


@register(np.tile)
def _tile(cx: Context, A: Value, reps: Value) -> View:
    counts = arguments.integers(cx, reps, "`reps`")
    view = shapes.with_rank(as_array(cx, A), len(counts))
    tiled = partial(_stretched, cx, view, dict(enumerate(counts, view.rank - len(counts))), inside=False)
    # With nothing to repeat, NumPy makes a plain copy, which keeps the order.
    once = ops.and_(*(ops.eq(count, 1) for count in counts))
    if strides.lies_in(view, range(view.rank)) or not memory_order.shows(cx):
        return memory_order.noted(cx, tiled(), [view.base.buffer], not strides.lies_in(view, range(view.rank)))
    return as_array(cx, cx.branch(arguments.settled(cx, once), partial(elementwise.copy, cx, view), tiled))


@register(np.diff)
def _diff(
    cx: Context, a: Value, n: Value = ONE, axis: Value = constant(-1), prepend: Value = NONE, append: Value = NONE
) -> Value:
    view, times = numbers(cx, a), cx.static(n, "`n`")
    if times == 0:
        return a
    if times < 0 or not view.rank:
        cx.fail(ValueError, "diff needs an order that is not negative, and at least one dimension")
    along = axis_of(cx, axis, view.rank)
    if prepend != NONE or append != NONE:
        ends = [as_array(cx, end) for end in (prepend, view, append) if end != NONE]
        layer = changed(view.shape, along, ops.ONE)
        view = _joined(cx, [end if end.rank else elementwise.stretch(cx, end, layer) for end in ends], axis)
    for _ in range(times):
        length = ops.maximum(poly.sub(view.shape[along], 1), 0)
        later, earlier = (shapes.window(view, along, start, length) for start in (ops.ONE, ops.ZERO))
        view = arguments.array_from(cx, np.not_equal if view.dtype == BOOL else np.subtract, later, earlier)
    return view


@register(np.pad)
def _pad(cx: Context, array: Value, pad_width: Value, mode: Value = Constant("constant"), **options: Value) -> Value:
    view, value = numbers(cx, array), options.get("constant_values", ZERO)
    widths = _widths(pad_width, view.rank)
    copying = next((name for name in neighbours.PAD_MODES if mode == Constant(name) and not options), None)
    filling = mode == Constant("constant") and options.keys() <= {"constant_values"} and is_number(value)
    if widths is None or not (filling or copying):
        return call_library(cx, np.pad, (view, pad_width, mode), options)
    pairs = [views.checked_shape(cx, [conversions.to_index(cx, side) for side in pair]) for pair in widths]
    shape = views.checked_shape(cx, [poly.total(length, *pair) for length, pair in zip(view.shape, pairs)])
    if copying:
        return neighbours.padded(cx, view, [pair[0] for pair in pairs], shape, copying)
    make = partial(filled, cx, shape, view.dtype, value)
    result = memory_order.laid_out(cx, shape, lambda case: case.fortran_or_c(view), make, range(view.rank))
    elementwise.assign(
        cx, replace(result, origin=result.subscript([pair[0] for pair in pairs]), shape=view.shape), view
    )
    return result


def _widths(given: Value, rank: int) -> Sequence[tuple[Value, ...]] | None:
    """A pair for each axis, from the usual ways to write `pad_width`."""
    match given:
        case Scalar():
            return [(given, given)] * rank
        case Tuple((Scalar(), Scalar()) as pair):
            return [pair] * rank
        case Tuple(pairs) if len(pairs) == rank:
            found = [pair.items for pair in pairs if isinstance(pair, Tuple) and len(pair.items) == 2]
            return found if len(found) == rank else None
    return None


@register(np.diag)
def _diag(cx: Context, v: Value, k: Value = ZERO) -> View:
    view = numbers(cx, v)
    if view.rank == 2:
        return shapes.diagonal(cx, view, k)
    if view.rank != 1:
        cx.fail(ValueError, "Input must be 1- or 2-d.")
    offset = arguments.offset(cx, k)
    result = filled(
        cx, views.checked_shape(cx, [poly.add(view.shape[0], ops.apply("abs", offset))] * 2), view.dtype, ZERO
    )
    elementwise.assign(cx, replace(shapes.diagonal_of(result, offset, 0, 1), shape=view.shape), view)
    return result


@register(np.fill_diagonal)
def _fill_diagonal(cx: Context, a: Value, val: Value) -> Value:
    cause = "`np.fill_diagonal` compiles for a matrix, and one number or one for each place"
    fix = "assign to `a[k, k]`, with `k = np.arange(n)`"
    if not isinstance(a, View) or a.rank != 2:
        cx.refuse(cause, fix)
    diagonal = shapes.diagonal_of(a, ops.ZERO, 0, 1)
    if not is_number(val):
        val = reshaping.flat(cx, as_array(cx, val, a.dtype))
        cx.refuse_unless(ops.eq(val.size, diagonal.size), cause, fix)
    elementwise.assign(cx, diagonal, val)
    return NONE

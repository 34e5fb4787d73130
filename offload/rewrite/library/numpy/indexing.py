"""Indexing by masks and by arrays of indices."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from offload.ir import nodes as ir
from offload.ir import ops
from offload.ir.expr import Expr
from offload.records import record
from offload.rewrite.arrays import elementwise, memory_order
from offload.rewrite.arrays.elementwise import Index, Shape, as_array
from offload.rewrite.context import Context
from offload.rewrite.core import casts, conversions, views
from offload.rewrite.core.registry import member, register
from offload.rewrite.core.values import BOOL, INT, NONE, Scalar, Slice, Tuple, Value, View, numpy, python
from offload.rewrite.core.views import ELLIPSIS
from offload.rewrite.library.numpy import arguments, masks, packed, reshaping
from offload.rewrite.library.numpy.arguments import axis_of, common_length, is_number
from offload.rewrite.library.numpy.creation import arange, open_mesh


@record
class Selection:
    """`source[picks]`. The picks are broadcast to one shape, are in bounds, and index the leading axes of `source`."""

    source: View
    picks: tuple[View, ...]
    # Where the picks' axes stand among the others in the result.
    place: int
    distinct: bool
    # The index arrays as they were given, broadcast.
    given: tuple[View, ...]

    @property
    def picked_shape(self) -> Index:
        return self.picks[0].shape

    @property
    def shape(self) -> Index:
        rest = self.source.shape[len(self.picks) :]
        return (*rest[: self.place], *self.picked_shape, *rest[self.place :])

    def picks_first(self, view: View) -> View:
        """An array of the result's shape, with the picks' axes in front."""
        end = self.place + len(self.picked_shape)
        return views.permute(view, [*range(self.place, end), *range(self.place), *range(end, view.rank)])

    def order(self, case: memory_order.Case) -> list[int]:
        """How NumPy lays the result out: first the picks' axes, wherever they stand, then the others as they lay."""
        count, rest = len(self.picked_shape), views.at(self.source, (ops.ZERO,) * len(self.picks))
        picks_alone = all(case.holds(ops.le(length, 1)) for length in rest.shape) if count > 1 else False
        picked = [self.place + axis for axis in (case.iterated(*self.given) if picks_alone else range(count))]
        return [*picked, *(axis + count * (axis >= self.place) for axis in case.kept(rest))]

    def part(self, cx: Context, index: Index) -> View:
        """What one index of the picks selects."""
        return views.at(self.source, [views.load(cx, pick, index).expr for pick in self.picks])


def _key(cx: Context, key: Value) -> Value:
    if isinstance(key, Slice) or key in (NONE, ELLIPSIS):
        return key
    if isinstance(key, Scalar) and key.kind != "b":
        return python(conversions.to_index(cx, key, IndexError))
    view = as_array(cx, key, INT if isinstance(key, Tuple) and not key.items else None)
    if view.dtype.kind not in "biu":
        cx.fail(IndexError, "arrays used as indices must be of integer (or boolean) type")
    if view.dtype == BOOL and not view.rank:
        cx.refuse("a single bool as an index adds an axis of length 0 or 1", "use `int(flag)`, or an `if`")
    return view


def _is_mask(key: Value) -> bool:
    return isinstance(key, View) and key.dtype == BOOL


def _axes_taken(key: Value) -> int:
    return 0 if key in (NONE, ELLIPSIS) else key.rank if isinstance(key, View) and _is_mask(key) else 1


def _sliced(cx: Context, view: View, keys: Sequence[Value]) -> tuple[View, list[Value], int]:
    """The view with its slices applied and its other indexed axes in front, the keys for those, and their place."""
    advanced = [k for k, key in enumerate(keys) if isinstance(key, View | Scalar)]
    basic: list[Value] = []
    axes: list[int] = []
    for key in views.expand_keys(cx, keys, view.rank, sum(map(_axes_taken, keys))):
        if isinstance(key, View | Scalar):
            axes += range(len(basic), len(basic) + _axes_taken(key))
            basic += [Slice()] * _axes_taken(key)
        else:
            basic.append(key)
    view = views.subview(cx, view, basic)
    together = advanced[-1] - advanced[0] == len(advanced) - 1
    front = views.permute(view, [*axes, *(axis for axis in range(view.rank) if axis not in axes)])
    return front, [keys[k] for k in advanced], axes[0] if together else 0


def _fitted(cx: Context, mask: View, lengths: Shape) -> View:
    text = "boolean index did not match indexed array: size of axis is {} but size of the boolean axis is {}"
    for length, own in zip(lengths, mask.shape):
        common_length(cx, length, own, text, IndexError)
    return mask


def select(cx: Context, view: View, keys: Sequence[Value]) -> Selection:
    source, advanced, place = _sliced(cx, view, [_key(cx, key) for key in keys])
    picks: list[View] = []
    given: list[View] = []
    for key in advanced:
        if isinstance(key, View) and _is_mask(key):
            picks += masks.coordinates(cx, _fitted(cx, key, source.shape[len(picks) :]))
            given.append(picks[-1])
        else:
            picks.append(
                as_array(cx, elementwise.elementwise(cx, partial(_position, cx, source.shape[len(picks)]), key))
            )
            given.append(key if isinstance(key, View) else picks[-1])
    shape = elementwise.broadcast_shapes(cx, *(pick.shape for pick in picks), are_indices=True)
    distinct = sum(map(_is_mask, advanced)) == sum(not is_number(key) for key in advanced) <= 1
    stretched, keyed = (tuple(elementwise.stretch(cx, pick, shape) for pick in each) for each in (picks, given))
    return Selection(source, stretched, place, distinct, keyed)


def _position(cx: Context, length: Expr, index: Scalar) -> Scalar:
    return numpy(views.position(cx, casts.cast(index, INT).expr, length))


@member(np.ndarray.__getitem__)
def _picked(cx: Context, view: View, keys: Sequence[Value]) -> Value:
    selection = select(cx, view, keys)
    make = partial(_gathered, cx, selection)
    rank = len(selection.shape)
    return views.element(cx, memory_order.laid_out(cx, selection.shape, selection.order, make, range(rank)))


def take(cx: Context, view: View, axis: int, indices: View) -> Value:
    """Unlike a subscript, it gives an array in C order."""
    selection = select(cx, view, [*[Slice()] * axis, indices])
    return views.element(cx, _gathered(cx, selection, range(len(selection.shape))))


def _gathered(cx: Context, selection: Selection, order: Sequence[int]) -> View:
    result = views.allocate_in(cx, selection.source.dtype, selection.shape, order)
    start, end = selection.place, selection.place + len(selection.picked_shape)

    def gather(turned: Index) -> None:
        index = tuple(turned[order.index(axis)] for axis in range(result.rank))
        element = views.at(selection.part(cx, index[start:end]), (*index[:start], *index[end:]))
        elementwise.fill(cx, views.at(result, index), element)

    cx.nest(views.permute(result, order).shape, gather)
    return result


@member(np.ndarray.__setitem__)
def _put(cx: Context, view: View, keys: Sequence[Value], value: Value) -> Value:
    keys = [_key(cx, key) for key in keys]
    advanced = [key for key in keys if isinstance(key, View | Scalar)]
    if isinstance(value, Scalar) and not view.dtype.fields:
        value = conversions.stored(cx, value, view.dtype) if value.weak else casts.cast(value, view.dtype)
        if len(advanced) == 1 and _is_mask(advanced[0]):
            _fill_under(cx, _sliced(cx, view, keys)[0], as_array(cx, advanced[0]), value)
            return NONE
        # NumPy checks every index before it writes, which a handler could see.
        is_one = len(advanced) == 1 and not cx.scope.handlers
        if is_one and isinstance(advanced[0], View) and (found := packed.spread(cx, advanced[0])):
            _fill_at(cx, _sliced(cx, view, keys)[0], *found, value)
            return NONE
    values = as_array(cx, value, view.dtype)
    if len(keys) == 1 and _is_mask(keys[0]) and _axes_taken(keys[0]) == view.rank:
        if values.rank > 1:
            cx.fail(TypeError, "NumPy boolean array indexing assignment requires a 0 or 1-dimensional input")
        if found := packed.spread(cx, values, as_array(cx, keys[0])):
            _fill_under(cx, view, *found)
            return NONE
    _scatter(cx, select(cx, view, keys), values)
    return NONE


def _scatter(cx: Context, selection: Selection, values: View) -> None:
    spread = selection.picks_first(elementwise.broadcast_to(cx, elementwise.copy(cx, values), selection.shape))

    def scatter(index: Index) -> None:
        elementwise.fill(cx, selection.part(cx, index), views.at(spread, index))

    # Where an index repeats, the last value stays; with one value for all, the order cannot show.
    order = ir.Order.TRUSTED if selection.distinct or not values.rank else ir.Order.SEQUENTIAL
    cx.nest(selection.picked_shape, scatter, order)


def _fill_under(cx: Context, view: View, mask: View, source: Scalar | View) -> None:
    """`view[mask] = number` or `view[mask] = source[mask]`, which need no search for the true elements."""
    mask = elementwise.copy(cx, _fitted(cx, mask, view.shape))

    def visit(index: Index) -> None:
        value = views.at(source, index) if isinstance(source, View) else source
        cx.branch(views.load(cx, mask, index).expr, lambda: elementwise.fill(cx, views.at(view, index), value))

    cx.nest(mask.shape, visit)


def _fill_at(cx: Context, view: View, mask: View, indices: View, value: Scalar) -> None:
    """`view[indices[mask]] = number`, which needs no search either."""
    mask = elementwise.copy(cx, mask)

    def fill(index: Index) -> None:
        place = _position(cx, view.shape[0], views.load(cx, indices, index))
        elementwise.fill(cx, views.at(view, place.parts), value)

    cx.nest(mask.shape, lambda index: cx.branch(views.load(cx, mask, index).expr, partial(fill, index)))


def _integers(cx: Context, indices: Value) -> View:
    view = as_array(cx, indices)
    if view.dtype.kind not in "biu":
        cx.fail(TypeError, f"Cannot cast array data from {view.dtype} to int64")
    return elementwise.copy(cx, view, INT)


@register(np.take, method="take")
def _take(cx: Context, a: Value, indices: Value, axis: Value = NONE) -> Value:
    view, along = reshaping.along(cx, as_array(cx, a), axis)
    return take(cx, view, along, _integers(cx, indices))


@register(np.take_along_axis)
def _take_along_axis(cx: Context, arr: Value, indices: Value, axis: Value) -> Value:
    view, picks = as_array(cx, arr), as_array(cx, indices)
    view, along = (reshaping.flat(cx, view), 0) if axis == NONE else (view, axis_of(cx, axis, view.rank))
    if picks.dtype.kind not in "iu":
        cx.fail(IndexError, "`indices` must be an integer array")
    if picks.rank != view.rank:
        cx.fail(ValueError, "`indices` and `arr` must have the same number of dimensions")
    mesh = open_mesh([arange(cx, python(length)) for length in view.shape])
    return _picked(cx, view, [*mesh[:along], picks, *mesh[along + 1 :]])


@register(np.ix_)
def _ix(cx: Context, *args: Value) -> Value:
    vectors = [as_array(cx, value, INT if isinstance(value, Tuple) and not value.items else None) for value in args]
    if any(vector.rank != 1 for vector in vectors):
        cx.fail(ValueError, "Cross index must be 1 dimensional")
    return Tuple(tuple(open_mesh([arguments.array_from(cx, np.flatnonzero, v) if _is_mask(v) else v for v in vectors])))

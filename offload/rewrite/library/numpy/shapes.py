"""Views that reorder, add, drop or stretch axes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from offload.ir import ops, poly
from offload.ir.expr import Const, Expr
from offload.rewrite.arrays import elementwise
from offload.rewrite.arrays.elementwise import as_array
from offload.rewrite.context import Context
from offload.rewrite.core import views
from offload.rewrite.core.registry import attribute, register
from offload.rewrite.core.values import NONE, Scalar, Slice, Tuple, Value, View, constant, python
from offload.rewrite.library.numpy import arguments
from offload.rewrite.library.numpy.arguments import ONE, ZERO, axes_of, axis_of, changed, is_number


def with_new_axes(view: View, axes: Sequence[int]) -> View:
    """`axes` are where the new ones stand in the result."""
    shape, steps = list(view.shape), list(view.steps)
    for axis in sorted(axes):
        shape.insert(axis, ops.ONE)
        steps.insert(axis, view.still)
    return replace(view, shape=tuple(shape), steps=tuple(steps))


def with_rank(view: View, rank: int) -> View:
    return with_new_axes(view, range(rank - view.rank)) if view.rank < rank else view


def to_back(view: View, axes: Sequence[int]) -> View:
    return views.permute(view, [*(axis for axis in range(view.rank) if axis not in axes), *axes])


def window(view: View, axis: int, start: Expr, length: Expr) -> View:
    """A slice of one axis that is known to be in bounds."""
    origin = view.subscript(changed((ops.ZERO,) * view.rank, axis, start))
    return replace(view, origin=origin, shape=changed(view.shape, axis, length))


@register(np.transpose, np.permute_dims)
def transpose(cx: Context, a: Value, axes: Value = NONE) -> Value:
    view = as_array(cx, a)
    order = range(view.rank)[::-1] if axes == NONE else axes_of(cx, axes, view.rank)
    if len(order) != view.rank:
        cx.fail(ValueError, "axes don't match array")
    return views.permute(view, order) if view.rank or view is a else a


attribute("T")(transpose)


@register(method="transpose")
def _transpose_method(cx: Context, a: Value, *axes: Value) -> Value:
    return transpose(cx, a, Tuple(axes) if len(axes) > 1 else axes[0] if axes else NONE)


@register(np.swapaxes, method="swapaxes")
def swapaxes(cx: Context, a: Value, axis1: Value, axis2: Value) -> View:
    view = as_array(cx, a)
    first, second = axis_of(cx, axis1, view.rank), axis_of(cx, axis2, view.rank)
    return views.permute(view, [{first: second, second: first}.get(axis, axis) for axis in range(view.rank)])


@attribute("mT")
@register(np.matrix_transpose, np.linalg.matrix_transpose)
def _matrix_transpose(cx: Context, x: Value) -> View:
    return swapaxes(cx, x, constant(-1), constant(-2))


@register(np.moveaxis)
def _moveaxis(cx: Context, a: Value, source: Value, destination: Value) -> View:
    view = as_array(cx, a)
    sources, destinations = axes_of(cx, source, view.rank), axes_of(cx, destination, view.rank)
    if len(sources) != len(destinations):
        cx.fail(ValueError, "`source` and `destination` arguments must have the same number of elements")
    order = [axis for axis in range(view.rank) if axis not in sources]
    for place, axis in sorted(zip(destinations, sources)):
        order.insert(place, axis)
    return views.permute(view, order)


@register(np.expand_dims)
def expand_dims(cx: Context, a: Value, axis: Value) -> View:
    view = as_array(cx, a)
    count = 1 if is_number(axis) else len(arguments.items(cx, axis, "`axis`"))
    return with_new_axes(view, axes_of(cx, axis, view.rank + count))


@register(np.squeeze, method="squeeze")
def _squeeze(cx: Context, a: Value, axis: Value = NONE) -> Value:
    view = as_array(cx, a)
    axes = () if not view.rank and axis in (ZERO, constant(-1)) else axes_of(cx, axis, view.rank)
    if axis == NONE:
        units = [cx.decide(ops.eq(length, 1)) for length in view.shape]
        if None in units:
            cx.refuse("the rank that `squeeze` gives depends on lengths computed at run time", "pass `axis`")
        axes = tuple(k for k in axes if units[k])
    for k in axes:
        cx.check(ops.eq(view.shape[k], 1), ValueError, "cannot select an axis to squeeze out which has size not one")
    if not axes and (view is a or (isinstance(a, Scalar) and not a.weak)):
        return a
    return views.permute(view, [k for k in range(view.rank) if k not in axes])


def at_least(rank: int, cx: Context, *arys: Value) -> Value:
    padded = [as_array(cx, value) for value in arys]
    if rank == 3:
        padded = [with_new_axes(with_rank(view, 2), [2]) if view.rank < 3 else view for view in padded]
    results = tuple(with_rank(view, rank) for view in padded)
    return results[0] if len(results) == 1 else Tuple(results)


for _rank, _function in enumerate((np.atleast_1d, np.atleast_2d, np.atleast_3d), 1):
    register(_function)(partial(at_least, _rank))


@register(np.broadcast_to)
def _broadcast_to(cx: Context, array: Value, shape: Value) -> View:
    view, lengths = as_array(cx, array), arguments.shape_of(cx, shape)
    if view.rank > len(lengths):
        cx.fail(ValueError, "input operand has more dimensions than allowed by the axis remapping")
    return replace(elementwise.broadcast_to(cx, view, lengths), writable=ops.FALSE)


@register(np.broadcast_shapes)
def _broadcast_shapes(cx: Context, *args: Value) -> Value:
    return Tuple(tuple(map(python, elementwise.broadcast_shapes(cx, (), *(arguments.shape_of(cx, s) for s in args)))))


@register(np.broadcast_arrays)
def _broadcast_arrays(cx: Context, *args: Value) -> Value:
    arrays = [as_array(cx, value) for value in args]
    shape = elementwise.broadcast_shapes(cx, (), *(view.shape for view in arrays))
    stretched = [elementwise.stretch(cx, view, shape) for view in arrays]
    return Tuple(
        tuple(old if (old.rank, old.steps) == (new.rank, new.steps) else new for old, new in zip(arrays, stretched))
    )


@register(np.flip)
def flip(cx: Context, m: Value, axis: Value = NONE) -> Value:
    view = as_array(cx, m)
    axes = axes_of(cx, axis, view.rank)
    keys = [Slice(step=constant(-1)) if k in axes else Slice() for k in range(view.rank)]
    return views.element(cx, views.subview(cx, view, keys))


register(np.flipud)(lambda cx, m: flip(cx, m, ZERO))
register(np.fliplr)(lambda cx, m: flip(cx, m, ONE))


def diagonal_of(view: View, offset: Expr, first: int, second: int) -> View:
    """A view whose last axis runs along a diagonal of two axes."""
    view = to_back(view, (first, second))
    row, column = (
        ops.minimum(ops.maximum(shift, 0), length)
        for shift, length in zip((poly.sub(0, offset), offset), view.shape[-2:])
    )
    length = ops.maximum(ops.minimum(poly.sub(view.shape[-2], row), poly.sub(view.shape[-1], column)), 0)
    origin = view.subscript((*(ops.ZERO,) * (view.rank - 2), row, column))
    step = tuple(map(poly.add, *view.steps[-2:]))
    return replace(view, origin=origin, shape=(*view.shape[:-2], length), steps=(*view.steps[:-2], step))


@register(np.diagonal, method="diagonal")
def diagonal(cx: Context, a: Value, offset: Value = ZERO, axis1: Value = ZERO, axis2: Value = ONE) -> View:
    view = as_array(cx, a)
    if view.rank < 2:
        cx.fail(ValueError, "diag requires an array of at least two dimensions")
    first, second = axes_of(cx, Tuple((axis1, axis2)), view.rank)
    return replace(diagonal_of(view, arguments.offset(cx, offset), first, second), writable=ops.FALSE)


@register(np.lib.stride_tricks.sliding_window_view)
def _sliding_window_view(cx: Context, x: Value, window_shape: Value, axis: Value = NONE) -> View:
    view, lengths = as_array(cx, x), arguments.shape_of(cx, window_shape)
    axes = axes_of(cx, axis, view.rank)
    if len(axes) != len(lengths):
        cx.fail(ValueError, "window_shape must have one length for each axis")
    shape = view.shape
    for k, length in zip(axes, lengths):
        cx.check(ops.le(length, shape[k]), ValueError, "window shape cannot be larger than input array shape")
        shape = changed(shape, k, ops.maximum(poly.total(shape[k], poly.sub(1, length)), 0))
    steps = (*view.steps, *(view.steps[k] for k in axes))
    return replace(view, shape=(*shape, *lengths), steps=steps, writable=ops.FALSE)


@register(np.split)
def _split(cx: Context, ary: Value, indices_or_sections: Value, axis: Value = ZERO) -> Value:
    view = as_array(cx, ary)
    along = axis_of(cx, axis, view.rank)
    if is_number(indices_or_sections):
        count = int(cx.static(indices_or_sections, "the number of sections"))
        if count <= 0:
            cx.fail(ValueError if count else ZeroDivisionError, "number sections must be larger than 0")
        cx.check(ops.eq(ops.mod(view.shape[along], count), 0), ValueError, "array split is not an equal division")
        length = ops.floordiv(view.shape[along], count)
        return Tuple(tuple(window(view, along, poly.mul(length, Const(k)), length) for k in range(count)), list)
    cuts = [NONE, *map(python, arguments.integers(cx, indices_or_sections, "the list of indices")), NONE]
    pieces = (views.subview(cx, view, [*[Slice()] * along, Slice(*ends)]) for ends in pairwise(cuts))
    return Tuple(tuple(pieces), list)

"""`reshape` and `ravel`, which give a view exactly where NumPy does."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from offload.ir import nodes as ir
from offload.ir import ops, poly
from offload.ir.expr import Expr
from offload.ir.types import MAX_LENGTH, Type
from offload.rewrite.arrays import elementwise, memory_order
from offload.rewrite.arrays.elementwise import Shape, as_array
from offload.rewrite.context import Context
from offload.rewrite.core import strides, views
from offload.rewrite.core.registry import member, register
from offload.rewrite.core.values import NONE, Constant, Tuple, Value, View, contents
from offload.rewrite.library.numpy import arguments

C_ORDER = Constant("C")


@register(np.reshape)
def _reshape(cx: Context, a: Value, shape: Value, order: Value = C_ORDER) -> View:
    view = as_array(cx, a)
    lengths = _completed(cx, view, arguments.integers(cx, shape))
    if _split_axis(view, lengths) is None:
        memory_order.show(cx, view)
    if is_fortran(cx, order):
        return reversed_axes(reshaped(cx, reversed_axes(view), lengths[::-1]))
    return reshaped(cx, view, lengths)


@register(method="reshape")
def _reshape_method(cx: Context, a: Value, *shape: Value, order: Value = C_ORDER) -> View:
    return _reshape(cx, a, shape[0] if len(shape) == 1 else Tuple(shape), order)


@member(np.ndarray.shape)
def _set_shape(cx: Context, view: View, shape: Value) -> Value:
    """It changes the array object, which can be followed only if this call made it and one variable holds it."""
    holders = [
        (owner, name, value)
        for owner, scope in cx.state.items()
        for name, value in scope.items()
        if any(isinstance(part, View) and _may_be(cx, part, view) for part in contents([value]))
    ]
    memory_order.show(cx, view)
    alone = view.base.buffer in cx.allocated and [value for _, _, value in holders] == [view]
    if not alone or arguments.settled(cx, strides.is_dense(view)) is not ops.TRUE:
        cause = "`.shape` can only be set on a contiguous array that this section made, and that has one name"
        cx.refuse(cause, "use `a = a.reshape(...)`")
    owner, name, _ = holders[0]
    cx.set(owner, name, _reshape(cx, view, shape))
    return NONE


def _may_be(cx: Context, other: View, view: View) -> bool:
    """Whether `other` may be the same Python object as a view of an array that this call made."""
    if (other.dtype, other.rank) != (view.dtype, view.rank):
        return False
    if other.base == view.base:
        return not any(ops.ne(a, b) is ops.TRUE for a, b in zip(other.origin, view.origin))
    buffer = other.base.buffer
    return buffer is view.base.buffer or not (buffer in cx.allocated or buffer in cx.inputs.parameters)


@register(np.ravel, method="ravel")
def _ravel(cx: Context, a: Value, order: Value = C_ORDER) -> View:
    view = as_array(cx, a)
    memory_order.show(cx, view)
    view = reversed_axes(view) if is_fortran(cx, order) else view
    return _view_or_copy(cx, strides.is_dense(view), _densely(view, (view.size,)), view)


@register(method="flatten")
def _flatten(cx: Context, a: Value, order: Value = C_ORDER) -> View:
    view = as_array(cx, a)
    return _densely(elementwise.dense_copy(cx, reversed_axes(view) if is_fortran(cx, order) else view), (view.size,))


def is_fortran(cx: Context, order: Value) -> bool:
    name = cx.static(order, "`order`")
    if name not in ("C", "F"):
        cx.refuse(f"order={name!r} depends on how an array lies in memory", "use 'C' or 'F'")
    return bool(name == "F")


def reversed_axes(view: View) -> View:
    return views.permute(view, range(view.rank)[::-1])


def flat(cx: Context, view: View) -> View:
    return reshaped(cx, view, (view.size,))


def along(cx: Context, view: View, axis: Value) -> tuple[View, int]:
    """An array and an axis of it, for a function that flattens if it has no axis."""
    view = flat(cx, view) if axis == NONE or not view.rank else view
    return view, 0 if axis == NONE else arguments.axis_of(cx, axis, view.rank)


def reshaped(cx: Context, view: View, shape: Shape) -> View:
    """For a shape that is known to have as many elements."""
    if (split := _split_axis(view, shape)) is not None:
        return split
    if arguments.settled(cx, strides.is_dense(view)) is ops.TRUE:
        return _densely(view, shape)
    result = _view_or_copy(cx, _can_stride(cx, view, shape), _restrided(view, shape), view)
    if strides.lies_in(view, range(view.rank)) and not strides.lies_in(result, range(result.rank)):
        return _known_to_nest(cx, result)
    return result


def _known_to_nest(cx: Context, view: View) -> View:
    """The same view, with strides that tell later operations that its axes lie in C order."""
    nested = [strides.Nested("stride", place) for place in range(view.rank)]
    for var, stride in zip(nested, strides.of(view)):
        cx.emit(ir.Let(var, stride))
    return _with_strides(view, view.shape, nested)


def _view_or_copy(cx: Context, possible: Expr, result: View, source: View) -> View:
    condition = arguments.settled(cx, possible)
    value = cx.branch(condition, lambda: result, lambda: _densely(elementwise.dense_copy(cx, source), result.shape))
    # Of an array with known strides, a view is then possible only by chance, as when a length is 1.
    base = View.of(source.base)
    if condition.free and isinstance(branch := cx.body[-1], ir.If) and strides.is_dense(base) is ops.TRUE:
        is_whole = source.size is base.size and all(stride.low >= 0 for stride in strides.of(source))
        same = is_whole and result.rank == 1 and source.writable is ops.TRUE and source.still not in source.steps
        cx.body[-1] = ir.Reshape(**vars(branch), same_layout=same)
    return as_array(cx, value)


def _completed(cx: Context, view: View, asked: Sequence[Expr]) -> tuple[Expr, ...]:
    """The shape with its negative length, if any, worked out."""
    unknown = [arguments.settled(cx, ops.lt(n, 0)) for n in asked]
    count = poly.total(*(ops.cast(test, Type.I64) for test in unknown))
    cx.check(ops.le(count, 1), ValueError, "can only specify one unknown dimension")
    given = views.checked_shape(cx, [ops.select(test, 1, n) for test, n in zip(unknown, asked)])
    part = poly.product(*given)
    rest = _quotient(view.shape, given)
    fits = ops.select(
        ops.or_(*unknown), ops.and_(ops.lt(0, part), ops.eq(poly.mul(rest, part), view.size)), ops.eq(part, view.size)
    )
    text = "cannot reshape array of size {} into shape (" + ",".join(["{}"] * len(asked)) + ")"
    cx.check(fits, ValueError, text, view.size, *asked)
    return tuple(ops.select(test, rest, n) for test, n in zip(unknown, given))


def _quotient(lengths: Shape, divisors: Shape) -> Expr:
    """The one product over the other, with common factors cancelled so that the result is often a known length."""
    above, below = list(lengths), []
    for length in divisors:
        if length in above:
            above.remove(length)
        else:
            below.append(length)
    quotient = ops.floordiv(poly.product(*above), poly.product(*below))
    return quotient if poly.product(*below) is ops.ONE else ops.minimum(ops.maximum(quotient, 0), MAX_LENGTH)


def _split_axis(view: View, shape: Shape) -> View | None:
    """A reshape that at most splits one axis, and adds or drops axes of length 1, is a subscript of the same array."""
    old = [k for k, length in enumerate(view.shape) if length is not ops.ONE]
    new = [k for k, length in enumerate(shape) if length is not ops.ONE]
    steps = [view.still] * len(shape)
    for end in (0, -1):
        while old and new and view.shape[old[end]] is shape[new[end]]:
            steps[new.pop(end)] = view.steps[old.pop(end)]
    if len(old) > 1:
        return None
    for k in new if old else ():
        inner = poly.product(*(shape[later] for later in new if later > k))
        steps[k] = tuple(poly.mul(inner, step) for step in view.steps[old[0]])
    return replace(view, shape=tuple(shape), steps=tuple(steps))


def _with_strides(view: View, shape: Shape, steps: Sequence[Expr]) -> View:
    array = view.flatten()
    shape, steps = (*shape, *array.shape[view.rank :]), (*steps, *array.strides[view.rank :])
    return View.of(replace(array, shape=shape, strides=steps), view.writable)


def _densely(view: View, shape: Shape) -> View:
    """Another shape for a C-contiguous view."""
    return _split_axis(view, shape) or _with_strides(view, shape, strides.dense(view, shape))


def _can_stride(cx: Context, view: View, shape: Shape) -> Expr:
    """Whether each place where the old strides stop being regular is a border between new axes."""
    borders = [poly.product(*shape[k:]) for k in range(len(shape) + 1)]
    steps, conditions = strides.of(view), []
    expected: Expr = ops.ZERO
    for k in reversed(range(view.rank)):
        length, inner = view.shape[k], poly.product(*view.shape[k + 1 :])
        regular = ops.or_(ops.eq(steps[k], expected), ops.le(length, 1))
        conditions.append(ops.or_(regular, *(ops.eq(inner, border) for border in borders)))
        expected = ops.select(arguments.settled(cx, ops.eq(length, 1)), expected, poly.mul(steps[k], length))
    return ops.or_(ops.and_(*conditions), ops.eq(view.size, 0))


def _restrided(view: View, shape: Shape) -> View:
    """Each new axis takes its stride from the old axis in which its first step falls."""
    steps = []
    for axis in range(len(shape)):
        step = poly.product(*shape[axis + 1 :])
        stride: Expr = ops.ZERO
        for k, old in enumerate(strides.of(view)):
            scaled = ops.floordiv(poly.mul(old, step), poly.product(*view.shape[k + 1 :]))
            stride = ops.select(ops.lt(step, poly.product(*view.shape[k:])), scaled, stride)
        steps.append(stride)
    return _with_strides(view, shape, steps)

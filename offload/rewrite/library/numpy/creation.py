"""Making arrays: from a shape, from other values, and from ranges."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from offload.ir import ops, poly
from offload.ir.expr import Const, Expr
from offload.ir.types import MAX_LENGTH, Type, kind_of
from offload.rewrite.arrays import elementwise, memory_order
from offload.rewrite.arrays.elementwise import Index, Shape, as_array, tabulate
from offload.rewrite.containers import lists
from offload.rewrite.containers.list_writes import new_list
from offload.rewrite.context import Context
from offload.rewrite.core import casts, conversions, strides, views
from offload.rewrite.core.registry import member, register
from offload.rewrite.core.values import (
    BOOL,
    FLOAT,
    INT,
    NONE,
    PYTHON_TYPES,
    Constant,
    DType,
    Range,
    Rows,
    Scalar,
    Slice,
    Table,
    Tuple,
    Value,
    View,
    constant,
    numpy,
    python,
)
from offload.rewrite.library.numpy import arguments, reshaping, shapes
from offload.rewrite.library.numpy.arguments import NO, ONE, YES, ZERO, array_from, flag, number, shape_of
from offload.rewrite.library.numpy.nodes import call_library
from offload.rewrite.library.numpy.reshaping import C_ORDER
from offload.rewrite.library.numpy.selecting import chosen
from offload.rewrite.library.numpy.ufuncs import dtype_of
from offload.rewrite.objects.attributes import get_attribute
from offload.rewrite.scalars.arithmetic import apply_ufunc, scalar

_KEEP = Constant("K")


def filled(cx: Context, shape: Shape, dtype: DType, value: Value | None, order: Sequence[int] | None = None) -> View:
    """`order` lists the axes as they are to lie in memory."""
    result = views.allocate_in(cx, dtype, shape, range(len(shape)) if order is None else order)
    if isinstance(value, Scalar) and not dtype.fields and not (value.weak and value.kind == "i"):
        value = casts.cast(value, dtype)
    if value is not None:
        elementwise.assign(cx, result, value)
    return result


def _new(value: Value | None, cx: Context, shape: Value, dtype: Value = NONE, order: Value = C_ORDER) -> View:
    lengths = shape_of(cx, shape)
    return filled(cx, lengths, dtype_of(cx, dtype) or FLOAT, value, _axis_order(cx, order, len(lengths)))


def _like(
    value: Value | None, cx: Context, a: Value, dtype: Value = NONE, order: Value = _KEEP, *, shape: Value = NONE
) -> View:
    model = as_array(cx, a)
    lengths = model.shape if shape == NONE else shape_of(cx, shape)
    make = partial(filled, cx, lengths, dtype_of(cx, dtype) or model.dtype, value)
    return (
        _ordered(cx, order, model, make) if len(lengths) == model.rank else make(_axis_order(cx, order, len(lengths)))
    )


def _keeps_order(cx: Context, order: Value) -> bool:
    return cx.static(order, "`order`") in ("K", None)


def _axis_order(cx: Context, order: Value, rank: int) -> Sequence[int]:
    return range(rank)[:: -1 if not _keeps_order(cx, order) and reshaping.is_fortran(cx, order) else 1]


def _ordered(cx: Context, order: Value, model: View, make: Callable[[Sequence[int]], View]) -> View:
    """`make(axes)`, for an `order` argument that may refer to `model`."""
    if cx.static(order, "`order`") == "A":
        return memory_order.laid_out(cx, model.shape, lambda case: case.fortran_or_c(model), make, range(model.rank))
    return memory_order.like(cx, model, make) if _keeps_order(cx, order) else make(_axis_order(cx, order, model.rank))


for _value, _plain, _alike in (
    (None, np.empty, np.empty_like),
    (ZERO, np.zeros, np.zeros_like),
    (ONE, np.ones, np.ones_like),
):
    register(_plain)(partial(_new, _value))
    register(_alike)(partial(_like, _value))


@register(np.ndarray)
def _ndarray(cx: Context, shape: Value, dtype: Value = NONE) -> View:
    return _new(None, cx, shape, dtype)


@register(np.full)
def _full(cx: Context, shape: Value, fill_value: Value, dtype: Value = NONE, order: Value = C_ORDER) -> View:
    own = fill_value if isinstance(fill_value, Scalar) else as_array(cx, fill_value)
    return _new(fill_value, cx, shape, Constant(own.dtype) if dtype == NONE else dtype, order)


@register(np.full_like)
def _full_like(
    cx: Context, a: Value, fill_value: Value, dtype: Value = NONE, order: Value = _KEEP, *, shape: Value = NONE
) -> View:
    return _like(fill_value, cx, a, dtype, order, shape=shape)


@register(method="fill")
def _fill(cx: Context, a: Value, value: Value) -> Value:
    elementwise.assign(cx, as_array(cx, a), value if isinstance(value, Constant) else number(cx, value))
    return NONE


@register(np.array)
def _array(
    cx: Context, object: Value, dtype: Value = NONE, *, copy: Value = YES, order: Value = _KEEP, ndmin: Value = ZERO
) -> View:
    wanted, copies = dtype_of(cx, dtype), cx.static(copy, "`copy`")
    if type(copies).__name__ == "_CopyMode":  # as SciPy passes
        copies = {"ALWAYS": True, "NEVER": False}.get(copies.name)
    view = as_array(cx, object, wanted)
    if cx.static(order, "`order`") == "A":
        cx.refuse("order='A' cannot be compiled here", "use 'C', 'F' or 'K'")
    serves = _lies_in(cx, view, order) if wanted is None or wanted == view.dtype else ops.FALSE
    if copies is False:
        text = "Unable to avoid copy while creating an array as requested."
        cx.check(serves if view is object else ops.FALSE, ValueError, text)
    copied = partial(_ordered, cx, order, view, partial(elementwise.copy, cx, view, wanted))
    result = cx.branch(ops.FALSE if copies and view is object else serves, lambda: view, copied)
    return shapes.with_rank(as_array(cx, result), cx.static(ndmin, "`ndmin`"))


def _lies_in(cx: Context, view: View, order: Value) -> Expr:
    if _keeps_order(cx, order):
        return ops.TRUE
    memory_order.show(cx, view)
    in_c_order = reshaping.reversed_axes(view) if reshaping.is_fortran(cx, order) else view
    return arguments.settled(cx, strides.is_dense(in_c_order))


@register(np.asarray, np.asanyarray)
def _asarray(cx: Context, a: Value, dtype: Value = NONE, order: Value = _KEEP, *, copy: Value = NONE) -> View:
    return _array(cx, a, dtype, copy=copy, order=order)


@register(np.asfortranarray)
def _asfortranarray(cx: Context, a: Value, dtype: Value = NONE) -> View:
    return _array(cx, a, dtype, copy=NONE, order=Constant("F"), ndmin=ONE)


@register(np.ascontiguousarray)
def _ascontiguousarray(cx: Context, a: Value, dtype: Value = NONE) -> Value:
    return _array(cx, a, dtype, copy=NONE, order=C_ORDER, ndmin=ONE)


@register(np.copy)
def _copy(cx: Context, a: Value, order: Value = _KEEP) -> View:
    view = as_array(cx, a)
    return _ordered(cx, order, view, partial(elementwise.copy, cx, view, None))


@register(method="copy")
def _copy_method(cx: Context, a: Value, order: Value = C_ORDER) -> Value:
    return a if isinstance(a, Scalar) else _copy(cx, a, order)


@register(method="tolist")
def _tolist(cx: Context, a: Value) -> Value:
    view = arguments.numbers(cx, a)
    if not view.rank:
        return cx.call(get_attribute(cx, a, "item"), ())
    if view.dtype.type is np.uint64:
        cx.refuse("`.tolist` of uint64 cannot be compiled", "keep the array")
    if view.dtype.kind in "mMSU":
        cx.refuse(f"`.tolist` of {view.dtype} cannot be compiled", "keep the array")
    dtype = np.dtype(PYTHON_TYPES.get(kind_of(view.dtype), int))
    return new_list(cx, lists.of_rows(Rows(elementwise.copy(cx, view, dtype), True, (Table,) * (view.rank - 1))))


@register(np.astype, method="astype")
def _astype(
    cx: Context, x: Value, dtype: Value, order: Value = _KEEP, casting: Value = Constant("unsafe"), *, copy: Value = YES
) -> Value:
    wanted = dtype_of(cx, dtype) or FLOAT
    if isinstance(x, Scalar | View):
        arguments.check_cast(cx, x.dtype, wanted, casting)
    if isinstance(x, Scalar):
        return casts.cast(x, wanted)
    return _array(cx, x, Constant(wanted), copy=YES if flag(cx, copy, "copy") else NONE, order=order)


@register(np.arange)
def arange(cx: Context, start: Value = ZERO, stop: Value = NONE, step: Value = NONE, dtype: Value = NONE) -> View:
    given = (ZERO, start) if stop == NONE else (start, stop)
    first, last, stride = (number(cx, value) for value in (*given, ONE if step == NONE else step))
    natural = np.result_type(INT, first.dtype, last.dtype, stride.dtype)
    wanted = dtype_of(cx, dtype) or natural
    if "c" in (natural.kind, wanted.kind) or wanted == BOOL:
        cx.refuse(f"`np.arange` of {wanted} cannot be compiled", "make a real range and convert it")
    cx.check(casts.truth(stride), ZeroDivisionError, "division by zero")
    if natural == INT:
        span = cx.run(range, *(casts.cast(value, INT) for value in (first, last, stride)))
        assert isinstance(span, Range)
        if wanted == INT:
            return as_array(cx, span)
        count = views.trip_count(span.start, span.stop, span.step)
    else:
        count = _steps_between(cx, first, last, stride)
    # NumPy stores the first two values, and goes on by their difference.
    pair = first, scalar(cx.run(operator.add, first, stride))
    base, second = (casts.cast(value, wanted).expr for value in pair)

    def element(index: Index) -> Scalar:
        further = ops.add(base, ops.mul(ops.cast(index[0], base.type), ops.sub(second, base)))
        return numpy(ops.select(ops.eq(index[0], 1), second, further) if base.type.is_float else further)

    return tabulate(cx, views.checked_shape(cx, [count]), element)


def _steps_between(cx: Context, start: Scalar, stop: Scalar, step: Scalar) -> Expr:
    ratio = scalar(cx.run(operator.truediv, cx.run(operator.sub, stop, start), step))
    count = ops.apply("ceil", casts.cast(ratio, FLOAT).expr)
    cx.check(ops.le(count, MAX_LENGTH), ValueError, "arange: cannot compute length")
    return ops.cast(ops.maximum(count, 0), Type.I64)


@register(np.linspace)
def linspace(
    cx: Context,
    start: Value,
    stop: Value,
    num: Value = constant(50),
    endpoint: Value = YES,
    retstep: Value = NO,
    dtype: Value = NONE,
) -> Value:
    if not (arguments.is_number(start) and arguments.is_number(stop)):
        return call_library(cx, np.linspace, (start, stop, num, endpoint, retstep, dtype), {})
    ends = number(cx, start), number(cx, stop)
    exact = casts.common_type([*ends, python(Const(0.0, Type.F64))])
    wanted = dtype_of(cx, dtype) or exact
    first, last = (conversions.promote(cx, end, exact) for end in ends)
    (count,), closed = shape_of(cx, num), flag(cx, endpoint, "endpoint")
    gaps = poly.sub(count, int(closed))
    compute = partial(apply_ufunc, cx)
    span, parts = compute(np.subtract, last, first), python(ops.maximum(gaps, 1))
    step = compute(np.divide, span, parts)

    def element(index: Index) -> Scalar:
        place = casts.cast(numpy(index[0]), exact)
        # A step too small to represent is applied in two stages.
        tiny = compute(np.multiply, compute(np.divide, place, parts), span)
        value = compute(np.add, chosen(casts.truth(step), compute(np.multiply, place, step), tiny), first)
        value = chosen(ops.and_(ops.eq(index[0], gaps), ops.lt(0, gaps)), last, value) if closed else value
        return casts.cast(compute(np.floor, value) if wanted.kind in "iu" else value, wanted)

    values = tabulate(cx, (count,), element)
    if flag(cx, retstep, "retstep"):
        return Tuple((values, chosen(ops.lt(0, gaps), step, casts.cast(scalar(constant(np.nan)), exact))))
    return values


def _banded(cx: Context, test: str, rows: Value, columns: Value, k: Value, dtype: Value) -> View:
    shape, offset = shape_of(cx, Tuple((rows, rows if columns == NONE else columns))), arguments.offset(cx, k)
    wanted = dtype_of(cx, dtype) or FLOAT
    return tabulate(cx, shape, lambda i: casts.cast(numpy(ops.apply(test, i[1], poly.add(i[0], offset))), wanted))


@register(np.eye)
def _eye(cx: Context, N: Value, M: Value = NONE, k: Value = ZERO, dtype: Value = NONE) -> View:
    return _banded(cx, "eq", N, M, k, dtype)


@register(np.identity)
def _identity(cx: Context, n: Value, dtype: Value = NONE) -> View:
    return _eye(cx, n, dtype=dtype)


@register(np.tri)
def _tri(cx: Context, N: Value, M: Value = NONE, k: Value = ZERO, dtype: Value = NONE) -> View:
    return _banded(cx, "le", N, M, k, dtype)


def open_mesh(axes: list[View]) -> list[View]:
    """Each vector along an axis of its own."""
    return [shapes.with_new_axes(view, [j for j in range(len(axes)) if j != k]) for k, view in enumerate(axes)]


def _full_mesh(cx: Context, axes: list[View]) -> list[View]:
    shape = [view.shape[0] for view in axes]
    return [elementwise.stretch(cx, view, shape) for view in open_mesh(axes)]


@register(np.meshgrid)
def _meshgrid(cx: Context, *xi: Value, sparse: Value = NO, indexing: Value = Constant("xy")) -> Value:
    kind = cx.static(indexing, "`indexing`")
    if kind not in ("xy", "ij"):
        cx.fail(ValueError, "Valid values for `indexing` are 'xy' and 'ij'.")
    axes = [reshaping.flat(cx, as_array(cx, value)) for value in xi]
    grids = open_mesh(axes) if flag(cx, sparse, "sparse") else _full_mesh(cx, axes)
    if kind == "xy" and len(grids) > 1:
        grids = [shapes.swapaxes(cx, grid, ZERO, ONE) for grid in grids]
    return Tuple(tuple(elementwise.dense_copy(cx, grid) for grid in grids))


@register(np.indices)
def _indices(cx: Context, dimensions: Value, dtype: Value = NONE) -> View:
    axes = [arange(cx, python(length), dtype=dtype) for length in shape_of(cx, dimensions)]
    return as_array(cx, Tuple(tuple(_full_mesh(cx, axes))), dtype_of(cx, dtype) or INT)


@register(np.fromfunction)
def _fromfunction(cx: Context, function: Value, shape: Value, *, dtype: Value = Constant(FLOAT)) -> Value:
    axes = [arange(cx, python(length), dtype=dtype) for length in shape_of(cx, shape)]
    return cx.call(function, [elementwise.dense_copy(cx, grid) for grid in _full_mesh(cx, axes)])


@member(*(type(maker).__getitem__ for maker in (np.s_, np.r_, np.mgrid)))
def _grid(cx: Context, maker: Any, key: Value) -> Value:
    """`np.mgrid[...]` and `np.ogrid[...]`."""
    if maker is np.s_:
        return key
    if maker is np.r_ or maker is np.c_:
        return _joined_by(cx, maker, key.items if isinstance(key, Tuple) and key.cls is tuple else (key,))
    if maker is not np.mgrid and maker is not np.ogrid:
        cx.refuse(f"`{type(maker).__name__}` cannot be subscripted here", "use `np.concatenate` or `np.arange`")
    slices = [item for item in (key.items if isinstance(key, Tuple) else (key,)) if isinstance(item, Slice)]
    if isinstance(key, Slice) and not _counts_points(key):
        return _points(cx, key)
    if len(slices) != len(key.items if isinstance(key, Tuple) else slices):
        cx.fail(AttributeError, "a grid is made from slices")
    axes = [_grid_axis(cx, item) for item in slices]
    common = np.result_type(*(view.dtype for view in axes))
    axes = [elementwise.copy(cx, view, common) for view in axes]
    if isinstance(key, Slice):
        return axes[0]
    return Tuple(tuple(open_mesh(axes))) if maker is np.ogrid else as_array(cx, Tuple(tuple(_full_mesh(cx, axes))))


def _joined_by(cx: Context, maker: Any, keys: Sequence[Value]) -> Value:
    """`np.r_[...]` and `np.c_[...]`, in which Python's numbers are weak."""
    if any(isinstance(key, Constant) for key in keys):
        cx.refuse("`np.r_` and `np.c_` compile for numbers, slices and arrays only", "use `np.concatenate`")
    keys = [_points(cx, key) if isinstance(key, Slice) else key for key in keys]
    parts = [key if isinstance(key, Scalar) else as_array(cx, key) for key in keys]
    dtype = np.result_type(*(p.python_type(0) if isinstance(p, Scalar) and p.weak else p.dtype for p in parts))
    pieces = Tuple(tuple(_array(cx, part, Constant(dtype), copy=NONE, ndmin=ONE) for part in parts))
    if maker is np.c_ and any(isinstance(part, View) and part.rank > 2 for part in parts):
        cx.refuse("`np.c_` compiles for vectors and matrices only", "use `np.concatenate`")
    return cx.run(np.concatenate if maker is np.r_ else np.column_stack, pieces)


def _points(cx: Context, key: Slice) -> Value:
    start = ZERO if key.start == NONE else key.start
    if _counts_points(key):
        return linspace(cx, start, key.stop, cx.run(int, cx.run(abs, key.step)))
    return arange(cx, start, key.stop, key.step)


def _counts_points(key: Slice) -> bool:
    return isinstance(key.step, Scalar) and key.step.kind == "c"


def _grid_axis(cx: Context, key: Slice) -> View:
    start = number(cx, ZERO if key.start == NONE else key.start)
    stop, step = number(cx, key.stop), number(cx, ONE if key.step == NONE else key.step)
    if _counts_points(key):
        points = cx.run(int, cx.run(abs, step))
        step = scalar(
            cx.run(operator.truediv, cx.run(operator.sub, stop, start), cx.run(max, cx.run(operator.sub, points, 1), 1))
        )
    elif all(value.kind == "i" for value in (start, stop, step)):
        return arange(cx, start, stop, step)
    else:
        points = python(_steps_between(cx, start, stop, step))
    return array_from(cx, np.add, cx.run(np.multiply, arange(cx, points, dtype=Constant(FLOAT)), step), start)

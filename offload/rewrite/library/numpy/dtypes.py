"""Questions about dtypes, which are answered while compiling, and views of the same bytes as another dtype."""

from dataclasses import replace
from functools import partial
from numbers import Number
from typing import Any

import numpy as np

from offload.ir import ops, poly
from offload.ir.expr import Const
from offload.ir.types import MAX_LENGTH, Type, is_record, kind_of
from offload.rewrite.arrays import elementwise, memory_order
from offload.rewrite.containers import subscripts
from offload.rewrite.context import Context
from offload.rewrite.core import formats, views
from offload.rewrite.core.registry import register
from offload.rewrite.core.values import NONE, DType, Scalar, Slice, Tuple, Value, View, class_of, constant, python
from offload.rewrite.library.numpy import arguments, reshaping
from offload.rewrite.library.numpy.ufuncs import dtype_of
from offload.rewrite.scalars.arithmetic import scalar


def _ask(function: Any, cx: Context, *args: Value) -> Value:
    def sample(value: Value) -> Any:
        if isinstance(value, View):
            return np.zeros((1,) * value.rank, value.dtype)
        return value.sample if isinstance(value, Scalar) else cx.static(value, "a dtype")

    with cx.failing_on(TypeError, ValueError):
        return cx.inputs.fixed(function(*map(sample, args)))


for _function in (np.dtype, np.finfo, np.iinfo, np.result_type, np.promote_types, np.can_cast, np.issubdtype):
    register(_function)(partial(_ask, _function))


@register(np.isscalar)
def _is_scalar(cx: Context, element: Value) -> Value:
    cls = class_of(element)
    return constant(cls in np.ScalarType or issubclass(cls, np.generic | Number))


def _ask_of_array(function: Any, cx: Context, x: Value) -> Value:
    return _ask(function, cx, elementwise.as_array(cx, x) if elementwise.is_array_like(x) else x)


for _test in (np.iscomplexobj, np.isrealobj):
    register(_test)(partial(_ask_of_array, _test))


@register(np.size)
def _size(cx: Context, a: Value, axis: Value = NONE) -> Value:
    view = elementwise.as_array(cx, a)
    return python(poly.product(*(view.shape[k] for k in arguments.axes_of(cx, axis, view.rank))))


@register(method="item")
def _item(cx: Context, a: Value, *index: Value) -> Value:
    if index:
        key = index[0] if len(index) == 1 else Tuple(index)
        a = subscripts.get_item(cx, a if isinstance(key, Tuple) else reshaping.flat(cx, arguments.numbers(cx, a)), key)
    if isinstance(a, View):
        cx.check(ops.eq(a.size, 1), ValueError, "can only convert an array of size 1 to a Python scalar")
        a = views.load(cx, arguments.numbers(cx, a), (ops.ZERO,) * a.rank)
    if scalar(a).kind in "SU":
        return subscripts.get_item(cx, a, Slice())
    return cx.run({"b": bool, "f": float, "c": complex}.get(scalar(a).kind, int), a)


@register(method="view")
def _view(cx: Context, a: Value, dtype: Value = NONE) -> Value:
    assert isinstance(a, Scalar | View)
    wanted = dtype_of(cx, dtype) or a.dtype
    if wanted == a.dtype:
        return replace(a)  # another object
    if isinstance(a, View) and wanted.kind != "b":
        return _reinterpreted(cx, a, wanted)
    if isinstance(a, View) or wanted.itemsize != a.dtype.itemsize or {kind_of(wanted), a.kind} - set("iufmM"):
        cause = "`view` compiles only to a type other than bool, and for one number only to a real type of its size"
        cx.refuse(cause, "make the view outside the section and pass it in")
    word = ops.bitcast(formats.encoded(a.expr, a.dtype), Type.stored(wanted))
    return Scalar((formats.decoded(word, wanted),), formats.native(wanted))


def _reinterpreted(cx: Context, view: View, dtype: DType) -> View:
    """The same bytes. If the size of an element changes, so does the length of the last axis."""
    old, new, type, array = view.dtype.itemsize, dtype.itemsize, Type.stored(dtype), view.flatten()
    packed = array.packed or is_record(dtype) or array.unit % type.size != 0
    unit = 1 if packed else type.size
    offset, *strides = (poly.mul(n, array.unit // unit) for n in (array.offset, *array.strides[: view.rank]))
    shape = list(view.shape)
    if old != new:
        if not view.rank or (new < old and old % new):
            cx.fail(ValueError, f"a {view.rank}-d array of {view.dtype} cannot be viewed as {dtype}")
        memory_order.show(cx, view)
        is_dense = ops.or_(ops.eq(poly.mul(strides[-1], unit), old), ops.eq(shape[-1], 1), ops.eq(view.size, 0))
        cx.check(is_dense, ValueError, "To change to a dtype of a different size, the last axis must be contiguous")
        size = poly.mul(shape[-1], old)
        cx.check(ops.eq(ops.mod(size, new), 0), ValueError, f"{{}} bytes are no whole number of {new}", size)
        shape[-1], strides[-1] = ops.minimum(ops.floordiv(size, new), MAX_LENGTH), Const(new // unit)
    if dtype.kind == "c" or is_record(dtype):
        shape, strides = [*shape, Const(new // unit)], [*strides, ops.ONE]
    array = replace(array, type=type, dtype=dtype, offset=offset, shape=tuple(shape), strides=tuple(strides))
    return View.of(replace(array, packed=packed), view.writable)

"""Questions about dtypes, which are answered while compiling, and views of the same bytes as another dtype."""

from dataclasses import replace
from functools import partial
from numbers import Number
from typing import Any

import numpy as np

from offload.ir import ops, poly
from offload.ir.types import Type
from offload.rewrite.arrays import elementwise
from offload.rewrite.containers import subscripts
from offload.rewrite.context import Context
from offload.rewrite.core import views
from offload.rewrite.core.registry import register
from offload.rewrite.core.values import NONE, Scalar, Tuple, Value, View, class_of, constant, numpy, python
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
    return cx.run({"b": bool, "f": float, "c": complex}.get(scalar(a).kind, int), a)


@register(method="view")
def _view(cx: Context, a: Value, dtype: Value = NONE) -> Value:
    assert isinstance(a, Scalar | View)
    wanted = dtype_of(cx, dtype) or a.dtype
    if wanted == a.dtype:
        return replace(a)  # another object
    if wanted.itemsize != a.dtype.itemsize or {wanted.kind, a.dtype.kind} - set("iuf"):
        cause = "`view` compiles only from one integer or float type to another of the same size"
        cx.refuse(cause, "make the view outside the section and pass it in")
    if isinstance(a, Scalar):
        return numpy(ops.bitcast(a.expr, Type.of(wanted)))
    return View.of(replace(a.flatten(), type=Type.of(wanted), dtype=wanted), a.writable)

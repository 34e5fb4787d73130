"""The ufuncs as functions of arrays."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from offload.ir import ops
from offload.rewrite.arrays import elementwise, memory_order
from offload.rewrite.context import Context
from offload.rewrite.core import casts, conversions, views
from offload.rewrite.core.formats import NeedsNumPy
from offload.rewrite.core.registry import attribute, member, register
from offload.rewrite.core.values import (
    FLOAT,
    NONE,
    Constant,
    DType,
    Scalar,
    Tuple,
    Value,
    View,
    constant,
    is_supported,
    python,
)
from offload.rewrite.scalars import prelude
from offload.rewrite.scalars.arithmetic import UFUNCS, apply_ufunc, loop_types, scalar


def dtype_of(cx: Context, value: Value) -> DType | None:
    """A `dtype` argument."""
    if value == NONE:
        return None
    with cx.failing_on(TypeError):
        dtype: DType = np.dtype(cx.static(value, "`dtype`"))
    if dtype.kind in "SU" and not dtype.itemsize:
        raise NeedsNumPy("text whose width the data decide")
    if not is_supported(dtype):
        cx.refuse(f"dtype {dtype} cannot be compiled", "use a type of numbers, of times or of fixed-width text")
    return dtype


def call_ufunc(
    ufunc: np.ufunc,
    cx: Context,
    *args: Value,
    out: Value = NONE,
    where: Value = NONE,
    dtype: Value = NONE,
    casting: Value = Constant("same_kind"),
) -> Value:
    apply = partial(apply_ufunc, cx, ufunc, dtype=dtype_of(cx, dtype))
    return map_elements(cx, ufunc, apply, *args, out=out, where=where, casting=casting)


def map_elements(
    cx: Context,
    ufunc: np.ufunc,
    apply: Callable[..., Scalar],
    *args: Value,
    out: Value = NONE,
    where: Value = NONE,
    casting: Value = Constant("same_kind"),
) -> Value:
    """A call of a ufunc that `apply` works out for numbers."""
    operands, out = args[: ufunc.nin], (args[ufunc.nin :] or (out,))[0]
    if len(operands) < ufunc.nin:
        cx.fail(TypeError, f"{ufunc.__name__}() takes {ufunc.nin} operands")
    target = out.items[0] if isinstance(out, Tuple) else out
    if target == NONE:
        if where != NONE:
            cx.refuse("`where=` without `out=` leaves elements undefined", "pass `out=`, or use `np.where`")
        return elementwise.elementwise(cx, apply, *operands)
    if not isinstance(target, View):
        cx.fail(TypeError, "return arrays must be of ArrayType")
    rule = cx.static(casting, "`casting`")

    def converted(*values: Value) -> Scalar:
        result = apply(*values)
        if not np.can_cast(result.dtype, target.dtype, rule):
            cx.fail(TypeError, f"Cannot cast ufunc {ufunc.__name__!r} output from {result.dtype} to {target.dtype}")
        return casts.cast(result, target.dtype)

    def masked(old: Scalar, mask: Scalar, *values: Value) -> Scalar:
        return scalar(cx.branch(casts.truth(mask), lambda: converted(*values), lambda: old))

    if where == NONE:
        elementwise.update(cx, target, converted, *operands)
    else:
        elementwise.update(cx, target, masked, target, where, *operands)
    return target


for _ufunc in UFUNCS:
    register(_ufunc)(partial(call_ufunc, _ufunc))


@register(method="conj")
@register(method="conjugate")
def _conjugate(cx: Context, a: Scalar | View, out: Value = NONE, /) -> Value:
    """Unlike the function, the method gives a real array itself."""
    if a.dtype.kind not in "biuf":
        return call_ufunc(np.conjugate, cx, a, out)
    if out != NONE:
        cx.run(np.copyto, out, a)
    return a if out == NONE else out


@register(np.divmod)
def _divmod(cx: Context, a: Value, b: Value, first: Value = NONE, second: Value = NONE, /, out: Value = NONE) -> Value:
    results = cx.run(np.floor_divide, a, b), cx.run(np.remainder, a, b)
    targets = out.items if isinstance(out, Tuple) else (first, second)
    return Tuple(tuple(x if to == NONE else cx.run(np.positive, x, out=to) for x, to in zip(results, targets)))


def _as_floats(cx: Context, x: Value) -> Value:
    """In the type that `modf` and `frexp` work in, which is that of `np.fabs`."""
    return elementwise.elementwise(cx, lambda x: casts.cast(x, loop_types(cx, np.fabs, (x,), None)[0]), x)


@register(np.modf)
def _modf(cx: Context, x: Value) -> Value:
    whole = cx.run(np.trunc, _as_floats(cx, x))

    def fraction(x: Scalar, whole: Scalar) -> Scalar:
        x = casts.cast(x, whole.dtype)
        rest = ops.select(conversions.is_infinite(x.expr), 0, ops.sub(x.expr, whole.expr))
        return Scalar((ops.apply("copysign", rest, x.expr),), whole.dtype)

    return Tuple((elementwise.elementwise(cx, fraction, x, whole), whole))


@register(np.frexp)
def _frexp(cx: Context, x: Value) -> Value:
    def part(k: int, x: Scalar) -> Scalar:
        pair = cx.run(prelude.frexp, casts.cast(x, FLOAT))
        assert isinstance(pair, Tuple)
        return casts.cast(scalar(pair.items[k]), np.dtype("int32") if k else x.dtype)

    return Tuple(tuple(elementwise.elementwise(cx, partial(part, k), _as_floats(cx, x)) for k in (0, 1)))


@member(np.generic)
def construct(kind: type, cx: Context, value: Value = python(0)) -> Value:
    """`np.float32(value)` and its like."""
    dtype: DType = np.dtype(kind)
    if elementwise.is_array_like(value):
        view = elementwise.as_array(cx, value, dtype)
        return views.element(cx, view if view.dtype == dtype else elementwise.copy(cx, view, dtype))
    if isinstance(value, Constant) and isinstance(value.value, str):
        return cx.inputs.fixed(kind(value.value))
    return conversions.construct(cx, value, dtype)


for _code in "?bhilqBHILQefdFD":
    register(np.dtype(_code).type)(partial(construct, np.dtype(_code).type))


def _time(kind: type, cx: Context, value: Value, unit: Value = NONE) -> Value:
    """`np.datetime64(value, unit)` or `np.timedelta64(value, unit)`."""
    units = [] if unit == NONE else [cx.static(unit, "the unit")]
    with cx.failing_on(TypeError, ValueError):
        if not isinstance(value, Scalar):
            return (
                constant(kind(cx.static(value, "a time")))
                if not units
                else constant(kind(cx.static(value, "a time"), *units))
            )
        return casts.cast(value, kind(value.sample, *units).dtype)


for _kind in (np.datetime64, np.timedelta64):
    register(_kind)(partial(_time, _kind))


def _part(part: int, cx: Context, value: Value) -> Value:
    if isinstance(value, Scalar) and value.kind not in "SU":
        parts = (*value.parts, ops.cast(ops.ZERO, value.expr.type))
        return Scalar((parts[part],), value.expr.type.dtype if value.kind == "c" else value.dtype, value.weak)
    view = elementwise.as_array(cx, value)
    if view.dtype.kind == "c":
        return views.complex_part(view, part)
    if not part:
        return view
    made = memory_order.allocate(cx, view.dtype, view.shape, lambda case: case.fortran_or_c(view))
    elementwise.fill(cx, made, python(0))
    return replace(made, writable=ops.FALSE)


register(np.real)(attribute("real")(partial(_part, 0)))
register(np.imag)(attribute("imag")(partial(_part, 1)))


def _described(describe: Callable[[View], Any]) -> Callable[[Context, Value], Value]:
    def entry(cx: Context, value: Value) -> Value:
        with cx.collecting(cx.body if elementwise.is_array_like(value) else []):
            found = describe(elementwise.as_array(cx, value))
        return found if isinstance(found, Value) else python(found)

    return entry


register(np.shape)(attribute("shape")(_described(lambda view: Tuple(tuple(map(python, view.shape))))))
register(np.ndim)(attribute("ndim")(_described(lambda view: view.rank)))
attribute("size")(_described(lambda view: view.size))
attribute("dtype")(_described(lambda view: Constant(view.dtype)))
attribute("itemsize")(_described(lambda view: view.dtype.itemsize))
attribute("nbytes")(_described(lambda view: ops.mul(view.size, view.dtype.itemsize)))

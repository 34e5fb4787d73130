"""Choosing between elements: `where`, `clip` and the triangles of a matrix."""

from functools import partial

import numpy as np

from offload.ir import nodes as ir
from offload.ir import ops, poly
from offload.ir.expr import Expr
from offload.ir.types import Type
from offload.rewrite.arrays import elementwise
from offload.rewrite.arrays.elementwise import Index
from offload.rewrite.context import Context
from offload.rewrite.core import casts, conversions, views
from offload.rewrite.core.registry import register
from offload.rewrite.core.values import BOOL, NONE, Scalar, Value, View, python
from offload.rewrite.library.numpy import arguments, masks, shapes
from offload.rewrite.library.numpy.arguments import ZERO, numbers
from offload.rewrite.scalars.arithmetic import apply_ufunc, scalar


def chosen(condition: Expr, if_true: Scalar, if_false: Scalar) -> Scalar:
    """One of two numbers of the same dtype."""
    return Scalar(tuple(map(partial(ops.select, condition), if_true.parts, if_false.parts)), if_true.dtype)


@register(np.where)
def _where(cx: Context, condition: Value, x: Value = NONE, y: Value = NONE, /) -> Value:
    if x == NONE and y == NONE:
        return masks.nonzero(cx, condition)
    if NONE in (x, y):
        cx.fail(ValueError, "either both or neither of x and y should be given")

    def choose(test: Scalar, *sides: Scalar) -> Scalar:
        dtype = casts.common_type(sides)
        return chosen(casts.truth(test), *(casts.cast(side, dtype) for side in sides))

    operands = (value if isinstance(value, Scalar) else numbers(cx, value) for value in (condition, x, y))
    return elementwise.as_array(cx, elementwise.elementwise(cx, choose, *operands))


@register(np.clip, method="clip")
def _clip(
    cx: Context,
    a: Value,
    a_min: Value = NONE,
    a_max: Value = NONE,
    out: Value = NONE,
    *,
    min: Value = NONE,
    max: Value = NONE,
) -> Value:
    limits = {np.maximum: a_min if min == NONE else min, np.minimum: a_max if max == NONE else max}
    limits = {ufunc: limit for ufunc, limit in limits.items() if limit != NONE}
    # Between two numbers, NumPy leaves a zero its sign; else it takes that of the limit.
    keeps_ties = len(limits) == 2 and all(map(arguments.is_number, limits.values()))

    def clip(x: Scalar, *bounds: Scalar) -> Scalar:
        x = casts.cast(x, casts.common_type([casts.cast(x, x.dtype), *bounds]))
        for ufunc, bound in zip(limits, bounds):
            if x.kind in "iu" and bound.weak and bound.kind == "i":
                # A Python int beyond the dtype's range is no limit at all.
                type = x.expr.type
                low, high = (
                    ops.maximum(bound.expr, type.low),
                    ops.minimum(bound.expr, (type if type.bits < 64 else Type.I64).high),
                )
                bound = python(low if ufunc is np.maximum else high)
            x = apply_ufunc(cx, ufunc, *((bound, x) if keeps_ties else (x, bound)))
        return x

    result = elementwise.elementwise(cx, clip, a, *limits.values())
    return result if out == NONE else cx.run(np.positive, result, out=out)


@register(np.copyto)
def _copyto(cx: Context, dst: Value, src: Value, casting: Value = arguments.SAME_KIND, where: Value = NONE) -> Value:
    if not isinstance(dst, View):
        cx.fail(TypeError, "copyto() argument 1 must be a numpy.ndarray")
    views.check_writable(cx, dst)
    source = src if isinstance(src, Scalar) else numbers(cx, src)
    dtype = source.dtype
    if isinstance(source, Scalar) and source.weak:
        dtype = np.result_type(source.python_type(0), dst.dtype)
        source = conversions.promote(cx, source, dtype)
    arguments.check_cast(cx, dtype, dst.dtype, casting)
    source = elementwise.copy(cx, numbers(cx, source), dst.dtype)
    elementwise.assign(cx, dst, source if where == NONE else _where(cx, where, source, dst))
    return NONE


def _triangle(lower: bool, cx: Context, m: Value, k: Value = ZERO) -> View:
    view, offset = numbers(cx, m), arguments.offset(cx, k)
    if not view.rank:
        cx.fail(TypeError, "a triangle needs an array of at least one dimension")
    if view.rank == 1:
        view = elementwise.stretch(cx, shapes.with_rank(view, 2), view.shape * 2)

    def element(index: Index) -> Scalar:
        inside = (ops.le if lower else ops.ge)(index[-1], poly.add(index[-2], offset))
        return chosen(inside, views.load(cx, view, index), casts.cast(scalar(ZERO), view.dtype))

    # NumPy chooses by a mask, which is a matrix in C order.
    mask = elementwise.stretch(cx, View.of(ir.Array.fresh("mask", BOOL, view.shape[-2:])), view.shape)
    return elementwise.tabulate_by(cx, view.shape, element, lambda case: case.iterated(mask, view))


register(np.tril)(partial(_triangle, True))
register(np.triu)(partial(_triangle, False))

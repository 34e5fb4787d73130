"""Functions of neighbouring elements. One expression serves the borders too, so it fuses; `interior` peels them."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from offload.ir import ops, poly
from offload.ir.expr import Expr
from offload.rewrite.arrays.elementwise import Index, tabulate_by
from offload.rewrite.context import Context
from offload.rewrite.core import casts, views
from offload.rewrite.core.registry import register
from offload.rewrite.core.values import NONE, Scalar, Tuple, Value, View, constant
from offload.rewrite.library.numpy import arguments
from offload.rewrite.library.numpy.arguments import changed
from offload.rewrite.library.numpy.nodes import call_library
from offload.rewrite.scalars.arithmetic import apply_ufunc, scalar

PAD_MODES = "edge", "wrap", "reflect", "symmetric"


def _clamped(place: Expr, length: Expr) -> Expr:
    return ops.minimum(ops.maximum(place, 0), poly.sub(length, 1))


def _source(mode: str, place: Expr, length: Expr) -> Expr:
    """Which element stands at a place that may be beyond the ends."""
    if mode == "edge":
        return _clamped(place, length)
    period = length if mode == "wrap" else poly.sub(poly.mul(2, length), 2 * (mode == "reflect"))
    phase = ops.mod(place, ops.maximum(period, 1))
    beyond = phase if mode == "wrap" else ops.minimum(phase, poly.sub(poly.sub(period, int(mode != "reflect")), phase))
    return ops.select(ops.and_(ops.le(0, place), ops.lt(place, length)), place, beyond)


def padded(cx: Context, view: View, before: Sequence[Expr], shape: Sequence[Expr], mode: str) -> View:
    for old, new in zip(view.shape, shape):
        cx.check(ops.or_(ops.lt(0, old), ops.eq(new, 0)), ValueError, f"can't extend an empty axis in mode {mode!r}")

    def element(index: Index) -> Scalar:
        return views.load(cx, view, tuple(map(partial(_source, mode), map(poly.sub, index, before), view.shape)))

    return tabulate_by(cx, shape, element, lambda case: case.fortran_or_c(view))


@register(np.gradient)
def _gradient(cx: Context, f: Value, *spacings: Value, axis: Value = NONE, **options: Value) -> Value:
    are_numbers = all(isinstance(step, Scalar) and step.kind in "iuf" for step in spacings)
    if options or not (are_numbers and isinstance(f, View) and f.rank and f.dtype.kind in "iuf"):
        return call_library(cx, np.gradient, (f, *spacings), {"axis": axis, **options})
    axes = arguments.axes_of(cx, axis, f.rank)
    steps = spacings if len(spacings) > 1 else (spacings or (constant(1.0),)) * len(axes)
    if len(steps) != len(axes):
        cx.fail(TypeError, "invalid number of arguments")
    slopes = tuple(_slope(cx, f, scalar(step), along) for step, along in zip(steps, axes))
    return slopes[0] if len(slopes) == 1 else Tuple(slopes)


def _slope(cx: Context, f: View, step: Scalar, axis: int) -> View:
    last, dtype = poly.sub(f.shape[axis], 1), f.dtype if f.dtype.kind == "f" else np.dtype(float)
    cx.check(ops.lt(0, last), ValueError, "Shape of array too small to calculate a numerical gradient")
    twice = apply_ufunc(cx, np.multiply, constant(2.0), step)
    wide = dtype if step.weak else np.result_type(dtype, twice.dtype)

    def element(index: Index) -> Scalar:
        i = index[axis]
        ends = ops.minimum(poly.add(i, 1), last), ops.maximum(poly.sub(i, 1), 0)
        rise = apply_ufunc(cx, np.subtract, *(views.load(cx, f, changed(index, axis, k)) for k in ends), dtype=dtype)
        run = ops.select(ops.and_(ops.lt(0, i), ops.lt(i, last)), *(casts.cast(h, wide).expr for h in (twice, step)))
        return casts.cast(apply_ufunc(cx, np.divide, rise, Scalar((run,), wide)), dtype)

    return tabulate_by(cx, f.shape, element, lambda case: case.kept(f))

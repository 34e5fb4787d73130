"""`bincount` and `histogram`."""

from typing import Any

import numpy as np

from offload.ir import nodes as ir
from offload.ir import ops, poly
from offload.ir.expr import Expr
from offload.ir.types import MAX_LENGTH, Type
from offload.rewrite.arrays import elementwise
from offload.rewrite.arrays.elementwise import Index
from offload.rewrite.context import Context
from offload.rewrite.core import casts, conversions, views
from offload.rewrite.core.registry import register
from offload.rewrite.core.values import (
    FLOAT,
    INT,
    NONE,
    Constant,
    DType,
    Scalar,
    Tuple,
    Value,
    View,
    constant,
    numpy,
    python,
)
from offload.rewrite.library.numpy import arguments, shapes
from offload.rewrite.library.numpy.arguments import NO, ONE, ZERO, array_from, common_length, is_number, numbers
from offload.rewrite.library.numpy.creation import filled
from offload.rewrite.library.numpy.nodes import call_library
from offload.rewrite.library.numpy.reductions import combined
from offload.rewrite.scalars.arithmetic import apply_ufunc, scalar


def _tally(cx: Context, bins: View, length: Expr, weights: View | None, dtype: DType) -> View:
    """For bins that are known to lie below `length`."""
    totals = filled(cx, (length,), dtype, ZERO)
    for ours, theirs in zip(bins.shape, weights.shape if weights else ()):
        common_length(cx, ours, theirs, "there are {} values along an axis, but {} weights")
    if weights and weights.rank != bins.rank:
        cx.fail(ValueError, "weights should have the same shape as the values")

    def add(index: Index) -> None:
        place = casts.cast(views.load(cx, bins, index), INT).parts
        weight = casts.cast(views.load(cx, weights, index) if weights else scalar(ONE), dtype)
        views.store(cx, totals, place, combined(cx, "add", views.load(cx, totals, place), weight))

    cx.nest(bins.shape, add, ir.Order.SEQUENTIAL, reorder=True)
    return totals


@register(np.bincount)
def _bincount(cx: Context, x: Value, /, weights: Value = NONE, minlength: Value = ZERO) -> View:
    bins, amounts = numbers(cx, x), None if weights == NONE else numbers(cx, weights)
    if bins.rank != 1:
        cx.fail(ValueError, "bincount needs an array of one dimension")
    if bins.dtype.kind not in "biu" or (amounts and amounts.dtype.kind == "c"):
        cx.fail(TypeError, "bincount needs integers, and real weights")
    bins, (least,) = elementwise.copy(cx, bins, INT), arguments.shape_of(cx, minlength)
    smallest, largest = (scalar(cx.run(f, bins, initial=constant(k))).expr for f, k in ((np.min, 0), (np.max, -1)))
    cx.check(ops.le(0, smallest), ValueError, "'list' argument must have no negative elements")
    (needed,) = views.checked_shape(cx, [ops.add(ops.minimum(largest, MAX_LENGTH), 1)])
    return _tally(cx, bins, cx.let("bins", ops.maximum(needed, least)), amounts, FLOAT if amounts else INT)


@register(np.histogram)
def _histogram(
    cx: Context, a: Value, bins: Value = constant(10), range: Value = NONE, density: Value = NO, weights: Value = NONE
) -> Value:
    values, amounts = numbers(cx, a), None if weights == NONE else numbers(cx, weights)
    if isinstance(bins, Constant) or values.dtype.kind == "c":
        return call_library(cx, np.histogram, (values, bins, range, density, weights), {})
    if values.dtype.kind == "b":
        values = elementwise.copy(cx, values, np.dtype("uint8"))
    if is_number(bins):
        edges, locate = array_from(cx, _even_edges, values, python(conversions.to_index(cx, bins)), range), _even_bin
    else:
        edges, locate = array_from(cx, _given_edges, numbers(cx, bins)), _searched_bin
    count = ops.maximum(poly.sub(edges.shape[0], 1), 0)
    cx.check(ops.lt(1, edges.shape[0]), ValueError, "a histogram needs at least two edges")

    def bin_of(x: Scalar) -> Scalar:
        first, last = _edge(cx, edges, ops.ZERO), _edge(cx, edges, count)
        inside = ops.and_(_is_below(cx, first, x, np.less_equal), _is_below(cx, x, last, np.less_equal))
        return numpy(ops.select(inside, locate(cx, x, edges, count), count))

    # One more bin takes what falls outside.
    dtype = amounts.dtype if amounts else INT
    found = numbers(cx, elementwise.elementwise(cx, bin_of, values))
    totals = _tally(cx, found, poly.add(count, 1), amounts, np.result_type(dtype, FLOAT if dtype.kind in "fc" else INT))
    totals = elementwise.copy(cx, shapes.window(totals, 0, ops.ZERO, count), dtype)
    return Tuple((cx.run(_density, totals, edges) if arguments.flag(cx, density, "density") else totals, edges))


def _even_edges(values: Any, count: int, limits: Any) -> Any:
    if count < 1:
        raise ValueError("`bins` must be positive, when an integer")
    if limits is not None:
        first, last = limits
    elif values.size == 0:
        first, last = 0, 1
    else:
        first, last = values.min(), values.max()
    if first > last or not (np.isfinite(first) and np.isfinite(last)):
        raise ValueError("the range of a histogram must be finite, and must not decrease")
    slack = 0.5 if first == last else 0.0
    return np.linspace(first - slack, last + slack, count + 1, dtype=((values * 1.0 + first) + last).dtype)


def _given_edges(edges: Any) -> Any:
    if edges.ndim != 1 or np.any(edges[:-1] > edges[1:]):
        raise ValueError("`bins` must be 1d and increase monotonically, when an array")
    return edges


def _density(totals: Any, edges: Any) -> Any:
    return totals / np.diff(edges).astype(np.float64) / totals.sum()


def _edge(cx: Context, edges: View, k: Expr) -> Scalar:
    return views.load(cx, edges, (k,))


def _is_below(cx: Context, x: Scalar, y: Scalar, ufunc: np.ufunc = np.less) -> Expr:
    return apply_ufunc(cx, ufunc, x, y).expr


def _even_bin(cx: Context, x: Scalar, edges: View, count: Expr) -> Expr:
    """Estimate by scaling, then correct by one where rounding has crossed an edge."""
    x = casts.cast(x, edges.dtype)
    first, last, here = (casts.cast(v, FLOAT).expr for v in (_edge(cx, edges, ops.ZERO), _edge(cx, edges, count), x))
    scaled = ops.mul(ops.sub(here, first), ops.div(ops.cast(count, Type.F64), ops.sub(last, first)))
    top = poly.sub(count, 1)
    guess = cx.let("bin", ops.minimum(ops.maximum(ops.cast(scaled, Type.I64), 0), top))
    early = _is_below(cx, x, _edge(cx, edges, guess))
    late = ops.and_(_is_below(cx, _edge(cx, edges, poly.add(guess, 1)), x, np.less_equal), ops.lt(guess, top))
    return ops.select(early, poly.sub(guess, 1), ops.select(late, poly.add(guess, 1), guess))


def _searched_bin(cx: Context, x: Scalar, edges: View, count: Expr) -> Expr:
    """Bisect for the last bin whose left edge is not above x."""

    def halve(_: Expr, held: tuple[Expr, ...]) -> tuple[Expr, ...]:
        low, step = held
        probe = ops.minimum(ops.add(low, step), poly.sub(count, 1))
        return ops.select(_is_below(cx, _edge(cx, edges, probe), x, np.less_equal), probe, low), ops.apply(
            "shr", step, 1
        )

    bits = ops.bit_length(count)
    return cx.loop(ops.ZERO, bits, halve, (ops.ZERO, ops.apply("shl", ops.ONE, ops.sub(bits, 1))), ir.Order.SEQUENTIAL)[
        0
    ]

"""Products of vectors and matrices, and norms. They are loops, except for large products of float matrices."""

from typing import Any

import numpy as np

from offload.ir import nodes as ir
from offload.ir import ops, poly
from offload.ir.blas import BLAS
from offload.ir.expr import Expr
from offload.ir.types import is_half, is_plain
from offload.rewrite.arrays import elementwise, memory_order
from offload.rewrite.arrays.elementwise import Index
from offload.rewrite.context import Context
from offload.rewrite.core import strides, views
from offload.rewrite.core.registry import register
from offload.rewrite.core.values import FLOAT, NONE, Scalar, Value, View, constant
from offload.rewrite.library.numpy import arguments, reductions, reshaping, shapes, ufunc_methods
from offload.rewrite.library.numpy.arguments import NO, ONE, ZERO, array_from, common_length, numbers
from offload.rewrite.library.numpy.nodes import call_library

# BLAS pays for its call from this many multiply-adds in all, if no side of the matrices is shorter than this.
_LEAST_WORK = 2**18
_SHORTEST_SIDE = 8
_TARGETS_WITH_BLAS = ("cpu", "cuda")


@register(np.matmul, np.linalg.matmul)
def _matmul(cx: Context, x1: Value, x2: Value, /, out: Value = NONE) -> Value:
    return _product(cx, numbers(cx, x1), numbers(cx, x2), out, keeps_order=True)


def _product(cx: Context, a: View, b: View, out: Value = NONE, keeps_order: bool = False) -> Value:
    """With `keeps_order`, a stack of results lies in memory as the stacks of operands do."""
    if not a.rank or not b.rank:
        cx.fail(ValueError, "matmul: an input operand does not have enough dimensions")
    if not (is_plain(a.dtype) and is_plain(b.dtype)):
        return _widened_product(cx, a, b, out, keeps_order)
    a, b = _with_known_side(cx, a, a.rank - 2), _with_known_side(cx, b, b.rank - 1)
    left, right = shapes.with_rank(a, 2), b if b.rank > 1 else shapes.with_new_axes(b, [1])
    depth = common_length(cx, left.shape[-1], right.shape[-2], "matmul: the inner dimensions {} and {} differ")
    batch = elementwise.broadcast_shapes(cx, left.shape[:-2], right.shape[:-2])
    shape = (*batch, *a.shape[-2:-1], *right.shape[-1:][: b.rank - 1])
    rows, columns = (elementwise.stretch(cx, side, (*batch, *side.shape[-2:])) for side in (left, right))

    def order(case: memory_order.Case) -> strides.Order:
        stacks = (views.permute(side, range(len(batch))) for side in (rows, columns))
        return [*case.iterated(*stacks), *range(len(batch), len(shape))] if keeps_order else range(len(shape))

    result = memory_order.allocate(cx, np.result_type(a.dtype, b.dtype), shape, order)
    missing = [len(batch)] * (a.rank == 1) + [len(batch) + 1] * (b.rank == 1)

    def with_loops() -> None:
        _multiply(cx, rows, columns, shapes.with_new_axes(result, missing), depth)

    def with_blas() -> None:
        cx.emit(ir.Host(BLAS, (a.flatten(), b.flatten(), result.flatten()), writes=(result.flatten(),)))

    has_blas = cx.scope.target in _TARGETS_WITH_BLAS and not cx.scope.standalone
    if missing or result.dtype.kind not in "fc" or cx.scope.parallel_depth or not has_blas:
        with_loops()
    else:
        # Where the arguments settle the size, a small product leaves no call behind to keep its loop in order.
        cx.branch(arguments.settled(cx, _is_small(shape, depth)), with_loops, with_blas)
    return arguments.deliver(cx, result, out)


def _widened_product(cx: Context, a: View, b: View, out: Value, is_matmul: bool) -> Value:
    """Halves are summed in float32 and rounded once, except that `@` of bfloat16 gives the float32."""
    with cx.failing_on(TypeError):
        dtype = (np.matmul if is_matmul else np.dot)(np.ones(1, a.dtype), np.ones(1, b.dtype)).dtype
    wide = np.dtype(np.float32) if is_half(dtype) else dtype
    a, b = (side if side.dtype == wide else elementwise.copy(cx, side, wide) for side in (a, b))
    result = numbers(cx, _product(cx, a, b, NONE, is_matmul))
    return arguments.deliver(cx, result if dtype == wide else elementwise.copy(cx, result, dtype), out)


def _with_known_side(cx: Context, side: View, axis: int) -> View:
    """A vector that is held as one row or column then fuses as a vector does."""
    is_vector = side.rank > 1 and cx.decide(ops.eq(side.shape[axis], 1))
    return shapes.window(side, axis, ops.ZERO, ops.ONE) if is_vector else side


def _is_small(shape: Index, depth: Expr) -> Expr:
    little = ops.lt(poly.product(*shape), ops.floordiv(_LEAST_WORK, ops.maximum(depth, 1)))
    return ops.or_(little, ops.lt(ops.minimum(ops.minimum(*shape[-2:]), depth), _SHORTEST_SIDE))


def _multiply(cx: Context, left: View, right: View, result: View, depth: Expr) -> None:
    def entry(index: Index) -> None:
        def pair(k: Index) -> tuple[Scalar, Scalar]:
            return views.load(cx, left, (*index[:-1], *k)), views.load(cx, right, (*index[:-2], *k, index[-1]))

        views.store(cx, result, index, reductions.sum_of_products(cx, result.dtype, (depth,), pair))

    cx.nest(result.shape, entry)


@register(np.dot, method="dot")
def _dot(cx: Context, a: Value, b: Value, out: Value = NONE) -> Value:
    left, right = numbers(cx, a), numbers(cx, b)
    if not left.rank or not right.rank:
        return arguments.deliver(cx, array_from(cx, np.multiply, left, right), out)
    if right.rank > 2 and left.rank > 1:
        # Each row of `left` meets the whole stack.
        rows = shapes.with_new_axes(left, range(left.rank - 1, left.rank + right.rank - 2))
        stacked = numbers(cx, _product(cx, rows, right))
        return arguments.deliver(cx, views.permute(stacked, [*range(stacked.rank - 2), stacked.rank - 1]), out)
    return _product(cx, left, right, out)


@register(np.vdot)
def _vdot(cx: Context, a: Value, b: Value, /) -> Value:
    left, right = (reshaping.flat(cx, numbers(cx, value)) for value in (a, b))
    return _product(cx, numbers(cx, cx.run(np.conjugate, left)) if left.dtype.kind == "c" else left, right)


@register(np.outer)
def _outer(cx: Context, a: Value, b: Value, out: Value = NONE) -> Value:
    left, right = (reshaping.flat(cx, numbers(cx, value)) for value in (a, b))
    return ufunc_methods.outer(np.multiply, cx, left, right, out=out)


@register(np.trace, method="trace")
def _trace(
    cx: Context, a: Value, offset: Value = ZERO, axis1: Value = ZERO, axis2: Value = ONE, dtype: Value = NONE
) -> Value:
    return reductions.reduce(np.add, cx, shapes.diagonal(cx, a, offset, axis1, axis2), constant(-1), dtype)


@register(np.linalg.norm)
def _norm(cx: Context, x: Value, ord: Value = NONE, axis: Value = NONE, keepdims: Value = NO) -> Value:
    view, order = numbers(cx, x), cx.static(ord, "`ord`")
    view = view if view.dtype.kind in "fc" else elementwise.copy(cx, view, FLOAT)
    count = len(arguments.axes_of(cx, axis, view.rank))
    if count not in (1, 2) and (axis != NONE or order is not None):
        cx.fail(ValueError, "Improper number of dimensions to norm.")
    if order is None or order == (2 if count == 1 else "fro"):
        squares = elementwise.elementwise(cx, reductions.squared_magnitude, view)
        return cx.run(np.sqrt, cx.run(np.sum, squares, axis, keepdims=keepdims))
    if count == 1 and not isinstance(order, str):
        return cx.run(_vector_norm, cx.run(np.abs, view), constant(order), axis, keepdims)
    if order in (1, -1, np.inf, -np.inf):
        return cx.run(
            _matrix_norm, cx.run(np.abs, view), constant(order), constant((0, 1)) if axis == NONE else axis, keepdims
        )
    return call_library(
        cx, np.linalg.norm, (view, constant(order), axis, constant(arguments.flag(cx, keepdims, "keepdims"))), {}
    )


def _vector_norm(sizes: Any, order: float, axis: Any, keepdims: bool) -> Any:
    if order == np.inf:
        return sizes.max(axis, keepdims=keepdims, initial=0)
    if order == -np.inf:
        return sizes.min(axis, keepdims=keepdims)
    if order == 0:
        return (sizes != 0).astype(sizes.dtype).sum(axis, keepdims=keepdims)
    if order == 1:
        return sizes.sum(axis, keepdims=keepdims)
    return (sizes**order).sum(axis, keepdims=keepdims) ** (1 / order)


def _matrix_norm(sizes: Any, order: float, axes: tuple[int, int], keepdims: bool) -> Any:
    totals = sizes.sum(axes[0] if abs(order) == 1 else axes[1], keepdims=True)
    return totals.max(axes, keepdims=keepdims, initial=0) if order > 0 else totals.min(axes, keepdims=keepdims)

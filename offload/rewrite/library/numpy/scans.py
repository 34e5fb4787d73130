"""Running sums and their like."""

import math
from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

from offload.ir import nodes as ir
from offload.ir import ops, poly
from offload.ir.expr import Const, Expr
from offload.rewrite.arrays import memory_order
from offload.rewrite.arrays.elementwise import Index, tabulate
from offload.rewrite.context import Context
from offload.rewrite.core import casts, views
from offload.rewrite.core.registry import register
from offload.rewrite.core.values import INT, NONE, DType, Scalar, Value, View, constant, numpy
from offload.rewrite.library.numpy import arguments, reshaping, shapes
from offload.rewrite.library.numpy.arguments import ZERO, axis_of, numbers
from offload.rewrite.library.numpy.reductions import accumulator_type, combined, fold, identity, operation
from offload.rewrite.scalars.arithmetic import apply_ufunc, scalar

# A vector is scanned in blocks of this length, all at once. Not a power of two, so that they spread over the cache.
_BLOCK = 4000
# A device's threads are many and slow, so exact scans take short blocks there.
_DEVICE_BLOCK = 60
_FEW_COUNTS = 2**15


def accumulate(
    ufunc: np.ufunc, cx: Context, array: Value, axis: Value = ZERO, dtype: Value = NONE, out: Value = NONE
) -> Value:
    view = numbers(cx, array)
    if not view.rank:
        cx.fail(TypeError, "cannot accumulate on a scalar")
    along = axis_of(cx, axis, view.rank)
    wanted = accumulator_type(cx, ufunc, view, dtype, out)
    result = memory_order.allocate(cx, wanted, view.shape, lambda case: case.iterated(view))
    source, target = shapes.to_back(view, [along]), shapes.to_back(result, [along])
    op = operation(ufunc, result.dtype)
    # A complex product has no exact identity: 1 times an infinity has a NaN in it.
    if op is None or (op == "mul" and result.dtype.kind == "c"):
        cx.nest(source.shape[:-1], lambda i: _scan_in_order(cx, ufunc, views.at(source, i), views.at(target, i)))
    elif view.rank == 1 and (op != "mul" or result.dtype.kind in "iu"):
        # A block of a float product could overflow where the running product does not.
        _scan_vector(cx, op, source, target)
    else:
        seed = _seed(op, result.dtype)
        cx.nest(source.shape[:-1], lambda i: _scan(cx, op, views.at(source, i), views.at(target, i), seed))
    return arguments.deliver(cx, result, out)


def _running(
    ufunc: np.ufunc, cx: Context, a: Value, axis: Value = NONE, dtype: Value = NONE, out: Value = NONE
) -> Value:
    view, along = reshaping.along(cx, numbers(cx, a), axis)
    return accumulate(ufunc, cx, view, constant(along), dtype, out)


register(np.cumsum, method="cumsum")(partial(_running, np.add))
register(np.cumprod, method="cumprod")(partial(_running, np.multiply))


def offsets(cx: Context, counts: View) -> tuple[View, Expr]:
    """Where each of a vector of counts starts if they are laid end to end, and their total."""
    (length,) = counts.shape
    starts = views.allocate(cx, INT, (poly.add(length, 1),))

    def step(k: Expr, held: tuple[Expr, ...]) -> Sequence[Expr]:
        count = casts.cast(views.load(cx, counts, (k,)), INT)
        views.store(cx, starts, (k,), numpy(held[0]))
        return (ops.add(held[0], count.expr),)

    def in_blocks() -> Scalar:
        views.store(cx, starts, (ops.ZERO,), identity("add", INT))
        _scan_vector(cx, "add", counts, shapes.window(starts, 0, ops.ONE, length))
        return views.load(cx, starts, (length,))

    # Counts are far fewer than what they count, so only a device gains by scanning them in blocks, and only many.
    few = ops.TRUE if cx.scope.target == "cpu" else ops.le(length, _FEW_COUNTS)
    total = cx.branch(few, lambda: numpy(*cx.loop(ops.ZERO, length, step, (ops.ZERO,), ir.Order.SEQUENTIAL)), in_blocks)
    return shapes.window(starts, 0, ops.ZERO, length), scalar(total).expr


def _seed(op: str, dtype: DType) -> Scalar:
    """A running sum starts with its first term, so the seed must keep the sign of a zero."""
    seed = identity(op, dtype)
    return (
        Scalar(tuple(ops.apply("neg", part) for part in seed.parts), dtype)
        if op == "add" and dtype.kind in "fc"
        else seed
    )


def _scan(cx: Context, op: str, source: View, target: View, seed: Scalar) -> None:
    def step(k: Expr, held: tuple[Expr, ...]) -> Sequence[Expr]:
        value = casts.cast(views.load(cx, source, (k,)), seed.dtype)
        value = combined(cx, op, Scalar(held, seed.dtype), value)
        views.store(cx, target, (k,), value)
        return value.parts

    cx.loop(ops.ZERO, source.shape[0], step, seed.parts, ir.Order.SEQUENTIAL)


def _scan_vector(cx: Context, op: str, source: View, target: View) -> None:
    """Total each block but the last, scan those totals, and scan each block from the total before it."""
    seed, (length,) = _seed(op, target.dtype), source.shape
    if cx.scope.parallel_depth or length.high <= _BLOCK:
        _scan(cx, op, source, target, seed)
        return
    if op == "add" and target.dtype.kind in "fc":
        _sum_floats(cx, source, target)
        return
    size = _DEVICE_BLOCK if cx.scope.target in ("cuda", "opencl") else _BLOCK
    full, block = ops.floordiv(ops.maximum(poly.sub(length, 1), 0), size), partial(_block, size=size)
    before = views.allocate(cx, target.dtype, (poly.add(full, 1),))
    views.store(cx, before, (ops.ZERO,), seed)

    def total(index: Index) -> Scalar:
        return fold(cx, op, (Const(size),), seed, partial(views.load, cx, block(source, index)))

    _scan(cx, op, tabulate(cx, (full,), total), shapes.window(before, 0, ops.ONE, full), seed)
    cx.nest(before.shape, lambda i: _scan(cx, op, block(source, i), block(target, i), views.load(cx, before, i)))


def _block(vector: View, index: Index, size: int = _BLOCK) -> View:
    start = poly.mul(index[0], size)
    return shapes.window(vector, 0, start, ops.minimum(poly.sub(vector.shape[0], start), size))


def _sum_floats(cx: Context, source: View, target: View) -> None:
    """Scan each block from zero, and add to it the last result of the block before.

    Rounding is monotonic, so each result moves from the one before as its term does, across borders too. If the sizes
    of the finite terms add up to nearly the largest float, the order may decide what overflows, and it is kept.
    """
    seed, real = _seed("add", target.dtype), np.finfo(target.dtype).dtype
    blocks, nothing = (ops.floordiv(poly.add(source.shape[0], _BLOCK - 1), _BLOCK),), identity("add", real).expr
    totals, sizes = views.allocate(cx, target.dtype, blocks), views.allocate(cx, real, blocks)

    def scan_block(index: Index) -> None:
        terms, results = _block(source, index), _block(target, index)

        def step(k: Expr, held: tuple[Expr, ...]) -> Sequence[Expr]:
            term = casts.cast(views.load(cx, terms, (k,)), seed.dtype)
            views.store(cx, results, (k,), total := combined(cx, "add", Scalar(held[1:], seed.dtype), term))
            finite = (ops.select(ops.lt(size := ops.apply("abs", x), math.inf), size, 0.0) for x in term.parts)
            return ops.add(held[0], reduce(ops.add, finite)), *total.parts

        size, *total = cx.loop(ops.ZERO, terms.shape[0], step, (nothing, *seed.parts), ir.Order.SEQUENTIAL)
        views.store(cx, totals, index, Scalar(tuple(total), seed.dtype))
        views.store(cx, sizes, index, numpy(size))

    def start_block(k: Expr, held: tuple[Expr, ...]) -> Sequence[Expr]:
        before, total = Scalar(held[1:], seed.dtype), views.load(cx, totals, (k,))
        views.store(cx, totals, (k,), before)
        return ops.add(held[0], views.load(cx, sizes, (k,)).expr), *combined(cx, "add", before, total).parts

    def raise_block(index: Index) -> None:
        before, results = views.load(cx, totals, index), _block(target, index)
        cx.nest(
            results.shape,
            lambda k: views.store(cx, results, k, combined(cx, "add", before, views.load(cx, results, k))),
        )

    cx.nest(blocks, scan_block)
    size, *_ = cx.loop(ops.ZERO, blocks[0], start_block, (nothing, *seed.parts), ir.Order.SEQUENTIAL)
    in_range = ops.apply("likely", ops.le(size, float(np.finfo(real).max) / 4))
    cx.branch(in_range, lambda: cx.nest(blocks, raise_block), lambda: _scan(cx, "add", source, target, seed))


def _scan_in_order(cx: Context, ufunc: np.ufunc, source: View, target: View) -> None:
    """For a ufunc with no identity, the first element starts the scan."""

    def step(k: Expr, held: tuple[Expr, ...]) -> Sequence[Expr]:
        x = casts.cast(views.load(cx, source, (k,)), target.dtype)
        following = partial(apply_ufunc, cx, ufunc, Scalar(held, x.dtype), x)
        value = casts.cast(scalar(cx.branch(ops.eq(k, 0), lambda: x, following)), x.dtype)
        views.store(cx, target, (k,), value)
        return value.parts

    cx.loop(ops.ZERO, source.shape[0], step, identity("add", target.dtype).parts, ir.Order.SEQUENTIAL)

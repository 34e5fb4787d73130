"""`reduce`, `accumulate`, `outer` and `at`."""

from collections.abc import Callable
from functools import partial

import numpy as np

from offload.ir import nodes as ir
from offload.rewrite.arrays import elementwise
from offload.rewrite.arrays.elementwise import Index
from offload.rewrite.context import Context
from offload.rewrite.core import views
from offload.rewrite.core.registry import member, mismatch
from offload.rewrite.core.values import NONE, Tuple, Value, View
from offload.rewrite.library.numpy import indexing, other_dtypes, reductions, scans, shapes
from offload.rewrite.library.numpy.arguments import NO, ZERO, numbers
from offload.rewrite.library.numpy.nodes import call_library
from offload.rewrite.scalars.arithmetic import UFUNCS, apply_ufunc


def _reduce(
    ufunc: np.ufunc,
    cx: Context,
    array: Value,
    axis: Value = ZERO,
    dtype: Value = NONE,
    out: Value = NONE,
    keepdims: Value = NO,
    initial: Value = NONE,
    where: Value = NONE,
) -> Value:
    return reductions.reduce(ufunc, cx, array, axis, dtype, out, keepdims, initial, where)


def outer(ufunc: np.ufunc, cx: Context, a: Value, b: Value, /, **options: Value) -> Value:
    left, right = numbers(cx, a), numbers(cx, b)
    return cx.run(ufunc, shapes.with_new_axes(left, range(left.rank, left.rank + right.rank)), right, **options)


def _at(ufunc: np.ufunc, cx: Context, a: Value, indices: Value, b: Value = NONE, /) -> Value:
    if not isinstance(a, View):
        cx.fail(TypeError, "first operand must be array")
    if ufunc.nin != 1 + (b != NONE):
        cx.fail(ValueError, f"{ufunc.__name__}.at needs one operand for each input of the ufunc")
    keys = indices.items if isinstance(indices, Tuple) and indices.cls is not list else (indices,)
    given = [numbers(cx, value) for value in [b][: ufunc.nin - 1]]
    if views.is_basic(keys):
        target = views.subview(cx, a, keys)
        elementwise.update(cx, target, lambda *x: apply_ufunc(cx, ufunc, *x), target, *given)
        return NONE
    views.check_writable(cx, a)
    selection = indexing.select(cx, a, keys)
    operands = [elementwise.copy(cx, view) for view in given]
    operands = [selection.picks_first(elementwise.broadcast_to(cx, view, selection.shape)) for view in operands]

    def update(outer: Index) -> None:
        part = selection.part(cx, outer)

        def each(inner: Index) -> None:
            others = [views.load(cx, view, (*outer, *inner)) for view in operands]
            views.store(cx, part, inner, apply_ufunc(cx, ufunc, views.load(cx, part, inner), *others))

        cx.nest(part.shape, each)

    cx.nest(selection.picked_shape, update, ir.Order.SEQUENTIAL, reorder=ufunc is np.add)
    return NONE


METHODS: dict[str, Callable[..., Value]] = {
    "reduce": _reduce,
    "accumulate": scans.accumulate,
    "outer": outer,
    "at": _at,
}


@member(np.ufunc.reduce, np.ufunc.accumulate, np.ufunc.outer, np.ufunc.at, np.ufunc.reduceat)
def _call(cx: Context, ufunc: np.ufunc, method: str, /, *args: Value, **keywords: Value) -> Value:
    name = f"np.{ufunc.__name__}.{method}"
    if method == "reduceat" or (method in METHODS and method != "at" and ufunc not in UFUNCS):
        return call_library(cx, getattr(ufunc, method), args, keywords)
    if method not in METHODS or ufunc not in UFUNCS or (ufunc is np.ldexp and method in ("reduce", "accumulate")):
        cx.refuse(f"`{name}` cannot be compiled", "write it as a loop")
    if method != "at" and ufunc.nin != 2:
        cx.fail(ValueError, f"{method} only supported for binary functions")
    if error := mismatch(METHODS[method], (NONE, *args), keywords):  # `NONE` takes the place of the ufunc
        cx.refuse(
            f"`{name}` cannot be compiled with these arguments: {error}",
            "see docs/reference/numpy.md for those it takes",
        )
    lower = partial(METHODS[method], ufunc, cx)
    return other_dtypes.call(cx, getattr(ufunc, method), args, keywords, lambda args, named: lower(*args, **named))

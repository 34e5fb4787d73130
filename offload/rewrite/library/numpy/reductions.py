"""Reductions along axes: a nest over the axes that stay, round loops that carry the result."""

import functools
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from offload.ir import ops, poly
from offload.ir.expr import Expr
from offload.ir.nodes import Grouping
from offload.ir.types import Type, is_half, is_plain, kind_of
from offload.rewrite.arrays import elementwise, memory_order
from offload.rewrite.arrays.elementwise import Index, Shape, tabulate_by
from offload.rewrite.context import Context
from offload.rewrite.core import casts, conversions, strides, views
from offload.rewrite.core.formats import NAT, NeedsNumPy, native, raises_on_overflow
from offload.rewrite.core.registry import register
from offload.rewrite.core.values import (
    BOOL,
    FLOAT,
    INT,
    NONE,
    Constant,
    DType,
    Scalar,
    Value,
    View,
    constant,
    is_supported,
    numpy,
    python,
)
from offload.rewrite.library.numpy import arguments, packed, shapes
from offload.rewrite.library.numpy.arguments import NO, YES, ZERO, array_from, axes_of, flag, numbers
from offload.rewrite.library.numpy.nodes import call_library
from offload.rewrite.library.numpy.ufuncs import dtype_of
from offload.rewrite.scalars.arithmetic import apply_ufunc, scalar

# The ufuncs that may be regrouped, and the operation of each on numbers and on bools.
_OPERATIONS: dict[np.ufunc, tuple[str, str]] = {
    np.add: ("add", "or"),
    np.multiply: ("mul", "and"),
    np.minimum: ("min", "and"),
    np.maximum: ("max", "or"),
    np.logical_and: ("and", "and"),
    np.logical_or: ("or", "or"),
    np.logical_xor: ("xor", "xor"),
    np.bitwise_and: ("and", "and"),
    np.bitwise_or: ("or", "or"),
    np.bitwise_xor: ("xor", "xor"),
}


def operation(ufunc: np.ufunc, dtype: DType) -> str | None:
    """The IR's name for the ufunc, if it may be regrouped on this dtype."""
    if ufunc not in _OPERATIONS or (dtype.kind == "c" and ufunc not in (np.add, np.multiply)):
        return None
    # Halves are rounded at each step, and NaT is the least count, so only a minimum keeps it.
    if (is_half(dtype) and ufunc in (np.add, np.multiply)) or (dtype.kind in "mM" and ufunc is not np.minimum):
        return None
    return _OPERATIONS[ufunc][dtype == BOOL]


def identity(op: str, dtype: DType) -> Scalar:
    """NumPy starts a sum from 0.0, and not from -0.0."""
    if not is_plain(dtype):
        return Scalar(identity(op, np.dtype(dtype.char) if dtype.kind == "c" else Type.of(dtype).dtype).parts, dtype)
    return casts.cast(numpy(ops.ZERO if op == "add" else ops.identity(op, Type.of(dtype))), dtype)


def combined(cx: Context, op: str, a: Scalar, b: Scalar) -> Scalar:
    if a.kind == "c" and op == "mul":
        return apply_ufunc(cx, np.multiply, a, b)
    return Scalar(tuple(map(partial(ops.apply, op), a.parts, b.parts)), a.dtype)


def fold(cx: Context, op: str, shape: Shape, seed: Scalar, element: Callable[[Index], Scalar]) -> Scalar:
    def step(index: Index, held: tuple[Expr, ...]) -> Sequence[Expr]:
        return combined(cx, op, Scalar(held, seed.dtype), casts.cast(element(index), seed.dtype)).parts

    return Scalar(tuple(cx.carry(shape, seed.parts, step)), seed.dtype)


def sum_of_products(cx: Context, dtype: DType, shape: Shape, factors: Callable[[Index], Sequence[Scalar]]) -> Scalar:
    plus, times = operation(np.add, dtype), operation(np.multiply, dtype)
    assert plus and times

    def term(index: Index) -> Scalar:
        return functools.reduce(partial(combined, cx, times), (casts.cast(x, dtype) for x in factors(index)))

    return fold(cx, plus, shape, identity(plus, dtype), term)


def _along(
    cx: Context, view: View, axes: Sequence[int], reduce: Callable[[Index, Shape], Scalar], keeps_order: bool = True
) -> View:
    """`reduce(index, shape)` gives one result from `to_back(view, axes)[index]`, which has that shape."""
    shape, kept = shapes.to_back(view, axes).shape, view.rank - len(axes)

    def order(case: memory_order.Case) -> strides.Order:
        return memory_order.without(case.iterated(view), axes) if keeps_order else range(kept)

    return tabulate_by(cx, shape[:kept], lambda index: reduce(index, shape[kept:]), order)


def _folded(cx: Context, op: str, view: View, axes: Sequence[int], seed: Scalar) -> View:
    grouping = _grouping(cx, view, axes, seed.dtype) if op == "add" and seed.kind in "fc" else Grouping.OPEN
    if axes and (found := packed.spread(cx, view)):
        view, axes = _where(cx, *found, identity(op, seed.dtype)), range(found[0].rank)
        grouping = grouping and Grouping.OTHER
    moved = shapes.to_back(view, axes)

    def reduce(index: Index, shape: Shape) -> Scalar:
        with cx.within(grouping=grouping):
            return fold(cx, op, shape, seed, lambda k: views.load(cx, moved, (*index, *k)))

    return _along(cx, view, axes, reduce)


def _grouping(cx: Context, view: View, axes: Sequence[int], dtype: DType) -> Grouping:
    """NumPy sums pairwise along the axis of least stride, from 8 floats on. Its buffers cut all but one dense run."""
    order = strides.quickest_order(view.rank, view)
    long = [axis for axis in order if view.shape[axis] is not ops.ONE]
    if not long or not strides.lies_in(view, order):
        return Grouping.OTHER
    if long[-1] not in axes:
        return Grouping.IN_ORDER if cx.decide(ops.ne(view.shape[long[-1]], 1)) else Grouping.OTHER
    if len(axes) == 1 and view.shape[long[-1]].high < (4 if dtype.kind == "c" else 8):
        return Grouping.IN_ORDER
    is_one_run = len(long) == 1 or (set(long) <= set(axes) and strides.is_dense(views.permute(view, order)) is ops.TRUE)
    return Grouping.PAIRWISE if is_one_run and dtype == view.dtype and dtype.kind == "f" else Grouping.OTHER


def _lengths(cx: Context, view: View, axes: Sequence[int]) -> list[Expr]:
    """Counting a mask afresh fuses with the reduction, where its search would not."""
    if axes and (search := packed.search_behind(cx, view)):
        mask = search.mask
        return [fold(cx, "add", mask.shape, identity("add", INT), partial(views.load, cx, mask)).expr]
    return [view.shape[k] for k in axes]


def _where(cx: Context, mask: View, view: View, neutral: Scalar) -> View:
    return array_from(cx, np.where, mask, elementwise.copy(cx, view, neutral.dtype), neutral)


def _finished(cx: Context, result: View, axes: Sequence[int], keepdims: Value, out: Value) -> Value:
    return arguments.deliver(cx, shapes.with_new_axes(result, axes if flag(cx, keepdims, "keepdims") else ()), out)


def _reduced_axes(cx: Context, axis: Value, rank: int) -> list[int]:
    if not rank and axis in (ZERO, constant(-1)):
        return []
    return sorted(axes_of(cx, axis, rank))


def _in_memory_order(view: View, axes: Sequence[int]) -> list[int]:
    return [axis for axis in strides.quickest_order(view.rank, view) if axis in axes]


def accumulator_type(cx: Context, ufunc: np.ufunc, view: View, dtype: Value, out: Value) -> DType:
    given = dtype_of(cx, dtype)
    sink = np.empty((), out.dtype) if isinstance(out, View) and given is None else None
    with cx.failing_on(TypeError):
        found: DType = ufunc.resolve_dtypes(
            (None, view.dtype, None), signature=(given, None, None), casting="unsafe", reduction=True
        )[0]
        if sink is not None:
            found = ufunc.resolve_dtypes((sink.dtype, view.dtype, None), casting="unsafe", reduction=True)[0]
    if not is_supported(found):
        cx.refuse(f"`np.{ufunc.__name__}` of {view.dtype} gives {found}", "convert it with `np.float32` first")
    return found


def reduce(
    ufunc: np.ufunc,
    cx: Context,
    a: Value,
    axis: Value = NONE,
    dtype: Value = NONE,
    out: Value = NONE,
    keepdims: Value = NO,
    initial: Value = NONE,
    where: Value = NONE,
) -> Value:
    view = numbers(cx, a)
    wanted = accumulator_type(cx, ufunc, view, dtype, out)
    op = operation(ufunc, wanted)
    # Whether a sum of times overflows on the way depends on the order.
    in_any_order = ufunc is np.maximum or (ufunc is np.add and not raises_on_overflow("add"))
    if wanted.kind in "mM" and in_any_order and (dtype, out, where, initial) == (NONE,) * 4:
        counts = reduce(ufunc, cx, elementwise.copy(cx, view, INT), axis, keepdims=keepdims)
        missing = _logical(np.logical_or, cx, cx.run(np.isnat, view), axis, keepdims=keepdims)
        return elementwise.elementwise(
            cx, lambda n, nat: Scalar((ops.select(nat.expr, NAT, n.expr),), wanted), counts, missing
        )
    if op is None and is_half(wanted) and _runs_in_float32(cx, ufunc, view, axis, wanted, (out, where, initial)):
        wide = reduce(ufunc, cx, view, axis, Constant(np.dtype(np.float32)), NONE, keepdims)
        return elementwise.elementwise(cx, lambda x: casts.cast(x, wanted), wide)
    if op is None and where == NONE:
        axes = _reduced_axes(cx, axis, view.rank)
        return _finished(cx, _in_order(cx, ufunc, view, axes, wanted, initial), axes, keepdims, out)
    if op is None or (cx.scope.calls_sums and op == "add"):
        memory_order.show(cx, view)
        options = {"axis": axis, "dtype": dtype, "out": out, "initial": initial, "where": where}
        given = {name: value for name, value in options.items() if value != NONE or name == "axis"}
        return call_library(cx, ufunc.reduce, (view,), {**given, "keepdims": constant(flag(cx, keepdims, "keepdims"))})
    axes = _in_memory_order(view, _reduced_axes(cx, axis, view.rank))
    neutral = identity(op, wanted)
    seed = neutral if initial == NONE else conversions.stored(cx, arguments.number(cx, initial), wanted)
    if ufunc.identity is None and initial == NONE:
        _check_not_empty(cx, ufunc, _all_positive(cx, view, axes) if where == NONE else ops.FALSE)
    if where != NONE:
        view = _where(cx, elementwise.broadcast_to(cx, numbers(cx, where), view.shape), view, neutral)
    return _finished(cx, _folded(cx, op, view, axes, seed), axes, keepdims, out)


def _runs_in_float32(
    cx: Context, ufunc: np.ufunc, view: View, axis: Value, dtype: DType, options: Sequence[Value]
) -> bool:
    """Whether a reduction of halves is rounded only at its end, and not at each step.

    NumPy keeps a float32 along the innermost run of a float16 array. ml_dtypes never does.
    """
    memory_order.show(cx, view)
    axes, order = _reduced_axes(cx, axis, view.rank), strides.quickest_order(view.rank, view)
    is_simple = all(option == NONE for option in options) and (view.rank < 2 or strides.lies_in(view, order))
    if dtype != np.float16 or ufunc not in (np.add, np.subtract, np.multiply, np.divide):
        if len(axes) < 2 or (is_simple and list(order) == sorted(order)):
            return False
    elif is_simple and view.dtype == dtype:
        if len(axes) == view.rank and (
            view.rank < 2 or arguments.settled(cx, strides.is_dense(views.permute(view, order))) is ops.TRUE
        ):
            return True
        if len(axes) == 1 and (axes[0] == order[-1] or cx.decide(ops.ne(view.shape[order[-1]], 1))):
            return axes[0] == order[-1]
    raise NeedsNumPy(f"this reduction of {view.dtype}")


def _in_order(cx: Context, ufunc: np.ufunc, view: View, axes: Sequence[int], dtype: DType, initial: Value) -> View:
    """Reduce by a ufunc that the IR cannot regroup. With no `initial` and no identity, the first element starts."""
    with cx.failing_on(ValueError):
        ufunc.reduce(np.ones((1,) * len(axes), dtype), axis=None)
    start = constant(ufunc.identity) if initial == NONE else arguments.number(cx, initial)
    if start == NONE:
        _check_not_empty(cx, ufunc, _all_positive(cx, view, axes))
    seed, moved = conversions.stored(cx, ZERO if start == NONE else start, dtype), shapes.to_back(view, axes)

    def along(outer: Index, shape: Shape) -> Scalar:
        def step(index: Index, held: tuple[Expr, ...]) -> Sequence[Expr]:
            x = casts.cast(views.load(cx, moved, (*outer, *index)), dtype)
            first = ops.and_(*(ops.eq(i, 0) for i in index)) if start == NONE else ops.FALSE
            value = cx.branch(first, lambda: x, partial(apply_ufunc, cx, ufunc, Scalar(held, dtype), x))
            return casts.cast(scalar(value), dtype).parts

        return Scalar(tuple(cx.carry(shape, seed.parts, step)), dtype)

    return _along(cx, view, axes, along)


def _check_not_empty(cx: Context, ufunc: np.ufunc, ok: Expr) -> None:
    cx.check(ok, ValueError, f"zero-size array to reduction operation {ufunc.__name__} which has no identity")


def _all_positive(cx: Context, view: View, axes: Sequence[int]) -> Expr:
    return ops.and_(*(ops.lt(0, length) for length in _lengths(cx, view, axes)))


def _extreme(
    ufunc: np.ufunc,
    cx: Context,
    a: Value,
    axis: Value = NONE,
    out: Value = NONE,
    keepdims: Value = NO,
    initial: Value = NONE,
    where: Value = NONE,
) -> Value:
    return reduce(ufunc, cx, a, axis, NONE, out, keepdims, initial, where)


def _logical(
    ufunc: np.ufunc,
    cx: Context,
    a: Value,
    axis: Value = NONE,
    out: Value = NONE,
    keepdims: Value = NO,
    *,
    where: Value = NONE,
) -> Value:
    return reduce(ufunc, cx, a, axis, Constant(BOOL), out, keepdims, NONE, where)


register(np.sum, method="sum")(partial(reduce, np.add))
register(np.prod, method="prod")(partial(reduce, np.multiply))
register(np.min, np.amin, method="min")(partial(_extreme, np.minimum))
register(np.max, np.amax, method="max")(partial(_extreme, np.maximum))
register(np.any, method="any")(partial(_logical, np.logical_or))
register(np.all, method="all")(partial(_logical, np.logical_and))


@register(np.count_nonzero)
def _count_nonzero(cx: Context, a: Value, axis: Value = NONE, *, keepdims: Value = NO) -> Value:
    return reduce(np.add, cx, elementwise.copy(cx, numbers(cx, a), BOOL), axis, keepdims=keepdims)


def _position(op: str, cx: Context, a: Value, axis: Value = NONE, out: Value = NONE, *, keepdims: Value = NO) -> Value:
    view = numbers(cx, a)
    if view.dtype.kind == "c":
        best = cx.run(np.equal, view, cx.run(getattr(np, op), view, axis, keepdims=YES))
        return _position("max", cx, cx.run(np.logical_or, best, cx.run(np.isnan, view)), axis, out, keepdims=keepdims)
    axes = _reduced_axes(cx, axis if axis == NONE else python(conversions.to_index(cx, axis)), view.rank)
    cx.check(_all_positive(cx, view, axes), ValueError, f"attempt to get arg{op} of an empty sequence")
    moved, dtype = shapes.to_back(view, axes), np.dtype("uint8") if view.dtype == BOOL else view.dtype

    def search(outer: Index, shape: Shape) -> Scalar:
        def step(index: Index, held: tuple[Expr, ...]) -> Sequence[Expr]:
            x, best = casts.cast(views.load(cx, moved, (*outer, *index)), dtype).expr, held[0]
            first_nan = ops.and_(ops.ne(x, x), ops.eq(best, best))
            wins = ops.or_(ops.lt(x, best) if op == "min" else ops.lt(best, x), first_nan)
            place = poly.total(*(poly.product(i, *shape[k + 1 :]) for k, i in enumerate(index)))
            return ops.select(wins, x, best), ops.select(wins, place, held[1])

        return numpy(cx.carry(shape, (identity(op, dtype).expr, ops.ZERO), step)[1])

    return _finished(cx, _along(cx, view, axes, search, keeps_order=False), axes, keepdims, out)


register(np.argmin, method="argmin")(partial(_position, "min"))
register(np.argmax, method="argmax")(partial(_position, "max"))


def _average(cx: Context, view: View, axes: Sequence[int], dtype: DType, lost: Value = ZERO) -> View:
    """The sum over the number of elements, less `lost`."""
    count = python(poly.product(*_lengths(cx, view, axes)))
    divisor = apply_ufunc(cx, np.maximum, apply_ufunc(cx, np.subtract, count, lost, dtype=FLOAT), ZERO)
    totals = numbers(cx, reduce(np.add, cx, view, constant(tuple(axes)), Constant(dtype)))
    return numbers(
        cx,
        elementwise.elementwise(cx, lambda x: casts.cast(apply_ufunc(cx, np.divide, x, divisor), dtype), totals),
    )


def _inexact(cx: Context, view: View, dtype: Value, out: Value) -> DType:
    if isinstance(out, View) and out.dtype.kind in "biu":
        cx.refuse(f"an average cannot be taken in an `out` of {out.dtype}", "assign it: `out[...] = result`")
    wanted = dtype_of(cx, dtype) or (native(view.dtype) if kind_of(view.dtype) in "fc" else FLOAT)
    if wanted == BOOL:
        cx.refuse("an average cannot be taken in bool", "leave out `dtype`")
    return wanted


@register(np.mean, method="mean")
def _mean(
    cx: Context, a: Value, axis: Value = NONE, dtype: Value = NONE, out: Value = NONE, keepdims: Value = NO
) -> Value:
    view = numbers(cx, a)
    axes = _in_memory_order(view, axes_of(cx, axis, view.rank))
    wanted = _inexact(cx, view, dtype, out)
    if wanted == np.float16 and dtype == NONE:
        mean = elementwise.copy(cx, _average(cx, view, axes, np.dtype(np.float32)), wanted)
        return _finished(cx, mean, axes, keepdims, out)
    return _finished(cx, _average(cx, view, axes, wanted), axes, keepdims, out)


def squared_magnitude(x: Scalar) -> Scalar:
    squares = [ops.mul(part, part) for part in x.parts]
    return numpy(ops.add(*squares)) if x.kind == "c" else casts.cast(numpy(squares[0]), x.dtype)


def _spread(
    root: bool,
    cx: Context,
    a: Value,
    axis: Value = NONE,
    dtype: Value = NONE,
    out: Value = NONE,
    ddof: Value = ZERO,
    keepdims: Value = NO,
) -> Value:
    view = numbers(cx, a)
    axes = _in_memory_order(view, axes_of(cx, axis, view.rank))
    mean = shapes.with_new_axes(_average(cx, view, axes, _inexact(cx, view, dtype, out)), axes)
    squares = numbers(
        cx, elementwise.elementwise(cx, lambda x, m: squared_magnitude(apply_ufunc(cx, np.subtract, x, m)), view, mean)
    )
    result = _average(cx, squares, axes, _inexact(cx, squares, dtype, out), arguments.number(cx, ddof))
    return _finished(cx, array_from(cx, np.sqrt, result) if root else result, axes, keepdims, out)


register(np.var, method="var")(partial(_spread, False))
register(np.std, method="std")(partial(_spread, True))

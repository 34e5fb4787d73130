"""Reading the arguments that many NumPy functions share: arrays, axes, shapes and `out`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.exceptions import AxisError

from offload.ir import ops
from offload.ir.expr import Const, Expr, Op
from offload.ir.types import MAX_LENGTH, Type
from offload.rewrite.arrays import elementwise
from offload.rewrite.containers import iteration
from offload.rewrite.context import Context
from offload.rewrite.core import conversions, views
from offload.rewrite.core.values import (
    INT,
    NONE,
    DType,
    Range,
    Rows,
    Scalar,
    Table,
    Tuple,
    Value,
    View,
    constant,
    describe,
)

YES, NO = constant(True), constant(False)
ZERO, ONE = constant(0), constant(1)
SAME_KIND = constant("same_kind")


def numbers(cx: Context, value: Value) -> View:
    """An array that is not structured."""
    view = elementwise.as_array(cx, value)
    if view.dtype.fields:
        cx.refuse("this function cannot be compiled for a structured array", "call it on each field")
    return view


def array_from(cx: Context, function: Callable[..., Any], *args: Value | float | None, **keywords: Value) -> View:
    return elementwise.as_array(cx, cx.run(function, *args, **keywords))


def number(cx: Context, value: Value) -> Scalar:
    value = views.unwrapped(cx, value)
    if not isinstance(value, Scalar):
        cx.refuse(f"a number is needed here, not {describe(value)}", "pass a single number")
    return value


def is_number(value: Value) -> bool:
    return isinstance(value, Scalar) or (isinstance(value, View) and not value.rank)


def items(cx: Context, value: Value, role: str) -> Sequence[Value]:
    """The members of a sequence whose length decides a rank."""
    if isinstance(value, Tuple):
        return value.items
    if isinstance(value, Range) or (isinstance(value, Table) and not isinstance(value.column, Rows)):
        return iteration.unpack(cx, value)
    if isinstance(value, View | Table):
        view = elementwise.as_array(cx, value)
        if view.rank:
            count = cx.static(Scalar(view.shape[:1], INT), f"the length of {role}")
            return [views.element(cx, views.at(view, (Const(k),))) for k in range(count)]
    cx.fail(TypeError, f"{role} must be a sequence, not {describe(value)}")


def integers(cx: Context, value: Value, role: str = "a shape") -> list[Expr]:
    """One integer, or a sequence of them."""
    return [conversions.to_index(cx, item) for item in ([value] if is_number(value) else items(cx, value, role))]


def shape_of(cx: Context, value: Value) -> tuple[Expr, ...]:
    return views.checked_shape(cx, integers(cx, value))


def flag(cx: Context, value: Value, name: str) -> bool:
    return bool(cx.static(value, f"`{name}`"))


def check_cast(cx: Context, source: DType, target: DType, casting: Value = SAME_KIND) -> None:
    if not np.can_cast(source, target, rule := cx.static(casting, "`casting`")):
        cx.fail(TypeError, f"Cannot cast array data from {source} to {target} according to the rule {rule!r}")


def axis_of(cx: Context, value: Value, rank: int) -> int:
    axis = int(cx.static(Scalar((conversions.to_index(cx, value),), INT), "`axis`"))
    if not -rank <= axis < rank:
        cx.fail(AxisError, f"axis {axis} is out of bounds for array of dimension {rank}")
    return axis % rank


def axis_list(cx: Context, value: Value, rank: int) -> tuple[int, ...]:
    """One axis or several, which may repeat."""
    if isinstance(value, Table):
        value = constant(tuple(cx.static(value, "`axis`")))
    return tuple(axis_of(cx, item, rank) for item in ([value] if is_number(value) else items(cx, value, "`axis`")))


def axes_of(cx: Context, value: Value, rank: int) -> tuple[int, ...]:
    """One axis, several, or with None all."""
    if value == NONE:
        return tuple(range(rank))
    axes = axis_list(cx, value, rank)
    if len(set(axes)) < len(axes):
        cx.fail(ValueError, "duplicate value in 'axis'")
    return axes


def settled(cx: Context, condition: Expr) -> Expr:
    """A constant in place of a condition, or of those of its parts, that the arguments decide."""
    if (decided := cx.decide(condition)) is not None:
        return Const(decided, Type.BOOL)
    if isinstance(condition, Op) and condition.op in ("and", "or"):
        first = settled(cx, condition.args[0])
        settles = first is (ops.TRUE if condition.op == "or" else ops.FALSE)
        return first if settles else ops.apply(condition.op, first, settled(cx, condition.args[1]))
    return condition


def common_length(cx: Context, a: Expr, b: Expr, text: str, error: type[Exception] = ValueError) -> Expr:
    """Raise unless two lengths are equal. `text` has a `{}` for each."""
    if not elementwise.same_length(cx, a, b):
        cx.check(ops.eq(a, b), error, text, a, b)
    return min(a, b, key=lambda length: (length.depth, length.key))


def deliver(cx: Context, result: View, out: Value) -> Value:
    """A function's result: in `out` if that is given, and a number if it has no axes."""
    if out == NONE:
        return views.element(cx, result)
    if not isinstance(out, View):
        cx.fail(TypeError, "output must be an array")
    if out.rank != result.rank:
        cx.fail(ValueError, "output array has the wrong number of dimensions")
    for ours, theirs in zip(result.shape, out.shape):
        common_length(cx, ours, theirs, "output array has the wrong shape: an axis of {} elements does not fit {}")
    elementwise.assign(cx, out, result)
    return out


def changed(values: Sequence[Expr], axis: int, value: Expr) -> tuple[Expr, ...]:
    return (*values[:axis], value, *values[axis + 1 :])


def offset(cx: Context, value: Value) -> Expr:
    """The number of a diagonal, cut down to where sums of it cannot overflow."""
    return ops.minimum(ops.maximum(conversions.to_index(cx, value), -MAX_LENGTH), MAX_LENGTH)

"""Plain-Python versions of the usual calls of some library nodes, which need no call of NumPy and so run anywhere."""

from collections.abc import Callable, Mapping, Sequence
from inspect import signature
from typing import Any

import numpy as np

from offload.errors import CompileError
from offload.ir import ops
from offload.ir.types import is_plain, kind_of
from offload.language.loops import parallel_loop
from offload.rewrite.context import Context
from offload.rewrite.core.values import (
    BOOL,
    INT,
    NONE,
    Range,
    Rows,
    Scalar,
    Table,
    Tuple,
    Value,
    View,
    constant,
    contents,
    known,
)
from offload.rewrite.library.numpy import statistics
from offload.rewrite.library.numpy.arguments import axis_of, is_number
from offload.rewrite.library.numpy.row_sorts import STABLE_KINDS, argsort, lexsort, precedes, sort

_LONGEST_ROW = 1024
_FEW_FOR_A_DEVICE = 1 << 14


def _bisect(a: Any, key: Any, right: bool) -> int:
    low, high = 0, len(a)
    while low < high:
        middle = low + (high - low) // 2
        if not precedes(key, a[middle]) if right else precedes(a[middle], key):
            low = middle + 1
        else:
            high = middle
    return low


def _each(function: Callable[[Any], Any], values: Any, dtype: Any) -> Any:
    if values.ndim == 0:
        return dtype(function(values[()]))
    flat = values.reshape(-1)
    result = np.empty(len(flat), dtype)
    for i in range(len(flat)):
        result[i] = function(flat[i])
    return result.reshape(values.shape)


def searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    ordered = np.asarray(a)
    if ordered.ndim != 1 or side not in ("left", "right"):
        raise ValueError("searchsorted needs an array of one dimension, and a side that is 'left' or 'right'")
    return _each(lambda key: _bisect(ordered, key, side == "right"), np.asarray(v), np.int64)


def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    knots, values = np.asarray(xp, np.float64), np.asarray(fp, np.float64)
    if knots.ndim != 1 or values.ndim != 1 or len(knots) != len(values) or len(knots) == 0:
        raise ValueError("xp and fp must be vectors of one length, and not empty")

    def at(point: Any) -> Any:
        k = _bisect(knots, point, True) - 1
        if point != point and len(knots) > 1:
            return point
        if k < 0:
            return values[0] if left is None else left
        if point > knots[-1]:
            return values[-1] if right is None else right
        if k == len(knots) - 1 or knots[k] == point:
            return values[k]
        slope = (values[k + 1] - values[k]) / (knots[k + 1] - knots[k])
        result = slope * (point - knots[k]) + values[k]
        if result != result:
            result = slope * (point - knots[k + 1]) + values[k + 1]
        return values[k] if result != result and values[k] == values[k + 1] else result

    return _each(at, np.asarray(x, np.float64), np.float64)


def cross(a: Any, b: Any) -> Any:
    u, v = np.asarray(a), np.asarray(b)
    x = u[..., 1] * v[..., 2] - u[..., 2] * v[..., 1]
    y = u[..., 2] * v[..., 0] - u[..., 0] * v[..., 2]
    result = np.stack((x, y, u[..., 0] * v[..., 1] - u[..., 1] * v[..., 0]), axis=-1)
    return result.copy("C") if result.ndim > 2 else result


def convolve(a: Any, v: Any, mode: str = "full") -> Any:
    x, y = np.asarray(a), np.asarray(v)
    if len(x) == 0 or len(y) == 0 or mode not in ("full", "same", "valid"):
        raise ValueError("convolve needs vectors that are not empty, and a mode of 'full', 'same' or 'valid'")
    short, long = min(len(x), len(y)), max(len(x), len(y))
    first = 0 if mode == "full" else (short - 1) // 2 if mode == "same" else short - 1
    count = long + short - 1 if mode == "full" else long if mode == "same" else long - short + 1
    result = np.empty(count, np.result_type(x, y))
    for k in range(count):
        end = first + k + 1
        low, high = max(end - len(x), 0), min(end, len(y))
        result[k] = np.dot(x[end - high : end - low][::-1], y[low:high])
    return result


def inner(a: Any, b: Any) -> Any:
    return np.dot(a, b)


def _middle(a: Any) -> Any:
    ordered = sort(np.ravel(a))
    middle = np.mean(ordered[(len(ordered) - 1) // 2 : len(ordered) // 2 + 1])
    return ordered[-1] + middle if len(ordered) > 0 and ordered[-1] != ordered[-1] else middle


def median(a: Any, axis: Any = None) -> Any:
    if axis is None:
        return _middle(a)
    rows = np.moveaxis(a, axis, -1)
    result = np.empty_like(rows[..., 0], a.dtype if a.dtype.kind == "f" else np.float64)
    for index in parallel_loop(result.shape):
        result[index] = _middle(rows[(*index, slice(None))])
    return result


def nan_to_num(x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    values = np.array(x)
    if values.dtype.kind == "f":
        most = np.finfo(values.dtype).max
        above, below = most if posinf is None else posinf, -most if neginf is None else neginf
        values[...] = np.where(
            values != values, nan, np.where(values == np.inf, above, np.where(values == -np.inf, below, values))
        )
    return values[()]


def sinc(x: Any) -> Any:
    angle = np.pi * np.asarray(x)
    return np.where(angle == 0, 1.0, np.sin(angle) / angle)[()]


def polyval(p: Any, x: Any) -> Any:
    coefficients = np.asarray(p)

    def horner(point: Any) -> Any:
        total = np.zeros((), np.result_type(point, coefficients))[()]
        for coefficient in coefficients:
            total = total * point + coefficient
        return total

    points = np.asarray(x)
    values = _each(horner, points, np.result_type(points, coefficients).type)
    if points.ndim < 2:
        return values
    result = np.empty_like(points, values.dtype)
    result[...] = values
    return result


def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    dtype = np.result_type(*choicelist, default)
    result = np.asarray(default).astype(dtype)
    for mask, choice in zip(condlist[::-1], choicelist[::-1]):
        result = np.where(mask, np.asarray(choice).astype(dtype), result)
    return result.copy("C") if result.ndim > 1 else result


def _are_plain_cases(masks: Value, choices: Value, *default: Value) -> bool:
    """Masks and choices written out in pairs, with no Python number that NumPy would have to squeeze into an int."""
    if not (isinstance(masks, Tuple) and isinstance(choices, Tuple) and 0 < len(masks.items) == len(choices.items)):
        return False
    values = [value for value in (*choices.items, *default) if isinstance(value, Scalar | View)]
    has_weak = any(isinstance(value, Scalar) and value.weak for value in values)
    return (
        all(isinstance(mask, View) and mask.rank and mask.dtype == BOOL for mask in masks.items)
        and len(values) == len(choices.items) + len(default)
        and (not has_weak or all(value.dtype.kind in "bf" or value.dtype == INT for value in values))
    )


def _is_vector(value: Value) -> bool:
    if isinstance(value, Tuple):
        return all(isinstance(item, Scalar) for item in value.items)
    if isinstance(value, Table):
        return value.column.view.rank == 1 if isinstance(value.column, Rows) else bool(value.column.number_type)
    return isinstance(value, Range) or (isinstance(value, View) and value.rank == 1)


def _has_three_parts(cx: Context, value: Value) -> bool:
    if isinstance(value, View):
        return value.rank > 0 and bool(cx.decide(ops.eq(value.shape[-1], 3)))
    return isinstance(value, Tuple) and len(value.items) == 3 and _is_vector(value)


def _can_sort(cx: Context, a: Value, axis: Value = NONE, kind: Value = NONE, stable: Value = NONE) -> bool:
    is_valid = kind == NONE or (stable == NONE and known(kind) in (*STABLE_KINDS, "quicksort", "heapsort"))
    return is_valid and _in_parallel(cx) and (_has_axes(a) or not (isinstance(a, View) or is_number(a)))


def _has_one_order(cx: Context, a: Value, axis: Value = NONE, kind: Value = NONE, stable: Value = NONE) -> bool:
    """Whether it is likely to: the sort is stable, or of floats, which are seldom equal, or of another's positions."""
    if not _can_sort(cx, a, axis, kind, stable):
        return False
    if known(stable) or known(kind) in STABLE_KINDS:
        return True
    return isinstance(a, View) and a.rank == 1 and (a.dtype.char in "fd" or a.base.buffer in cx.permutations)


def _are_key_vectors(cx: Context, keys: Value) -> bool:
    if isinstance(keys, Tuple):
        return _in_parallel(cx) and all(isinstance(key, View) and key.rank == 1 for key in keys.items)
    return _in_parallel(cx) and isinstance(keys, View) and keys.rank == 2


def _has_axes(value: Value) -> bool:
    return isinstance(value, View) and value.rank > 0


def _in_parallel(cx: Context, **_: Value) -> bool:
    return cx.scope.parallel_depth > 0


def _has_short_rows(cx: Context, a: Value, axis: Value = NONE) -> bool:
    """Lanes sort many short rows at once, faster than NumPy selects from each."""
    if axis == NONE or not (isinstance(a, View) and a.rank > 1 and isinstance(axis, Scalar)):
        return axis == NONE and _in_parallel(cx)
    length = a.shape[axis_of(cx, axis, a.rank)]
    pays = ops.and_(ops.lt(0, length), ops.le(length, _LONGEST_ROW))
    if cx.scope.target != "cpu":
        # A device's thread sorts slowly, so there must be many rows.
        pays = ops.and_(pays, ops.lt(_FEW_FOR_A_DEVICE, a.size), ops.le(length, ops.floordiv(a.size, length)))
    return cx.scope.target != "fpga" and bool(cx.decide(pays))


def _always(cx: Context, **_: Value) -> bool:
    return True


# Each function's substitute, and the calls that it serves. Where NumPy is faster, it runs wherever it can.
SUBSTITUTES: dict[Any, tuple[Callable[..., Any], Callable[..., bool]]] = {
    np.argsort: (argsort, _has_one_order),
    np.average: (statistics.average, lambda cx, axis=NONE, **_: not isinstance(axis, Tuple)),
    np.convolve: (convolve, lambda cx, a, v, **_: _in_parallel(cx) and _is_vector(a) and _is_vector(v)),
    np.cross: (cross, lambda cx, a, b: _has_three_parts(cx, a) and _has_three_parts(cx, b)),
    np.inner: (inner, lambda cx, a, b: _in_parallel(cx) and _is_vector(b)),
    np.interp: (interp, _always),
    np.lexsort: (lexsort, _are_key_vectors),
    np.median: (median, _has_short_rows),
    np.nanmax: (statistics.nanmax, _always),
    np.nanmean: (statistics.nanmean, _always),
    np.nanmin: (statistics.nanmin, _always),
    np.nanstd: (statistics.nanstd, _always),
    np.nanvar: (statistics.nanvar, _always),
    np.nan_to_num: (nan_to_num, _always),
    np.polyval: (polyval, lambda cx, p, x: _is_vector(p)),
    np.searchsorted: (searchsorted, _always),
    np.select: (select, lambda cx, **given: _are_plain_cases(*given.values())),
    np.sinc: (sinc, _always),
    np.sort: (sort, _can_sort),
    np.trapezoid: (statistics.trapezoid, lambda cx, y, x=NONE, **_: _has_axes(y) and (x == NONE or _has_axes(x))),
}
# The kinds of dtype that a substitute takes besides real numbers.
_OTHER_KINDS = {np.searchsorted: "fmM", **dict.fromkeys((np.sort, np.argsort, np.lexsort), "fcmMSU")}


def substitute(cx: Context, function: Any, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value | None:
    if str(getattr(function, "__module__", "")).startswith("numpy.linalg"):
        from offload.rewrite.library.numpy import linalg

        if function in linalg.ROUTINES:
            return linalg.small(cx, function, args, keywords)
    if function not in SUBSTITUTES:
        return None
    helper, serves = SUBSTITUTES[function]
    try:
        call = signature(helper).bind(*args, **keywords)
        for name in call.arguments.keys() & {"axis", "keepdims", "kind", "stable"}:
            call.arguments[name] = constant(cx.static(call.arguments[name], name))
    except (TypeError, CompileError):
        return None
    given = (value.dtype for value in contents([*args, *keywords.values()]) if isinstance(value, Scalar | View))
    kinds = _OTHER_KINDS.get(function, "")
    if not all((dtype.kind in "biuf" and is_plain(dtype)) or kind_of(dtype) in kinds for dtype in given):
        return None
    result = cx.run(helper, *call.args, **call.kwargs) if serves(cx, **call.arguments) else None
    if function in (np.argsort, np.lexsort) and isinstance(result, View) and result.rank == 1:
        cx.permutations.add(result.base.buffer)
    return result

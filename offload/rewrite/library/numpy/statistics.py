"""Substitutes for reductions that weigh their terms, or leave out NaN."""

from typing import Any

import numpy as np


def average(a: Any, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return np.mean(a, axis)
    values, amounts = np.asarray(a), np.asarray(weights)
    if values.ndim != amounts.ndim and axis is not None:
        values, axis = np.moveaxis(values, axis, -1), -1
        if amounts.shape != values.shape[-1:]:
            raise ValueError("Shape of weights must be consistent with shape of a along specified axis.")
    elif values.shape != amounts.shape:
        raise (TypeError if axis is None else ValueError)("Shapes of a and weights differ.")
    dtype = np.result_type(values, amounts, values.dtype if values.dtype.kind == "f" else np.float64)
    total = amounts.sum(axis, dtype)
    if np.any(total == 0):
        raise ZeroDivisionError("Weights sum to zero, can't be normalized")
    return np.multiply(values, amounts, dtype=dtype).sum(axis) / total


def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    before, after = (slice(None),) * (axis % y.ndim), (None,) * (y.ndim - 1 - axis % y.ndim)
    widths = dx if x is None else np.diff(x)[(slice(None), *after)] if x.ndim == 1 else np.diff(x, axis=axis)
    return (widths * (y[(*before, slice(1, None))] + y[(*before, slice(None, -1))]) / 2.0).sum(axis)


def _extreme(extreme: Any, last: float, a: Any, axis: Any, keepdims: bool) -> Any:
    """Unlike a reduction by `np.fmax`, this runs in parallel."""
    values = np.asarray(a)
    if values.dtype.kind != "f":
        return extreme(values, axis, keepdims=keepdims)
    found = extreme(np.where(values == values, values, last), axis, keepdims=keepdims)
    return np.where(np.any(values == values, axis, keepdims=keepdims), found, np.nan)[()]


def nanmin(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _extreme(np.min, np.inf, a, axis, keepdims)


def nanmax(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _extreme(np.max, -np.inf, a, axis, keepdims)


def nanmean(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    values = np.asarray(a)
    if values.dtype.kind != "f":
        return values.mean(axis, keepdims=keepdims)
    count = np.sum(values == values, axis, keepdims=keepdims)
    return (np.nansum(values, axis, keepdims=keepdims) / count).astype(values.dtype)


def nanvar(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: bool = False) -> Any:
    values = np.asarray(a)
    if values.dtype.kind != "f":
        return values.var(axis, ddof=ddof, keepdims=keepdims)
    deviation = np.where(values == values, values - nanmean(values, axis, keepdims=True), 0)
    freedom = np.sum(values == values, axis, keepdims=keepdims) - ddof
    spread = np.sum(deviation * deviation, axis, keepdims=keepdims) / np.where(freedom > 0, freedom, np.nan)
    return spread.astype(values.dtype)


def nanstd(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: bool = False) -> Any:
    return np.sqrt(nanvar(a, axis, ddof=ddof, keepdims=keepdims))

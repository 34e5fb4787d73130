"""`np.sort`, `np.argsort` and `np.lexsort` for parallel loops, in the Python that we compile."""

from typing import Any

import numpy as np

from offload.rewrite.library.python.sequences import sort_columns
from offload.rewrite.scalars.prelude import insist

STABLE_KINDS = ("stable", "mergesort")


def precedes(a: Any, b: Any) -> Any:
    """NumPy's order, in which NaN and NaT come last."""
    return (a < b) | ((b != b) & (a == a))


def _ranks(keys: Any) -> Any:
    """A copy that `<` puts in NumPy's order. Floats become integers, with one for both zeros and one for all NaNs."""
    if keys.dtype.kind in "mM":
        return keys.astype(np.int64) - 1  # NaT is the least integer, and wraps
    if keys.dtype.kind not in "fV":
        return keys.copy()
    wide = keys.astype(np.float64)
    sizes = np.abs(wide).view(np.int64)
    return np.where(wide != wide, np.iinfo(np.int64).max, np.where(wide < 0, -sizes, sizes))


def _order(keys: Any) -> Any:
    """The stable order of a vector."""
    if keys.dtype.kind == "c":
        return lexsort((keys.imag, keys.real, np.isnan(keys.imag), np.isnan(keys.real)))
    order = np.arange(len(keys))
    sort_columns((_ranks(keys), order), lambda a, b: (a[0] < b[0]) | ((a[0] == b[0]) & (a[1] < b[1])))
    return order


def lexsort(keys: Any) -> Any:
    if len(keys) == 0:
        raise TypeError("need sequence of keys with len > 0 in lexsort")
    order = np.arange(len(keys[0]))
    for key in keys:
        if len(key) != len(order):
            raise ValueError("all keys need to be the same shape")
        order[:] = order[_order(key[order])]
    return order


def _is_stable(kind: Any, stable: Any) -> bool:
    return bool(stable) or kind in STABLE_KINDS


def sort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    result = np.array(np.ravel(a) if axis is None else a)
    rows = result if axis is None else np.moveaxis(result, axis, -1)
    for index in np.ndindex(rows.shape[:-1]):
        row = rows[(*index, slice(None))]
        # Floats that tie may still differ, as the two zeros do.
        if row.dtype.kind == "c" or (row.dtype.kind in "fV" and _is_stable(kind, stable)):
            row[:] = row[_order(row)]
        else:
            sort_columns((row,), lambda x, y: precedes(x[0], y[0]))
    return result


def argsort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    keys = np.ravel(a) if axis is None else np.asarray(a)
    if keys.ndim > 1 or axis not in (None, 0, -1):
        result = np.empty(keys.shape, np.int64)
        rows, orders = np.moveaxis(keys, axis, -1), np.moveaxis(result, axis, -1)
        for index in np.ndindex(rows.shape[:-1]):
            orders[index] = _order(rows[(*index, slice(None))])
        return result
    order = _order(keys)
    if not _is_stable(kind, stable):
        for k in range(1, len(order)):
            cause = "`np.argsort` met equal values, whose order NumPy leaves to the processor"
            insist(precedes(keys[order[k - 1]], keys[order[k]]), cause, "pass `kind='stable'`")
    return order

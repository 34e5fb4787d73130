"""The models of pandas' and xarray's classes: see `calls/guests.py`. They only read, so pandas does each write."""

import operator
from typing import Any

import numpy as np

from offload.rewrite.boundary import guests as live
from offload.rewrite.calls.guests import ask, decline, model
from offload.rewrite.packages.buffers import as_python, is_integer

_ARRAY = ("__len__", "values", "to_numpy", "shape", "size", "ndim")


def _numbers(series: Any) -> Any:
    """A nullable dtype has missing values, and times are pandas' own scalars."""
    if not ask(series, live.has_numpy_dtype):
        decline()
    return ask(series, getattr, "values")


def _by_position(series: Any, key: Any) -> Any:
    if not is_integer(key):
        decline()
    return _numbers(series)[key]


def _by_label(series: Any, key: Any) -> Any:
    values = _numbers(series)
    if type(key) is str:
        return values[ask(series, live.position_of, key)]
    if not is_integer(key):
        decline()
    if ask(series, live.counts_from_zero):
        if not 0 <= key < len(values):
            raise KeyError(key)
        return values[key]
    labels, positions = ask(series, live.sorted_labels)
    k = np.searchsorted(labels, key)
    if k == len(labels) or labels[k] != key:
        raise KeyError(key)
    return values[k] if positions is None else values[positions[k]]


def _floats(series: Any) -> Any:
    """pandas has rules of its own for the sums of other types."""
    if (values := _numbers(series)).dtype != np.float64:
        decline()
    return values


class Labelled:
    def __array__(self) -> Any:
        return ask(self, np.asarray)


@model("Series")
class Series(Labelled):
    ASKED = (*_ARRAY, "dtype", "empty", "name", "index")
    __getitem__ = _by_label

    def __iter__(self) -> Any:
        return map(as_python, _numbers(self))

    def count(self) -> Any:
        return np.sum(_numbers(self) == _numbers(self))

    def sum(self) -> Any:
        return np.sum(np.where(np.isnan(values := _floats(self)), 0.0, values))

    def mean(self) -> Any:
        return Series.sum(self) / count if (count := Series.count(self)) else np.nan


@model("Series.iloc", "Series.iat")
class Positions:
    __getitem__ = _by_position


@model("Series.loc", "Series.at")
class Labels:
    __getitem__ = _by_label


def _column(frame: Any, name: Any) -> Any:
    if type(name) not in (str, int):
        decline()
    return ask(frame, operator.getitem, name)


@model("Dataset")
class Columns:
    __getitem__ = _column

    def __getattr__(self, name: str) -> Any:
        return ask(self, getattr, name)


@model("DataFrame")
class DataFrame(Labelled, Columns):
    ASKED = (*_ARRAY, "empty", "index", "columns")


def _pair(key: Any) -> Any:
    if type(key) is not tuple or len(key) != 2 or not is_integer(key[0]):
        decline()
    return key


@model("DataFrame.iloc", "DataFrame.iat")
class CellPositions:
    def __getitem__(self, key: Any) -> Any:
        row, column = _pair(key)
        if not is_integer(column):
            decline()
        if not ask(self, live.has_one_dtype):
            return _by_position(ask(self, live.column_at, column), row)
        if (values := ask(self, getattr, "values")).dtype.kind in "mM":
            decline()
        return values[row, column]


@model("DataFrame.loc", "DataFrame.at")
class CellLabels:
    def __getitem__(self, key: Any) -> Any:
        row, column = _pair(key)
        return _by_label(_column(self, column), row)


@model("DataArray")
class DataArray(Labelled):
    """An element of one is another, with coordinates. So Python takes subscripts."""

    ASKED = (*_ARRAY, "data", "dtype", "dims", "name")

"""`array.flat`, as a class that is compiled like a user's."""

from dataclasses import replace
from typing import Any

import numpy as np

from offload.ir import ops
from offload.rewrite.arrays import elementwise
from offload.rewrite.context import Context
from offload.rewrite.core import conversions, strides, views
from offload.rewrite.core.registry import attribute, register
from offload.rewrite.core.values import Value, View
from offload.rewrite.library.numpy import arguments, reshaping
from offload.rewrite.scalars.prelude import insist


def _cell(a: Any, k: Any) -> Any:
    """A view of rank 0 of the element that is number `k` in C order."""
    return a[(*np.unravel_index(range(a.size)[k], a.shape), ...)]


@register(_cell)
def _lower_cell(cx: Context, a: View, k: Value) -> Value:
    rest = views.position(cx, conversions.to_index(cx, k, IndexError), a.size)
    if a.rank > 1 and arguments.settled(cx, strides.is_dense(a)) is ops.TRUE:
        a = reshaping.flat(cx, a)
    index = []
    for length in reversed(a.shape[1:]):
        index.append(ops.mod(rest, length))
        rest = ops.floordiv(rest, length)
    return views.at(replace(a, cls=None), (rest, *reversed(index))[: a.rank])


def _places(a: Any, key: Any) -> Any:
    """The numbers of the elements that a slice, a mask or an array of indices picks."""
    if isinstance(key, slice):
        return range(a.size)[key]
    insist(not isinstance(key, tuple), "`.flat` with a tuple cannot be compiled", "give it one index")
    picks = np.asarray(key)
    return np.arange(a.size)[picks] if picks.dtype == np.bool_ else picks.ravel()


class flatiter:
    stands_for = np.flatiter

    def __init__(self, base: Any) -> None:
        self.base = base
        self._items = (_cell(base, k)[()] for k in range(base.size))

    def __iter__(self) -> Any:
        return self._items

    def __len__(self) -> Any:
        return self.base.size

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, (int, np.integer)):
            return _cell(self.base, key)[()]
        places = _places(self.base, key)
        found = np.empty_like(self.base, shape=len(places))
        for k in range(len(places)):
            found[k] = _cell(self.base, places[k])[()]
        return found if isinstance(key, slice) or np.ndim(key) == 1 else found.reshape(np.shape(key))

    def __setitem__(self, key: Any, value: Any) -> None:
        """Values that run out are repeated."""
        if isinstance(key, (int, np.integer)):
            _cell(self.base, key)[()] = value
            return
        given = value.copy() if isinstance(value, np.flatiter) else value
        places, values = _places(self.base, key), np.asarray(given, self.base.dtype).flatten()
        for k in range(len(places) if len(values) else 0):
            _cell(self.base, places[k])[()] = values[k if k < len(values) else k % len(values)]

    def __eq__(self, other: Any) -> Any:
        return self.copy() == other

    def __ne__(self, other: Any) -> Any:
        return self.copy() != other

    def __getattr__(self, name: str) -> None:
        insist(False, "this attribute of `.flat` cannot be compiled", "use `enumerate(a.flat)`, or `a.ravel()`")

    def copy(self) -> Any:
        return self.base.flatten()


attribute("flat")(lambda cx, a: cx.run(flatiter, elementwise.as_array(cx, a)))

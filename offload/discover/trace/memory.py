"""Noting accesses to arrays, containers and objects in the footprint of whatever is running."""

import array
import math
from collections import deque
from collections.abc import Iterable, Iterator
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from itertools import product
from operator import index, mul
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType, NoneType
from typing import Any

import numpy as np

from offload.discover.records import READ, WRITE
from offload.discover.trace.footprints import Array, Footprint, Region
from offload.discover.trace.stores import Stores, selected

NUMBERS = frozenset({bool, int, float, complex, Fraction, Decimal, *(np.dtype(c).type for c in "?bhilqBHILQefdgFDG")})
# Values with nothing in them that can change.
ATOMS = NUMBERS | {str, bytes, NoneType, range, slice, type, FunctionType, BuiltinFunctionType, np.ufunc, np.str_}
SEQUENCES = (list, bytearray, array.array)
_INERT = (ModuleType, MethodType, Enum, np.dtype, frozenset, type, str, int, float)
_INTEGERS = frozenset({int, *(np.dtype(code).type for code in "bhilqBHILQ")})
_MOST_CELLS_LISTED = 16
_MOST_CELLS_PICKED = 1 << 14
_DEEPEST = 4

# Instrumented code finds the hooks under one name, and another marks its modules. All its own names start alike.
PREFIX = "__offload_"
HOOKS, MARK = f"{PREFIX}hooks__", f"{PREFIX}module__"


class Memory:
    """`reads` and `writes` are the single cells of `footprint`, which the hooks fill directly."""

    def __init__(self) -> None:
        self.stores = Stores()
        self.on = True
        self.enter(Footprint())

    def enter(self, footprint: Footprint) -> None:
        self.footprint = footprint
        self.reads, self.writes = footprint[READ].single, footprint[WRITE].single

    def state(self, value: object, mode: str, site: int) -> None:
        """The length of a container, or all that is hidden in an object."""
        self.footprint[mode].single[self.stores.of(value).whole] = site

    def field(self, owner: object, key: object, mode: str, site: int) -> None:
        self.footprint[mode].single[self.stores.of(owner).cell(key)] = site

    def region(self, region: Region, mode: str, site: int) -> None:
        start, shape, strides = region
        cells = self.footprint[mode]
        if math.prod(shape) > _MOST_CELLS_LISTED:
            cells.regions[region] = site
        elif len(shape) == 1:
            cells.single.update(dict.fromkeys(range(start, start + shape[0] * strides[0], strides[0] or 1), site))
            cells.single.update({start: site} if shape[0] else ())
        else:
            cells.single.update({start + sum(map(mul, at, strides)): site for at in product(*map(range, shape))})

    def whole(self, value: Any, mode: str, site: int, deep: int = _DEEPEST) -> None:
        """All of a value. A read takes in what its items hold too, `deep` levels down."""
        if isinstance(value, np.ndarray):
            return self.region(self.stores.region(value), mode, site)
        if type(value) in ATOMS or isinstance(value, _INERT):
            return None
        if isinstance(value, np.flatiter | np.void | memoryview):
            return self.whole(value.obj if isinstance(value, memoryview) else value.base, mode, site)
        if not isinstance(value, tuple):
            self._container(value, WRITE if isinstance(value, Iterator) else mode, site)
        if mode == READ and deep:
            items = _items(value)
            for item in () if ATOMS.issuperset(map(type, items)) else list(items):
                self.whole(item, READ, site, deep - 1)
        return None

    def _container(self, value: Any, mode: str, site: int) -> None:
        store = self.stores.of(value)
        self.footprint[mode].single[store.whole] = site
        keys = value if isinstance(value, dict) else getattr(value, "__dict__", ())
        for key in keys if len(keys) > len(store.keys) else ():
            store.cell(key)
        length = len(value) if isinstance(value, SEQUENCES) else len(store.keys)
        self.region((store.whole + 1, (length,), (1,)), mode, site)

    def item(self, container: Any, key: Any, mode: str, site: int) -> None:
        """`container[key]`, for a key that is known to be good."""
        if isinstance(container, np.ndarray):
            self._elements(container, key, mode, site)
        elif isinstance(container, SEQUENCES):
            first, length = self.stores.of(container).whole + 1, len(container)
            if isinstance(key, slice):
                picked = range(length)[key]
                self.state(container, READ, site)
                self.region((first + picked.start, (len(picked),), (picked.step,)), mode, site)
            else:
                self.footprint[mode].single[first + index(key) % length] = site
        elif isinstance(container, dict):
            self.field(container, key, mode, site)
        elif isinstance(container, np.void) and isinstance(container.base, np.ndarray):
            self.region(self.stores.region(container.base), mode, site)
        elif isinstance(container, np.flatiter):
            self.whole(container, mode, site)
        elif not isinstance(container, (tuple, range, bytes, *_INERT)) and not self.is_users(container):
            self.whole(container, mode, site, deep=0)

    def is_users(self, value: object) -> bool:
        """Whether its subscripts run instrumented code, which speaks for itself."""
        method = getattr(type(value), "__getitem__", None) or getattr(type(value), "__setitem__", None)
        return is_instrumented(method)

    def _elements(self, array: Array, key: Any, mode: str, site: int) -> None:
        region = start, shape, strides = self.stores.region(array)
        keys = key if type(key) is tuple else (key,)
        if _INTEGERS.issuperset(map(type, keys)):
            for k, n, stride in zip(keys, shape, strides):
                start += index(k) % n * stride
            if len(keys) == len(shape):
                self.footprint[mode].single[start] = site
            else:
                self.region((start, shape[len(keys) :], strides[len(keys) :]), mode, site)
            return
        self.whole(keys, READ, site)
        picked = np.asarray(array)[key]
        if isinstance(picked, np.ndarray) and np.may_share_memory(picked, array):
            self.whole(picked, mode, site)
        elif np.size(picked) > _MOST_CELLS_PICKED:
            self.region(region, mode, site)
        elif np.size(picked):
            self.footprint[mode].single.update(dict.fromkeys(selected(region, array.shape, key), site))


def _items(value: Any) -> Iterable[object]:
    if isinstance(value, list | tuple | deque):
        return value
    return value.values() if isinstance(value, dict) else ()




def is_instrumented(function: object) -> bool:
    return type(function) is FunctionType and MARK in function.__globals__

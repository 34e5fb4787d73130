"""Noting accesses to arrays, containers and objects in the footprint of whatever is running."""

import array
import math
from collections import deque
from collections.abc import Iterable, Iterator
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import cache
from itertools import product
from operator import index, mul
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType, NoneType
from typing import Any

import numpy as np

from offload.discover.records import READ, WRITE
from offload.discover.trace.footprints import Array, Footprint, Region
from offload.discover.trace.stores import Stores, selected, sliced

NUMBERS = frozenset({bool, int, float, complex, Fraction, Decimal, *(np.dtype(c).type for c in "?bhilqBHILQefdgFDG")})
# Values with nothing in them that can change.
ATOMS = NUMBERS | {str, bytes, NoneType, range, slice, type, FunctionType, BuiltinFunctionType, np.ufunc, np.str_}
SEQUENCES = (list, bytearray, array.array)
_INERT = (ModuleType, MethodType, Enum, np.dtype, frozenset, type, str, int, float)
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
        store = self.stores.objects.get(id(owner)) or self.stores.of(owner)
        self.footprint[mode].single[store.keys.get(key) or store.cell(key)] = site

    def region(self, region: Region, mode: str, site: int) -> None:
        start, shape, strides = region
        cells = self.footprint[mode]
        if math.prod(shape) > _MOST_CELLS_LISTED:
            cells.regions[region] = site
        elif not shape:
            cells.single[start] = site
        elif len(shape) == 1:
            for position in range(shape[0]):
                cells.single[start + position * strides[0]] = site
        else:
            cells.single.update({start + sum(map(mul, at, strides)): site for at in product(*map(range, shape))})

    def whole(self, value: Any, mode: str, site: int, deep: int = _DEEPEST) -> None:
        """All of a value. A read takes in what its items hold too, `deep` levels down."""
        items: Iterable[object] = ()
        kind: type = type(value)
        match _nature(kind):
            case "array":
                self.region(self.stores.region(value), mode, site)
            case "sequence":
                self._cells(self.stores.of(value).whole, len(value) + 1, mode, site)
                items = value if isinstance(value, list) else ()
            case "tuple":
                items = value
            case "keyed":
                items = self._keyed(value, mode, site)
            case "stream":
                self.state(value, WRITE, site)
            case "record" if value.base is not None:
                self.whole(value.base if value.dtype.hasobject else np.frombuffer(value, value.dtype), mode, site)
            case "window":
                self.whole(value.obj if isinstance(value, memoryview) else value.base, mode, site)
        if items and deep and mode == READ and not ATOMS.issuperset(map(type, items)):
            for item in list(items):
                self.whole(item, READ, site, deep - 1)

    def _keyed(self, value: Any, mode: str, site: int) -> Iterable[object]:
        """A dictionary, or an object and its attributes. Gives what it holds, if it is a container."""
        store = self.stores.of(value)
        keys = value if isinstance(value, dict) else getattr(value, "__dict__", ())
        for key in list(keys) if len(keys) > len(store.keys) else ():
            store.cell(key)
        self._cells(store.whole, len(store.keys) + 1, mode, site)
        return value.values() if isinstance(value, dict) else value if isinstance(value, deque) else ()

    def _cells(self, first: int, count: int, mode: str, site: int) -> None:
        if count > _MOST_CELLS_LISTED:
            self.footprint[mode].regions[first, (count,), (1,)] = site
        else:
            single = self.footprint[mode].single
            for offset in range(count):
                single[first + offset] = site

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
        elif type(container) is np.flatiter and isinstance(key, int | np.integer):
            base = container.base
            self._elements(base, np.unravel_index(key % base.size, base.shape), mode, site)
        elif isinstance(container, dict):
            self.field(container, key, mode, site)
        elif not is_instrumented(getattr(type(container), "__getitem__", None)):
            self.whole(container, mode, site, deep=0)

    def _elements(self, array: Array, key: Any, mode: str, site: int) -> None:
        region = self.stores.region(array)
        if part := sliced(region, key):
            self.region(part, mode, site)
            return
        self.whole(key, READ, site)
        picked = np.asarray(array)[key]
        if isinstance(picked, np.ndarray) and np.may_share_memory(picked, array):
            self.whole(picked, mode, site)
        elif np.size(picked) > _MOST_CELLS_PICKED:
            self.region(region, mode, site)
        elif np.size(picked):
            self.footprint[mode].single.update(dict.fromkeys(selected(region, array.shape, key), site))


@cache
def _nature(kind: type) -> str:
    """A "stream" changes whenever it is used, and a "window" stands for all that it looks into."""
    natures: dict[str, Any] = {
        "array": np.ndarray,
        "inert": (*_INERT, *ATOMS),
        "sequence": SEQUENCES,
        "tuple": tuple,
        "record": np.void,
        "window": (np.flatiter, memoryview),
        "stream": Iterator,
    }
    return next((nature for nature, kinds in natures.items() if issubclass(kind, kinds)), "keyed")


def is_instrumented(function: object) -> bool:
    return type(function) is FunctionType and MARK in function.__globals__

"""Numbering the addresses of live objects. No number is used twice, so what an iteration allocates is its own."""

import array as arrays
import math
import sys
import weakref
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from offload.discover.trace.footprints import STORE_BITS, Array, Region

_INTEGERS = frozenset({int, *(np.dtype(code).type for code in "bhilqBHILQ")})
_FEWEST_TO_SWEEP = 4096
# Far enough apart that the hashes of two stores seldom meet.
_STEP = 648_391


class Store:
    """The addresses of one object. `whole` stands for its length or hidden state, and the items follow it."""

    __slots__ = ("keys", "listed", "whole")

    def __init__(self, whole: int) -> None:
        self.whole = whole
        self.keys: dict[object, int] = {}
        # How many keys the object had when each was last given an address.
        self.listed = 0

    def address(self, key: object) -> int:
        """Of an attribute, a variable or a dictionary's key."""
        return self.keys.setdefault(key, self.whole + 1 + len(self.keys))


class Stores:
    """`objects` and `arrays` go by `id`. An array's region has an extra axis if an element takes several addresses."""

    def __init__(self) -> None:
        self.objects: dict[int, Store] = {}
        self.arrays: dict[int, Region] = {}
        # How many stores have gone since `live` was last asked.
        self.deaths = 0
        self._numbers = count(_STEP, _STEP)
        self._owners: dict[int, tuple[int, int, int]] = {}
        self._watched: dict[int, weakref.ref[Any]] = {}
        # What takes no weak reference is kept alive, so that its `id` stays its own.
        self._pinned: dict[int, object] = {}
        self._sweep_at = _FEWEST_TO_SWEEP

    def of(self, value: object) -> Store:
        store = self.objects.get(id(value))
        if store is None:
            store = self.objects[id(value)] = Store(next(self._numbers) << STORE_BITS)
            if type(value).__weakrefoffset__:
                self._watch(value)
            else:
                self._pin(value)
        return store

    def share(self, owner: object, fields: dict[str, object]) -> None:
        """Let an object's `__dict__` have the same addresses as its attributes."""
        if id(fields) not in self.objects:
            self.objects[id(fields)] = self.of(owner)
            self._pin(fields)

    def region(self, array: Array) -> Region:
        return self.arrays.get(id(array)) or self.place(array, self._locate(array))

    def place(self, array: Array, region: Region) -> Region:
        self.arrays[id(array)] = region
        self._watch(array)
        return region

    def live(self) -> set[int]:
        self._sweep()
        self.deaths = 0
        return {store.whole >> STORE_BITS for store in list(self.objects.values())}

    def _locate(self, array: Array) -> Region:
        owner, base, last = array, array.base, None
        while base is not None:
            last = base
            owner = base if isinstance(base, np.ndarray) else owner
            base = base.obj if isinstance(base, memoryview) else getattr(base, "base", None)
        if isinstance(last, bytearray | arrays.array):
            # Its own items are the addresses, since they can be touched without NumPy.
            owner = np.asarray(last)
            first, origin, unit = self.of(last).whole + 1, owner.ctypes.data, owner.itemsize
        else:
            if id(owner) not in self._owners:
                self._owners[id(owner)] = self.of(owner).whole + 1, owner.ctypes.data, owner.itemsize or 1
            first, origin, unit = self._owners[id(owner)]
        start = first if array is owner else first + (array.ctypes.data - origin) // unit
        if any(stride % unit for stride in array.strides):
            # Parts of elements: each access counts as one to the whole buffer.
            return first, (*array.shape, owner.size), (0,) * array.ndim + (1,)
        strides = tuple([stride // unit for stride in array.strides])
        if array.itemsize > unit:
            return start, (*array.shape, math.ceil(array.itemsize / unit)), (*strides, 1)
        return start, array.shape, strides

    def _watch(self, value: object) -> None:
        if id(value) not in self._watched:
            self._watched[id(value)] = weakref.ref(value, partial(self._forget, id(value)))

    def _forget(self, key: int, _: object) -> None:
        del self._watched[key]
        self.arrays.pop(key, None)
        if self.objects.pop(key, None):
            self._owners.pop(key, None)
            self.deaths += 1

    def _pin(self, value: object) -> None:
        self._pinned[id(value)] = value
        if len(self._pinned) > self._sweep_at:
            self._sweep()

    def _sweep(self) -> None:
        pinned, probe = self._pinned, {0: object()}
        unused = sys.getrefcount(probe[0])
        for key in list(pinned):
            if sys.getrefcount(pinned[key]) == unused:
                del self.objects[key], pinned[key]
                self.deaths += 1
        self._sweep_at = max(_FEWEST_TO_SWEEP, 2 * len(pinned))


def sliced(region: Region, key: Any) -> Region | None:
    """The part that a subscript of integers and slices picks. None for any other subscript."""
    start, shape, strides = region
    keys = key if type(key) is tuple else (key,)
    extents: tuple[int, ...] = ()
    steps: tuple[int, ...] = ()
    for part, extent, stride in zip(keys, shape, strides):
        if type(part) in _INTEGERS:
            start += int(part) % extent * stride
        elif type(part) is slice:
            picked = range(extent)[part]
            start += picked.start * stride
            extents, steps = extents + (len(picked),), steps + (picked.step * stride,)
        else:
            return None
    return start, extents + shape[len(keys) :], steps + strides[len(keys) :]


def selected(region: Region, shape: tuple[int, ...], key: Any) -> list[int]:
    """The addresses that any subscript picks from an array."""
    start, extents, strides = region
    steps = [np.arange(n) * stride for n, stride in zip(extents, strides)]
    along = (np.broadcast_to(step, shape)[key] for step in np.ix_(*steps[: len(shape)]))
    within = steps[-1] if len(extents) > len(shape) else 0
    return [start + offset for offset in np.add.outer(sum(along), within).ravel().tolist()]

"""Noting accesses to arrays, containers and objects in the footprint of whatever is running."""

import math
from collections import deque
from collections.abc import Collection, Iterable
from itertools import chain, product
from operator import index, mul
from typing import Any

import numpy as np

from offload.discover.records import READ, WRITE
from offload.discover.trace.footprints import Array, Footprint, Region
from offload.discover.trace.introspection import (
    ATOMS,
    SEQUENCES,
    behind,
    dictionary_of,
    fields_in,
    is_instrumented,
    items_of,
    length_of,
    nature_of,
)
from offload.discover.trace.stores import Stores, selected, sliced

_MOST_CELLS_LISTED = 16
_MOST_CELLS_PICKED = 1 << 14
# A read of an object takes in those that it leads to in so many steps. Containers count as no step.
_DEEPEST = 4


class Memory:
    """`reads` and `writes` are the single addresses of `footprint`, which the hooks fill directly."""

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
        self.footprint[mode].single[store.keys.get(key) or store.address(key)] = site

    def region(self, region: Region, mode: str, site: int) -> None:
        start, shape, strides = region
        addresses = self.footprint[mode]
        if math.prod(shape) > _MOST_CELLS_LISTED:
            addresses.regions[region] = site
        elif not shape:
            addresses.single[start] = site
        elif len(shape) == 1:
            for position in range(shape[0]):
                addresses.single[start + position * strides[0]] = site
        else:
            addresses.single.update({start + sum(map(mul, at, strides)): site for at in product(*map(range, shape))})

    def whole(self, value: Any, mode: str, site: int, deep: int = _DEEPEST) -> None:
        """All of a value. Unless `deep` is 0, a read takes in all that it holds too."""
        held = self._surface(value, mode, site)
        if not (held and deep and mode == READ):
            return
        pending, seen = deque([(value, held, deep)]), {id(value)}
        while pending:
            owner, held, deep = pending.popleft()
            deep -= nature_of(type(owner)) == "object"
            items = list(held) if deep else []
            for item in () if ATOMS.issuperset(map(type, items)) else items:
                if type(item) not in ATOMS and id(item) not in seen:
                    seen.add(id(item))
                    # An iterator that is only held is not advanced.
                    if nature_of(type(item)) != "stream":
                        pending.append((item, self._surface(item, READ, site), deep))

    def _surface(self, value: Any, mode: str, site: int) -> Iterable[Any]:
        """Note a value's addresses, and give what they hold. It calls no method that a subclass may have replaced."""
        kind: type = type(value)
        match nature_of(kind):
            case "array":
                self.region(self.stores.region(value), mode, site)
                return np.asarray(value).flat if value.dtype == object else (dictionary_of(value) or {}).values()
            case "sequence":
                self._addresses(self.stores.of(value).whole, length_of(value) + 1, mode, site)
                return list.__iter__(value) if issubclass(kind, list) else ()
            case "tuple":
                return items_of(value)
            case "dict":
                self._keyed(value, dict.keys(value), mode, site)
                return dict.values(value)
            case "collection":
                self._keyed(value, (), mode, site)
                return items_of(value)
            case "object":
                fields = fields_in(value)
                self._keyed(value, fields.keys(), mode, site)
                return fields.values()
            case "stream":
                self.state(value, WRITE, site)
            case "record" if value.base is not None:
                self.whole(value.base if value.dtype.hasobject else np.frombuffer(value, value.dtype), mode, site)
            case "window":
                return chain(*[self._surface(inner, mode, site) for inner in behind(value)])
        return ()

    def _keyed(self, value: Any, keys: Collection[Any], mode: str, site: int) -> None:
        store = self.stores.of(value)
        for key in list(keys) if len(keys) != store.listed else ():
            store.address(key)
        store.listed = len(keys)
        self._addresses(store.whole, len(store.keys) + 1, mode, site)

    def extent(self, value: Any, site: int) -> None:
        """A read of a container's length or keys, or of all of an array."""
        nature = nature_of(type(value))
        if nature == "window":
            for inner in behind(value):
                self.extent(inner, site)
        elif nature in ("array", "record"):
            self.whole(value, READ, site)
        elif nature != "tuple":
            self.state(value, READ, site)

    def _addresses(self, first: int, count: int, mode: str, site: int) -> None:
        if count > _MOST_CELLS_LISTED:
            self.footprint[mode].regions[first, (count,), (1,)] = site
        else:
            single = self.footprint[mode].single
            for offset in range(count):
                single[first + offset] = site

    def item(self, container: Any, key: Any, mode: str, site: int) -> None:
        """`container[key]`, for a key that is known to be good."""
        kind = type(container)
        if kind is not np.ndarray and is_instrumented(
            getattr(kind, "__getitem__" if mode == READ else "__setitem__", 0)
        ):
            return
        if issubclass(kind, np.ndarray):
            self._elements(container, key, mode, site)
        elif issubclass(kind, SEQUENCES):
            first, length = self.stores.of(container).whole + 1, length_of(container)
            self.whole(key, READ, site)
            if isinstance(key, slice):
                picked = range(length)[key]
                self.state(container, READ, site)
                self.region((first + picked.start, (len(picked),), (picked.step,)), mode, site)
            else:
                if index(key) < 0:
                    self.state(container, READ, site)
                self.footprint[mode].single[first + index(key) % length] = site
        elif type(container) is np.flatiter and isinstance(key, int | np.integer):
            base = container.base
            self._elements(base, np.unravel_index(key % base.size, base.shape), mode, site)
        elif issubclass(kind, dict):
            self.field(container, key, mode, site)
        else:
            self.whole(key, READ, site)
            # A library's object may keep its items in any of its fields.
            self.whole(container, mode, site, deep=2 if nature_of(kind) == "object" else 0)
            for inner in fields_in(container).values() if mode != READ and nature_of(kind) == "object" else ():
                self.whole(inner, mode, site)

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

"""Sets of memory addresses. An address has its store's number in the high bits, and a position in the low ones."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import compress, count, islice, pairwise, repeat
from operator import ne, or_, sub
from typing import Any

import numpy as np

from offload.discover.records import READ, WRITE

# Python hashes an int by adding the bits from here up to the lower ones, so addresses of different stores spread out.
STORE_BITS = 61
_POSITION = (1 << STORE_BITS) - 1
_FEWEST_TO_COMPACT, _SHORTEST_RUN = 1 << 14, 64

# A strided view, in addresses: the first, the shape and the strides.
Region = tuple[int, tuple[int, ...], tuple[int, ...]]
Array = np.ndarray[Any, Any]


class Addresses:
    """The addresses that were touched in one way, each with the number of a site that did it."""

    __slots__ = ("_map", "regions", "single")

    def __init__(self) -> None:
        self.single: dict[int, int] = {}
        self.regions: dict[Region, int] = {}
        self._map: _Map | None = None

    def clear(self) -> None:
        self.single.clear()
        self.regions.clear()
        self._map = None

    def keep_only(self, stores: set[int]) -> None:
        single = {address: site for address, site in self.single.items() if address >> STORE_BITS in stores}
        regions = {region: site for region, site in self.regions.items() if region[0] >> STORE_BITS in stores}
        self.clear()
        self.single.update(single)
        self.regions.update(regions)

    def compact(self) -> None:
        """Make a region of each long run of neighbouring addresses that one site touched."""
        if len(self.single) < _FEWEST_TO_COMPACT:
            return
        addresses = sorted(self.single)
        sites = list(map(self.single.__getitem__, addresses))
        breaks = map(or_, map(ne, map(sub, addresses[1:], addresses), repeat(1)), map(ne, sites[1:], sites))
        bounds = [0, *compress(count(1), breaks), len(addresses)]
        runs = [(first, end) for first, end in pairwise(bounds) if end - first >= _SHORTEST_RUN]
        if runs:
            self.regions.update({(addresses[first], (end - first,), (1,)): sites[first] for first, end in runs})
            self.single.clear()
            for (_, first), (end, _) in pairwise([(0, 0), *runs, (len(addresses), 0)]):
                self.single.update(zip(addresses[first:end], sites[first:end]))
            self._map = None

    def overlaps(self, later: "Addresses") -> Iterator[tuple[int, int]]:
        """Pairs of sites, from here and from `later`, that touched one address."""
        if not self.single.keys().isdisjoint(later.single.keys()):
            yield from ((self.single[at], later.single[at]) for at in self.single.keys() & later.single.keys())
        if not (self.regions or (self.single and later.regions)):
            return
        known = self._map = self._map or _Map()
        known.catch_up(self, with_addresses=bool(later.regions))
        for region, site in later.regions.items():
            if (earlier := known.site_in(region)) >= 0:
                yield earlier, site
        for store, addresses in _by_store(later.single.items(), known.with_regions).items() if self.regions else ():
            yield from known.sites_at(store, addresses)


class _Map:
    """A site for each position of a store, so that a region is looked up at NumPy's speed.

    A store's array is only made once somebody asks about that store, which nobody does of most.
    """

    def __init__(self) -> None:
        self.with_regions: set[int] = set()
        self._address_count = self._region_count = 0
        self._addresses: defaultdict[int, dict[int, int]] = defaultdict(dict)
        self._regions: defaultdict[int, dict[Region, int]] = defaultdict(dict)
        self._sites: dict[int, Array] = {}

    def catch_up(self, touched: Addresses, with_addresses: bool) -> None:
        """Take in what was added since the last time, which a dictionary keeps at its end."""
        if with_addresses:
            for address, site in islice(reversed(touched.single.items()), len(touched.single) - self._address_count):
                self._addresses[address >> STORE_BITS][address & _POSITION] = site + 1
            self._address_count = len(touched.single)
        for region, site in islice(reversed(touched.regions.items()), len(touched.regions) - self._region_count):
            self._regions[region[0] >> STORE_BITS][region] = site + 1
            self.with_regions.add(region[0] >> STORE_BITS)
        self._region_count = len(touched.regions)

    def site_in(self, region: Region) -> int:
        return int(self._view(region).max()) - 1 if self._paint(region[0] >> STORE_BITS) else -1

    def sites_at(self, store: int, addresses: dict[int, int]) -> Iterator[tuple[int, int]]:
        self._paint(store)
        found = self._covering(store, max(addresses))[list(addresses)].tolist()
        return ((earlier - 1, site) for earlier, site in zip(found, addresses.values()) if earlier)

    def _paint(self, store: int) -> bool:
        if addresses := self._addresses.pop(store, None):
            self._covering(store, max(addresses))[list(addresses)] = list(addresses.values())
        for region, site in self._regions.pop(store, {}).items():
            self._view(region)[...] = site
        return store in self._sites

    def _view(self, region: Region) -> Array:
        start, shape, strides = region
        last = (start & _POSITION) + sum((n - 1) * stride for n, stride in zip(shape, strides) if stride > 0)
        sites = self._covering(start >> STORE_BITS, last)
        size = sites.itemsize
        return np.ndarray(shape, sites.dtype, sites.data, (start & _POSITION) * size, [s * size for s in strides])

    def _covering(self, store: int, position: int) -> Array:
        sites = self._sites.get(store)
        if sites is None or position >= len(sites):
            grown = self._sites[store] = np.zeros(2 * position + 1, np.int32)
            if sites is not None:
                grown[: len(sites)] = sites
            return grown
        return sites


def _by_store(addresses: Iterable[tuple[int, int]], stores: set[int]) -> dict[int, dict[int, int]]:
    """The sites at each position of these stores."""
    found: defaultdict[int, dict[int, int]] = defaultdict(dict)
    for address, site in addresses:
        if (store := address >> STORE_BITS) in stores:
            found[store][address & _POSITION] = site
    return found


class Footprint(dict[str, Addresses]):
    """Addresses by mode."""

    def __init__(self) -> None:
        super().__init__({READ: Addresses(), WRITE: Addresses()})

    def __missing__(self, mode: str) -> Addresses:
        addresses = self[mode] = Addresses()
        return addresses

    def add(self, other: "Footprint") -> None:
        for mode, addresses in other.items():
            if addresses.single or addresses.regions:
                mine = self[mode]
                mine.single |= addresses.single
                mine.regions |= addresses.regions

    def size(self) -> int:
        size = 0
        for addresses in self.values():
            size += len(addresses.single) + len(addresses.regions)
        return size

    def conflicts(self, later: "Footprint") -> Iterator[tuple[str, int, str, int]]:
        """The mode and site of an access here, and of one in `later` to the same address, unless both only read."""
        for second, addresses in later.items():
            for first, known in self.items() if addresses.single or addresses.regions else ():
                if (first != READ or second != READ) and (known.single or known.regions):
                    yield from ((first, a, second, b) for a, b in known.overlaps(addresses))

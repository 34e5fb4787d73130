"""Noting what iterating and unpacking read. An iterator reads when it is asked for an item, not when it is made."""

import gc
import io
import itertools
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from types import GeneratorType
from typing import Any

import numpy as np
from numpy import ndarray

from offload.discover.records import READ
from offload.discover.trace.introspection import ATOMS, DICT_VIEWS, SEQUENCES, is_instrumented
from offload.discover.trace.memory import Memory

_TOOLS = "chain compress cycle dropwhile filterfalse groupby islice pairwise starmap takewhile zip_longest"
# What these iterate over is wrapped when they are made.
LAZY = frozenset({enumerate, zip, map, filter, *(getattr(itertools, name) for name in _TOOLS.split())})
_PROTOCOL = ("__next__", "__iter__", "__getitem__")
_CONTAINERS = (*SEQUENCES, ndarray, memoryview, dict, deque)


class Iteration:
    """`get` is the hook for a subscript."""

    def __init__(self, memory: Memory, get: Callable[[Any, int, int, bool], Any]) -> None:
        self._memory, self._get = memory, get

    def items(self, source: Any, site: int) -> Any:
        """An iterable with the same items, which notes each as it is taken."""
        kind, memory = type(source), self._memory
        if kind in ATOMS or kind is tuple:
            return source
        if kind in SEQUENCES or (kind is ndarray and source.ndim):
            return self._by_position(source, site)
        if kind is np.flatiter or kind is np.ndenumerate:
            return self._by_flat_position(source, getattr(source, "iter", source), site)
        if is_instrumented(next((getattr(kind, name) for name in _PROTOCOL if hasattr(kind, name)), None)):
            return source
        if issubclass(kind, DICT_VIEWS):
            return self._by_key(source, site)
        if issubclass(kind, dict):
            if memory.on:
                memory.state(source, READ, site)
            return source
        if issubclass(kind, Iterator):
            if memory.on:
                memory.whole(source, READ, site)
            if kind in LAZY or kind is GeneratorType or not _iterated_by(source):
                return source
            return self._by_whole(source, partial(_iterated_by, source), site)
        if memory.on:
            memory.whole(source, READ, site, deep=0)
        return self._by_whole(iter(source), lambda: [source], site) if _is_iterable(kind) else source

    def backwards(self, source: Any, site: int) -> Iterator[Any]:
        """`reversed(source)`."""
        items = reversed(source)
        if type(source) in (*SEQUENCES, ndarray):
            return self._back_by_position(source, len(source), site)
        return self._by_whole(items, lambda: [source], site)

    def unpacked(self, value: Any, site: int, pattern: Any = None) -> Any:
        """Taking the items of a tuple or the rows of an array reads nothing in them, until they are unpacked too.

        The `pattern` of a nested target has those of its parts, with None for a plain one, and where its star is.
        """
        kind: type = type(value)
        if not self._memory.on:
            return value
        if kind is not tuple and not (issubclass(kind, ndarray) and value.ndim > 1):
            self._memory.whole(value, READ, site, deep=0)
        if pattern is None or not _is_iterable(kind):
            return value
        parts, star = pattern
        if star is not None:
            value = list(value)
            # A star may be unpacked in its turn, as in `a, *[(b, c)]`. Its items are taken to be alike.
            starred = next(filter(None, parts[star][0]), None) if parts[star] else None
            parts = (*parts[:star], *[starred] * (len(value) - len(parts) + 1), *parts[star + 1 :])
        pairs = zip(value, itertools.chain(parts, itertools.repeat(None)))
        return (item if part is None else self.unpacked(item, site, part) for item, part in pairs)

    def _by_position(self, source: Any, site: int) -> Iterator[Any]:
        position = 0
        while position < len(source):
            yield self._get(source, position, site, False)
            position += 1
        if type(source) is not ndarray and self._memory.on:
            self._memory.state(source, READ, site)

    def _back_by_position(self, source: Any, length: int, site: int) -> Iterator[Any]:
        if type(source) is not ndarray and self._memory.on:
            self._memory.state(source, READ, site)
        for position in reversed(range(length)):
            if position >= len(source):
                return
            yield self._get(source, position, site, False)

    def _by_flat_position(self, source: Iterable[Any], flat: Any, site: int) -> Iterator[Any]:
        for item in source:
            if self._memory.on:
                self._memory.item(flat, flat.index - 1, READ, site)
            yield item

    def _by_whole(self, source: Iterable[Any], containers: Callable[[], Iterable[Any]], site: int) -> Iterator[Any]:
        """Each item may come from anywhere in the containers."""
        for item in source:
            for container in containers() if self._memory.on else ():
                self._memory.whole(container, READ, site, deep=0)
            yield item

    def _by_key(self, view: Any, site: int) -> Iterator[Any]:
        source = gc.get_referents(view)[-1]
        self._memory.state(source, READ, site)
        base: Any = OrderedDict if isinstance(source, OrderedDict) else dict
        for key, item in zip(base.__iter__(source), view):
            self._memory.field(source, key, READ, site)
            yield item


def comes_in_order(source: Any) -> bool:
    """Whether the items come from a generator or a file, perhaps by way of `zip` and its like."""
    kind = type(source)
    if kind in LAZY:
        # `zip` and `map` hold their iterators in a tuple.
        held = (part for inner in gc.get_referents(source) for part in (inner if type(inner) is tuple else [inner]))
        return any(map(comes_in_order, held))
    return issubclass(kind, io.IOBase) or (kind is GeneratorType and source.gi_code.co_filename != __file__)


def _is_iterable(kind: type) -> bool:
    return hasattr(kind, "__iter__") or hasattr(kind, "__getitem__")


def _iterated_by(iterator: object) -> list[Any]:
    """The containers that a library's iterator holds now, itself or through other iterators."""
    found, seen, pending = [], set(), gc.get_referents(iterator)
    while pending:
        held = pending.pop()
        kind = type(held)
        if issubclass(kind, _CONTAINERS):
            found.append(held)
        elif (
            id(held) not in seen and kind not in LAZY and (issubclass(kind, Iterator) or kind.__module__ == "itertools")
        ):
            seen.add(id(held))
            # A generator of the user's, or of this file, notes its own reads.
            pending += () if kind is GeneratorType else gc.get_referents(held)
    return found

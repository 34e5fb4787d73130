"""The hash table under dicts, in the language that offload compiles.

A table is a store of one record. `keys`, `values` and `tags` hold the entries in insertion order; a tag is 31 bits of
the key's hash, or -1 once the entry is removed. `index` is open addressed, with linear probing. A slot holds a tag
beside its entry's number, so a probe looks at no key that is not very likely the one.

The stores' spare words count the live entries (the table), the used slots (`index`) and the changes (`tags`).
"""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from offload.rewrite.containers import primitive as p
from offload.rewrite.core.registry import register
from offload.rewrite.core.values import python
from offload.rewrite.library.python.hashes import hash_of, hashes_of
from offload.rewrite.objects import operators
from offload.rewrite.scalars.prelude import insist

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_ENTRY, _REMOVED, _FEWEST_SLOTS = 2**32 - 1, -1, 8


def _tag(hashes: Any) -> Any:
    mixed = np.uint64(hashes) * _GOLDEN
    return np.int64((mixed ^ mixed >> np.uint64(32)) * _GOLDEN >> np.uint64(33))


def same_key(a: Any, b: Any) -> Any:
    raise NotImplementedError


register(same_key)(lambda cx, a, b: python(operators.same_key(cx, a, b)))


def new(cls: Any, extra: Any = None) -> Any:
    table, index = p.new(cls), p.new(Slots)
    p.push(table, (p.new(list), p.new(list), p.new(Slots), index, extra))
    p.push(index, 0)
    return table


def probe(slots: int, slot_at: Any, key_at: Any, key: Any) -> Any:
    """The key's entry, or -1; the slot where it is or belongs; and its tag."""
    tag = int(_tag(np.int64(hash_of(key))))
    slot = tag & (slots - 1)
    while held := int(slot_at(slot)):
        if held >> 32 == tag and same_key(key_at((held & _ENTRY) - 1), key):
            return (held & _ENTRY) - 1, slot, tag
        slot = (slot + 1) & (slots - 1)
    return -1, slot, tag


def find(table: Any, key: Any) -> Any:
    keys, _, _, index, _ = p.get(table, 0)
    return probe(p.size(index), partial(p.get, index), partial(p.get, keys), key)


def insert(table: Any, key: Any, value: Any, slot: int, tag: Any) -> None:
    """Add an entry that `find` has just missed."""
    keys, values, tags, index, _ = p.get(table, 0)
    p.push(keys, key)
    p.push(values, value)
    p.push(tags, tag)
    p.put(index, slot, tag << 32 | p.size(tags))
    p.set_word(index, p.word(index) + 1)
    _count(table, 1)
    if 2 * p.word(index) > p.size(index):
        _rebuild(table)


def remove(table: Any, entry: int, slot: int) -> None:
    _, _, tags, index, _ = p.get(table, 0)
    p.put(tags, entry, _REMOVED)
    p.put(index, slot, _REMOVED)
    _count(table, -1)


def _count(table: Any, change: Any) -> None:
    tags = p.get(table, 0)[2]
    p.set_word(table, p.word(table) + change)
    p.set_word(tags, p.word(tags) + 1)


def truncate(table: Any, count: Any) -> None:
    keys, values, tags, _, _ = p.get(table, 0)
    p.resize(keys, count)
    p.resize(values, count)
    p.resize(tags, count)


def clear(table: Any) -> None:
    truncate(table, 0)
    _count(table, -p.word(table))
    _rebuild(table)


def _rebuild(table: Any) -> None:
    """Close the gaps that removed entries left, and make an index that is at most a third full."""
    keys, values, tags, index, _ = p.get(table, 0)
    size, count = max(1 << (3 * p.word(table)).bit_length(), _FEWEST_SLOTS), 0
    if size > 2**31:
        raise MemoryError("a dict is too large")
    p.resize(index, size)
    for slot in range(size):
        p.put(index, slot, 0)
    for entry in range(p.size(tags)):
        if (tag := p.get(tags, entry)) >= 0:
            if count < entry:
                p.put(keys, count, p.get(keys, entry))
                p.put(values, count, p.get(values, entry))
                p.put(tags, count, tag)
            slot, count = tag & (size - 1), count + 1
            while p.get(index, slot):
                slot = (slot + 1) & (size - 1)
            p.put(index, slot, tag << 32 | count)
    truncate(table, count)
    p.set_word(index, count)


def entries(table: Any, order: Any = None) -> Any:
    """The numbers of the live entries among those of `order`, which is by default all of them."""
    tags = p.get(table, 0)[2]
    order, count, changes = range(p.size(tags)) if order is None else order, p.word(table), p.word(tags)
    steps = (k for k in range(len(order) + 1) if _is_unchanged(table, count, changes) and k < len(order))
    return (int(order[k]) for k in steps if p.get(tags, order[k]) >= 0)


def backwards(table: Any) -> Any:
    return entries(table, range(p.size(p.get(table, 0)[2]) - 1, -1, -1))


def _is_unchanged(table: Any, count: Any, changes: Any) -> Any:
    if p.word(table) != count:
        raise RuntimeError("a dict changed size during iteration")
    cause = "a loop over a dict whose keys it changes cannot be compiled"
    insist(p.word(p.get(table, 0)[2]) == changes, cause, "loop over `list(...)` of it")
    return True


def key_at(table: Any, entry: int) -> Any:
    return p.get(p.get(table, 0)[0], entry)


class Slots(list[int]):
    """A store of ints that only a table sees."""

    def __init__(self, items: Any = (), word: int = 0) -> None:
        super().__init__(items)
        self.word = word

    @staticmethod
    def blank(cls: Any) -> Any:
        return cls()

    @staticmethod
    def unpack(slots: Any) -> Any:
        return slots, slots.word

    @staticmethod
    def fill(slots: Any, items: Any, word: Any) -> None:
        slots[:], slots.word = items, word


p.flavour(Slots)(Slots)


@lru_cache(16)
def index_of(keys: tuple[Any, ...]) -> tuple[Any, Any]:
    """In Python: the index and the tags of a table with these keys."""
    tags = _tag(hashes_of(keys))
    index = np.zeros(max(1 << (3 * len(keys)).bit_length(), _FEWEST_SLOTS), np.int64)
    order, steps = np.argsort(tags & (len(index) - 1)), np.arange(len(keys))
    # In the order of their first choices, each entry takes that slot, or the one after the entry before it.
    slots = np.maximum.accumulate((tags[order] & (len(index) - 1)) - steps) + steps
    held, fits = tags[order] << 32 | order + 1, slots < len(index)
    index[slots[fits]] = held[fits]
    index[np.flatnonzero(index == 0)[: len(keys) - fits.sum()]] = held[~fits]
    return index, tags


def record_of(keys: list[Any], values: list[Any], extra: Any = None) -> tuple[list[Any], int]:
    """In Python: the items and the word of the table with these entries."""
    index, tags = index_of(tuple(keys))
    return [(keys, values, Slots(tags.tolist()), Slots(index.tolist(), len(keys)), extra)], len(keys)


def live_entries(items: Sequence[Any]) -> list[tuple[Any, Any]]:
    """In Python: the keys and values of a table's items."""
    keys, values, tags, _, _ = items[0]
    return [(key, value) for key, value, tag in zip(keys, values, tags) if tag >= 0]

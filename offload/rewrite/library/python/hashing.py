"""The hash table under dicts and sets, in the language that offload compiles.

A table is a store of one record. `keys`, `values` and `tags` hold the entries in insertion order; a tag is 31 bits of
the key's hash, or -1 once the entry is removed. `index` is open addressed, with linear probing. A slot holds a tag
beside its entry's number, so a probe looks at no key that is not very likely the one.

The stores' spare words count the live entries (the table), the used slots (`index`) and the changes (`tags`).
"""

import dataclasses
import math
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from offload.rewrite.containers import primitive as p
from offload.rewrite.context import Context
from offload.rewrite.core.fields import Unfit, is_plain_class
from offload.rewrite.core.registry import register
from offload.rewrite.core.values import (
    Constant,
    Object,
    Scalar,
    Store,
    String,
    Table,
    Text,
    Tuple,
    Value,
    describe,
    python,
    type_of,
)
from offload.rewrite.objects import attributes, operators, texts
from offload.rewrite.scalars.prelude import insist

_MERSENNE, _PRIME = 2**61 - 1, 1_500_450_271
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_XX1, _XX2, _XX5 = map(np.uint64, (11400714785074694791, 14029467366897019727, 2870177450012600261))
_ENTRY, _REMOVED, _FEWEST_SLOTS = 2**32 - 1, -1, 8


def hash_of(key: Any) -> Any:
    """CPython's hash of numbers and tuples of them. Other things count as some number."""
    if isinstance(key, tuple):
        return hash(tuple(map(hash_of, key)))
    if isinstance(key, frozenset):
        return sum(hash_of(item) & _ENTRY for item in key)
    if isinstance(key, str | bytes):
        return int.from_bytes(key.encode("utf-32-be", "surrogatepass") if isinstance(key, str) else key) % _PRIME
    if dataclasses.is_dataclass(key) and attributes.is_generated(type(key).__hash__):
        return hash_of(tuple(getattr(key, name) for name in _compared(type(key))))
    if is_plain_class(key.__class__):
        raise Unfit(type(key).__name__)
    return hash(key) if isinstance(key, int | float | complex | np.number | np.bool_) and key == key else 0


def _compared(cls: Any) -> Any:
    return [field.name for field in dataclasses.fields(cls) if field.compare]


@register(hash_of)
def _hash(cx: Context, key: Value) -> Value:
    operators.check_hashable(cx, key)
    cls: Any = type_of(key)
    match key:
        case Constant(item):
            return python(hash_of(item))
        case Scalar(kind="m" | "M"):
            cx.refuse(f"{describe(key)} cannot be a key in compiled code", "use `.astype(np.int64)` of it")
        case Scalar() if key.kind in "biuf":
            return cx.run(_of_float if key.kind == "f" else _of_integer, key)
        case Tuple(items) if cls.__hash__ is tuple.__hash__:
            return cx.run(_of_tuple, Tuple(items))
        case Store() | Table() if key.cls is tuple:
            return cx.run(_of_tuple, key)
        case Store() if key.cls is frozenset:
            return cx.run(_of_frozen_set, key)
        case String() | Text() | Scalar(kind="S" | "U"):
            return cx.run(_of_codes, texts.as_data(cx, key).codes)
        case Store() if cls.__hash__ is object.__hash__:
            return python(key.handle)
    if cls.__hash__ is object.__hash__ and isinstance(key, Object):
        cx.inputs.heap.link(cls)
    if attributes.is_generated(cls.__hash__):
        return _hash(cx, Tuple(tuple(attributes.get_attribute(cx, key, name) for name in _compared(cls))))
    cx.refuse(f"{describe(key)} cannot be a key in compiled code", "use numbers, strings or tuples of them")


def _of_integer(n: Any) -> Any:
    if 0 <= n < _MERSENNE:
        return int(n)
    return int(np.uint64(n) % np.uint64(_MERSENNE)) if n > 0 else _negated(-(int(n) % -_MERSENNE))


def _negated(size: Any) -> Any:
    return -2 if size == 1 else -size


def _of_float(x: Any) -> Any:
    if not math.isfinite(x):
        return 314159 if x > 0 else -314159 if x < 0 else 0
    fraction, exponent = math.frexp(abs(float(x)))
    digits, turn = np.uint64(fraction * 2.0**53), np.uint64((exponent - 53) % 61)
    size = int((digits << turn) & np.uint64(_MERSENNE) | digits >> (np.uint64(61) - turn))
    return _negated(size) if x < 0 else size


def _of_tuple(items: Any) -> Any:
    state = _XX5
    for item in items:
        state += np.uint64(np.int64(hash_of(item))) * _XX2
        state = (state << np.uint64(31) | state >> np.uint64(33)) * _XX1
    found = int(np.int64(state + (np.uint64(len(items)) ^ _XX5 ^ np.uint64(3527539))))
    return 1546275796 if found == -1 else found


def _of_frozen_set(items: Any) -> int:
    return sum(int(hash_of(key_at(items, entry))) & _ENTRY for entry in entries(items))


def _of_codes(codes: Any) -> Any:
    state = np.uint64(0)
    for code in codes:
        state = (state << np.uint64(8 * codes.itemsize) | np.uint64(code)) % np.uint64(_PRIME)
    return int(state)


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
        raise MemoryError("a dict or set is too large")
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


def live(table: Any) -> Any:
    tags, found, count = p.get(table, 0)[2], np.empty(len(table), np.int64), 0
    for entry in range(p.size(tags)):
        if p.get(tags, entry) >= 0:
            found[count], count = entry, count + 1
    return found


def _is_unchanged(table: Any, count: Any, changes: Any) -> Any:
    if p.word(table) != count:
        raise RuntimeError("a dict or set changed size during iteration")
    cause = "a loop over a dict or set whose keys it changes cannot be compiled"
    insist(p.word(p.get(table, 0)[2]) == changes, cause, "loop over `list(...)` or `sorted(...)` of it")
    return True


def key_at(table: Any, entry: int) -> Any:
    return p.get(p.get(table, 0)[0], entry)


class Slots(list[int]):
    """A store of ints that only a table sees."""

    word = 0

    @staticmethod
    def blank(cls: Any) -> Any:
        return cls()

    @staticmethod
    def unpack(slots: Any) -> Any:
        return slots, slots.word

    @staticmethod
    def fill(slots: Any, items: Any, word: Any) -> None:
        slots[:] = items


p.flavour(Slots)(Slots)


@lru_cache(16)
def index_of(keys: tuple[Any, ...]) -> tuple[Any, Any]:
    """In Python: the index and the tags of a table with these keys."""
    hashes = map(hash if {int}.issuperset(map(type, keys)) else hash_of, keys)
    tags = _tag(np.fromiter(hashes, np.int64, len(keys)))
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
    used = Slots(index.tolist())
    used.word = len(keys)
    return [(keys, values, Slots(tags.tolist()), used, extra)], len(keys)


def live_entries(items: Sequence[Any]) -> list[tuple[Any, Any]]:
    """In Python: the keys and values of a table's items."""
    keys, values, tags, _, _ = items[0]
    return [(key, value) for key, value, tag in zip(keys, values, tags) if tag >= 0]

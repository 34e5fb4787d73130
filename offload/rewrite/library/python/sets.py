"""`set` and `frozenset` as data, in the language that offload compiles: hash tables whose values are None.

CPython's order follows from its own table, and so from a set's whole history. A loop works that table out for a set
of numbers or tuples that has only had items added one by one. One that was passed in keeps its order until it changes.
"""

from typing import Any

import numpy as np

from offload.errors import NOWHERE, CompileError
from offload.rewrite.containers import primitive as p
from offload.rewrite.core.registry import FUNCTIONS, composite, invoke, takes_choices
from offload.rewrite.core.values import Store
from offload.rewrite.library.python import builtins, hashing, sequences  # noqa: F401
from offload.rewrite.library.python.hashing import entries, find, key_at
from offload.rewrite.scalars.prelude import insist

# The word of a set's values says whether its order can be worked out.
_ADDED, _UNKNOWN = range(2)
_LINEAR_PROBES = 9


def members(items: Any) -> Any:
    """The items in some order, for a use in which that cannot show."""
    if isinstance(items, (set, frozenset)) and p.is_store(items):
        return (key_at(items, entry) for entry in entries(items))
    return items


def _forget_order(table: Any) -> Any:
    p.set_word(p.get(table, 0)[1], _UNKNOWN)
    return table


def _add(table: Any, key: Any) -> None:
    entry, slot, tag = find(table, key)
    if entry < 0:
        hashing.insert(table, key, None, slot, tag)


def _add_all(table: Any, items: Any) -> Any:
    for key in members(items):
        _add(table, key)
    return _forget_order(table) if isinstance(items, (set, frozenset, dict)) else table


def made(cls: Any, items: Any = ()) -> Any:
    return _add_all(hashing.new(cls, False), items)


def _as_set(items: Any) -> Any:
    return items if isinstance(items, (set, frozenset)) else made(set, items)


def _is_numeric(key: Any) -> Any:
    return (
        all(_is_numeric(part) for part in key)
        if isinstance(key, tuple)
        else isinstance(key, (int, float, np.number, np.bool_))
    )


def _place(slots: Any, hashes: Any, entry: Any) -> None:
    """Put an entry where CPython would."""
    perturb, mask = np.uint64(hashes[entry]), len(slots) - 1
    start = int(perturb & np.uint64(mask))
    while True:
        for slot in range(start, start + 1 + (_LINEAR_PROBES if start + _LINEAR_PROBES <= mask else 0)):
            if slots[slot] < 0:
                slots[slot] = entry
                return
        perturb >>= np.uint64(5)
        start = (start * 5 + 1 + int(perturb & np.uint64(mask))) & mask


def _slots(table: Any) -> Any:
    """The entries in CPython's order."""
    keys, _, tags, _, is_passed = p.get(table, 0)
    if len(table) < 2 or (is_passed and not p.word(tags)):
        return hashing.live(table)
    cause = "the order of a set that was combined with another, or has lost items, cannot be compiled"
    insist(not is_passed and p.word(p.get(table, 0)[1]) == _ADDED, cause, "loop over `sorted(...)` of it")
    slots, hashes = np.full(8, -1), np.empty(len(table), np.int64)
    for entry in range(len(table)):
        key = p.get(keys, entry)
        insist(_is_numeric(key), "the order of a set of such items is arbitrary", "loop over `sorted(...)` of it")
        hashes[entry] = hashing.hash_of(key)
        _place(slots, hashes, entry)
        if (entry + 1) * 5 >= (len(slots) - 1) * 3:
            older, slots = slots, np.full(1 << ((entry + 1) * (2 if entry >= 50000 else 4)).bit_length(), -1)
            for each in older:
                if each >= 0:
                    _place(slots, hashes, each)
    return slots[slots >= 0]


class _Methods:
    @staticmethod
    def blank(cls: Any) -> Any:
        return cls()

    @staticmethod
    def unpack(table: Any) -> Any:
        return hashing.record_of(list(table), [None] * len(table), True)

    @staticmethod
    def fill(table: Any, items: Any, word: Any) -> None:
        keys = [key for key, _ in hashing.live_entries(items)]
        if isinstance(table, set) and (table != set(keys) or set(map(type, table)) != set(map(type, keys))):
            table.clear()
            table.update(keys)

    def __len__(self: Any) -> Any:
        return p.word(self)

    def __contains__(self: Any, key: Any) -> Any:
        return find(self, key)[0] >= 0

    def __iter__(self: Any) -> Any:
        return (key_at(self, entry) for entry in entries(self, _slots(self)))

    def copy(self: Any) -> Any:
        return made(type(self), self)

    def union(self: Any, *others: Any) -> Any:
        result = self.copy()
        for other in others:
            _add_all(result, other)
        return result

    def intersection(self: Any, other: Any, *more: Any) -> Any:
        other = _as_set(other)
        # Of two equal keys, CPython keeps that of the set that it goes through.
        small, large = (self, other) if len(other) > len(self) else (other, self)
        result = _forget_order(made(type(self), (key for key in members(small) if key in large)))
        return result.intersection(*more) if more else result

    def difference(self: Any, other: Any, *more: Any) -> Any:
        other = _as_set(other)
        result = _forget_order(made(type(self), (key for key in members(self) if key not in other)))
        return result.difference(*more) if more else result

    def symmetric_difference(self: Any, other: Any) -> Any:
        other = _as_set(other)
        return _add_all(self.difference(other), (key for key in members(other) if key not in self))

    def issubset(self: Any, other: Any) -> Any:
        other = _as_set(other)
        return all(key in other for key in members(self))

    def issuperset(self: Any, other: Any) -> Any:
        return all(key in self for key in members(other))

    def isdisjoint(self: Any, other: Any) -> Any:
        return not any(key in self for key in members(other))

    def __eq__(self: Any, other: Any) -> Any:
        return _on_sets(other, lambda: len(self) == len(other) and self.issubset(other))

    def __le__(self: Any, other: Any) -> Any:
        return _on_sets(other, lambda: self.issubset(other))

    def __lt__(self: Any, other: Any) -> Any:
        return _on_sets(other, lambda: len(self) < len(other) and self.issubset(other))

    def __ge__(self: Any, other: Any) -> Any:
        return _on_sets(other, lambda: self.issuperset(other))

    def __gt__(self: Any, other: Any) -> Any:
        return _on_sets(other, lambda: len(self) > len(other) and self.issuperset(other))

    def __or__(self: Any, other: Any) -> Any:
        return _on_sets(other, lambda: self.union(other))

    def __and__(self: Any, other: Any) -> Any:
        return _on_sets(other, lambda: self.intersection(other))

    def __sub__(self: Any, other: Any) -> Any:
        return _on_sets(other, lambda: self.difference(other))

    def __xor__(self: Any, other: Any) -> Any:
        return _on_sets(other, lambda: self.symmetric_difference(other))


def _on_sets(other: Any, operate: Any) -> Any:
    return operate() if isinstance(other, (set, frozenset)) else NotImplemented


@p.flavour(frozenset)
class FrozenSetMethods(_Methods):
    @staticmethod
    def blank(cls: Any) -> Any:
        raise CompileError("a `frozenset` that was made in compiled code cannot leave it", NOWHERE, "use a `set`")


@p.flavour(set)
class SetMethods(_Methods):
    def add(self: Any, key: Any) -> None:
        _add(self, key)

    def discard(self: Any, key: Any) -> None:
        entry, slot, _ = find(self, key)
        if entry >= 0:
            hashing.remove(_forget_order(self), entry, slot)

    def remove(self: Any, key: Any) -> None:
        if key not in self:
            raise KeyError(key)
        self.discard(key)

    def pop(self: Any) -> Any:
        insist(len(self) < 2, "which item `pop` takes from a set cannot be compiled", "remove `min(...)` of it")
        for key in members(self):
            self.discard(key)
            return key
        raise KeyError("pop from an empty set")

    def clear(self: Any) -> None:
        hashing.clear(self)
        p.set_word(p.get(self, 0)[1], _ADDED)

    def update(self: Any, *others: Any) -> None:
        for other in others:
            _add_all(self, other)

    def difference_update(self: Any, *others: Any) -> None:
        for other in others:
            for key in list(members(other)):
                _forget_order(self).discard(key)

    def _become(self: Any, result: Any) -> Any:
        self.clear()
        return _add_all(self, result)

    def intersection_update(self: Any, *others: Any) -> None:
        self._become(self.intersection(*others))

    def symmetric_difference_update(self: Any, other: Any) -> None:
        self._become(self.symmetric_difference(other))

    def __ior__(self: Any, other: Any) -> Any:
        return _on_sets(other, lambda: _add_all(self, other))

    def __iand__(self: Any, other: Any) -> Any:
        return _on_sets(other, lambda: self._become(self & other))

    def __isub__(self: Any, other: Any) -> Any:
        return _on_sets(other, lambda: self.difference_update(other) or self)

    def __ixor__(self: Any, other: Any) -> Any:
        return _on_sets(other, lambda: self._become(self ^ other))


def _in_any_order(function: Any) -> Any:
    """Without a `key`, which would let ties show, these take a set's items as they lie."""
    entry = FUNCTIONS[function]

    def lower(cx: Any, *args: Any, **keywords: Any) -> Any:
        if len(args) == 1 and isinstance(args[0], Store) and "key" not in keywords:
            args = (cx.run(_terms if function is sum else members, *args),)
        return invoke(f"`{function.__name__}`", entry, cx, *args, **keywords)

    FUNCTIONS[function] = takes_choices(lower)


def _terms(items: Any) -> Any:
    if not isinstance(items, (set, frozenset)):
        return items
    is_exact = all(type(key) is int or type(key) is np.int64 for key in members(items))
    return (key_at(items, entry) for entry in entries(items, hashing.live(items) if is_exact else _slots(items)))


for _function in (sorted, min, max, sum, any, all):
    _in_any_order(_function)
composite((set, p.new))(lambda items: _forget_order(made(set, items)))
composite(set)(lambda items=(), /: made(set, items))
composite(frozenset)(lambda items=(), /: made(frozenset, items))

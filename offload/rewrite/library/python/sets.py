"""`set` and `frozenset` as data, in the language that offload compiles.

A set's order follows from its whole history, so this is CPython's table, and each operation makes CPython's moves.

A set is a store of one record. `keys` and `hashes` hold the entries, and `free` lists those that are not in use. A
slot of `index` is 0 if empty and -1 if it lost its key; else it has 31 bits of the hash beside its entry's number.
The spare words count the keys (the set) and the slots ever used (`index`), and say where `pop` starts (`free`).
"""

from typing import Any

import numpy as np

from offload.errors import NOWHERE, CompileError
from offload.memory import set_tables
from offload.rewrite.containers import primitive as p
from offload.rewrite.containers import stores, subclasses
from offload.rewrite.context import Context
from offload.rewrite.core.fields import Unfit
from offload.rewrite.core.registry import composite, register
from offload.rewrite.core.values import Constant, Lookup, Store, Tuple, Value
from offload.rewrite.library.python.hashes import hash_of, hashes_of, signed
from offload.rewrite.library.python.hashing import Slots, same_key

_ENTRY, _TAG, _FEWEST_SLOTS, _LINEAR_PROBES = 2**32 - 1, 2**31 - 1, 8, 9


def _is_set(items: Any) -> Any:
    return isinstance(items, (set, frozenset))


def _is_same(table: Any, other: Any) -> Any:
    return _is_set(other) and p.is_store(other) and p.address(table) == p.address(other)


def _index(table: Any) -> Any:
    return p.get(table, 0)[2]


def _entry(held: int) -> Any:
    return (held & _ENTRY) - 1


def _probe(index: Any, code: int, is_wanted: Any) -> Any:
    """Whether the key is there, and the slot where it is or belongs."""
    mask, perturb, spare = p.size(index) - 1, np.uint64(np.int64(code)), -1
    slot = start = code & mask
    while held := p.get(index, slot):
        if held >> 32 == code & _TAG and is_wanted(_entry(held)):
            return True, slot
        slot, spare = slot + 1, slot if held < 0 else spare
        if slot > start + _LINEAR_PROBES or start + _LINEAR_PROBES > mask:
            perturb >>= np.uint64(5)
            slot = start = int(np.int64(start) * 5 + 1 + np.int64(perturb)) & mask
    return False, slot if spare < 0 else spare


def _find(table: Any, key: Any, code: int) -> Any:
    keys, _, index, _ = p.get(table, 0)
    return _probe(index, code, lambda entry: same_key(p.get(keys, entry), key))


def _coded(items: Any) -> Any:
    """Each item with its hash, which a set has already."""
    if _is_set(items) and p.is_store(items):
        return ((p.get(p.get(items, 0)[0], k), p.get(p.get(items, 0)[1], k)) for k in _entries(items, len(items)))
    return ((key, hash_of(key)) for key in items)


def _has(items: Any, key: Any, code: int) -> Any:
    return _find(items, key, code)[0] if _is_set(items) and p.is_store(items) else key in items


def _empty(index: Any, size: int) -> None:
    p.resize(index, size)
    while size:  # A `for` would get lanes and threads, which take long to compile.
        size -= 1
        p.put(index, size, 0)


def _resize(table: Any, least: int) -> None:
    _, hashes, index, free = p.get(table, 0)
    if least >= 2**31:
        raise MemoryError("a set is too large")
    first = p.size(free)
    for slot in range(p.size(index)):  # The slots wait on top of `free`.
        if (held := p.get(index, slot)) > 0:
            p.push(free, held)
    _empty(index, max(1 << least.bit_length(), _FEWEST_SLOTS))
    for k in range(first, p.size(free)):
        p.put(index, _probe(index, p.get(hashes, _entry(p.get(free, k))), _never)[1], p.get(free, k))
    p.resize(free, first)
    p.set_word(index, len(table))


def _never(entry: int) -> bool:
    return False


def _is_crowded(table: Any, more: int) -> Any:
    return (p.word(_index(table)) + more) * 5 >= (p.size(_index(table)) - 1) * 3


def _grow(table: Any) -> None:
    _resize(table, len(table) * (2 if len(table) > 50000 else 4))


def _insert(table: Any, key: Any, slot: int, code: int) -> None:
    keys, hashes, index, free = p.get(table, 0)
    entry = p.size(keys)
    if p.size(free):
        entry = p.get(free, p.size(free) - 1)
        p.resize(free, p.size(free) - 1)
        p.put(keys, entry, key)
        p.put(hashes, entry, code)
    else:
        p.push(keys, key)
        p.push(hashes, code)
    p.set_word(index, p.word(index) + (p.get(index, slot) == 0))
    p.put(index, slot, (code & _TAG) << 32 | entry + 1)
    p.set_word(table, p.word(table) + 1)


def _add(table: Any, key: Any, code: int) -> None:
    is_found, slot = _find(table, key, code)
    if not is_found:
        _insert(table, key, slot, code)
        if _is_crowded(table, 0):
            _grow(table)


def _remove(table: Any, slot: int) -> Any:
    keys, _, index, free = p.get(table, 0)
    p.push(free, entry := _entry(p.get(index, slot)))
    p.put(index, slot, -1)
    p.set_word(table, p.word(table) - 1)
    return p.get(keys, entry)


def _discard(table: Any, key: Any, code: int) -> Any:
    is_found, slot = _find(table, key, code)
    if is_found:
        _remove(table, slot)
    return is_found


def _as_key(key: Any) -> Any:
    key = made(frozenset, key) if isinstance(key, set) else key
    return key, hash_of(key)


def _slots(items: Any) -> Any:
    """Those of any set, of which only the signs count."""
    raise NotImplementedError


@register(_slots)
def _slots_of(cx: Context, items: Value) -> Value:
    if isinstance(items := subclasses.as_builtin(cx, items), Store):
        return cx.run(p.recast, cx.run(_index, items), Constant(list))
    if isinstance(items, Tuple | Lookup) and items.ref:
        return cx.inputs.array(cx.binding.read("{}({})[0]", set_tables.read, items.ref), "slots")
    stores.promote(cx, items)  # type: ignore[arg-type]


def _add_all(table: Any, items: Any) -> Any:
    if not (_is_set(items) or type(items) is dict):
        for key, code in _coded(items):
            _add(table, key, code)
    elif len(items) and not _is_same(table, items):
        if _is_crowded(table, len(items)):
            _resize(table, (len(table) + len(items)) * 2)
        # An empty table takes the very slots of one that is as large, and has lost no key.
        slots, place = _slots(items) if _is_set(items) else (), 0
        is_copy = not p.word(_index(table)) and _is_set(items) and len(slots) == p.size(_index(table))
        is_copy = is_copy and all(held >= 0 for held in slots)
        for key, code in _coded(items):
            while _is_set(items) and is_copy and not slots[place]:
                place += 1
            is_found, slot = _find(table, key, code)
            if not is_found:
                _insert(table, key, place if is_copy else slot, code)
            place += 1
    return table


def _new(cls: Any) -> Any:
    table = p.new(cls)
    p.push(table, (p.new(list), p.new(Slots), p.new(Slots), p.new(Slots)))
    _empty(_index(table), _FEWEST_SLOTS)
    return table


def made(cls: Any, items: Any = ()) -> Any:
    return _add_all(_new(cls), items)


def _entries(table: Any, count: int) -> Any:
    slot = 0
    while True:
        if len(table) != count:
            raise RuntimeError("Set changed size during iteration")
        index = _index(table)
        while slot < p.size(index) and p.get(index, slot) <= 0:
            slot += 1
        if slot >= p.size(index):
            return
        slot += 1
        yield _entry(p.get(index, slot - 1))


def _clear(table: Any) -> None:
    keys, hashes, index, free = p.get(table, 0)
    p.resize(keys, 0)
    p.resize(hashes, 0)
    p.resize(free, 0)
    _empty(index, _FEWEST_SLOTS)
    p.set_word(index, 0)
    p.set_word(table, 0)


def _take_away(table: Any, other: Any) -> Any:
    keys, hashes, index, _ = p.get(table, 0)
    if _is_same(table, other):
        _clear(table)
    elif _is_set(other) and len(other) > len(table):
        for slot in range(p.size(index)):
            if (held := p.get(index, slot)) > 0 and _has(other, p.get(keys, _entry(held)), p.get(hashes, _entry(held))):
                _remove(table, slot)
    else:
        for key, code in _coded(other):
            _discard(table, key, code)
    if p.word(index) - len(table) > (p.size(index) - 1) // 4:
        _grow(table)
    return table


def _toggle(table: Any, other: Any) -> Any:
    if _is_same(table, other):
        _clear(table)
    else:
        for key, code in _coded(other if _is_set(other) or type(other) is dict else made(set, other)):
            if not _discard(table, key, code):
                _add(table, key, code)
    return table


class _Methods:
    @staticmethod
    def blank(cls: Any) -> Any:
        return cls()

    @staticmethod
    def unpack(table: Any) -> Any:
        keys, (index, hashes, finger) = list(table), set_tables.read(table)
        if not np.array_equal(hashes, hashes_of(keys)):
            raise Unfit("NaN")
        index[index > 0] = (hashes & _TAG) << 32 | np.arange(1, len(keys) + 1)
        slots = Slots(index.tolist(), int(np.count_nonzero(index)))
        return [(keys, Slots(hashes.tolist()), slots, Slots((), finger))], len(keys)

    @staticmethod
    def fill(table: Any, items: Any, word: Any) -> None:
        if isinstance(table, set):
            keys, hashes, index, free = items[0]
            slots = np.array(index)
            order = (slots[slots > 0] & _ENTRY) - 1
            set_tables.write(table, [keys[k] for k in order.tolist()], slots, np.array(hashes)[order], free.word)

    def __len__(self: Any) -> Any:
        return p.word(self)

    def __contains__(self: Any, key: Any) -> Any:
        return _find(self, *_as_key(key))[0]

    def __iter__(self: Any) -> Any:
        return (p.get(p.get(self, 0)[0], entry) for entry in _entries(self, len(self)))

    def copy(self: Any) -> Any:
        return made(type(self), self) if isinstance(self, set) else self

    def union(self: Any, *others: Any) -> Any:
        result = made(type(self), self)
        for other in others:
            if not _is_same(self, other):
                _add_all(result, other)
        return result

    def _selected(self: Any, items: Any, test: Any, is_wanted: bool) -> Any:
        result = _new(type(self))
        for key, code in _coded(items):
            if _has(test, key, code) == is_wanted:
                _add(result, key, code)
                if len(result) == len(self):
                    break
        return result

    def _common(self: Any, other: Any) -> Any:
        if _is_same(self, other):
            return made(type(self), self)
        if _is_set(other) and len(other) > len(self):
            return self._selected(self, other, True)
        return self._selected(other, self, True)

    def intersection(self: Any, *others: Any) -> Any:
        result = self if others else made(type(self), self)
        for other in others:
            result = result._common(other)
        return result

    def difference(self: Any, other: Any, *more: Any) -> Any:
        if (_is_set(other) or type(other) is dict) and len(self) >> 2 <= len(other):
            result = self._selected(self, other, False)
        else:
            result = _take_away(made(type(self), self), other)
        for each in more:
            _take_away(result, each)
        return result

    def symmetric_difference(self: Any, other: Any) -> Any:
        return _toggle(made(type(self), other), self)

    def issubset(self: Any, other: Any) -> Any:
        other = other if _is_set(other) else made(set, other)
        return all(_has(other, key, code) for key, code in _coded(self))

    def issuperset(self: Any, other: Any) -> Any:
        return all(_has(self, key, code) for key, code in _coded(other))

    def isdisjoint(self: Any, other: Any) -> Any:
        return not any(_has(self, key, code) for key, code in _coded(other))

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
    return operate() if _is_set(other) else NotImplemented


@p.flavour(frozenset)
class FrozenSetMethods(_Methods):
    @staticmethod
    def blank(cls: Any) -> Any:
        raise CompileError("a `frozenset` that was made in compiled code cannot leave it", NOWHERE, "use a `set`")

    def _hash(self: Any) -> Any:
        (_, hashes, index, _), state = p.get(self, 0), np.uint64(len(self) + 1) * np.uint64(1927868237)
        for slot in range(p.size(index)):
            if (held := p.get(index, slot)) > 0:
                code = np.uint64(np.int64(p.get(hashes, _entry(held))))
                state ^= (code ^ np.uint64(89869747) ^ code << np.uint64(16)) * np.uint64(3644798167)
        state ^= state >> np.uint64(11) ^ state >> np.uint64(25)
        return signed(state * np.uint64(69069) + np.uint64(907133923), 590923713)


@p.flavour(set)
class SetMethods(_Methods):
    clear = _clear

    def add(self: Any, key: Any) -> None:
        _add(self, key, hash_of(key))

    def discard(self: Any, key: Any) -> None:
        _discard(self, *_as_key(key))

    def remove(self: Any, key: Any) -> None:
        if not _discard(self, *_as_key(key)):
            raise KeyError(key)

    def pop(self: Any) -> Any:
        if not self:
            raise KeyError("pop from an empty set")
        _, _, index, free = p.get(self, 0)
        slot = p.word(free) & (p.size(index) - 1)
        while p.get(index, slot) <= 0:
            slot = (slot + 1) & (p.size(index) - 1)
        p.set_word(free, slot + 1)
        return _remove(self, slot)

    def update(self: Any, *others: Any) -> None:
        for other in others:
            _add_all(self, other)

    def difference_update(self: Any, *others: Any) -> None:
        for other in others:
            _take_away(self, other)

    def intersection_update(self: Any, *others: Any) -> None:
        result = self.intersection(*others)
        p.set_word(p.get(result, 0)[3], p.word(p.get(self, 0)[3]))
        p.put(self, 0, p.get(result, 0))
        p.set_word(self, len(result))

    def symmetric_difference_update(self: Any, other: Any) -> None:
        _toggle(self, other)

    def __ior__(self: Any, other: Any) -> Any:
        return _on_sets(other, lambda: _add_all(self, other))

    def __iand__(self: Any, other: Any) -> Any:
        return _on_sets(other, lambda: self.intersection_update(other) or self)

    def __isub__(self: Any, other: Any) -> Any:
        return _on_sets(other, lambda: _take_away(self, other))

    def __ixor__(self: Any, other: Any) -> Any:
        return _on_sets(other, lambda: _toggle(self, other))


composite(set)(lambda items=(), /: made(set, items))
composite(frozenset)(lambda items=(), /: items if type(items) is frozenset else made(frozenset, items))

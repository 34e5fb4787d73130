"""`dict`, `defaultdict`, `Counter` and `OrderedDict` as data, in the language that offload compiles."""

from collections import Counter, OrderedDict, defaultdict
from dataclasses import replace
from typing import Any

from offload.rewrite.containers import primitive as p
from offload.rewrite.context import Context
from offload.rewrite.core.binding import same_items
from offload.rewrite.core.registry import composite, register
from offload.rewrite.core.values import NONE, Frame, Function, Value
from offload.rewrite.library.python import hashing
from offload.rewrite.library.python.hashing import entries, find, key_at
from offload.rewrite.scalars.prelude import same_item
from offload.rewrite.source.scopes import read_names

# A store's type must be alike in each lowering, which a function's own frame is not.
_NO_FRAME = Frame(None, 0, frozenset(), None)  # type: ignore[arg-type]


def _value(table: Any, entry: int) -> Any:
    return p.get(p.get(table, 0)[1], entry)


def _pair(table: Any, entry: int) -> Any:
    return key_at(table, entry), _value(table, entry)


class _View:
    def __init__(self: Any, table: Any, part: Any) -> None:
        self.table, self.part = table, part

    def __len__(self: Any) -> Any:
        return len(self.table)

    def __iter__(self: Any) -> Any:
        return (self.part(self.table, entry) for entry in entries(self.table))

    def __reversed__(self: Any) -> Any:
        return (self.part(self.table, entry) for entry in hashing.backwards(self.table))


class _Keys(_View):
    def __contains__(self: Any, key: Any) -> Any:
        return key in self.table

    def _as_set(self: Any) -> Any:
        return set(self.table) if type(self.table) is dict and type(self) is _Keys else set(self)

    def __and__(self: Any, other: Any) -> Any:
        if type(other) is set and len(self) <= len(other):
            return other.intersection(self)
        if isinstance(other, _Keys) and len(other) > len(self):
            return {key for key in self if key in other}
        return {key for key in other if key in self}

    __rand__ = __and__

    def __or__(self: Any, other: Any) -> Any:
        (made := self._as_set()).update(other)
        return made

    def __sub__(self: Any, other: Any) -> Any:
        (made := self._as_set()).difference_update(other)
        return made

    def __ror__(self: Any, other: Any) -> Any:
        (made := set(other)).update(self)
        return made

    def __rsub__(self: Any, other: Any) -> Any:
        (made := set(other)).difference_update(self)
        return made

    def __eq__(self: Any, other: Any) -> Any:
        return isinstance(other, (_Keys, set, frozenset)) and set(self) == set(other)


class _Items(_Keys):
    def __contains__(self: Any, pair: Any) -> Any:
        return pair[0] in self.table and same_item(self.table[pair[0]], pair[1])


def filled(table: Any, source: Any = (), /, **named: Any) -> Any:
    DictMethods.update(table, source, **named)
    return table


@p.flavour(dict)
class DictMethods:
    @staticmethod
    def blank(cls: Any) -> Any:
        return cls()

    @staticmethod
    def unpack(table: Any) -> Any:
        return hashing.record_of(list(table), list(table.values()), getattr(table, "default_factory", None))

    @staticmethod
    def fill(table: Any, items: Any, word: Any) -> None:
        pairs = hashing.live_entries(items)
        if not same_items(list(table), [key for key, _ in pairs]):
            table.clear()
        for key, value in pairs:
            table[key] = value
        if isinstance(table, defaultdict):
            table.default_factory = items[0][-1]

    def __len__(self: Any) -> Any:
        return p.word(self)

    def __contains__(self: Any, key: Any) -> Any:
        return find(self, key)[0] >= 0

    def __getitem__(self: Any, key: Any) -> Any:
        entry = find(self, key)[0]
        return _value(self, entry) if entry >= 0 else self._missing(key)

    def _missing(self: Any, key: Any) -> Any:
        raise KeyError(key)

    def __setitem__(self: Any, key: Any, value: Any) -> None:
        entry, slot, tag = find(self, key)
        if entry >= 0:
            p.put(p.get(self, 0)[1], entry, value)
        else:
            hashing.insert(self, key, value, slot, tag)

    def __delitem__(self: Any, key: Any) -> None:
        self.pop(key)

    def __iter__(self: Any) -> Any:
        return (key_at(self, entry) for entry in entries(self))

    def __reversed__(self: Any) -> Any:
        return reversed(self.keys())

    def __eq__(self: Any, other: Any) -> Any:
        return isinstance(other, dict) and len(self) == len(other) and all(x in self.items() for x in other.items())

    def __or__(self: Any, other: Any) -> Any:
        return filled(self.copy(), other) if isinstance(other, dict) else NotImplemented

    def __ror__(self: Any, other: Any) -> Any:
        return filled(filled(self._like(), other), self) if isinstance(other, dict) else NotImplemented

    def __ior__(self: Any, other: Any) -> Any:
        return filled(self, other)

    def keys(self: Any) -> Any:
        return _Keys(self, key_at)

    def values(self: Any) -> Any:
        return _View(self, _value)

    def items(self: Any) -> Any:
        return _Items(self, _pair)

    def get(self: Any, key: Any, default: Any = None, /) -> Any:
        entry = find(self, key)[0]
        return _value(self, entry) if entry >= 0 else default

    def setdefault(self: Any, key: Any, default: Any = None, /) -> Any:
        entry, slot, tag = find(self, key)
        if entry >= 0:
            return _value(self, entry)
        hashing.insert(self, key, default, slot, tag)
        return default

    def pop(self: Any, key: Any, /, *default: Any) -> Any:
        entry, slot, _ = find(self, key)
        if entry >= 0:
            hashing.remove(self, entry, slot)
            return _value(self, entry)
        if not default:
            raise KeyError(key)
        return default[0]

    def popitem(self: Any) -> Any:
        for entry in hashing.backwards(self):
            key, value = _pair(self, entry)
            self.pop(key)
            hashing.truncate(self, entry)
            return key, value
        raise KeyError("popitem(): dictionary is empty")

    def update(self: Any, source: Any = (), /, **named: Any) -> None:
        for key, value in source.items() if isinstance(source, dict) else source:
            self[key] = value
        for key, value in named.items():
            self[key] = value

    def clear(self: Any) -> None:
        hashing.clear(self)

    def _like(self: Any) -> Any:
        return hashing.new(type(self), p.get(self, 0)[-1])

    def copy(self: Any) -> Any:
        return filled(self._like(), self)


@p.flavour(defaultdict)
class DefaultDictMethods(DictMethods):
    def _missing(self: Any, key: Any) -> Any:
        factory = p.get(self, 0)[-1]
        if factory is None:
            raise KeyError(key)
        value = self[key] = factory()
        return value


@p.flavour(OrderedDict)
class OrderedDictMethods(DictMethods):
    def move_to_end(self: Any, key: Any) -> None:
        entry = find(self, key)[0]
        stored = key_at(self, entry) if entry >= 0 else self._missing(key)
        self[stored] = self.pop(key)

    def popitem(self: Any, last: Any = True) -> Any:
        for key in self if not last else ():
            return key, self.pop(key)
        return DictMethods.popitem(self)

    def __eq__(self: Any, other: Any) -> Any:
        return DictMethods.__eq__(self, other) and (not isinstance(other, OrderedDict) or list(self) == list(other))


@p.flavour(Counter)
class CounterMethods(DictMethods):
    def _missing(self: Any, key: Any) -> Any:
        return 0

    def __delitem__(self: Any, key: Any) -> None:
        self.pop(key, 0)

    def update(self: Any, source: Any = (), /, **named: Any) -> None:
        if isinstance(source, dict):
            is_empty = not self
            for key, count in source.items():
                self[key] = count if is_empty else count + self[key]
        else:
            for key in source:
                self[key] += 1
        for key, count in named.items():
            self[key] += count

    def subtract(self: Any, source: Any = (), /) -> None:
        for key, count in source.items() if isinstance(source, dict) else ((key, 1) for key in source):
            self[key] -= count

    def total(self: Any) -> Any:
        return sum(self.values())

    def most_common(self: Any, n: Any = None) -> Any:
        ranked = sorted(self.items(), key=lambda pair: pair[1], reverse=True)
        return ranked if n is None else ranked[: max(n, 0)]

    def elements(self: Any) -> Any:
        return (key for key, count in self.items() for _ in range(count))

    def __eq__(self: Any, other: Any) -> Any:
        if not isinstance(other, Counter):
            return DictMethods.__eq__(self, other)
        return all(self[key] == other[key] for side in (self, other) for key in side)

    def _combined(self: Any, other: Any, combine: Any) -> Any:
        if not isinstance(other, Counter):
            return NotImplemented
        counts = ((key, combine(self[key], other[key])) for key in filled(self.copy(), other))
        return filled(self._like(), (pair for pair in counts if pair[1] > 0))

    def __add__(self: Any, other: Any) -> Any:
        return self._combined(other, lambda a, b: a + b)

    def __sub__(self: Any, other: Any) -> Any:
        return self._combined(other, lambda a, b: a - b)

    def __and__(self: Any, other: Any) -> Any:
        return self._combined(other, lambda a, b: min(b, a))

    def __or__(self: Any, other: Any) -> Any:
        return self._combined(other, max)

    def __pos__(self: Any) -> Any:
        return filled(self._like(), (pair for pair in self.items() if pair[1] > 0))

    def __neg__(self: Any) -> Any:
        return filled(self._like(), ((key, 0 - count) for key, count in self.items() if count < 0))

    def _become(self: Any, counts: Any) -> Any:
        for key in list(self):
            if key not in counts:
                del self[key]
        return filled(self, counts)

    def __iadd__(self: Any, other: Any) -> Any:
        return self._become(self + other)

    def __isub__(self: Any, other: Any) -> Any:
        return self._become(self - other)

    def __iand__(self: Any, other: Any) -> Any:
        return self._become(self & other)

    def __ior__(self: Any, other: Any) -> Any:
        return self._become(self | other)


@composite((dict, p.new))
def new_dict(source: Any = (), /, **named: Any) -> Any:
    return filled(hashing.new(dict), source, **named)


composite(OrderedDict)(lambda source=(), /, **named: filled(hashing.new(OrderedDict), source, **named))
composite(dict.fromkeys)(lambda keys, value=None, /: new_dict((key, value) for key in keys))


@composite(Counter)
def _counter(source: Any = (), /, **named: Any) -> Any:
    counts = hashing.new(Counter)
    counts.update(source, **named)
    return counts


@register(defaultdict)
def _default_dict(cx: Context, factory: Value = NONE, /, *source: Value) -> Value:
    if isinstance(factory, Function) and (frame := factory.parent):
        while frame:
            if captured := read_names([factory.source.node]) & frame.names:
                cause = f"the factory of a `defaultdict` cannot read the local variable `{min(captured)}`"
                cx.refuse(cause, "use a dict, and `.setdefault(key, ...)` or `.get(key, ...)`")
            frame = frame.parent
        factory = replace(factory, parent=_NO_FRAME)
    return cx.run(filled, cx.run(hashing.new, cx.inputs.fixed(defaultdict), factory), *source)

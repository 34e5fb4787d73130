"""`list` and `collections.deque` over a store, in the language that offload compiles."""

import functools
import operator
from collections import deque
from typing import Any

from offload.rewrite.containers import primitive as p
from offload.rewrite.containers import stores
from offload.rewrite.context import Context
from offload.rewrite.core.registry import composite, member, register
from offload.rewrite.core.values import NONE, Constant, Tuple, Value
from offload.rewrite.scalars.prelude import insist, same_item

_END = 2**63 - 1
# Runs of this length are sorted by insertion.
_RUN = 8


def _position(items: Any, index: Any) -> int:
    k = operator.index(index)
    k = k + p.size(items) if k < 0 else k
    if not 0 <= k < p.size(items):
        raise IndexError("index out of range")
    return k


def _clamped(items: Any, index: Any) -> int:
    k = operator.index(index)
    return max(k + p.size(items), 0) if k < 0 else min(k, p.size(items))


def _replace(items: Any, start: int, stop: int, count: int) -> None:
    """Make room for `count` items in place of those from `start` to `stop`."""
    length, more = p.size(items), count - (stop - start)
    if more > 0:
        p.resize(items, length + more)
        for k in range(length - 1, stop - 1, -1):
            p.put(items, k + more, p.get(items, k))
    elif more < 0 and start == count == 0:
        p.shift(items, stop)
    elif more < 0:
        for k in range(stop, length):
            p.put(items, k + more, p.get(items, k))
        p.resize(items, length + more)


def _copied(items: Any, positions: range) -> Any:
    made = p.new(type(items))
    p.set_word(made, p.word(items))
    for k in positions:
        p.push(made, p.get(items, k))
    return made


def collected(items: Any) -> Any:
    made = p.new(list)
    for item in items:
        p.push(made, item)
    return made


def _compare(a: Any, b: Any, holds: Any) -> Any:
    if type(a) is not type(b):
        return NotImplemented
    for k in range(min(len(a), len(b))):
        if not same_item(a[k], b[k]):
            return holds(a[k], b[k])
    return holds(len(a), len(b))


def _merge_sort(items: Any, precedes: Any) -> Any:
    """It is stable, and gives the store in which the items end up."""
    length, spare, width = p.size(items), p.new(list), _RUN
    for k in range(length):
        item, place = p.get(items, k), k
        while place % _RUN and precedes(item, p.get(items, place - 1)):
            p.put(items, place, p.get(items, place - 1))
            place -= 1
        p.put(items, place, item)
    while width < length:
        p.resize(spare, length)
        for start in range(0, length, 2 * width):
            middle, stop = min(start + width, length), min(start + 2 * width, length)
            left, right = start, middle
            for k in range(start, stop):
                later = left == middle or (right < stop and bool(precedes(p.get(items, right), p.get(items, left))))
                p.put(spare, k, p.get(items, right if later else left))
                left, right = left + (not later), right + later
        items, spare, width = spare, items, 2 * width
    return items


class Ordering:
    """What `functools.cmp_to_key` gives."""

    def __init__(self, compare: Any) -> None:
        self.compare = compare

    def precedes(self, a: Any, b: Any) -> Any:
        return self.compare(a, b) < 0

    def __call__(self, item: Any) -> Any:
        insist(False, "only a sort can be compiled with `cmp_to_key`", "take an item of `sorted(...)`")


composite(functools.cmp_to_key)(lambda mycmp: Ordering(mycmp))


class _Sequence:
    def __len__(self) -> Any:
        return p.size(self)

    def __getitem__(self, key: Any) -> Any:
        return p.get(self, _position(self, key))

    def __setitem__(self, key: Any, value: Any) -> None:
        p.put(self, _position(self, key), value)

    def __delitem__(self, key: Any) -> None:
        k = _position(self, key)
        _replace(self, k, k + 1, 0)

    def __eq__(self, other: Any) -> Any:
        if type(self) is not type(other):
            return NotImplemented
        return len(self) == len(other) and all(same_item(p.get(self, k), other[k]) for k in range(len(self)))

    def __ne__(self, other: Any) -> Any:
        return not self == other if type(self) is type(other) else NotImplemented

    def __lt__(self, other: Any) -> Any:
        return _compare(self, other, operator.lt)

    def __le__(self, other: Any) -> Any:
        return _compare(self, other, operator.le)

    def __gt__(self, other: Any) -> Any:
        return _compare(self, other, operator.gt)

    def __ge__(self, other: Any) -> Any:
        return _compare(self, other, operator.ge)

    def __add__(self, other: Any) -> Any:
        return self.copy().__iadd__(other) if type(self) is type(other) else NotImplemented

    def __iadd__(self, items: Any) -> Any:
        self.extend(items)
        return self

    def __mul__(self, times: Any) -> Any:
        return self.copy().__imul__(times)

    __rmul__ = __mul__

    def __imul__(self, times: Any) -> Any:
        length, count = p.size(self), max(operator.index(times), 0)
        if length and count > _END // length:
            raise MemoryError
        p.resize(self, length * count)
        for k in range(length, length * count):
            p.put(self, k, p.get(self, k - length))
        return self

    def append(self, item: Any, /) -> None:
        p.push(self, item)

    def extend(self, items: Any, /) -> None:
        if p.is_store(items) and type(items) is type(self):
            for k in range(len(items)):
                self.append(items[k])
        else:
            for item in items:
                self.append(item)

    def insert(self, index: Any, item: Any, /) -> None:
        k = _clamped(self, index)
        _replace(self, k, k, 1)
        p.put(self, k, item)

    def pop(self, index: Any = None, /) -> Any:
        if not p.size(self):
            raise IndexError("pop from an empty sequence")
        k = p.size(self) - 1 if index is None else _position(self, index)
        item = self[k]
        if index is None:
            p.resize(self, k)
        else:
            del self[k]
        return item

    def remove(self, item: Any, /) -> None:
        del self[self.index(item)]

    def clear(self) -> None:
        p.resize(self, 0)

    def copy(self) -> Any:
        return _copied(self, range(p.size(self)))

    __copy__ = copy

    def index(self, wanted: Any, start: Any = 0, stop: Any = _END, /) -> int:
        for k in range(_clamped(self, start), _clamped(self, stop)):
            if same_item(self[k], wanted):
                return k
        raise ValueError("the value is not in the sequence")

    def count(self, wanted: Any, /) -> int:
        return sum(1 for k in range(p.size(self)) if same_item(self[k], wanted))

    def reverse(self) -> None:
        last = p.size(self) - 1
        for k in range(p.size(self) // 2):
            low, high = p.get(self, k), p.get(self, last - k)
            p.put(self, k, high)
            p.put(self, last - k, low)


@p.flavour(list)
class List(_Sequence):
    @staticmethod
    def blank(cls: type) -> Any:
        return []

    @staticmethod
    def fill(target: Any, items: Any, word: int) -> None:
        target[:] = items

    @staticmethod
    def unpack(source: Any) -> Any:
        return source, 0

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return _copied(self, range(p.size(self))[key])
        return p.get(self, _position(self, key))

    def __setitem__(self, key: Any, value: Any) -> None:
        if not isinstance(key, slice):
            return p.put(self, _position(self, key), value)
        values = collected(value)
        positions = range(p.size(self))[key]
        if positions.step == 1:
            start = _clamped(self, 0 if key.start is None else key.start)
            _replace(self, start, start + len(positions), len(values))
        elif len(values) == len(positions):
            start = positions.start
        else:
            raise ValueError("attempt to assign a sequence to an extended slice of another size")
        for k in range(len(values)):
            p.put(self, start + k * positions.step, p.get(values, k))

    def __delitem__(self, key: Any) -> None:
        if not isinstance(key, slice):
            return _Sequence.__delitem__(self, key)
        positions = range(p.size(self))[key]
        if positions.step == 1 and positions:
            _replace(self, positions.start, positions.stop, 0)
        elif positions:
            kept, first, last = 0, min(positions[0], positions[-1]), max(positions[0], positions[-1])
            for k in range(p.size(self)):
                if not first <= k <= last or (k - first) % positions.step:
                    p.put(self, kept, p.get(self, k))
                    kept += 1
            p.resize(self, kept)

    def __radd__(self, other: Any) -> Any:
        return collected(other).__iadd__(self) if type(other) is list else NotImplemented

    def sort(self: Any, *, key: Any = None, reverse: Any = False) -> None:
        precedes = operator.lt
        if isinstance(key, Ordering):
            key, precedes = None, key.precedes
        ranked = collected((item,) if key is None else (key(item), item) for item in self)
        for entry in ranked:
            insist(entry[0] == entry[0], "the order in which a sort leaves NaN cannot be compiled", "use `np.sort`")
        ranked = _merge_sort(ranked, lambda a, b: precedes(b[0], a[0]) if reverse else precedes(a[0], b[0]))
        insist(p.size(ranked) == p.size(self), "the key of this sort changes the list", "sort a copy")
        for k in range(p.size(self)):
            p.put(self, k, p.get(ranked, k)[-1])


@p.flavour(tuple)
class LongTuple:
    """A tuple whose length is known only at run time."""

    __len__, __getitem__, __eq__, __ne__ = List.__len__, List.__getitem__, List.__eq__, List.__ne__
    __lt__, __le__, __gt__, __ge__ = List.__lt__, List.__le__, List.__gt__, List.__ge__
    index, count = List.index, List.count

    @staticmethod
    def make(items: Any, word: int) -> Any:
        return tuple(items)

    def __add__(self, other: Any) -> Any:
        return p.recast(collected(self).__iadd__(other), tuple) if type(other) is tuple else NotImplemented

    def __radd__(self, other: Any) -> Any:
        return p.recast(collected(other).__iadd__(self), tuple) if type(other) is tuple else NotImplemented

    def __mul__(self, times: Any) -> Any:
        return p.recast(collected(self).__imul__(times), tuple)

    __rmul__ = __mul__


@p.flavour(deque)
class Deque(_Sequence):
    """Its word is one more than `maxlen`, or 0."""

    @staticmethod
    def blank(cls: type) -> Any:
        return deque()

    @staticmethod
    def fill(target: Any, items: Any, word: int) -> None:
        target.__init__(items, word - 1 if word else None)

    @staticmethod
    def unpack(source: Any) -> Any:
        return source, 0 if source.maxlen is None else source.maxlen + 1

    @property
    def maxlen(self) -> Any:
        return p.word(self) - 1 if p.word(self) else None

    def append(self, item: Any, /) -> None:
        p.push(self, item)
        if p.size(self) == p.word(self):
            p.shift(self, 1)

    def appendleft(self, item: Any, /) -> None:
        p.shift(self, -1)
        p.put(self, 0, item)
        if p.size(self) == p.word(self):
            p.resize(self, p.size(self) - 1)

    def extend(self, items: Any, /) -> None:
        for item in collected(items) if p.is_store(items) else items:
            self.append(item)

    def extendleft(self, items: Any, /) -> None:
        for item in collected(items) if p.is_store(items) else items:
            self.appendleft(item)

    def popleft(self) -> Any:
        if not p.size(self):
            raise IndexError("pop from an empty deque")
        item = p.get(self, 0)
        p.shift(self, 1)
        return item

    def pop(self) -> Any:  # type: ignore[override]
        return _Sequence.pop(self)

    def insert(self, index: Any, item: Any, /) -> None:
        if p.size(self) + 1 == p.word(self):
            raise IndexError("deque already at its maximum size")
        _Sequence.insert(self, index, item)

    def __imul__(self, times: Any) -> Any:
        _Sequence.__imul__(self, times)
        if 0 < p.word(self) <= p.size(self):
            p.shift(self, p.size(self) + 1 - p.word(self))
        return self

    def rotate(self, steps: Any = 1, /) -> None:
        right = operator.index(steps) % max(p.size(self), 1)
        if 2 * right <= p.size(self):
            for _ in range(right):
                self.appendleft(self.pop())
        else:
            for _ in range(p.size(self) - right):
                self.append(self.popleft())


def _start(made: Any, items: Any, maxlen: Any) -> Any:
    if maxlen is not None:
        if maxlen < 0:
            raise ValueError("maxlen must be non-negative")
        p.set_word(made, operator.index(maxlen) + 1)
    return made.__iadd__(items)


@register(deque)
def _deque(cx: Context, iterable: Value = Tuple(()), maxlen: Value = NONE) -> Value:
    return cx.run(_start, stores.new(cx, deque, cx.site()), iterable, maxlen)


def _on_a_store(name: str, cx: Context, items: Value, *args: Value) -> Value:
    return cx.call(cx.run(getattr, cx.run(p.growing, items), Constant(name)), args)


for _name in ("append", "extend", "insert", "pop", "remove", "clear", "__delitem__", "__iadd__", "__imul__"):
    member(getattr(list, _name))(lambda *args, _name=_name: _on_a_store(_name, *args))

"""A scoreboard: the pending jobs that use each array, found by address.

Finding those that overlap an array takes a binary search, also among the rows, columns or tiles of one base.
"""

import math
from bisect import bisect_left, insort
from collections.abc import Iterator
from typing import Generic, NamedTuple, TypeVar

from offload.memory.resident import AnyArray
from offload.rewrite.boundary.layouts import sharing
from offload.runtime.ordering.footprints import Key

T = TypeVar("T")


class _Pattern(NamedTuple):
    """Covers an array: within `length` bytes of its lowest address, the first `width` of every `pitch` bytes."""

    place: str
    length: int
    pitch: int
    width: int

    @staticmethod
    def of(key: Key) -> "_Pattern":
        place, low, high, shape, strides = key
        pitch, count = max(((abs(stride), n) for stride, n in zip(strides, shape) if n > 1), default=(0, 1))
        width = high - low - pitch * (count - 1)
        return _Pattern(place, high - low, pitch, width) if 0 < width < pitch else _Pattern(place, high - low, 1, 1)

    def rounded(self) -> "_Pattern":
        """To powers of two, so that few patterns cover all arrays."""
        return self._replace(length=1 << (self.length - 1).bit_length(), width=1 << (self.width - 1).bit_length())


class Scoreboard(Generic[T]):
    """A value for each array."""

    def __init__(self) -> None:
        self._values: dict[Key, tuple[AnyArray, T]] = {}
        self._sorted: dict[_Pattern, list[Key]] = {}

    def get(self, key: Key) -> T | None:
        return self._values[key][1] if key in self._values else None

    def setdefault(self, key: Key, array: AnyArray, value: T) -> T:
        if key not in self._values:
            self._values[key] = array, value
            insort(self._sorted.setdefault(_Pattern.of(key).rounded(), []), key)
        return self._values[key][1]

    def __delitem__(self, key: Key) -> None:
        pattern = _Pattern.of(key).rounded()
        keys = self._sorted[pattern]
        del self._values[key], keys[bisect_left(keys, key)]
        if not keys:
            del self._sorted[pattern]

    def overlapping(self, key: Key, array: AnyArray) -> Iterator[tuple[Key, T]]:
        """Those that share an element with the array."""
        for near in self._near(key):
            other, value = self._values[near]
            if key[1] < near[2] and near[1] < near[2] and (near == key or sharing(array, other)):
                yield near, value

    def _near(self, key: Key) -> Iterator[Key]:
        (place, low, high, _, _), ours = key, _Pattern.of(key)
        for theirs, keys in self._sorted.items():
            if theirs.place != place:
                continue
            period = math.gcd(ours.pitch, theirs.pitch)
            at = bisect_left(keys, (place, low - theirs.length + 1))
            while at < len(keys) and (start := keys[at][1]) < high:
                phase = (start + theirs.width - 1 - low) % period
                if phase < theirs.width + ours.width - 1:
                    yield keys[at]
                    at += 1
                else:
                    # All that start before the next period lie in our gaps.
                    at = bisect_left(keys, (place, start + period - phase), at)

"""The memory that a call reads and writes, and whether two calls conflict."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from offload.memory.holdings import is_users_object, parts
from offload.memory.resident import AnyArray, Resident, extent
from offload.rewrite.layouts import sharing

# Where an array lives, its lowest and highest address, and its layout. Arrays with equal keys hold the same elements.
_Key = tuple[str, int, int, tuple[int, ...], tuple[int, ...]]
Arrays = dict[_Key, AnyArray]


def keyed(arrays: Iterable[AnyArray]) -> Arrays:
    return {(a.target if isinstance(a, Resident) else "cpu", *extent(a), a.shape, a.strides): a for a in arrays}


def _meet(ours: Arrays, theirs: Arrays) -> bool:
    for (place, low, high, _, _), array in ours.items():
        for key, other in theirs.items():
            if low < key[2] and key[1] < high and place == key[0] and sharing(array, other):
                return True
    return False


@dataclass(frozen=True)
class Footprint:
    """`objects` are the user's objects whose fields may be set, by `id`, and `consulted` those whose are read.

    Two `@host` jobs may share an object in order to talk to each other, so only arrays order them.
    """

    reads: Arrays = field(default_factory=dict)
    writes: Arrays = field(default_factory=dict)
    objects: dict[int, object] = field(default_factory=dict)
    consulted: dict[int, object] = field(default_factory=dict)
    on_host: bool = False

    def needs(self, earlier: "Footprint") -> bool:
        """Whether this reads what the other writes."""
        return _meet(self.reads, earlier.writes)

    def conflicts(self, other: "Footprint") -> bool:
        return (
            self.needs(other)
            or _meet(self.writes, other.writes)
            or _meet(self.writes, other.reads)
            or (not (self.on_host and other.on_host) and (self._sets_for(other) or other._sets_for(self)))
        )

    def _sets_for(self, other: "Footprint") -> bool:
        return any(key in other.objects or key in other.consulted for key in self.objects)

    def is_within(self, other: "Footprint") -> bool:
        within = self.reads.keys() <= other.reads.keys() and self.writes.keys() <= other.writes.keys()
        return within and not (self.objects or self.consulted)


def arrays_in(*values: object) -> Arrays:
    """The arrays that the values hold, at any depth."""
    return keyed(part for part in parts(values, through_code=False) if isinstance(part, np.ndarray | Resident))


def objects_in(*values: object, through_code: bool = False) -> dict[int, object]:
    """The user's objects that the values hold."""
    return {id(part): part for part in parts(values, through_code) if is_users_object(part)}


def everything_in(*values: object) -> Footprint:
    """For code that cannot be analysed: it may read and write whatever it is given."""
    arrays = arrays_in(*values)
    return Footprint(arrays, arrays)

"""The memory that a call reads and writes."""

from collections.abc import Iterable
from dataclasses import field

import numpy as np

from offload.memory.holdings import is_users_object, parts
from offload.memory.resident import AnyArray, Resident, extent
from offload.records import record

# Where an array lives, its lowest and highest address, and its layout. Arrays with equal keys hold the same elements.
Key = tuple[str, int, int, tuple[int, ...], tuple[int, ...]]
Arrays = dict[Key, AnyArray]


def keyed(arrays: Iterable[AnyArray]) -> Arrays:
    return {(a.target if isinstance(a, Resident) else "cpu", *extent(a), a.shape, a.strides): a for a in arrays}


@record
class Footprint:
    """`objects` are the user's objects whose fields may be set, by `id`, and `consulted` those whose are read.

    Two `@host` jobs may share an object in order to talk to each other, so only arrays order them.
    """

    reads: Arrays = field(default_factory=dict)
    writes: Arrays = field(default_factory=dict)
    objects: dict[int, object] = field(default_factory=dict)
    consulted: dict[int, object] = field(default_factory=dict)
    on_host: bool = False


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

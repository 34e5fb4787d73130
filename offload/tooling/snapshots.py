"""Saving the contents of arrays, containers, objects and variables, and putting them back in place."""

import pickle
import random
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from operator import delitem, is_, setitem
from types import CellType
from typing import Any

import numpy as np

from offload.memory.holdings import fields_of

SEQUENCES = (list, deque, set, bytearray)
GENERATORS = (random.Random, np.random.RandomState, np.random.BitGenerator)


@dataclass(frozen=True, eq=False)
class Variable:
    """A name in a module's dictionary or in a class, or a closure's cell."""

    home: Any
    name: str

    def values(self) -> list[object]:
        """Its value, or nothing if it has none."""
        if isinstance(self.home, CellType):
            with suppress(ValueError):
                return [self.home.cell_contents]
            return []
        names = vars(self.home) if isinstance(self.home, type) else self.home
        return [names[self.name]] if self.name in names else []

    def assign(self, values: list[object]) -> None:
        home, name = self.home, "cell_contents" if isinstance(self.home, CellType) else self.name
        put, remove = (setitem, delitem) if isinstance(home, dict) else (setattr, delattr)
        if values:
            put(home, name, *values)
        else:
            remove(home, name)


def contents_of(owner: Any) -> Any:
    """A shallow copy: an array, a list of items, a dictionary of items or fields, or a generator's pickled state."""
    if isinstance(owner, np.ndarray):
        return owner.copy()
    if isinstance(owner, GENERATORS):
        return pickle.dumps(owner.__getstate__())
    if isinstance(owner, Variable):
        return owner.values()
    return list(owner) if isinstance(owner, SEQUENCES) else dict(owner) if isinstance(owner, dict) else fields_of(owner)


def put_contents(owner: Any, contents: Any) -> None:
    if isinstance(owner, np.ndarray):
        owner[...] = contents
    elif isinstance(owner, GENERATORS):
        owner.__setstate__(pickle.loads(contents))  # type: ignore[union-attr]
    elif isinstance(owner, Variable):
        owner.assign(contents)
    elif isinstance(owner, (dict, *SEQUENCES)):
        owner.clear()
        if isinstance(owner, dict):
            # Not `update`, with which a `Counter` adds.
            for key, item in contents.items():
                owner[key] = item
        else:
            (owner.update if isinstance(owner, set) else owner.extend)(contents)
    else:
        for name in fields_of(owner).keys() - contents.keys():
            object.__delattr__(owner, name)
        for name, field in contents.items():
            object.__setattr__(owner, name, field)


def _are_same(a: Any, b: Any) -> bool:
    if isinstance(a, np.ndarray):
        return bool(a.tobytes() == b.tobytes())
    if isinstance(a, bytes):
        return bool(a == b)
    if isinstance(a, dict):
        a, b = [*a, *a.values()], [*b, *b.values()]
    return len(a) == len(b) and all(map(is_, a, b))


class Snapshot:
    """The contents that some owners have now."""

    def __init__(self, owners: Iterable[object]) -> None:
        self.saved = [(owner, contents_of(owner)) for owner in owners]

    def changes(self) -> Iterator[tuple[int, Any]]:
        """The position and the new contents of each owner that has changed since."""
        for position, (owner, saved) in enumerate(self.saved):
            if not _are_same(saved, now := contents_of(owner)):
                yield position, now

    def restore(self) -> None:
        """It writes to nothing that is unchanged."""
        for position, _ in self.changes():
            put_contents(*self.saved[position])

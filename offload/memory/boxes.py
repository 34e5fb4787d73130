"""The Python objects that one call holds without knowing their types."""

from functools import partial
from itertools import count
from typing import Any
from weakref import ref

import numpy as np


class Boxes:
    """Compiled code has a key for each object, and a tiny array. Targets free arrays that are dead, and so the object.

    That happens only when the next one comes, as the call's result is read after all its arrays have gone.
    """

    def __init__(self) -> None:
        self._held: dict[int, tuple[object, object]] = {0: (None, None)}
        self._dead: list[int] = []
        self._opened: list[object] = []
        self._keys = count(1)

    def __getitem__(self, key: int) -> Any:
        self._opened.append(value := self._held[key][0])
        return value

    def opened(self) -> list[object]:
        """The objects that have been asked for since the last time."""
        found, self._opened = self._opened, []
        return found

    def put(self, value: object) -> list[Any]:
        self._opened.clear()
        while self._dead:
            del self._held[self._dead.pop()]
        key, token = next(self._keys), np.empty(1, np.uint8)
        self._held[key] = value, ref(token, partial(_bury, self._dead, key))
        return [key, token]


def _bury(dead: list[int], key: int, token: object) -> None:
    dead.append(key)

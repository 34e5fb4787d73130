"""The hash table inside one of CPython's sets, which decides the set's order and that of all that is made from it."""

import ctypes
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from offload.errors import InternalError

Words = np.ndarray[Any, np.dtype[np.int64]]
# The words of a `PySetObject`, after those of every object. A slot is a key's address and its hash.
_FILL, _USED, _MASK, _TABLE, _HASH, _FINGER, _OWN_TABLE = range(7)

_allocate = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)(("PyMem_Malloc", ctypes.pythonapi))
_free = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyMem_Free", ctypes.pythonapi))
_memory_at = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t, ctypes.c_int)(
    ("PyMemoryView_FromMemory", ctypes.pythonapi)
)
_WRITABLE = 0x200


def _words(address: int, count: int) -> Words:
    return np.frombuffer(_memory_at(address, 8 * count, _WRITABLE), np.int64)


def _header(items: Any) -> Words:
    return _words(id(items) + object.__basicsize__, _OWN_TABLE + 16)


@cache
def _dummy() -> int:
    """What stands in the slot of a key that was removed."""
    sample = {1, 2}
    sample.pop()
    header = _header(sample)
    own = header[_OWN_TABLE:]
    if header[:_OWN_TABLE].tolist() != [2, 1, 7, own.ctypes.data, -1, 2] or own[3:6].tolist() != [-1, id(2), 2]:
        raise InternalError("this Python lays out a `set` in an unknown way")
    return int(own[2])


def read(items: Any) -> tuple[Words, Words, int]:
    """Each slot's state (0 if empty, -1 if it lost its key, else 1), the keys' hashes, and where `pop` starts."""
    dummy, header = _dummy(), _header(items).tolist()
    keys, hashes = _words(header[_TABLE], 2 * header[_MASK] + 2).reshape(-1, 2).T.copy()
    states = np.where(keys == dummy, -1, keys != 0)
    return states, hashes[states > 0], header[_FINGER]


def write(items: set[Any], keys: Sequence[Any], states: Words, hashes: Words, finger: int) -> None:
    """The reverse of `read`. Keys whose hashes are their addresses have other hashes now, and go where they fall."""
    items.clear()
    items.update(keys)
    if len(items) != len(keys) or hashes.tolist() != list(map(hash, keys)):
        return
    slots = np.zeros((len(states), 2), np.int64)
    slots[states < 0] = _dummy(), -1
    slots[states > 0, 0], slots[states > 0, 1] = np.fromiter(map(id, keys), np.int64, len(keys)), hashes
    header = _header(items)
    old, own = int(header[_TABLE]), header[_OWN_TABLE:].ctypes.data
    if not (new := own if len(states) == 8 else _allocate(slots.nbytes)):
        raise MemoryError
    # The set holds a reference to each key already.
    _words(new, slots.size)[:] = slots.ravel()
    header[:_OWN_TABLE] = np.count_nonzero(states), len(keys), len(states) - 1, new, -1, finger
    if old != own:
        _free(old)

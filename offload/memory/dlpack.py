"""Whether an array that is shared through DLPack may be written. CuPy does not pass that on."""

import ctypes
from typing import Any

from offload.memory import capsules

_VERSIONED = b"dltensor_versioned"
_READ_ONLY, _IS_COPIED = 1, 2


class _Header(ctypes.Structure):
    """The start of a `DLManagedTensorVersioned`."""

    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("manager_ctx", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
    )


def allows_writes(array: Any) -> bool:
    """A producer from before DLPack 1.0 cannot say, so its arrays count as read-only, as they do in NumPy."""
    try:
        capsule = array.__dlpack__(max_version=(1, 0))
    except TypeError:
        return False
    if capsules.name_of(capsule) != _VERSIONED:
        return False
    return not _Header.from_address(capsules.pointer_in(capsule, _VERSIONED)).flags & (_READ_ONLY | _IS_COPIED)

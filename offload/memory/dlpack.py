"""Whether an array that is shared through DLPack may be written. CuPy does not pass that on."""

import ctypes
from typing import Any

_VERSIONED = b"dltensor_versioned"
_READ_ONLY, _IS_COPIED = 1, 2
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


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
    if _capsule_name(capsule) != _VERSIONED:
        return False
    return not _Header.from_address(_capsule_pointer(capsule, _VERSIONED)).flags & (_READ_ONLY | _IS_COPIED)

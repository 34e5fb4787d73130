"""Views of an array's memory that NumPy's indexing cannot name."""

from types import SimpleNamespace
from typing import Any

import numpy as np

NDArray = np.ndarray[Any, np.dtype[Any]]


def window(
    owner: NDArray, offset: int, dtype: np.dtype[Any], shape: tuple[int, ...], strides: tuple[int, ...]
) -> NDArray:
    """It starts `offset` bytes from the first element of `owner`, which it keeps alive and which may have gaps."""
    interface = {
        "version": 3,
        "typestr": f"|V{dtype.itemsize}",
        "descr": [("", f"|V{dtype.itemsize}")],  # optional, but NumPy 2.1.0 crashes without it
        "data": (owner.ctypes.data + offset, not owner.flags.writeable),
        "shape": shape,
        "strides": strides,
    }
    return np.asarray(SimpleNamespace(owner=owner, __array_interface__=interface)).view(dtype)

"""Two `np.memmap`s of one file are the same memory at different addresses.

Overlap is judged by address, so such arrays are replaced, for the call, by views of one map of the whole file.
"""

import mmap
import os
from itertools import combinations
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from offload.memory.resident import address, extent

NDArray = np.ndarray[Any, Any]

_whole_files: WeakValueDictionary[tuple[int, ...], NDArray] = WeakValueDictionary()


def _map_of(array: Any) -> Any:
    """The shared map of a named file that an array is a view of, or None."""
    while isinstance(getattr(array, "base", None), np.ndarray):
        array = array.base
    is_map = isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap)
    return array if is_map and array.filename and array.mode != "c" else None


def _bytes_of_file(array: NDArray, mapped: Any) -> range:
    low, high = (end - address(mapped) + mapped.offset for end in extent(array))
    return range(low, high)


def _is_one_file(a: Any, b: Any) -> bool:
    return os.path.samefile(a, b) if os.path.exists(a) and os.path.exists(b) else os.fspath(a) == os.fspath(b)


def mapped_twice(*arrays: Any) -> set[int]:
    """The positions of the arrays that share bytes of a file through different maps, of which one can be written."""
    maps = {k: mapped for k, array in enumerate(arrays) if (mapped := _map_of(array)) is not None and array.size}
    found: set[int] = set()
    for (i, a), (j, b) in combinations(maps.items(), 2):
        if a is not b and {a.mode, b.mode} != {"r"} and _is_one_file(a.filename, b.filename):
            ours, theirs = _bytes_of_file(arrays[i], a), _bytes_of_file(arrays[j], b)
            found.update((i, j) if ours.start < theirs.stop and theirs.start < ours.stop else ())
    return found


def in_one_map(array: NDArray) -> NDArray | None:
    """The same elements in the one map of their file; None if there is no such file."""
    if (mapped := _map_of(array)) is None or not os.path.exists(mapped.filename):
        return None
    status = os.stat(mapped.filename)
    if (whole := _whole_files.get(key := (status.st_dev, status.st_ino, status.st_size))) is None:
        whole = _whole_files[key] = np.memmap(mapped.filename, np.uint8, "r+")
    start = address(array) - address(mapped) + mapped.offset
    view: NDArray = np.ndarray(array.shape, array.dtype, whole, start, array.strides)
    view.flags.writeable = array.flags.writeable
    return view

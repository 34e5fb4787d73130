"""Two maps of one file, or of one block of shared memory, are the same memory at different addresses.

Overlap is judged by address, so such arrays are replaced, for the call, by views of one map of the whole file.
"""

import mmap
import os
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np

from offload.memory.resident import address, extent

NDArray = np.ndarray[Any, Any]

_LISTING = Path("/proc/self/maps")
_whole_files: WeakValueDictionary[object, NDArray] = WeakValueDictionary()


class _Map(NamedTuple):
    """A shared map of the `file` with this identity. An address plus `shift` is a position in it."""

    file: object
    shift: int
    writable: bool
    name: str | None


_maps: WeakKeyDictionary[mmap.mmap, _Map | None] = WeakKeyDictionary()


def _map_of(array: Any) -> _Map | None:
    while isinstance(getattr(array, "base", None), np.ndarray):
        array = array.base
    owner = getattr(array, "base", None)
    owner = owner.obj if isinstance(owner, memoryview) else owner
    if not isinstance(owner, mmap.mmap):
        return None
    if owner not in _maps:
        name = getattr(array, "filename", None)
        _maps[owner] = _named(array, os.fspath(name)) if name and os.path.exists(name) else _listed(address(array))
    return _maps[owner]


def _named(mapped: Any, name: str) -> _Map | None:
    status = os.stat(name)
    found = _Map((status.st_dev, status.st_ino), mapped.offset - address(mapped), mapped.mode != "r", name)
    return None if mapped.mode == "c" else found


def _listed(at: int) -> _Map | None:
    """Python does not keep what a bare `mmap` maps, but Linux lists it."""
    for line in _LISTING.read_bytes().splitlines() if _LISTING.exists() else ():
        span, rights, offset, device, inode = line.split()[:5]
        start, stop = (int(end, 16) for end in span.split(b"-"))
        if start <= at < stop and rights.endswith(b"s"):
            file = os.makedev(*(int(part, 16) for part in device.split(b":"))), int(inode)
            return _Map(file, int(offset, 16) - start, b"w" in rights, None)
    return None


def mapped_twice(*arrays: Any) -> set[int]:
    """The positions of the arrays that share bytes of a file through different maps, of which one can be written."""
    maps = {k: mapped for k, array in enumerate(arrays) if (mapped := _map_of(array)) and array.size}
    found: set[int] = set()
    for (i, a), (j, b) in combinations(maps.items(), 2):
        if a.file == b.file and a.shift != b.shift and (a.writable or b.writable):
            (low, high), (start, stop) = extent(arrays[i]), (end + b.shift - a.shift for end in extent(arrays[j]))
            found.update((i, j) if low < stop and start < high else ())
    return found


def in_one_map(array: NDArray) -> NDArray | None:
    """The same elements in the one map of their file; None if the file has no name."""
    if (mapped := _map_of(array)) is None or not mapped.name or not os.path.exists(mapped.name):
        return None
    if (whole := _whole_files.get(key := (mapped.file, os.path.getsize(mapped.name)))) is None:
        whole = _whole_files[key] = np.memmap(mapped.name, np.uint8, "r+")
    view: NDArray = np.ndarray(array.shape, array.dtype, whole, address(array) + mapped.shift, array.strides)
    view.flags.writeable = array.flags.writeable
    return view

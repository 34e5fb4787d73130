"""Blocks of memory with a copy wherever one is needed. Bytes move only when a reader finds its copy stale."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

import numpy as np

from offload.memory.resident import AnyArray, Resident, address, dense_strides, extent, is_writable
from offload.memory.watching import WATCHER

HOST = "cpu"
Bytes = np.ndarray[Any, np.dtype[np.uint8]]
_ALIGNMENT = 16


class Region(NamedTuple):
    """Device memory from `start` bytes into an object of the device's own library."""

    memory: Any
    start: int

    def shifted(self, count: int) -> "Region":
        return Region(self.memory, self.start + count)


class View(NamedTuple):
    """An array in a buffer, as NumPy would describe it. `offset` counts from the buffer's lowest byte."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int

    @staticmethod
    def dense(dtype: np.dtype[Any], shape: tuple[int, ...]) -> "View":
        return View(dtype, shape, dense_strides(shape, dtype.itemsize), 0)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def has_no_gaps(self) -> bool:
        expected = self.dtype.itemsize
        for stride, length in sorted((abs(s), n) for s, n in zip(self.strides, self.shape) if n > 1):
            if stride != expected:
                return False
            expected *= length
        return True

    def same_elements(self, other: "View") -> bool:
        steps = all(a == b or n <= 1 for a, b, n in zip(self.strides, other.strides, self.shape))
        return (self.dtype, self.shape, self.offset) == (other.dtype, other.shape, other.offset) and steps

    def of(self, memory: Bytes) -> np.ndarray[Any, Any]:
        if not self.nbytes:
            return np.empty(self.shape, self.dtype)
        return np.ndarray(self.shape, self.dtype, memory, self.offset, self.strides)


class Memory(Protocol):
    """A device's memory. Copies take their turn among the kernels, and are complete on return."""

    def allocate(self, nbytes: int) -> Region:
        """Aligned to 16 bytes, and padded to a multiple of that."""

    def adopt(self, array: Resident) -> Region:
        """The memory from the array's first element, once all work on it that is queued elsewhere has its turn."""

    def upload(self, region: Region, source: Bytes) -> None: ...

    def download(self, region: Region, destination: Bytes) -> None: ...


def as_bytes(array: np.ndarray[Any, Any]) -> Bytes:
    """The memory of a C-contiguous array."""
    return array.reshape(-1).view(np.uint8)


class _Span:
    """Presents the memory under some arrays as bytes, and keeps them alive."""

    def __init__(self, arrays: Sequence[AnyArray], low: int, nbytes: int) -> None:
        self.arrays = arrays
        read_only = not any(map(is_writable, arrays))
        self.__array_interface__ = {"version": 3, "typestr": "|u1", "shape": (nbytes,), "data": (low, read_only)}


class Buffer:
    """Positions count from `origin` bytes above the lowest. `valid` names the places whose copies are up to date.

    A buffer that holds `arguments` has its `home` where they live, and its copy there is the caller's memory.
    """

    __slots__ = ("arguments", "home", "host", "nbytes", "origin", "regions", "valid")

    def __init__(self, nbytes: int, origin: int = 0) -> None:
        self.nbytes, self.origin = nbytes, origin
        self.host: Bytes | None = None
        self.regions: dict[str, Region] = {}
        self.valid: set[str] = set()
        self.home: str | None = None
        self.arguments: list[tuple[AnyArray, View]] = []

    @staticmethod
    def holding(arrays: Sequence[AnyArray], devices: Mapping[str, Memory]) -> "Buffer":
        """The buffer of arrays that overlap, or of one that overlaps no other. Position 0 is the first one's start."""
        lows, highs = zip(*map(extent, arrays))
        low, first = min(lows), arrays[0]
        arguments = [(a, View(a.dtype, a.shape, a.strides, address(a) - low)) for a in arrays]
        buffer = Buffer(max(highs) - low, arguments[0][1].offset)
        buffer.arguments = arguments
        if isinstance(first, Resident):
            buffer.home = first.target
            if buffer.nbytes:
                buffer.regions[first.target] = devices[first.target].adopt(first).shifted(-buffer.origin)
        else:
            buffer.home = HOST
            buffer.host = np.asarray(_Span(arrays, low, buffer.nbytes)) if buffer.nbytes else None
        buffer.valid = {buffer.home}
        return buffer

    @property
    def payload(self) -> int:
        """The bytes that a kernel must overwrite for none of the old ones to matter."""
        return self.arguments[0][1].nbytes if len(self.arguments) == 1 else self.nbytes

    def on_host(self) -> Bytes:
        if self.host is None:
            self.host = np.empty(self.nbytes, np.uint8)
        return self.host

    def on_device(self, place: str, device: Memory) -> Region:
        if place not in self.regions:
            padding = -self.origin % _ALIGNMENT
            self.regions[place] = device.allocate(self.nbytes + padding).shifted(padding)
        return self.regions[place]

    def bring(self, place: str, devices: Mapping[str, Memory]) -> None:
        """Make the copy at `place` valid. Every transfer of an array happens here."""
        if place in self.valid:
            return
        if self.valid and self.nbytes:
            if HOST not in self.valid:
                source = min(self.valid)
                with self._watched(source, HOST):
                    self._download(self.regions[source], devices[source])
                self.valid.add(HOST)
            if place != HOST:
                with self._watched(HOST, place):
                    self._upload(self.on_device(place, devices[place]), devices[place], place == self.home)
        self.valid.add(place)

    def come_home(self, devices: Mapping[str, Memory]) -> None:
        """Bring the caller's memory up to date, for code that may then change it."""
        if self.home:
            self.bring(self.home, devices)
            self.valid = {self.home}

    def holds(self, array: AnyArray) -> bool:
        """Whether the array may share memory with an argument here."""
        (low, high), place = extent(array), array.target if isinstance(array, Resident) else HOST
        spans = (extent(argument) for argument, _ in self.arguments)
        return place == self.home and any(low < end and start < high for start, end in spans)

    @contextmanager
    def _watched(self, source: str, destination: str) -> Iterator[None]:
        start = time.perf_counter_ns()
        yield
        if watcher := WATCHER.get():
            memory = self.host if self.home == HOST else None
            watcher.moved([array for array, _ in self.arguments], memory, self.nbytes, (source, destination), start)

    def _download(self, region: Region, device: Memory) -> None:
        if self.home != HOST or self._is_all_ours:
            device.download(region, self.on_host())
        else:
            fetched = np.empty(self.nbytes, np.uint8)
            device.download(region, fetched)
            self.copy_elements(self.on_host(), fetched)

    def _upload(self, region: Region, device: Memory, to_home: bool) -> None:
        source = self.on_host()
        if to_home and not self._is_all_ours:
            source = np.empty(self.nbytes, np.uint8)
            device.download(region, source)
            self.copy_elements(source, self.on_host())
        device.upload(region, source)

    @property
    def _is_all_ours(self) -> bool:
        """Whether every byte belongs to a writable argument. The gaps in a strided one are someone else's."""
        return any(is_writable(a) and view.nbytes == self.nbytes and view.has_no_gaps for a, view in self.arguments)

    def copy_elements(self, destination: Bytes, source: Bytes) -> None:
        for array, view in self.arguments:
            if is_writable(array):
                view.of(destination)[...] = view.of(source)

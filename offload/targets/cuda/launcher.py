"""Starts kernels. A run of small launches that comes round again is replayed as one CUDA graph."""

import ctypes
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import cupy
from cupy_backends.cuda.api import driver

# Launches that go straight out after the host has waited for the device, which would otherwise stand idle.
_EAGER = 6
# Many loop periods divide this, so most loops repeat a single batch.
_BATCH = 48
# A launch with this many blocks outlasts its overhead, and counts as several when the host limits its lead.
_MANY_BLOCKS = 1 << 13
_WEIGHT_OF_MANY_BLOCKS = 8
_MOST_PARAMETER_BYTES = 1 << 15
# CU_LAUNCH_PARAM_BUFFER_POINTER, CU_LAUNCH_PARAM_BUFFER_SIZE and CU_LAUNCH_PARAM_END.
_POINTER, _SIZE, _END = 1, 2, 0


# The function, the blocks, the threads in each, and the packed parameters.
Launch = tuple[int, int, int, bytes]


class _Batch:
    def __init__(self) -> None:
        self.seen = False
        self.graph: Any = None


@lru_cache(maxsize=128)
def _batch(launches: tuple[Launch, ...]) -> _Batch:
    return _Batch()


class Launcher:
    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._held: list[Launch] = []
        self._started = self._lead = 0
        self._milestone: Any = None
        self._parameters, self._size = ctypes.create_string_buffer(_MOST_PARAMETER_BYTES), ctypes.c_size_t()
        parts = _POINTER, ctypes.addressof(self._parameters), _SIZE, ctypes.addressof(self._size), _END
        self._extra = (ctypes.c_void_p * len(parts))(*parts)

    def launch(self, launch: Launch) -> None:
        self._held.append(launch)
        self._started += 1
        if launch[1] >= _MANY_BLOCKS:
            self._lead += _WEIGHT_OF_MANY_BLOCKS
            self.flush()
        elif self._started <= _EAGER or len(self._held) == _BATCH:
            self.flush()

    def flush(self) -> None:
        held, self._held = self._held, []
        if len(held) == _BATCH:
            self._replay(tuple(held))
        else:
            self._start(held, self._stream)
        self._lead += len(held)
        if self._lead >= _BATCH:
            # Never far ahead of the device, so that Ctrl-C finds no long backlog.
            earlier, self._milestone = self._milestone, self._stream.record(cupy.cuda.Event(disable_timing=True))
            self._lead = 0
            if earlier is not None:
                earlier.synchronize()

    def wait(self) -> None:
        self.flush()
        self._stream.synchronize()
        self._started = self._lead = 0

    def _replay(self, launches: tuple[Launch, ...]) -> None:
        batch = _batch(launches)
        if batch.seen and batch.graph is None:
            recorder = cupy.cuda.Stream(non_blocking=True)
            recorder.begin_capture()
            try:
                self._start(launches, recorder)
            finally:
                graph = recorder.end_capture()
            batch.graph = graph
        batch.seen = True
        if batch.graph is None:
            self._start(launches, self._stream)
        else:
            batch.graph.launch(self._stream)

    def _start(self, launches: Iterable[Launch], stream: Any) -> None:
        extra, on = ctypes.addressof(self._extra), stream.ptr
        for function, blocks, threads, parameters in launches:
            self._parameters.raw, self._size.value = parameters, len(parameters)
            driver.launchKernel(function, blocks, 1, 1, threads, 1, 1, 0, on, 0, extra if parameters else 0)

"""Starts kernels. A run of small launches that comes round again is replayed as one CUDA graph."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import cupy
from cupy_backends.cuda.api import driver

from offload.targets.cuda.graphs import Graph, Launch, ParameterBuffer, launch_cooperatively
from offload.targets.gpu import tuning


class Cooperative(NamedTuple):
    """A `Launch` whose blocks the driver starts all at once, whatever else runs on the device."""

    function: int
    blocks: int
    threads: int
    parameters: bytes


class _Batch:
    def __init__(self) -> None:
        self.seen = False
        self.graph: Graph | None = None


@lru_cache(maxsize=128)
def _batch(launches: tuple[Launch, ...]) -> _Batch:
    return _Batch()


class Launcher:
    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._held: list[Launch] = []
        self._started = self._lead = 0
        self._shortest_graph = tuning.BATCH
        self._milestone: Any = None
        self._parameters = ParameterBuffer()

    def expect_repeat(self) -> None:
        self._started, self._shortest_graph = tuning.EAGER_LAUNCHES, 2

    def launch(self, launch: Launch) -> None:
        if type(launch) is Cooperative:
            self.flush()
            launch_cooperatively(launch, self._parameters, self._stream.ptr)
            self._lead += tuning.BATCH
            self.flush()
            return
        self._held.append(launch)
        self._started += 1
        if launch[1] >= tuning.MANY_BLOCKS:
            self._lead += tuning.WEIGHT_OF_MANY_BLOCKS
            self.flush()
        elif self._started <= tuning.EAGER_LAUNCHES or len(self._held) == tuning.BATCH:
            self.flush()

    def flush(self) -> None:
        held, self._held = self._held, []
        if len(held) >= self._shortest_graph:
            self._replay(tuple(held))
        elif held:
            self._start(held)
        self._lead += len(held)
        if self._lead >= tuning.BATCH:
            # Never far ahead of the device, so that Ctrl-C finds no long backlog.
            earlier, self._milestone = self._milestone, self._stream.record(cupy.cuda.Event(disable_timing=True))
            self._lead = 0
            if earlier is not None:
                earlier.synchronize()

    def wait(self) -> None:
        self.flush()
        self._stream.synchronize()
        self._started = self._lead = 0
        self._shortest_graph = tuning.BATCH

    def _replay(self, launches: tuple[Launch, ...]) -> None:
        batch = _batch(launches)
        if batch.seen and batch.graph is None:
            batch.graph = Graph(launches, self._parameters)
        batch.seen = True
        if batch.graph is None:
            self._start(launches)
        else:
            batch.graph.launch(self._stream.ptr)

    def _start(self, launches: Iterable[Launch]) -> None:
        extra, stream = self._parameters.extra, self._stream.ptr
        for function, blocks, threads, parameters in launches:
            driver.launchKernel(function, blocks, 1, 1, threads, 1, 1, 0, stream, 0, extra(parameters))

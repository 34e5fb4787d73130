"""Running a program for the profiler, and turning what it logs into records."""

import zlib
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from offload.errors import Span
from offload.ir import nodes as ir
from offload.memory.buffers import HOST
from offload.memory.resident import address
from offload.memory.watching import WATCHER, Moment
from offload.passes.tasks.probes import add_probes
from offload.runtime.profiling.profiles import OPEN, Profile, Record, lane_of, now
from offload.targets.base import Executable

# The starts and ends of nodes that one call can log. Memory is taken only as they come.
_MOST_EVENTS = 1 << 18


class Instrumented:
    """An executable that does what the program's own does, and tells the open profiles."""

    def __init__(self, program: ir.Program, target: str, build: Callable[[ir.Program], Executable]) -> None:
        self.program, self.target = program, target
        inner_loops = any(opened.inner_loops for opened in OPEN.get())
        probed, self.sites = add_probes(program, lambda: address(cast(_Recording, WATCHER.get()).log), inner_loops)
        self._execute = build(probed)

    def __call__(self, scalars: Sequence[Any], arrays: Sequence[Any]) -> tuple[int, Sequence[Any]]:
        recording = _Recording(self, arrays)
        token = WATCHER.set(recording)
        start = now()
        try:
            return self._execute(scalars, arrays)
        finally:
            end = now()
            WATCHER.reset(token)
            for opened in OPEN.get():
                recording.report(opened, start, end)


class _Recording:
    """One call. Its `log` is as `offload.probe` of the `cpu` target writes it."""

    def __init__(self, instrumented: Instrumented, arrays: Sequence[Any]) -> None:
        self._program, self._target, self._sites = instrumented.program, instrumented.target, instrumented.sites
        self._names = {id(array): parameter.name for parameter, array in zip(self._program.arrays, arrays)}
        self.log = np.empty(2 + 3 * _MOST_EVENTS, np.int64)
        self.log[:2] = 0, _MOST_EVENTS
        self._lane = lane_of()
        # Each with what `Profile.was_there` takes, if it is an array of the caller's in host memory.
        self._transfers: list[tuple[Record, tuple[str, int, int, int] | None]] = []
        # Each with the times at which it was issued, and then those of the device.
        self._kernels: list[tuple[Record, Moment, Moment]] = []

    def moved(self, arrays: Sequence[Any], memory: Any, size: int, route: tuple[str, str], start: int) -> None:
        name = ", ".join(self._names[id(array)] for array in arrays if id(array) in self._names)
        source, destination = route
        record = Record(name or "a temporary", "transfer", destination, self._lane, start / 1e9, now())
        device, contents = source if destination == HOST else destination, None
        if name and memory is not None:
            contents = device, address(memory), memory.size, zlib.crc32(memory.data)
        self._transfers.append((replace(record, bytes=size), contents))

    def launched(self, name: str, span: Span, target: str, queue: int, start: Moment, end: Moment) -> None:
        issued = now()
        self._kernels.append((Record(name, "kernel", target, f"{target} {queue:x}", issued, issued, span), start, end))

    def report(self, profile: Profile, start: float, end: float) -> None:
        program = self._program
        call = Record(program.name, "call", self._target, self._lane, start, end, program.span)
        nodes = [call, *self._nodes(end)]
        # Transfers and kernels belong to the nodes in which the calling thread was when it issued them.
        timeline = _Timeline(nodes, self._lane)
        parts: list[Record] = []
        for transfer, contents in self._transfers:
            around = timeline.around(transfer.start)
            unchanged = contents is not None and profile.was_there(*contents) and transfer.device != HOST
            parts.append(replace(transfer, path=_path_below(nodes[around[0]]), unchanged=unchanged))
            for k in around:
                nodes[k] = replace(nodes[k], bytes=nodes[k].bytes + transfer.bytes)
        for kernel, began, ended in self._kernels:
            around = timeline.around(kernel.start)
            kernel = replace(kernel, start=began() / 1e9, end=ended() / 1e9, path=_path_below(nodes[around[0]]))
            parts.append(kernel)
            for k in around[:-1]:
                nodes[k] = replace(nodes[k], device=kernel.device, end=max(nodes[k].end, kernel.end))
        profile.add(nodes + parts)
        profile.dropped += max(int(self.log[0]) - _MOST_EVENTS, 0) // 2

    def _nodes(self, end: float) -> Iterator[Record]:
        """A node that a jump or an error leaves logs no end. It ends with the next event outside it."""
        events = self.log[2:].reshape(-1, 3)[: self.log[0]].tolist()
        stacks: defaultdict[int, list[tuple[int, float]]] = defaultdict(list)
        for event, nanoseconds, thread in events:
            (site, is_end), time, stack = divmod(event, 2), nanoseconds / 1e9, stacks[thread]
            while stack and stack[-1][0] not in self._sites[site].around:
                yield self._node(*stack.pop(), time, thread)
            if not is_end:
                stack.append((site, time))
        if self.log[0] <= _MOST_EVENTS:
            yield from (self._node(*opened, end, thread) for thread, stack in stacks.items() for opened in stack)

    def _node(self, number: int, start: float, end: float, thread: int) -> Record:
        site = self._sites[number]
        path = (self._program.name, *(self._sites[outer].name for outer in site.around))
        return Record(site.name, site.kind, HOST, lane_of(thread), start, end, site.span, path)


def _path_below(node: Record) -> tuple[str, ...]:
    return *node.path, node.name


class _Timeline:
    """The nodes of one thread, which nest."""

    def __init__(self, nodes: Sequence[Record], lane: str) -> None:
        self._ends = [node.end for node in nodes]
        own = (k for k, node in enumerate(nodes) if node.lane == lane)
        self._order = sorted(own, key=lambda k: (nodes[k].start, len(nodes[k].path)))
        self._starts = [nodes[k].start for k in self._order]
        self._chains: dict[int, tuple[int, ...]] = {}
        chain: tuple[int, ...] = ()
        for k in self._order:
            chain = self._chains[k] = (k, *(outer for outer in chain if len(nodes[outer].path) < len(nodes[k].path)))

    def around(self, time: float) -> list[int]:
        """The positions of the nodes that were running, from the innermost to the call."""
        latest = self._order[bisect_right(self._starts, time) - 1]
        return [k for k in self._chains[latest] if time <= self._ends[k]]

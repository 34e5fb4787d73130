"""How a profiler learns of transfers and kernels. Times are those of `time.perf_counter_ns`."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Protocol

from offload.errors import Span

if TYPE_CHECKING:
    from offload.memory.buffers import Buffer

# A time on a device, which is known only once the call has ended.
Moment = Callable[[], int]


class Watcher(Protocol):
    def moved(self, buffer: Buffer, source: str, destination: str, start: int, end: int) -> None: ...

    def launched(self, name: str, span: Span, target: str, queue: int, start: Moment, end: Moment) -> None:
        """`queue` tells the streams of one device apart."""


WATCHER: ContextVar[Watcher | None] = ContextVar("watcher", default=None)

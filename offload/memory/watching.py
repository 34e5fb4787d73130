"""How a profiler learns of transfers and kernels. Times are those of `time.perf_counter_ns`."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, Protocol

from offload.errors import Span
from offload.memory.resident import AnyArray

# A time on a device, which is known only once the call has ended.
Moment = Callable[[], int]


class Watcher(Protocol):
    def moved(self, arrays: Sequence[AnyArray], memory: Any, size: int, route: tuple[str, str], start: int) -> None:
        """A transfer has just ended. `memory` is the bytes of `arrays`, if those are the caller's and on the host."""

    def launched(self, name: str, span: Span, target: str, queue: int, start: Moment, end: Moment) -> None:
        """`queue` tells the streams of one device apart."""


WATCHER: ContextVar[Watcher | None] = ContextVar("watcher", default=None)

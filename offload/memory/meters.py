"""The progress bars that the loops of one call move."""

import inspect
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import repeat
from operator import length_hint
from typing import Any

import numpy as np

# In seconds, for a bar that does not say, and at least.
_INTERVAL, _LEAST_INTERVAL = 0.1, 0.002
# How many times longer a strip may be than the last. Later iterations may be slower.
_MOST_GROWTH = 32
# With fewer items, a strip of a kernel would leave a large device idle for much of its time.
KERNEL_STRIP = 1 << 21


class Meter:
    """One run of a loop of `total` iterations, or of -1 if that is not known.

    An iteration has `weight` items. Each of `bars` is a bar, how far an item moves it, and whether the loop closes it.
    """

    def __init__(self, total: int, weight: int, bars: Sequence[tuple[Any, int, bool]]) -> None:
        self._total, self._weight, self._bars = total, weight, bars
        self.interval = max(getattr(bars[0][0], "mininterval", _INTERVAL) / 2, _LEAST_INTERVAL)
        self._done, self._time = 0, time.perf_counter()
        # While threads share the loop, a flag for each part that they have finished.
        self.parts: Any = None
        self.advance(0)

    def advance(self, count: int) -> None:
        count = count if self._total < 0 else min(count, self._total - self._done)
        self._done += count
        for bar, step, _ in self._bars:
            if count or isinstance(bar, Tracked):
                bar.update(count * self._weight * step)

    def pace(self, count: int, is_kernel: bool) -> int:
        """After a strip of `count` iterations. It gives the length of the next."""
        self.advance(count)
        before, self._time = self._time, time.perf_counter()
        growth = min(self.interval / max(self._time - before, 1e-9), _MOST_GROWTH)
        least = KERNEL_STRIP // max(self._weight, 1) if is_kernel else 1
        return min(max(int(count * growth), least, 1), 2**62)

    def look(self) -> None:
        if self.parts is not None:
            self.advance(max(self._total * int(np.count_nonzero(self.parts)) // len(self.parts) - self._done, 0))

    def end(self, count: int) -> None:
        self.advance(count)
        for bar, _, closes in self._bars:
            if closes:
                bar.close()


class Meters:
    """By the number of the loop, or of the `with` block. A thread looks at those whose loops are shared."""

    def __init__(self) -> None:
        self._open: dict[int, list[Meter]] = {}
        self._watcher: tuple[threading.Thread, threading.Event, threading.Lock] | None = None

    def begin(self, slot: int, total: int, weight: int, *bars: tuple[Any, int, bool]) -> None:
        self._open.setdefault(slot, []).append(Meter(total, weight, bars))

    def pace(self, slot: int, count: int, is_kernel: bool) -> list[int]:
        return [self._open[slot][-1].pace(count, is_kernel)]

    def follow(self, slot: int, parts: int) -> list[Any]:
        (meter := self._open[slot][-1]).parts = flags = np.zeros(max(parts, 1), np.uint8)
        if not self._watcher:
            shared = threading.Event(), threading.Lock()
            self._watcher = threading.Thread(target=self._watch, args=(meter.interval, *shared), daemon=True), *shared
            self._watcher[0].start()
        return [flags]

    def _watch(self, interval: float, stop: threading.Event, lock: threading.Lock) -> None:
        while not stop.wait(interval):
            with lock:
                for meters in list(self._open.values()):
                    for meter in meters[-1:]:
                        meter.look()

    def end(self, slot: int, count: int) -> None:
        """After `count` more iterations, as far as the total."""
        if not self._watcher:
            return self._open[slot].pop().end(count)
        with self._watcher[2]:
            meter = self._open[slot].pop()
        meter.end(count)

    def close(self) -> None:
        """When the call ends, however it does."""
        if self._watcher:
            self._watcher[1].set()
            self._watcher[0].join()
        for meters in reversed(self._open.values()):
            while meters:
                meters.pop().end(0)


class Items:
    """What a bar gets in place of items that only compiled code has."""

    def __init__(self, length: int | None) -> None:
        self._length = length

    def __len__(self) -> int:
        if self._length is None:
            raise TypeError("these items have no len()")
        return self._length

    def __iter__(self) -> Iterator[Any]:
        # Not at once, as some bars call `iter` when they are made.
        yield from ()
        raise TypeError("only compiled code can loop over this progress bar: make it in the `for` statement")


def bar_over(make: Callable[..., Any], length: int | None, /, *args: Any, **keywords: Any) -> Any:
    return make(Items(length), *args, **keywords)


class Tracked:
    """A call of rich's `track`, with tqdm's methods. Its generator starts with the loop."""

    def __init__(self, track: Callable[..., Any], items: Any, /, *args: Any, **keywords: Any) -> None:
        self._track, self._call = track, inspect.signature(track).bind(items, *args, **keywords)
        self._steps: Any = None

    def __iter__(self) -> Any:
        return self._track(**self._call.arguments)

    def update(self, count: int) -> None:
        if self._steps is None:
            given = self._call.arguments
            total = length_hint(given["sequence"]) or None if given.get("total") is None else given["total"]
            self._steps = self._track(**given | {"sequence": repeat(None), "total": total})
            next(self._steps)
        # Each step adds 1 to the count of a thread of rich's, if there is one.
        inner = getattr(self._steps.gi_yieldfrom, "gi_frame", None)
        if count and inner and hasattr(thread := inner.f_locals.get("track_thread"), "completed"):
            thread.completed += count
            return
        for _ in range(count):
            next(self._steps)

    def close(self) -> None:
        self._steps.close()

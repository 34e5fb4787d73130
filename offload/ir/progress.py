"""Telling someone who waits at a terminal what is being compiled."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

# In seconds.
PATIENCE = 2.0


class Progress:
    """Goes round each stage of one compilation. It speaks once, when they have taken `PATIENCE` in all."""

    def __init__(self, name: str) -> None:
        self._name, self._spent, self._has_spoken = name, 0.0, False

    @contextmanager
    def stage(self) -> Iterator[None]:
        if self._has_spoken or not is_terminal(sys.stderr):
            yield
            return
        start = time.monotonic()
        try:
            with after(max(PATIENCE - self._spent, 0), self._speak):
                yield
        finally:
            self._spent += time.monotonic() - start

    def _speak(self) -> None:
        self._has_spoken = True
        print(f"offload: compiling `{self._name}` ...", file=sys.stderr, flush=True)


@contextmanager
def after(seconds: float, action: Callable[[], None]) -> Iterator[None]:
    """Another thread does `action` if the block takes that long. The end of the block waits for it."""
    timer = threading.Timer(seconds, action)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()


def is_terminal(stream: TextIO) -> bool:
    try:
        return stream.isatty()
    except (AttributeError, ValueError):  # there is none, or it is closed
        return False

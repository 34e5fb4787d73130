"""Telling someone who waits at a terminal what is being compiled."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

# In seconds.
PATIENCE = 2.0


class Progress:
    """Goes round each stage of one compilation. It speaks once, when they have taken `PATIENCE` in all."""

    def __init__(self, name: str) -> None:
        self._name, self._spent = name, 0.0

    @contextmanager
    def stage(self) -> Iterator[None]:
        if self._spent >= PATIENCE or not _is_terminal():
            yield
            return
        start, timer = time.monotonic(), threading.Timer(PATIENCE - self._spent, self._speak)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
            self._spent += time.monotonic() - start

    def _speak(self) -> None:
        print(f"offload: compiling `{self._name}` ...", file=sys.stderr, flush=True)


def _is_terminal() -> bool:
    try:
        return sys.stderr.isatty()
    except (AttributeError, ValueError):  # there is none, or it is closed
        return False

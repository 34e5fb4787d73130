"""Stopping compiled code on threads other than the main one, where Python runs no signal handlers."""

import ctypes
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from offload.ir.progress import after

# Null, or the address of the function that `set_hook` was given.
HOOK = ctypes.c_void_p()
# The threads whose time is up.
_LATE: set[int] = set()


def set_hook(hook: Callable[[], None] | None) -> None:
    """Have compiled code call `hook` now and then on each calling thread. What it raises ends that call.

    The function must never be freed.
    """
    HOOK.value = None if hook is None else id(hook)


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """After that long, compiled code that this thread runs in the block raises `TimeoutError`."""
    thread = threading.get_ident()

    def expire() -> None:
        _LATE.add(thread)
        set_hook(_raise_if_late)

    try:
        with after(seconds, expire):
            yield
    finally:
        if thread in _LATE:
            _LATE.remove(thread)
            set_hook(None)


def _raise_if_late() -> None:
    if threading.get_ident() in _LATE:
        raise TimeoutError

"""The stack of the calling thread, which may be small: `threading.stack_size` allows 32 KiB."""

import contextvars
import ctypes
import functools
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import ParamSpec, TypeVar

from offload.ir.lock import COMPILING

P = ParamSpec("P")
R = TypeVar("R")

# Both LLVM and our passes recurse, and neither looks how much stack is left. Windows's usual 2 MB is enough.
_LEAST_TO_COMPILE = 1536 << 10
_ROOMY = 16 << 20


def bounds() -> range:
    """The addresses of this thread's stack. Empty if the system does not tell."""
    low, size = ctypes.c_size_t(), ctypes.c_size_t()
    if sys.platform == "win32":
        high = ctypes.c_size_t()
        ctypes.WinDLL("kernel32").GetCurrentThreadStackLimits(ctypes.byref(low), ctypes.byref(high))
        return range(low.value, high.value)
    libc, thread = ctypes.CDLL(None), ctypes.c_void_p(threading.get_ident())
    if sys.platform == "darwin":
        libc.pthread_get_stackaddr_np.restype = libc.pthread_get_stacksize_np.restype = ctypes.c_size_t
        top = libc.pthread_get_stackaddr_np(thread)
        return range(top - libc.pthread_get_stacksize_np(thread), top)
    attributes = (ctypes.c_int64 * 16)()
    if libc.pthread_getattr_np(thread, attributes) == 0:
        libc.pthread_attr_getstack(attributes, ctypes.byref(low), ctypes.byref(size))
        libc.pthread_attr_destroy(attributes)
    return range(low.value, low.value + size.value)


def with_room_to_compile(function: Callable[P, R]) -> Callable[P, R]:
    """On a thread with a small stack, the function runs on another thread, for which this one waits."""

    @functools.wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> R:
        if COMPILING.is_held_here() or not 0 < len(bounds()) < _LEAST_TO_COMPILE:
            return function(*args, **kwargs)
        outcome: Future[R] = Future()

        def attempt() -> None:
            try:
                outcome.set_result(function(*args, **kwargs))
            except BaseException as error:
                outcome.set_exception(error)

        start_with_room(attempt)
        return outcome.result()

    return run


def start_with_room(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=contextvars.copy_context().run, args=[work], name="offload compiler")
    # Python has one setting for all new threads, so two such changes must not interleave.
    with COMPILING:
        before = threading.stack_size(_ROOMY)
        try:
            thread.start()
        finally:
            threading.stack_size(before)
    return thread

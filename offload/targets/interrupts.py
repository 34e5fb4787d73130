"""Stopping compiled code on threads other than the main one, where Python runs no signal handlers."""

import ctypes
from collections.abc import Callable

# Null, or the address of the function that `set_hook` was given.
HOOK = ctypes.c_void_p()


def set_hook(hook: Callable[[], None] | None) -> None:
    """Have compiled code call `hook` now and then on each calling thread. What it raises ends that call.

    The function must never be freed.
    """
    HOOK.value = None if hook is None else id(hook)

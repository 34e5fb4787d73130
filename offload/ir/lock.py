"""The compiler's lock."""

import gc
import os
import sys
import threading

# Passes recurse over the syntax and the IR, which generated code nests deeply.
_RECURSION_LIMIT = 12_000
# In seconds. A helper needs the GIL after each of its calls of LLVM, and would wait 5 ms for it.
_SWITCH_INTERVAL = 3e-4


class _Compiling:
    """Held by whoever builds expressions, as they are interned in one table. A fork waits for it."""

    def __init__(self) -> None:
        self._lock = lock = threading.RLock()
        self._limits: list[tuple[int, float, bool]] = []
        # Threads that compile ahead of the holder. They hold other locks, so a fork waits for them too.
        self.helpers: list[threading.Thread] = []
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=self._settle, after_in_parent=lock.release, after_in_child=lock.release)

    def _settle(self) -> None:
        self._lock.acquire()
        for helper in self.helpers:
            helper.join()

    def is_held_here(self) -> bool:
        return bool(self._lock._is_owned())  # type: ignore[attr-defined]

    def __enter__(self) -> None:
        self._lock.acquire()
        self._limits.append((sys.getrecursionlimit(), sys.getswitchinterval(), gc.isenabled()))
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
        sys.setswitchinterval(min(sys.getswitchinterval(), _SWITCH_INTERVAL))
        # Most of what the compiler makes stays alive, so collections would only walk it again and again.
        gc.disable()

    def __exit__(self, *error: object) -> None:
        limit, interval, collects = self._limits.pop()
        sys.setrecursionlimit(limit)
        # Python rounds down to whole microseconds.
        sys.setswitchinterval(interval + 5e-7)
        if collects:
            gc.enable()
        self._lock.release()


COMPILING = _Compiling()


def tenure() -> None:
    """Move all objects to the collector's oldest generation, without the three walks that would get them there."""
    # It would thaw what the user has frozen. Python 3.12 freezes a few hundred objects itself.
    if gc.get_freeze_count() < 1000:
        gc.freeze()
        gc.unfreeze()

"""The compiler's lock."""

import gc
import os
import sys
import threading

# Passes recurse over the syntax and the IR, which generated code nests deeply.
_RECURSION_LIMIT = 12_000


class _Compiling:
    """Held by whoever builds expressions, as they are interned in one table. A fork waits for it."""

    def __init__(self) -> None:
        self._lock = lock = threading.RLock()
        self._limits: list[tuple[int, bool]] = []
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)

    def is_held_here(self) -> bool:
        return bool(self._lock._is_owned())  # type: ignore[attr-defined]

    def __enter__(self) -> None:
        self._lock.acquire()
        self._limits.append((sys.getrecursionlimit(), gc.isenabled()))
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
        # Most of what the compiler makes stays alive, so collections would only walk it again and again.
        gc.disable()

    def __exit__(self, *error: object) -> None:
        limit, collects = self._limits.pop()
        sys.setrecursionlimit(limit)
        if collects:
            gc.enable()
        self._lock.release()


COMPILING = _Compiling()

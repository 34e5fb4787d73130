"""The compiler's lock."""

import os
import sys
import threading

# Passes recurse over the IR, in which a chain of `elif`s is as deep as it is long.
_RECURSION_LIMIT = 12_000


class _Compiling:
    """Held by whoever builds expressions, as they are interned in one table. A fork waits for it."""

    def __init__(self) -> None:
        self._lock = lock = threading.RLock()
        self._limits: list[int] = []
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)

    def is_held_here(self) -> bool:
        return bool(self._lock._is_owned())  # type: ignore[attr-defined]

    def __enter__(self) -> None:
        self._lock.acquire()
        self._limits.append(sys.getrecursionlimit())
        sys.setrecursionlimit(max(self._limits[-1], _RECURSION_LIMIT))

    def __exit__(self, *error: object) -> None:
        sys.setrecursionlimit(self._limits.pop())
        self._lock.release()


COMPILING = _Compiling()

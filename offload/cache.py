"""The disk cache of compiled code. It is disposable, so trouble with it costs time and nothing else."""

import contextlib
import hashlib
import os
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path

import diskcache
import platformdirs

SIZE_LIMIT = 1 << 30
TROUBLE = (OSError, sqlite3.Error, diskcache.Timeout)


def folder() -> str:
    return os.path.expanduser(os.environ.get("OFFLOAD_CACHE_DIR") or platformdirs.user_cache_dir("offload"))


@contextlib.contextmanager
def _open() -> Iterator[diskcache.Cache]:
    # Opened for each use: a connection must not cross a fork.
    try:
        with diskcache.Cache(folder(), timeout=5, size_limit=SIZE_LIMIT, cull_limit=3) as store:
            yield store
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            for path in (*Path(folder()).glob("cache.db*"), *Path(folder()).glob("??/??/*.val")):
                path.unlink(missing_ok=True)
        raise


def cached(inputs: tuple[str, ...], build: Callable[[], bytes]) -> bytes:
    """What `build` gives, which must depend on `inputs` alone: the generated source, the toolchain, the device."""
    key = hashlib.sha256(repr(inputs).encode()).digest()
    with contextlib.suppress(*TROUBLE), _open() as store:
        entry: bytes = store.get(key, b"")
        if entry[:32] == hashlib.sha256(key + entry[32:]).digest():
            return entry[32:]
    built = build()
    with contextlib.suppress(*TROUBLE), _open() as store:
        store.set(key, hashlib.sha256(key + built).digest() + built)
    return built


def clear() -> None:
    with _open() as store:
        store.clear()

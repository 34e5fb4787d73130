"""The disk cache of compiled code. It is disposable, so trouble with it costs time and nothing else.

Each entry is one file: a checksum, then the code. It is written under another name and renamed into place, so
processes and machines share the folder without a lock.
"""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

SIZE_LIMIT = 1 << 30
# Listing a full cache is slow. It is done about this many times while `SIZE_LIMIT` bytes are written.
_TRIMS = 256
# The folder may hold anything. Only files with such a name are offload's.
_NAMES = "[0-9a-f]" * 64 + ".offload"
# The folders of precompiled entries that this process has met. They are only read.
SHIPPED: set[str] = set()


def folder() -> str:
    if chosen := os.environ.get("OFFLOAD_CACHE_DIR"):
        return os.path.expanduser(chosen)
    import platformdirs

    return platformdirs.user_cache_dir("offload")


def cached(inputs: tuple[object, ...], build: Callable[[], bytes]) -> bytes:
    """What `build` gives, which must depend on `inputs` alone: the generated source, the toolchain, the device."""
    if (found := read(inputs)) is None:
        write(inputs, found := build())
    return found


def read(inputs: tuple[object, ...], shipped: str | None = None) -> bytes | None:
    """From the cache, or from a folder that is `shipped`."""
    key = _digest(repr(inputs).encode())
    with suppress(OSError):
        with _path(key, shipped).open("rb", buffering=0) as file:
            checksum, data = file.read(32), file.read()
        if checksum == _digest(key + _digest(data)):
            with suppress(OSError):
                if not shipped:
                    os.utime(_path(key))
            return data
    return None


def write(inputs: tuple[object, ...], data: bytes) -> None:
    key = _digest(repr(inputs).encode())
    with suppress(OSError):
        _write(_path(key), _digest(key + _digest(data)) + data)
    # The key serves as a random number.
    if int.from_bytes(key) % SIZE_LIMIT < len(data) * _TRIMS:
        with suppress(OSError):
            _trim(SIZE_LIMIT - SIZE_LIMIT // 16)


def size() -> int:
    return sum(status.st_size for _, status in _entries())


def clear() -> None:
    for path, _ in list(_entries()):
        path.unlink(missing_ok=True)


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def _path(key: bytes, shipped: str | None = None) -> Path:
    return Path(shipped or folder(), f"{key.hex()}.offload")


def _write(path: Path, entry: bytes) -> None:
    # Named as an entry, so that what a killed process leaves behind is evicted like one.
    draft = _path(os.urandom(32))
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        draft.write_bytes(entry)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _entries() -> Iterator[tuple[Path, os.stat_result]]:
    for path in Path(folder()).glob(_NAMES):
        with suppress(FileNotFoundError):
            yield path, path.stat()


def _trim(room: int) -> None:
    """Keep the entries that were used last."""
    for path, status in sorted(_entries(), key=lambda entry: -entry[1].st_mtime_ns):
        room -= status.st_size
        if room < 0:
            with suppress(OSError):
                path.unlink()

"""The disk cache of compiled code. It is disposable, so trouble with it costs time and nothing else.

Each entry is one file: a checksum, then the code. It is written under another name and renamed into place, so
processes and machines share the folder without a lock.
"""

import hashlib
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import platformdirs

SIZE_LIMIT = 1 << 30
# Listing a full cache is slow. It is done about this many times while `SIZE_LIMIT` bytes are written.
_TRIMS = 256
# The folder may hold anything. Only files with such a name are offload's.
_NAMES = "[0-9a-f]" * 64 + ".offload"


def folder() -> str:
    return os.path.expanduser(os.environ.get("OFFLOAD_CACHE_DIR") or platformdirs.user_cache_dir("offload"))


def cached(inputs: tuple[str, ...], build: Callable[[], bytes]) -> bytes:
    """What `build` gives, which must depend on `inputs` alone: the generated source, the toolchain, the device."""
    key = _digest(repr(inputs).encode())
    with suppress(OSError):
        entry = _path(key).read_bytes()
        if entry[:32] == _digest(key + entry[32:]):
            with suppress(OSError):
                os.utime(_path(key))
            return entry[32:]
    built = build()
    with suppress(OSError):
        _write(_path(key), _digest(key + built) + built)
    # The key serves as a random number.
    if int.from_bytes(key) % SIZE_LIMIT < len(built) * _TRIMS:
        with suppress(OSError):
            _trim(SIZE_LIMIT - SIZE_LIMIT // 16)
    return built


def size() -> int:
    return sum(status.st_size for _, status in _entries())


def clear() -> None:
    for path, _ in list(_entries()):
        path.unlink(missing_ok=True)


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def _path(key: bytes) -> Path:
    return Path(folder(), f"{key.hex()}.offload")


def _write(path: Path, entry: bytes) -> None:
    # Named as an entry, so that what a killed process leaves behind is evicted like one.
    draft = _path(_digest(uuid.uuid4().bytes))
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

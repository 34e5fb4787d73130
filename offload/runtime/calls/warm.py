"""Warm starts: specialisations that other processes have stored, found by a section's code and its arguments' types.

A section has one index, which lists its entries, newest first, each under a digest of the calls that it is for. An
entry serves only if its definitions are unchanged (see `identities`) and its guards take the call.
"""

import hashlib
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache as once
from functools import partial
from importlib.util import MAGIC_NUMBER
from pickle import PicklingError
from types import FunctionType
from typing import Any

import numpy as np

from offload import artifact, cache
from offload.identities import is_library
from offload.ir.generated import code_digest
from offload.language.marks import Marked
from offload.runtime.calls.compile import Restored, Specialisation, Stored
from offload.runtime.calls.privacy import holds_data
from offload.targets import require
from offload.targets.gpu.driver import present_machine

SHIPPED = "__offload__"
_PACKAGE = os.path.dirname(artifact.__file__)
# Lowering takes the attributes of these to be their own, and does not guard them.
_UNGUARDED = ("math", "cmath", "operator", "numpy", "numpy.random", "numpy.linalg", "numpy.fft")
# Entries of one section: for one kind of call, each of which a miss has to load, and in all.
_MOST_ALIKE, _MOST = 8, 1024


def specialise(
    section: Marked, arguments: Sequence[Any], target: str | None, settled: dict[str, Any], is_first: bool
) -> Specialisation:
    # `OFFLOAD_VERIFY` asks for a check of each pass, so each must run.
    if os.environ.get("OFFLOAD_VERIFY") or _is_patched():
        return Specialisation(section, arguments, target, settled)
    if target:
        require(target)
    shelf = Shelf(section)
    # Code for globals that change is slower, so it waits until one may have changed here too.
    for is_general in (False,) if is_first else (True, False):
        if found := shelf.find(arguments, target, is_general):
            return found
    made = Specialisation(section, arguments, target, settled)
    if not holds_data(made.compilation.lowered.guards, arguments, artifact.home(section)):
        made.keep = partial(shelf.offer, shelf.label(arguments, target, None in settled.values()))
    return made


class Shelf:
    """The entries of one section, in the cache and in its package."""

    def __init__(self, section: Marked) -> None:
        self._section, code = section, section.function.__code__
        declared = [name for name in (*(section.options.ins or ()), *(section.options.outs or ())) if type(name) is str]
        self._index = _release(), code_digest(code), os.path.basename(code.co_filename), declared

    def is_stocked(self) -> bool:
        return not os.environ.get("OFFLOAD_VERIFY") and any(map(self._lines, self._folders()))

    def label(self, arguments: Sequence[Any], target: str | None, is_general: bool, kind: object = None) -> bytes:
        from offload.targets.cpu.toolchain import kinds

        types = [(a.dtype.str, a.ndim) if type(a) is np.ndarray else type(a).__qualname__ for a in arguments]
        return _digest((types, target, is_general, self._section.calls_sums, kind or kinds()[0]))

    def find(self, arguments: Sequence[Any], target: str | None, is_general: bool) -> Restored | None:
        from offload.targets.cpu.toolchain import kinds

        for folder in self._folders():
            lines = self._lines(folder)
            labels = (self.label(arguments, target, is_general, kind) for kind in kinds()[: None if folder else 1])
            for line in (line for label in labels for line in lines if line.startswith(label)):
                # Whatever is wrong with an entry, or with the call, compiling will mend it or report it.
                with suppress(Exception):
                    devices, stored = artifact.loads(data := cache.read((line,), folder) or b"", self._section)
                    if devices == _devices(stored.facts["targets"]) and stored.artifact.guards(*arguments):
                        cache.SHIPPED.update(filter(None, [folder]))
                        self._watch(stored, line[:32], data)
                        return Restored(stored)
        return None

    def offer(self, label: bytes, stored: Stored) -> None:
        with suppress(Exception):
            self.put(label, stored)

    def put(self, label: bytes, stored: Stored) -> None:
        if _files() != _files_at_start():
            raise PicklingError("offload has changed since it was imported")
        data = artifact.dumps((_devices(stored.facts["targets"]), stored), self._section)
        cache.write((line := label + hashlib.sha256(data).digest(),), data)
        others = [other for other in self._lines(None) if other != line]
        dropped = [other for other in others if other.startswith(label)][_MOST_ALIKE - 1 :]
        cache.write(self._index, b"".join([line, *(other for other in others if other not in dropped)][:_MOST]))
        self._watch(stored, label, data)

    def _watch(self, stored: Stored, label: bytes, data: bytes) -> None:
        """Once a call needs the versions that were left out, the next process gets them too."""
        if not (later := getattr(getattr(stored.artifact.code, "emitted", None), "every_version", None)):
            return

        def complete(work: Any = later.work) -> Any:
            with suppress(Exception):
                # From a fresh copy, as the one that has run may have spent its warnings.
                _, copy = artifact.loads(data, self._section)
                whole = replace(copy.artifact.code, emitted=copy.artifact.code.emitted.every_version())
                self.put(label, Restored(copy).stored(replace(copy.artifact, code=whole)))
            return work()

        later.work = complete

    def _lines(self, folder: str | None) -> list[bytes]:
        index = cache.read(self._index, folder) or b""
        return [index[start : start + 64] for start in range(0, len(index), 64)]

    def _folders(self) -> Iterator[str | None]:
        yield None
        names = self._section.function.__globals__
        folder = names.get("__file__")
        for _ in range((names.get("__package__") or "").count(".") + 1 if isinstance(folder, str) else 0):
            folder = os.path.dirname(str(folder))
            if os.path.isdir(shipped := os.path.abspath(os.path.join(folder, SHIPPED))):
                yield shipped


def _digest(value: object) -> bytes:
    return hashlib.sha256(ascii(value).encode()).digest()


def environment(targets: Sequence[str]) -> bytes:
    """It is equal in processes that can run each other's artifacts for these targets."""
    from offload.targets.cpu.toolchain import kinds

    return _digest((_release(), kinds()[0], _devices(targets)))


def _devices(targets: Sequence[str]) -> list[object]:
    """Kernels are sized for the device that was there."""
    if "fpga" in targets:
        raise PicklingError("a design for `fpga` depends on the vendor's tools")
    machines = (present_machine(target) for target in targets if target != "cpu")
    return [size for machine in machines for size in vars(machine).values() if isinstance(size, int)]


def _is_patched() -> bool:
    """Whether a function or a mock of the user's stands in for one of a library's."""
    values = (value for name in _UNGUARDED for value in list(getattr(sys.modules.get(name), "__dict__", {}).values()))
    homes = {v.__globals__.get("__name__") if type(v) is FunctionType else type(v).__module__ for v in values}
    return "unittest.mock" in homes or not all(is_library(home) or "cython" in str(home) for home in homes)


def _files(folder: str = _PACKAGE) -> list[tuple[str, int, int]]:
    found = []
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.endswith((".py", ".pyc", ".ll")):
            found.append((entry.path, entry.stat().st_size, entry.stat().st_ctime_ns ^ entry.stat().st_mtime_ns << 64))
        elif entry.name != "__pycache__" and entry.is_dir():
            found += _files(entry.path)
    return found


@once
def _files_at_start() -> list[tuple[str, int, int]]:
    return _files() if os.path.isdir(_PACKAGE) else []


@once
def _release() -> tuple[object, ...]:
    """All that an artifact depends on besides the user's code. offload's files are read only when one is touched."""

    def contents() -> bytes:
        digest = hashlib.sha256()
        for path, *_ in _files_at_start():
            with open(path, "rb") as file:
                digest.update(file.read())
        return digest.digest()

    return cache.cached((_digest(_files_at_start()),), contents), MAGIC_NUMBER, __debug__, np.__version__

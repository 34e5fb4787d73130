"""A compiled call as data, which another process can load and run without compiling it again."""

import builtins
import io
import pickle
import pkgutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from types import FunctionType, ModuleType
from typing import Any, cast

import numpy as np

from offload.ir.expr import Const
from offload.ir.generated import CALL_OBJECTS, Generated
from offload.ir.lock import COMPILING
from offload.ir.report import Remark
from offload.language.marks import Marked
from offload.targets.base import Executable, TargetCode

# Copies of these serve as well as the originals.
_VALUES = (int, float, str, bytes, tuple, frozenset, type(None), Enum, np.dtype, Const)


@dataclass(frozen=True)
class Artifact:
    """`guards` is the binder. `code` holds the faults, and the host and library nodes, that it can reach.

    `results[site]` takes the values of a `Return`, writes fields back, and gives or raises the call's outcome.
    """

    guards: Generated
    code: TargetCode
    results: Sequence[Generated]
    warnings: Sequence[Remark]

    def link(self) -> "Runner":
        with COMPILING:
            execute = self.code.link()
        for remark in self.warnings:
            remark.warn()
        return Runner(self.guards, execute, self.results)


class Runner:
    """`bind` takes one argument for each parameter. It gives those of `run`, or None if the guards decline."""

    def __init__(self, guards: Generated, execute: Executable, results: Sequence[Generated]) -> None:
        self.bind, self.execute = guards.function, execute
        self._results = [result.function for result in results]

    def run(
        self, scalars: Sequence[Any], arrays: Sequence[Any], objects: Sequence[Any], execute: Executable | None = None
    ) -> Any:
        token = CALL_OBJECTS.set(objects) if objects else None
        try:
            site, values = (execute or self.execute)(scalars, arrays)
            return self._results[site](*values)
        finally:
            if token:
                CALL_OBJECTS.reset(token)


def dumps(artifact: Artifact, section: Marked) -> bytes:
    """Functions, classes and modules go by name. It raises `PicklingError` if one, other than `section`, has none."""
    with COMPILING, io.BytesIO() as stream:
        _Pickler(stream, section).dump(artifact)
        return stream.getvalue()


def loads(data: bytes, section: Marked) -> Artifact:
    """As with any pickle, the data must be trusted. It must be from this release, Python and kind of processor.

    The guards check the code of each function. Classes and decorators' options are taken to be as they were.
    """
    own = {"section": section, "function": section.function}

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, name: str) -> object:
            return own.get(name) or pkgutil.resolve_name(name)

    with COMPILING:
        return cast(Artifact, Unpickler(io.BytesIO(data)).load())


class _Pickler(pickle.Pickler):
    """It names the objects whose identity matters as `module:attribute`, for another process to find its own."""

    def __init__(self, stream: io.BytesIO, section: Marked) -> None:
        super().__init__(stream)
        self._names = {
            id(section): "section",
            id(section.function): "function",
            id(vars(builtins)): "builtins:__dict__",
        }
        # A module is listed after those that it imports, so each of our own objects gets the name that defines it.
        for module in [name for name in sys.modules.copy() if name.startswith("offload.")]:
            for name, value in _globals(module):
                if not (callable(value) or isinstance(value, _VALUES)):
                    self._names.setdefault(id(value), name)

    def persistent_id(self, item: Any) -> str | None:
        if isinstance(item, ModuleType) and sys.modules.get(item.__name__) is item:
            return f"{item.__name__}:"
        if id(item) not in self._names and isinstance(item, FunctionType | Marked | type):
            self._names[id(item)] = _definition(item)
        return self._names.get(id(item))


def _definition(item: Any) -> str:
    own = f"{item.__module__}:{item.__qualname__}"
    for name in own, f"{own}.function":
        with suppress(AttributeError, ImportError, ValueError):
            if pkgutil.resolve_name(name) is item:
                return name
    for name, value in *_globals(item.__module__), *_globals("types"):
        if value is item:
            return name
    raise pickle.PicklingError(f"another process could not find `{own}`: define it at the top of a module")


def _globals(module: str) -> Iterator[tuple[str, object]]:
    for name, value in getattr(sys.modules.get(module), "__dict__", {}).copy().items():
        yield f"{module}:{name}", value

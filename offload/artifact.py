"""A compiled call as data, which another process can load and run without compiling it again."""

import ast
import builtins
import functools
import io
import marshal
import os
import pickle
import sys
import types
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, MutableMapping, MutableSequence, MutableSet, Sequence
from enum import Enum
from typing import Any

import numpy as np

from offload.identities import Census, has_definition, is_library, name_of, resolve
from offload.ir.expr import Const, Op, Poly
from offload.ir.generated import CALL_OBJECTS, Generated, Later
from offload.ir.lock import COMPILING
from offload.ir.report import Remark
from offload.language.marks import Marked
from offload.memory.meters import Meters
from offload.records import record
from offload.targets.base import Executable, TargetCode

# Copies of these serve as well as the originals.
_VALUES = (int, float, complex, str, bytes, tuple, frozenset, type(None), Enum, np.dtype, np.number, np.bool_, Const)
_CONTAINERS = (list, dict, set, defaultdict, Counter)
# So do copies of these, given the right parts. Any other object may be the user's, and is not stored.
_COPIED = (
    *(*_CONTAINERS, slice, range, functools.partial, types.MethodType, types.BuiltinMethodType),
    *(types.MethodDescriptorType, types.WrapperDescriptorType, types.MethodWrapperType),
)
_NAMELESS = {int, float, bool, tuple, bytes, type(None), Const, Op, Poly}
_HOME = "\0<home>"
_HOLDERS_OF_NAMES = ("types", "random", "numpy", "numpy.random", "scipy.special", "torch")


@record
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
        self._has_bars = any(constant is Meters for constant in guards.constants.values())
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
                for meters in objects if self._has_bars else ():
                    if isinstance(meters, Meters):
                        meters.close()


def home(section: Marked) -> str:
    """The folder that paths are stored relative to, so that they can move. A short one could be any text, and stays."""
    folder = _folders(section)[_HOME]
    return folder if os.path.isabs(folder) and folder != os.sep else _HOME


def _folders(section: Marked) -> dict[str, str]:
    """offload's own, and that of the section's package or script, by the marks that stand for them."""
    folder = os.path.dirname(section.function.__code__.co_filename)
    for _ in range((section.function.__globals__.get("__package__") or "").count(".")):
        folder = os.path.dirname(folder)
    return {"\0<offload>": os.path.dirname(__file__) + os.sep, _HOME: os.path.join(folder, "")}


def dumps(value: object, section: Marked) -> bytes:
    """Of the section's artifact, or what holds one. It raises `PicklingError` if `loads` could miss a change."""
    with COMPILING, io.BytesIO() as stream:
        pickler = _Pickler(stream, section)
        pickler.dump(value)
        first = stream.tell()
        # One pickler writes them all, so that they share their objects. The list grows meanwhile.
        for later in pickler.laters:
            pickler.dump(later.work)
        data = stream.getvalue()
        # Most processes only take the checksum of the rest.
        return marshal.dumps((pickler.roots, pickler.census.digest(), data[:first], zlib.compress(data[first:], 1)))


def loads(data: bytes, section: Marked) -> Any:
    """It raises `UnpicklingError` if a class, a decorator or the like has changed. The guards check all else.

    The data must be trusted as machine code is, and be from this release, Python and kind of processor.
    """
    with COMPILING:
        roots, digest, first, rest = marshal.loads(data)
        census = Census([section])
        for name in roots:
            census.add(resolve(name))
        if census.digest() != digest:
            raise pickle.UnpicklingError("a definition has changed")
        return _Unpickler(io.BytesIO(first), rest, census, _folders(section)).load()


class _Pickler(pickle.Pickler):
    """Objects whose identity matters go as their place in the census, or as a library's `module:attribute`."""

    def __init__(self, stream: io.BytesIO, section: Marked) -> None:
        super().__init__(stream)
        self.census, self.roots, self.laters = Census([section]), list[str](), list[Later[Any]]()
        self._folders, self._names = _folders(section) | {_HOME: home(section)}, _library_names(len(sys.modules))
        self._copied: set[type] = set()
        self._met: dict[int, tuple[object, object]] = {}

    def persistent_id(self, item: Any) -> object:
        if type(item) in _NAMELESS:
            return None
        if type(item) is str:
            if os.sep not in item:
                return None
            text = item
            for mark, folder in self._folders.items():
                text = text.replace(folder, mark)
            return None if text == item else text.encode(errors="surrogatepass")
        if (place := self.census.places.get(id(item))) is not None:
            return place
        if type(item) in self._copied and id(item) not in self._names:
            return None
        if isinstance(item, Later):
            # A float, as each other type of key has its meaning.
            self.laters += [item] * (item not in self.laters)
            return float(self.laters.index(item))
        if id(item) not in self._met and (key := self._reference(item)) is not None:
            self._met[id(item)] = key, item
        return self._met.get(id(item), (None,))[0]

    def _reference(self, item: Any) -> object:
        kind, is_defined = type(item), has_definition(item)
        is_shared = id(item) in self._names and resolve(self._names[id(item)]) is item
        name = name_of(item) if is_defined or callable(item) else None
        # Our own tables may be filled as the compiler is imported or runs, which another process does without.
        is_table = isinstance(item, MutableMapping | MutableSequence | MutableSet) and item is not vars(builtins)
        if not name and is_shared and (not is_table or hasattr(item, "fills_itself")):
            name = self._names[id(item)]
        if not name and is_defined and not is_library(module := getattr(item, "__module__", "")):
            names = getattr(sys.modules.get(module), "__dict__", {}).copy()
            name = next((f"{module}:{key}" for key, value in names.items() if value is item), None)
        if name and is_defined and not name.startswith("offload."):
            self.roots.append(name)
            self.census.add(item)
            return self.census.places[id(item)]
        if name and is_library(module := name.partition(":")[0]):
            # The census notes the library's release.
            self.persistent_id(sys.modules[module.partition(".")[0]])
            return name
        is_ours = kind.__module__.startswith("offload.") and not (is_defined or hasattr(item, "__dlpack__"))
        is_value = kind in _COPIED or is_ours or (isinstance(item, (*_VALUES, ast.AST)) and is_library(kind.__module__))
        if is_shared or not is_value or (kind is dict and "__name__" in item):
            what = getattr(item, "__qualname__", kind.__name__)
            raise pickle.PicklingError(f"another process could not find this `{what}`, as no module gives it a name")
        if kind not in (dict, types.BuiltinMethodType):
            self._copied.add(kind)
        return None


@functools.lru_cache(maxsize=1)
def _library_names(modules: int) -> dict[int, str]:
    """A module is listed after those that it imports, so each of our own objects gets the name that defines it."""
    names = {id(item): f"builtins:{item}" for item in (..., NotImplemented)}
    names |= {id(vars(builtins)): "builtins:__dict__", id(sys.float_info): "sys:float_info"}
    for module in [*_HOLDERS_OF_NAMES, *(name for name in sys.modules.copy() if name.startswith("offload."))]:
        for name, value in getattr(sys.modules.get(module), "__dict__", {}).copy().items():
            if id(value) not in names and not isinstance(value, _VALUES):
                names[id(value)] = f"{module}:{name}"
    return names


class _Unpickler(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, rest: bytes, census: Census, folders: dict[str, str]) -> None:
        super().__init__(stream)
        self._stream, self._rest, self._census, self._folders = stream, rest, census, folders
        self._found: dict[object, Any] = {}
        self._works: list[Callable[[], Any]] = []

    def find_class(self, module: str, name: str) -> Any:
        raise pickle.UnpicklingError(f"`{module}.{name}` is not named as `dumps` names things")

    def persistent_load(self, key: Any) -> object:
        if type(key) is int:
            return self._census.objects[key]
        if key not in self._found:
            self._found[key] = self._find(key)
        return self._found[key]

    def _find(self, key: str | bytes | float) -> object:
        if isinstance(key, bytes):
            text = key.decode(errors="surrogatepass")
            for mark, folder in self._folders.items():
                text = text.replace(mark, folder)
            return text
        return resolve(key) if isinstance(key, str) else Later(self._work, int(key))

    def _work(self, number: int) -> Any:
        with COMPILING:
            if not self._works:
                self._stream.seek(0)
                self._stream.write(zlib.decompress(self._rest))
                self._stream.seek(0)
            while len(self._works) <= number:
                self._works.append(self.load())
        return self._works[number]()

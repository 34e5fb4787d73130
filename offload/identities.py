"""How another process finds its own copy of a function, class or module, and knows that it is still the same.

Guards test such objects by identity, and lowering then reads their definitions freely. So a stored artifact names them,
and holds a digest of those definitions. For a library, the name and the release stand for the definition.
"""

import dataclasses
import functools
import hashlib
import importlib
import os
import sys
from abc import ABCMeta
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum, EnumType
from pickle import PicklingError
from types import FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

from offload.ir.generated import code_digest
from offload.language.marks import Marked

_ARRAY_LIBRARIES = ("numpy", "scipy", "ml_dtypes", "torch", "jax", "jaxlib", "cupy", "cupyx", "pyopencl")
_LIBRARIES = frozenset({"offload", *_ARRAY_LIBRARIES, "pandas", "xarray", "tqdm", "rich"})
_STANDARD_LIBRARY = os.path.dirname(os.__file__)
_MEMOISED = type(functools.cache(len))
_PLAIN = (type(None), int, float, complex, str, bytes, range, np.number, np.bool_, np.dtype)
# What holds part of a class's definition, with the attributes that do.
_PARTS: dict[type, Iterable[str]] = {
    property: ("fget", "fset", "fdel"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    MethodType: ("__func__", "__self__"),
    functools.partial: ("func", "args", "keywords"),
    slice: ("start", "stop", "step"),
    dataclasses.Field: ("name", "default", "default_factory", "init", "compare", "kw_only", "_field_type"),
}
# Python fills these in as a class is used, or they may show addresses.
_INCIDENTAL = ("__slotnames__", "_value2member_map_", "_inverted_", "__doc__")


def is_library(module: object) -> bool:
    package = str(module).partition(".")[0]
    if package not in sys.stdlib_module_names:
        return package in _LIBRARIES
    return (getattr(sys.modules.get(package), "__file__", None) or _STANDARD_LIBRARY).startswith(_STANDARD_LIBRARY)


def resolve(name: str) -> Any:
    """The object called `module:attribute`. It never imports a module of the user's."""
    module, _, path = name.partition(":")
    found = sys.modules.get(module) or (importlib.import_module(module) if is_library(module) else sys.modules[module])
    for part in filter(None, path.split(".")):
        found = getattr(found, part)
    return found


def name_of(value: Any) -> str | None:
    if isinstance(value, ModuleType):
        name = f"{value.__name__}:"
    elif isinstance(value, Enum):
        name = f"{type(value).__module__}:{type(value).__qualname__}.{value._name_}"
    else:
        name = f"{getattr(value, '__module__', '')}:{getattr(value, '__qualname__', '')}"
    for each in name, f"{name}.function":
        with suppress(AttributeError, ImportError, KeyError):
            if resolve(each) is value:
                return each
    return None


def has_definition(value: object) -> bool:
    return isinstance(value, FunctionType | Marked | type | ModuleType | Enum | _MEMOISED)


class Census:
    """All that some definitions hold, in an order that is the same in every process where the `digest` is."""

    def __init__(self, roots: Iterable[object]) -> None:
        self.objects: list[Any] = []
        self.places: dict[int, int] = {}
        self._text: list[object] = []
        self.add(*roots)

    def digest(self) -> bytes:
        classes = [each for each in self.objects if isinstance(each, type)]
        # `register` makes subclasses that no definition shows.
        bases = [cls for cls in classes if type(cls) is ABCMeta]
        related = [issubclass(cls, base) for base in bases for cls in classes]
        return hashlib.sha256(ascii((self._text, related)).encode()).digest()

    def add(self, *values: Any) -> None:
        self._text.append(len(values))
        for value in values:
            if id(value) in self.places:
                self._text.append([self.places[id(value)]])
                continue
            if has_definition(value) or isinstance(value, list | dict | set | np.ndarray):
                self.places[id(value)] = len(self.objects)
                self.objects.append(value)
            self._text.append(type(value).__qualname__)
            self.add(*self._parts(value))

    def _parts(self, value: Any) -> list[Any]:
        if has_definition(value):
            name = name_of(value)
            package = sys.modules.get((name or "").partition(":")[0].partition(".")[0])
            if name and is_library(name.partition(":")[0]):
                self._text.append((name, vars(package).get("__version__")))
                return []
            return self._definition(value)
        if isinstance(value, _PLAIN):
            self._text.append(repr(value))
        elif isinstance(value, dict | MappingProxyType):
            return [item for item in value.items() if not (isinstance(item[0], str) and item[0] in _INCIDENTAL)]
        elif isinstance(value, set | frozenset):
            return sorted(value, key=repr)
        elif isinstance(value, tuple | list):
            return [type(value), *value]
        elif type(value).__module__ in ("dataclasses", "offload.language.narrow") and type(value) not in _PARTS:
            self._text.append(getattr(value, "name", None) or repr(value).partition(" at 0x")[0])
        # Any other object is read through guards alone, or else is a constant, which cannot be stored.
        return [getattr(value, part) for cls, parts in _PARTS.items() if isinstance(value, cls) for part in parts]

    def _definition(self, value: Any) -> list[Any]:
        if isinstance(value, ModuleType):
            return [value.__name__, vars(value).get("__version__")]
        if isinstance(value, Marked):
            options = [option for name, option in vars(value.options).items() if name != "example"]
            return [value.function, value.kind, value.calls_sums, *options, *_attributes(value)]
        if isinstance(value, Enum):
            return [type(value), vars(value)]
        if isinstance(value, type):
            if not is_library(type(value).__module__) or (isinstance(value, EnumType) and _computes(value)):
                raise PicklingError(f"`{value.__name__}` runs code of its own when it is looked at")
            return [value.__module__, value.__qualname__, type(value), *value.__mro__[1:], vars(value)]
        if isinstance(value, _MEMOISED):
            return [value.__wrapped__, *value.cache_parameters().values(), *_attributes(value)]
        result = value.__annotations__.get("return")
        with suppress(Exception):
            result = eval(result, getattr(value, "__wrapped__", value).__globals__)
        self._text.append((code_digest(value.__code__), value.__name__, repr(result)))
        return [value.__defaults__, value.__kwdefaults__, vars(value)]


def _attributes(wrapper: object) -> list[object]:
    """Those that the user has set on a decorated function."""
    own = "options", "calls_sums", "flatten", "with_numpys_sums", "cache_parameters"
    return [item for item in vars(wrapper).items() if item[0] not in own and not item[0].startswith("_")]


def _computes(enum: EnumType) -> bool:
    """Lowering folds a member's properties and special methods, which may read anything."""
    members = (item for cls in enum.__mro__ if not is_library(cls.__module__) for item in vars(cls).items())
    for name, member in members:
        function = getattr(member, "fget", None) or getattr(member, "func", None) or getattr(member, "__func__", member)
        is_folded = name.startswith("_") or not isinstance(member, FunctionType | classmethod | staticmethod)
        is_users = isinstance(function, FunctionType) and not is_library(function.__module__)
        if is_users and is_folded and name not in ("__init__", "__new_member__", "_new_member_"):
            return True
    return False

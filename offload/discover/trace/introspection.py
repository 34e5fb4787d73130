"""Looking at the script's values and classes without running any of its code."""

import array
import gc
import sys
from collections import ChainMap, UserDict, UserList, deque
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import is_dataclass
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import cache
from types import BuiltinFunctionType, FunctionType, MappingProxyType, MethodType, ModuleType, NoneType
from typing import Any, TypeVar

import numpy as np

from offload.memory import holdings

T = TypeVar("T")

NUMBERS = frozenset({bool, int, float, complex, Fraction, Decimal, *(np.dtype(c).type for c in "?bhilqBHILQefdgFDG")})
# Values with nothing in them that can change.
ATOMS = NUMBERS | {str, bytes, NoneType, range, slice, type, FunctionType, BuiltinFunctionType, np.ufunc, np.str_}
SEQUENCES = (list, bytearray, array.array)
DICT_VIEWS: tuple[type, ...] = (type({}.items()), type({}.values()))
_VIEWS = (*DICT_VIEWS, type({}.keys()), MappingProxyType)
_INERT = (ModuleType, MethodType, Enum, np.dtype, type, str, int, float)

# Instrumented code finds the hooks under one name, and another marks its modules. All its own names start alike.
PREFIX = "__offload_"
HOOKS, MARK = f"{PREFIX}hooks__", f"{PREFIX}module__"


def _per_class(function: Callable[[type], T]) -> Callable[[type], T]:
    return cache(function)


@_per_class
def nature_of(kind: type) -> str:
    """A "stream" changes whenever it is used, and a "window" stands for all that it looks into."""
    natures: dict[str, Any] = {
        "array": np.ndarray,
        "inert": (*_INERT, *ATOMS),
        "sequence": SEQUENCES,
        "tuple": (tuple, frozenset),
        "dict": dict,
        "collection": (set, deque),
        "record": np.void,
        "window": (np.flatiter, memoryview, UserList, UserDict, ChainMap, *_VIEWS),
        "stream": Iterator,
    }
    return next((nature for nature, kinds in natures.items() if issubclass(kind, kinds)), "object")


@_per_class
def _base(kind: type) -> Any:
    """The built-in container that a class extends."""
    return next(base for base in (*SEQUENCES, dict, tuple, set, frozenset, deque) if issubclass(kind, base))


def items_of(container: Any) -> Iterator[Any]:
    yield from _base(type(container)).__iter__(container)


def length_of(container: Any) -> int:
    return int(_base(type(container)).__len__(container))


def behind(window: Any) -> list[Any]:
    if isinstance(window, _VIEWS):
        return gc.get_referents(window)[-1:]
    if isinstance(window, np.flatiter | memoryview):
        return [window.obj if isinstance(window, memoryview) else window.base]
    return list(fields_in(window).get("maps", ())) or [fields_in(window).get("data")]


slots_of = _per_class(holdings.slots_of)


def dictionary_of(value: object) -> Any:
    """Its `__dict__`, if it has one, without asking its `__getattribute__`."""
    kind = type(value)
    if not kind.__dictoffset__:
        return None
    try:
        return (type if issubclass(kind, type) else object).__getattribute__(value, "__dict__")
    except AttributeError:
        return None


def fields_in(value: object) -> dict[str, Any]:
    fields = dict(dictionary_of(value) or ())
    for name, slot in slots_of(type(value)).items():
        with suppress(AttributeError):
            fields[name] = slot.__get__(value)
    return fields


def is_instrumented(function: object) -> bool:
    """What `dataclass` generates has the globals of the user's module, but no file."""
    return type(function) is FunctionType and MARK in function.__globals__ and function.__code__.co_filename[0] != "<"


@_per_class
def extends_a_container(kind: type) -> bool:
    """A named tuple only holds what it is given."""
    bases = (base for base in kind.__mro__ if not is_users_class(base))
    return not hasattr(kind, "_fields") and any(issubclass(base, Collection) for base in bases)


@_per_class
def has_own_operators(kind: type) -> bool:
    """Those that a dataclass or a container inherits are not instrumented."""
    return is_users_class(kind) and not (is_dataclass(kind) or issubclass(kind, tuple) or extends_a_container(kind))


@_per_class
def only_holds(kind: type) -> bool:
    """Whether storing an item leaves the item unread, or notes the reads for itself."""
    return issubclass(kind, list | dict | deque) or is_instrumented(getattr(kind, "__setitem__", None))


def is_users_class(value: object) -> bool:
    module = sys.modules.get(value.__module__) if isinstance(value, type) else None
    return isinstance(module, ModuleType) and MARK in vars(module)

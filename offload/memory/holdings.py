"""All that some values hold, at any depth."""

import functools
import gc
import sys
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from types import (
    BuiltinMethodType,
    CodeType,
    FunctionType,
    GeneratorType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np

from offload.files import is_installed
from offload.language.marks import Marked
from offload.memory.resident import resident
from offload.search import reachable

_ATOMS = (bool, int, float, complex, str, bytes, type(None), np.number, np.bool_, ModuleType)
_OPAQUE_HOLDERS = (deque, property, staticmethod, classmethod, BuiltinMethodType, GeneratorType, MappingProxyType)
# Code that uses one of these can find any global, or any attribute of a module, without naming it.
_ANY_GLOBAL = frozenset({"globals", "eval", "exec", "modules"})
_ANY_ATTRIBUTE = frozenset({"getattr", "vars", "__dict__"})


def is_users_object(value: object) -> bool:
    package = type(value).__module__.partition(".")[0]
    library = package in sys.stdlib_module_names or package in ("numpy", "numba", "cffi", "offload")
    return isinstance(value, SimpleNamespace) or not (library or isinstance(value, tuple))


def _package(value: object) -> str:
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    return name.partition(".")[0] if isinstance(name, str) else ""


def packages_of(values: Iterable[object]) -> set[str]:
    """Those that the functions among the values come from."""
    functions = (value.function if isinstance(value, Marked) else value for value in values)
    return {_package(function) for function in functions if isinstance(function, FunctionType)}


def is_own(code: object, packages: Collection[str]) -> bool:
    """Whether a function, class or module is the user's: of one of `packages`, or of none that is installed."""
    package = _package(code)
    if package in packages or package in ("offload", *sys.builtin_module_names):
        return package in packages
    return not is_installed(getattr(sys.modules.get(package), "__file__", None) or "")


def parts(values: Iterable[object], through_code: bool) -> Iterator[object]:
    """`through_code` follows functions to the globals that they name, and objects to their classes and methods."""
    seen: dict[int, object] = {}
    pending = list(values)
    packages = packages_of(pending) if through_code else ()
    while pending:
        value = pending.pop()
        if isinstance(value, _ATOMS) or id(value) in seen:
            continue
        seen[id(value)] = value
        if isinstance(value, type):
            pending += _members(value) if through_code and is_own(value, packages) else ()
            continue
        array = np.asarray(value) if isinstance(value, np.ndarray | np.void) else resident(value)
        if array is None:
            is_code = through_code and isinstance(value, FunctionType)
            pending += _named_by(value, packages) if is_code else _held_by(value)
            pending += _members(type(value)) if through_code and is_users_object(value) else ()
        yield value if array is None else array


def _members(cls: type) -> Iterator[object]:
    return (member for base in cls.__mro__[:-1] for member in vars(base).values())


def _held_by(value: Any) -> Iterable[object]:
    match value:
        case tuple() | list() | set() | frozenset() | dict():
            return *(dict.values(value) if isinstance(value, dict) else value), *_fields(value)
        case _ if isinstance(value, _OPAQUE_HOLDERS):
            return gc.get_referents(value)
        case functools.partial():
            return value.func, value.args, value.keywords
        case MethodType():
            return value.__func__, value.__self__
        case Marked():
            return (value.function,)
    return _fields(value)


def _fields(value: object) -> Iterable[object]:
    if type(value) in (tuple, list, dict) or not is_users_object(value):
        return ()
    return fields_of(value).values()


def slots_of(kind: type) -> dict[str, MemberDescriptorType]:
    own = (vars(cls).items() for cls in kind.__mro__ if "__slots__" in vars(cls))
    return {name: slot for members in own for name, slot in members if type(slot) is MemberDescriptorType}


def fields_of(value: object) -> dict[str, object]:
    slots = {name: getattr(value, name) for name in slots_of(type(value)) if hasattr(value, name)}
    return {**slots, **(vars(value) if type(value).__dictoffset__ else {})}


def _named_by(function: Any, packages: Collection[str]) -> Iterator[object]:
    """Its defaults, its closure, the globals and modules that it names, and the attributes that it names of those."""
    if _package(function) == "offload":
        return
    names, namespace, own = set(global_names(function.__code__)), function.__globals__, is_own(function, packages)
    found: list[object] = _globals_in(namespace) if own and names & _ANY_GLOBAL else [*map(namespace.get, names)]
    found += *closure_of(function).values(), *(map(sys.modules.get, names) if own else ())
    yield from (function.__defaults__, function.__kwdefaults__, vars(function), *found)
    modules = [module for module in found if isinstance(module, ModuleType)]
    for module in modules:
        if _package(module) not in ("numpy", "offload"):
            mine = own and is_own(module, packages)
            inner = _globals_in(vars(module)) if mine and names & _ANY_ATTRIBUTE else [*map(vars(module).get, names)]
            modules += [each for each in inner if mine and isinstance(each, ModuleType) and each not in modules]
            yield from inner


def _globals_in(namespace: dict[str, object]) -> list[object]:
    """Not the module's loader, which under pytest leads to every test."""
    return [value for name, value in namespace.items() if name not in ("__loader__", "__spec__")]


def global_names(code: CodeType) -> Iterator[str]:
    """The globals and attributes that the code names, in nested functions too."""
    return (name for inner in code_objects(code) for name in inner.co_names)


def code_objects(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of the functions and classes in it at any depth."""
    return reachable([code], lambda outer: [c for c in reversed(outer.co_consts) if isinstance(c, CodeType)], key=id)


def closure_of(function: FunctionType) -> dict[str, object]:
    """The free variables that have a value."""
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        with suppress(ValueError):
            found[name] = cell.cell_contents
    return found

"""All that some values hold, at any depth."""

import functools
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from offload.language.marks import Marked
from offload.memory.resident import resident

_ATOMS = (bool, int, float, complex, str, bytes, type(None), np.number, np.bool_, type, ModuleType)


def is_users_object(value: object) -> bool:
    package = type(value).__module__.partition(".")[0]
    library = package in sys.stdlib_module_names or package in ("numpy", "offload")
    return isinstance(value, SimpleNamespace) or not (library or isinstance(value, tuple))


def parts(values: Iterable[object], through_code: bool) -> Iterator[object]:
    """`through_code` follows functions to the globals that they name, and objects to their methods."""
    seen: dict[int, object] = {}
    pending = list(values)
    while pending:
        value = pending.pop()
        if isinstance(value, _ATOMS) or id(value) in seen:
            continue
        seen[id(value)] = value
        array = np.asarray(value) if isinstance(value, np.ndarray | np.void) else resident(value)
        if array is None:
            pending += _named_by(value) if through_code and isinstance(value, FunctionType) else _held_by(value)
            if through_code and is_users_object(value):
                pending += (member for cls in type(value).__mro__ for member in vars(cls).values())
        yield value if array is None else array


def _held_by(value: Any) -> Iterable[object]:
    match value:
        case tuple() | list() | set() | frozenset():
            return value
        case dict():
            return value.values()
        case functools.partial():
            return value.func, value.args, value.keywords
        case MethodType():
            return value.__func__, value.__self__
        case Marked():
            return (value.function,)
    if not is_users_object(value):
        return ()
    slots = (name for cls in type(value).__mro__ for name in getattr(cls, "__slots__", ()))
    return *getattr(value, "__dict__", {}).values(), *(getattr(value, name, None) for name in slots)


def _named_by(function: FunctionType) -> Iterator[object]:
    """Its defaults, its closure, the globals that it names, and the attributes that it names of modules among them."""
    names = set(global_names(function.__code__))
    found = [function.__globals__[name] for name in names if name in function.__globals__]
    found += closure_of(function).values()
    yield from (function.__defaults__, function.__kwdefaults__, *found)
    for module in found:
        if isinstance(module, ModuleType) and module.__name__.partition(".")[0] not in ("numpy", "offload"):
            yield from (vars(module).get(name) for name in names)


def global_names(code: CodeType) -> Iterator[str]:
    """The globals and attributes that the code names, in nested functions too."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from global_names(constant)


def closure_of(function: FunctionType) -> dict[str, object]:
    """The free variables that have a value."""
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        with suppress(ValueError):
            found[name] = cell.cell_contents
    return found

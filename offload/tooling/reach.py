"""All the state that a call can reach: through its arguments, globals, closures, defaults, classes and modules.

It follows names and does not read the code, so it finds all that the call may write, and more.
"""

import functools
import random
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import Enum
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from offload.files import is_users
from offload.language.marks import Marked
from offload.memory.holdings import fields_of, global_names
from offload.tooling.snapshots import GENERATORS, SEQUENCES, Variable

_ATOMS = frozenset({bool, int, float, complex, str, bytes, type(None)})
_LIBRARIES = frozenset({*sys.stdlib_module_names, "numpy", "scipy", "offload"})


@dataclass(frozen=True)
class Route:
    """How something was reached. `name` is an expression for it."""

    name: str
    in_argument: bool = False
    in_section: bool = False
    in_host: bool = False

    def to(self, step: str) -> "Route":
        return replace(self, name=self.name + step)

    def named(self, name: str) -> "Route":
        return replace(self, name=name, in_argument=False)


_Steps = Iterator[tuple[Any, Route]]


def reach(function: object, arguments: Mapping[str, object], *, into_hosts: bool = True) -> list[tuple[Any, Route]]:
    """Each owner of contents that can change, as `snapshots` takes them. One may come by several routes."""
    start = Route("", in_section=isinstance(function, Marked))
    pending = deque([(function, start), *((v, replace(start, name=n, in_argument=True)) for n, v in arguments.items())])
    seen: dict[object, object] = {}
    found = []
    while pending:
        value, route = pending.popleft()
        identity = (id(value.home), value.name) if isinstance(value, Variable) else id(value)
        key = identity, route.in_argument, route.in_section, route.in_host
        if type(value) not in _ATOMS and key not in seen and (into_hosts or not route.in_host):
            seen[key] = value
            if _is_owner(value, route):
                found.append((value, route))
            pending += _steps(value, route)
    return found


def _is_followed(module: str | None, route: Route) -> bool:
    """A section inlines helpers from any package. Libraries that the interpreter runs keep their own state."""
    file = getattr(sys.modules.get(str(module)), "__file__", None)
    if module == "__main__" or (file and is_users(file)):
        return True
    return str(module).partition(".")[0] not in _LIBRARIES and (not file or (route.in_section and not route.in_host))


def _has_fields(value: object, route: Route) -> bool:
    is_plain = not isinstance(value, type | Enum | tuple | Variable)
    return isinstance(value, SimpleNamespace) or (is_plain and _is_followed(type(value).__module__, route))


def _is_owner(value: object, route: Route) -> bool:
    if isinstance(value, np.ndarray):
        return value.flags.writeable
    if isinstance(value, random.SystemRandom):
        return False
    return isinstance(value, (Variable, dict, *SEQUENCES, *GENERATORS)) or _has_fields(value, route)


def _steps(value: Any, route: Route) -> _Steps:
    match value:
        case Variable():
            yield from ((held, route) for held in value.values())
        case tuple() | list() | deque():
            yield from _items(enumerate(value), route)
        case dict():
            yield from _items(value.items(), route)
        case np.random.Generator():
            yield value.bit_generator, route
        case Marked():
            yield value.function, replace(route, in_section=True, in_host=route.in_host or value.kind == "host")
        case FunctionType():
            yield from _named_by(value, route) if _is_followed(value.__module__, route) else ()
        case type():
            for cls in (cls for cls in value.__mro__ if _is_followed(cls.__module__, route)):
                names = (name for name, held in vars(cls).items() if callable(held) or not name.startswith("__"))
                yield from ((Variable(cls, name), route.named(f"{cls.__name__}.{name}")) for name in names)
        # Copies of arguments share what these hold.
        case functools.partial():
            yield from ((part, route.named(route.name)) for part in (value.func, *value.args, *value.keywords.values()))
        case MethodType() | BuiltinMethodType():
            yield from ((getattr(value, part, None), route.named(route.name)) for part in ("__func__", "__self__"))
        case property():
            yield (value.fget, value.fset), route
        case staticmethod() | classmethod() | functools._lru_cache_wrapper():
            yield value.__wrapped__, route
    if _has_fields(value, route):
        yield from ((field, route.to(f".{name}")) for name, field in fields_of(value).items())
    if not isinstance(value, type):
        yield type(value), route


def _items(items: Iterable[tuple[object, object]], route: Route) -> _Steps:
    return ((item, route.to(f"[{key!r}]")) for key, item in list(items) if type(item) not in _ATOMS)


def _named_by(function: FunctionType, route: Route) -> _Steps:
    code = function.__code__
    # pytest rewrites asserts to use modules of its own, under names that no source can spell.
    names = list(filter(str.isidentifier, dict.fromkeys(global_names(code))))
    defaults = zip(reversed(code.co_varnames[: code.co_argcount]), reversed(function.__defaults__ or ()))
    yield from ((value, route.named(name)) for name, value in (*defaults, *(function.__kwdefaults__ or {}).items()))
    variables = [(Variable(cell, name), name) for name, cell in zip(code.co_freevars, function.__closure__ or ())]
    variables += [(Variable(function.__globals__, name), name) for name in names]
    # The function may import modules for itself.
    modules = [sys.modules[name] for name in names if name in sys.modules]
    modules += [value for variable, _ in variables for value in variable.values() if isinstance(value, ModuleType)]
    for module in modules:
        for name in vars(module).keys() & names:
            value, path = vars(module)[name], f"{module.__name__}.{name}"
            if isinstance(value, ModuleType) and value not in modules:
                modules.append(value)
            elif _is_followed(module.__name__, route):
                variables.append((Variable(vars(module), name), path))
            elif isinstance(getattr(value, "__self__", None), GENERATORS):
                yield value, route.named(path)
    yield from ((variable, route.named(name)) for variable, name in variables)

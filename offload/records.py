"""Frozen dataclasses that are quick to define and to make.

`dataclass(frozen=True)` compiles six methods for each class, which was a third of the time to import the compiler, and
its `__init__` sets each field through a call. A record compiles only `__init__`, at its first use. It is mypy, and no
check at run time, that keeps its fields from being assigned. So classes that users see stay plain dataclasses.
"""

import dataclasses
from collections.abc import Callable, Mapping
from functools import cache, partial
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform, overload

T = TypeVar("T")


@overload
def record(cls: type[T], /, *, eq: bool = True, slots: bool = False) -> type[T]: ...
@overload
def record(*, eq: bool = True, slots: bool = False) -> Callable[[type[T]], type[T]]: ...
@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def record(cls: Any = None, /, *, eq: bool = True, slots: bool = False) -> Any:
    if cls is None:
        return partial(record, eq=eq, slots=slots)
    # Without one, `dataclass` would work out a signature to put there.
    cls.__doc__ = cls.__doc__ or cls.__name__
    cls = dataclasses.dataclass(cls, init=False, repr=False, eq=False, slots=slots)
    key = _getter([field.name for field in dataclasses.fields(cls) if field.compare])

    def initialise_first(self: Any, /, *args: Any, **keywords: Any) -> None:
        cls.__init__ = _initialiser(cls)
        cls.__init__(self, *args, **keywords)

    methods: dict[str, Any] = {"__init__": initialise_first, "__repr__": _shown}
    if eq:
        methods["__eq__"] = lambda self, other: key(self) == key(other) if type(other) is type(self) else NotImplemented
        methods["__hash__"] = lambda self: hash(key(self))
    for name, method in methods.items():
        if vars(cls).get(name) is None:
            setattr(cls, name, method)
    return cls


def replaced(old: T, changes: Mapping[str, Any]) -> T:
    """As `dataclasses.replace`, in a third of the time."""
    names, values = _fields(type(old))  # type: ignore[arg-type]
    return type(old)(**dict(zip(names, values(old)), **changes))


@cache
def _fields(cls: Any) -> tuple[list[str], Callable[[Any], tuple[Any, ...]]]:
    names = [field.name for field in dataclasses.fields(cls)]
    return names, _getter(names)


def _getter(names: list[str]) -> Callable[[Any], tuple[Any, ...]]:
    """With one name, `attrgetter` would give no tuple."""
    return attrgetter(*names * (2 if len(names) == 1 else 1)) if names else lambda self: ()


def _initialiser(cls: Any) -> Any:
    fields, unset = dataclasses.fields(cls), dataclasses.MISSING
    names: dict[str, Any] = {"_unset": unset}
    parameters: tuple[list[str], list[str]] = [], []
    lines = ["pass"]
    for field in fields:
        name, is_made = field.name, field.default_factory is not unset
        names[f"_{name}"] = field.default_factory if is_made else field.default
        default = "=_unset" if is_made else "" if field.default is unset else f"=_{name}"
        parameters[field.kw_only is True].append(name + default)
        lines.append(f"self.{name} = {name}" + f" if {name} is not _unset else _{name}()" * is_made)
    listed = ", ".join([*parameters[0], *["*"] * bool(parameters[1]), *parameters[1]])
    exec(f"def __init__(self, {listed}): {'; '.join(lines)}", names)
    return names["__init__"]


def _shown(self: Any) -> str:
    shown = (f"{field.name}={getattr(self, field.name)!r}" for field in dataclasses.fields(self) if field.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"

"""The memory that a call reads and writes, and whether two calls conflict."""

import functools
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from offload.language.marks import Marked
from offload.memory.resident import AnyArray, Resident, extent, resident
from offload.rewrite.layouts import sharing

# Where an array lives, its lowest and highest address, and its layout. Arrays with equal keys hold the same elements.
_Key = tuple[str, int, int, tuple[int, ...], tuple[int, ...]]
Arrays = dict[_Key, AnyArray]

_ATOMS = (bool, int, float, complex, str, bytes, type(None), np.number, np.bool_, type, ModuleType)


def keyed(arrays: Iterable[AnyArray]) -> Arrays:
    return {(a.target if isinstance(a, Resident) else "cpu", *extent(a), a.shape, a.strides): a for a in arrays}


def _meet(ours: Arrays, theirs: Arrays) -> bool:
    for (place, low, high, _, _), array in ours.items():
        for key, other in theirs.items():
            if low < key[2] and key[1] < high and place == key[0] and sharing(array, other):
                return True
    return False


@dataclass(frozen=True)
class Footprint:
    """`objects` are the user's objects whose fields may be set, by `id`, and `consulted` those whose are read.

    Two `@host` jobs may share an object in order to talk to each other, so only arrays order them.
    """

    reads: Arrays = field(default_factory=dict)
    writes: Arrays = field(default_factory=dict)
    objects: dict[int, object] = field(default_factory=dict)
    consulted: dict[int, object] = field(default_factory=dict)
    on_host: bool = False

    def needs(self, earlier: "Footprint") -> bool:
        """Whether this reads what the other writes."""
        return _meet(self.reads, earlier.writes)

    def conflicts(self, other: "Footprint") -> bool:
        return (
            self.needs(other)
            or _meet(self.writes, other.writes)
            or _meet(self.writes, other.reads)
            or (not (self.on_host and other.on_host) and (self._sets_for(other) or other._sets_for(self)))
        )

    def _sets_for(self, other: "Footprint") -> bool:
        return any(key in other.objects or key in other.consulted for key in self.objects)

    def is_within(self, other: "Footprint") -> bool:
        within = self.reads.keys() <= other.reads.keys() and self.writes.keys() <= other.writes.keys()
        return within and not (self.objects or self.consulted)


def arrays_in(*values: object) -> Arrays:
    """The arrays that the values hold, at any depth."""
    return keyed(part for part in _parts(values, through_code=False) if isinstance(part, np.ndarray | Resident))


def objects_in(*values: object, through_code: bool = False) -> dict[int, object]:
    """The user's objects that the values hold. `through_code` follows functions to the globals that they name."""
    return {id(part): part for part in _parts(values, through_code) if _is_users(part)}


def everything_in(*values: object) -> Footprint:
    """For code that cannot be analysed: it may read and write whatever it is given."""
    arrays = arrays_in(*values)
    return Footprint(arrays, arrays)


def _is_users(value: object) -> bool:
    package = type(value).__module__.partition(".")[0]
    library = package in sys.stdlib_module_names or package in ("numpy", "offload")
    return isinstance(value, SimpleNamespace) or not (library or isinstance(value, tuple))


def _parts(values: Iterable[object], through_code: bool) -> Iterator[object]:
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
            if through_code and _is_users(value):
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
    if not _is_users(value):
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

"""Which library functions, methods and attributes compile, and how.

An entry is `lower(cx, *values, **values) -> Value`, whose parameters are those that it supports.
"""

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache, lru_cache, partial
from types import FunctionType, MethodDescriptorType, WrapperDescriptorType
from typing import Any, TypeVar

from offload.rewrite.core.values import Choice, Value

Entry = Callable[..., Value]
E = TypeVar("E", bound=Entry)
F = TypeVar("F", bound=Callable[..., Any])

C_METHODS = (MethodDescriptorType, WrapperDescriptorType)

# The parts of the library that few functions use, and that load when one does.
_RARE = (".random", ".scipy", ".numpy.linalg", ".numpy.factorisations")


class _Members(dict[object, Entry]):
    def __missing__(self, key: object) -> Entry:
        load()
        if key not in self:
            raise KeyError(key)
        return self[key]


FUNCTIONS: dict[Hashable, Entry] = {}
# Of arrays and NumPy scalars; the receiver is the first value.
METHODS: dict[str, Entry] = {}
ATTRIBUTES: dict[str, Entry] = {}
# Methods of built-in types, by their descriptors, such as `list.sort`. Syntax finds here what it needs of the library.
MEMBERS = _Members()
# Methods that `dataclass` and `namedtuple` write; the class that has the method is the first value.
GENERATED: dict[str, Entry] = {}

_TAKE_UNIONS: set[Entry] = set()
_TAKE_CHOICES: set[Entry] = set()


def register(*functions: Any, method: str | None = None) -> Callable[[E], E]:
    def add(entry: E) -> E:
        FUNCTIONS.update(dict.fromkeys(functions, entry))
        if method:
            METHODS[method] = entry
        return entry

    return add


def takes_unions(entry: E) -> E:
    """Mark an entry that only passes numbers on or applies operators, and so need not run for each of their types."""
    _TAKE_UNIONS.add(entry)
    return entry


def takes_choices(entry: E) -> E:
    """Mark an entry that runs once, whatever its arguments may be."""
    _TAKE_CHOICES.add(entry)
    return entry


def _entering(table: dict[Any, Entry], *keys: object) -> Callable[[E], E]:
    def add(entry: E) -> E:
        table.update(dict.fromkeys(keys, entry))
        return entry

    return add


attribute, member, generated = (partial(_entering, table) for table in (ATTRIBUTES, MEMBERS, GENERATED))


def member_of(cls: type, name: str) -> Entry | None:
    descriptor = getattr(cls, name, None)
    return MEMBERS.get(descriptor) if isinstance(descriptor, (*C_METHODS, FunctionType)) else None


def composite(*functions: Any, method: str | None = None) -> Callable[[F], F]:
    """Register a function written in plain Python, which is compiled like a user's helper."""

    def add(helper: F) -> F:
        def entry(cx: Any, *args: Value, **keywords: Value) -> Value:
            result: Value = cx.run(helper, *args, **keywords)
            return result

        own = inspect.signature(helper)
        first = inspect.Parameter("cx", inspect.Parameter.POSITIONAL_ONLY)
        entry.__signature__ = own.replace(parameters=[first, *own.parameters.values()])  # type: ignore[attr-defined]
        register(*functions, method=method)(takes_unions(entry))
        return helper

    return add


@cache
def load(part: str = "", without: tuple[str, ...] = ()) -> None:
    module = importlib.import_module(f"offload.rewrite.library{part}")
    for inner in pkgutil.iter_modules(getattr(module, "__path__", ()), f"{part}."):
        if inner.name not in without:
            load(inner.name, without)


def load_common() -> None:
    load(without=_RARE)


def invoke(name: str, entry: Entry, cx: Any, /, *args: Value, **keywords: Value) -> Value:
    """Run an entry, once for each thing that an argument may be; refuse arguments that it does not take."""
    values = [*args, *keywords.values()]
    undecided = (k for k, value in enumerate(values) if isinstance(value, Choice) and entry not in _TAKE_CHOICES)
    if (k := next((k for k in undecided if type(values[k]) is Choice or entry not in _TAKE_UNIONS), None)) is not None:

        def narrowed(option: Value) -> Value:
            chosen = [*values[:k], option, *values[k + 1 :]]
            return invoke(name, entry, cx, *chosen[: len(args)], **dict(zip(keywords, chosen[len(args) :])))

        result: Value = cx.each(values[k], narrowed)
        return result
    if error := mismatch(entry, args, keywords):
        cx.refuse(
            f"{name} cannot be compiled with these arguments: {error}",
            "check them; docs/reference/numpy.md lists what each NumPy function takes",
        )
    return entry(cx, *args, **keywords)


def mismatch(entry: Entry, args: Sequence[Value], keywords: Mapping[str, Value]) -> str | None:
    """Why the entry does not take these arguments."""
    return _mismatch(entry, len(args), *keywords)


@lru_cache(maxsize=4096)
def _mismatch(entry: Entry, count: int, *keywords: str) -> str | None:
    try:
        inspect.signature(entry).bind(None, *[None] * count, **dict.fromkeys(keywords))
    except TypeError as error:
        return str(error)
    return None


def lookup(function: object) -> Entry | None:
    try:
        return FUNCTIONS.get(function)
    except TypeError:
        return None


def stand_in(function: FunctionType) -> Entry | None:
    """The entry for a function of a package that we never import. Its key is like `("scipy.linalg", "solve")`."""
    home = str(function.__module__).split(".")[:2]
    if f".{home[0]}" in _RARE:
        load(f".{home[0]}")
    return FUNCTIONS.get((".".join(home), function.__qualname__))


def is_numpy(value: object) -> bool:
    """Whether this is one of NumPy's own functions or helper objects."""
    if isinstance(value, type) and issubclass(value, BaseException):
        return False
    home = getattr(value, "__module__", None) or type(value).__module__
    return isinstance(home, str) and home.partition(".")[0] == "numpy" and not hasattr(value, "itemsize")


def knows(value: object) -> bool:
    """Whether this is the library's, and so a constant that is never looked into."""
    return (callable(value) and lookup(value) is not None) or is_numpy(value)

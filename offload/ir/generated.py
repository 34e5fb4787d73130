"""Python code as data. Guards, results, errors and the arguments of host nodes all take this form."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from functools import cached_property, lru_cache, partial
from types import CodeType, FunctionType
from typing import Any, Generic, TypeVar

from offload.records import record

T = TypeVar("T")

# The objects that the binder took from the call in progress.
CALL_OBJECTS: ContextVar[Sequence[Any]] = ContextVar("offload objects")


@record(eq=False)
class Generated:
    """A function: the text that defines it as `run`, and the constants that the text names."""

    text: str
    constants: Mapping[str, Any]

    @cached_property
    def function(self) -> Callable[..., Any]:
        namespace = dict(self.constants)
        exec(self.text, namespace)
        return namespace.pop("run")  # type: ignore[no-any-return]

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return Generated, (self.text, self.constants)


class Later(Generic[T]):
    """A call that is made once, when its result is first wanted. A stored artifact loads its `work` only then."""

    def __init__(self, function: Callable[..., T], *arguments: Any) -> None:
        self.work: Callable[[], T] = partial(function, *arguments)

    @cached_property
    def result(self) -> T:
        return self.work()

    def __call__(self) -> T:
        return self.result


class Finding:
    """What lowering found out from code that no guard covers. A copy, in another process, must find it `again`."""

    def __init__(self, find: Callable[[Any], object], found: object, holds: bool = True) -> None:
        self._find, self._found, self.holds = find, found, holds

    def again(self, subject: object) -> bool:
        self.holds = self._find(subject) == self._found
        return self.holds

    def __reduce__(self) -> tuple[Any, ...]:
        return Finding, (self._find, self._found, False)


class KnownCode:
    """The code that a function had when it was compiled. A copy, in another process, adopts the first that is equal."""

    __slots__ = ("_outline", "code")

    def __init__(self, function: FunctionType) -> None:
        self.code: CodeType | None = function.__code__
        self._outline = _outline(function)

    def adopts(self, function: FunctionType) -> bool:
        if self.code is None and self._outline == _outline(function):
            self.code = function.__code__
        return function.__code__ is self.code

    def __getstate__(self) -> tuple[None, dict[str, object]]:
        return None, {"code": None, "_outline": self._outline}


def _outline(function: FunctionType) -> tuple[object, ...]:
    """Guards read the defaults and attributes that there are, but take it on trust that there are no others."""
    present = len(function.__defaults__ or ()), tuple(function.__kwdefaults__ or ()), tuple(vars(function))
    return code_digest(function.__code__), function.__code__.co_filename, function.__name__, present


def code_digest(code: CodeType) -> bytes:
    """Of its meaning and its lines, but not of its file's name."""
    return _digest(id(code), code)


@lru_cache(maxsize=256)
def _digest(identity: int, code: CodeType) -> bytes:
    def spelt(item: object) -> object:
        if isinstance(item, tuple | frozenset):
            parts = [ascii(spelt(part)) for part in item]
            return parts if isinstance(item, tuple) else ("set", sorted(parts))
        return code_digest(item) if isinstance(item, CodeType) else hex(item) if type(item) is int else ascii(item)

    names = code.co_qualname, code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
    counts = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags, code.co_firstlineno
    tables = code.co_code, code.co_linetable, code.co_exceptiontable
    text = ascii((names, counts, list(map(len, tables)), spelt(code.co_consts)))
    return hashlib.sha256(b"".join((text.encode(), *tables))).digest()

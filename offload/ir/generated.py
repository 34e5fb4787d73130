"""Python code as data. Guards, results, errors and the arguments of host nodes all take this form."""

import marshal
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property, partial
from types import CodeType
from typing import Any, Generic, TypeVar

T = TypeVar("T")

# The objects that the binder took from the call in progress.
CALL_OBJECTS: ContextVar[Sequence[Any]] = ContextVar("offload objects")


@dataclass(frozen=True, eq=False)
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


@dataclass(eq=False, slots=True)
class KnownCode:
    """The code that a function had when it was compiled. A copy, in another process, adopts any that is equal."""

    code: CodeType
    is_copy: bool = False

    def adopts(self, code: CodeType) -> bool:
        if self.is_copy and code == self.code:
            self.code = code
        return code is self.code

    def __getstate__(self) -> bytes:
        return marshal.dumps(self.code)

    def __setstate__(self, state: bytes) -> None:
        self.code, self.is_copy = marshal.loads(state), True

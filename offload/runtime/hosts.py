"""`@host`: functions that stay in the interpreter."""

import functools
from collections.abc import Callable, Sequence
from types import MethodType
from typing import Any, Generic, ParamSpec, TypeVar, overload

from offload.language.marks import Marked, Options

P = ParamSpec("P")
R = TypeVar("R")


class HostFunction(Marked, Generic[P, R]):
    def __init__(self, function: Callable[P, R], options: Options) -> None:
        functools.update_wrapper(self, function)
        super().__init__(function, "host", options)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)  # type: ignore[no-any-return]

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)


@overload
def host(ins: Callable[P, R], /) -> HostFunction[P, R]: ...
@overload
def host(
    ins: Sequence[str] | None = None, outs: Sequence[str] | None = None, *, name: str | None = None
) -> Callable[[Callable[P, R]], HostFunction[P, R]]: ...
def host(ins: Any = None, outs: Sequence[str] | None = None, *, name: str | None = None) -> Any:
    """Mark ordinary Python that sections may call, and that may hold `launch` blocks."""
    if callable(ins):
        return HostFunction(ins, Options())
    return lambda function: HostFunction(function, Options(ins, outs, name=name))

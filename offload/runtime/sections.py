"""`@section` and `@task`."""

import copy
import functools
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from types import FunctionType
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

from offload.errors import CompileError, DeclarationError, Span
from offload.language.marks import Kind, Marked, Options, keyword
from offload.rewrite.scopes import parameter_names, read_names
from offload.rewrite.source import source_of
from offload.rewrite.syntax import check_syntax
from offload.runtime.compile import COMPILING, Specialisation, specialise
from offload.runtime.selection import ambient_target, checked, use
from offload.runtime.signatures import flattener

P = ParamSpec("P")
Q = ParamSpec("Q")
R = TypeVar("R")

# Each call tries the binders in turn, so an unbounded list would slow it and keep old code alive.
_MOST_SPECIALISATIONS = 64


class Section(Marked, Generic[P, R]):
    """A decorated function. It compiles on the first call with each mix of types."""

    def __init__(self, function: Callable[P, R], kind: Kind, options: Options) -> None:
        _check(function, options)
        functools.update_wrapper(self, function)
        super().__init__(function, kind, options)
        self._flatten = flattener(function)
        self._target: str | None = None
        self._specialisations: dict[str | None, list[Specialisation]] = {}
        self._settled: dict[str, Any] = {}

    def on(self, target: str) -> Self:
        """The same function, on `target` whatever else is set."""
        pinned = copy.copy(self)
        pinned._target = checked(target)
        pinned.options = replace(self.options, target=pinned._target or self.options.target)
        return pinned

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        target = self._target or ambient_target()
        if (target or self.options.target) == "python":
            with use("python"):
                return self.function(*args, **kwargs)  # type: ignore[no-any-return]
        specialisation, bound = self.prepare(target, self._flatten(*args, **kwargs))
        return specialisation.run(*bound)  # type: ignore[no-any-return]

    def prepare(self, target: str | None, arguments: Sequence[Any]) -> tuple[Specialisation, Any]:
        """The specialisation that serves a call, compiled if need be, and what its binder takes from the call."""
        known = self._specialisations.get(target, ())
        for specialisation in known:
            if bound := specialisation.bind(*arguments):
                return specialisation, bound
        with COMPILING:
            if self._specialisations.get(target, ()) is known:
                added = specialise(self, arguments, target, self._settled)
                self._specialisations[target] = [added, *known][:_MOST_SPECIALISATIONS]
                if bound := added.bind(*arguments):
                    return added, bound
                cause = "something that this section reads changes each time that it is looked at"
                raise CompileError(cause, added.program.span, "pass plain values as arguments")
        return self.prepare(target, arguments)

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(
        self: "Section[Concatenate[Any, Q], R]", instance: object, owner: type | None = None
    ) -> "Method[Q, R]": ...
    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else Method(self, instance)

    def __repr__(self) -> str:
        return f"<{self.kind} {self.function.__qualname__}{f' on {self._target}' if self._target else ''}>"


class Method(functools.partial[R], Generic[P, R]):
    """A section that is a method, with its instance."""

    def on(self, target: str) -> "Method[P, R]":
        return Method(self.func.on(target), *self.args)  # type: ignore[attr-defined]


def _check(function: object, options: Options) -> None:
    if not isinstance(function, FunctionType):
        code = getattr(getattr(function, "__wrapped__", function), "__code__", None)
        place = Span(code.co_filename, code.co_firstlineno) if code else ()
        cause = f"only a plain function can be compiled, and this is a {type(function).__name__}"
        raise CompileError(cause, place, "put this decorator directly above the `def`, below the others")
    checked(options.target or "auto")
    source = source_of(function)
    check_syntax(source)
    visible = {*parameter_names(source.node.args), *read_names(source.body)}
    for entry in (*(options.ins or ()), *(options.outs or ())):
        if isinstance(entry, str) and entry.partition(".")[0] not in visible:
            cause = f"`{entry}` is declared, but `{source.name}` has no such parameter"
            raise DeclarationError(cause, source.span(source.node), "correct the name")


class Marker(nullcontext[None]):
    """`section(...)` or `task(...)`: a decorator, or a block, which plain Python just runs."""

    def __init__(self, kind: Kind, options: Options) -> None:
        super().__init__()
        self._kind, self._options = kind, options

    def __call__(self, function: Callable[P, R]) -> Section[P, R]:
        return Section(function, self._kind, self._options)


@overload
def section(function: Callable[P, R], /, **options: Any) -> Section[P, R]: ...
@overload
def section(**options: Any) -> Marker: ...
@keyword
def section(function: Any = None, /, **options: Any) -> Any:
    """Compile a function, or mark a block as a graph of its own.

    Keywords: `target`, `domain`, `fastmath`, `example`, `name`.
    """
    marker = Marker("section", Options(**options))
    return marker if function is None else marker(function)


@overload
def task(ins: Callable[P, R], /, **options: Any) -> Section[P, R]: ...
@overload
def task(ins: Sequence[Any] | None = None, outs: Sequence[Any] | None = None, **options: Any) -> Marker: ...
@keyword
def task(ins: Any = None, outs: Sequence[Any] | None = None, **options: Any) -> Any:
    """Mark a function or a block as a node. `ins` and `outs` are inferred if left out, and checked if given.

    It takes `section`'s keywords too.
    """
    if callable(ins):
        return Marker("task", Options(None, outs, **options))(ins)
    return Marker("task", Options(ins, outs, **options))

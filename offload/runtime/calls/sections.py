"""`@section` and `@task`."""

import functools
import linecache
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any, ClassVar, Concatenate, Generic, ParamSpec, Self, TypeVar, cast, overload

from offload.errors import CompileError, OffloadError, OrderMatters, Span
from offload.ir.lock import COMPILING
from offload.language.marks import Kind, Options, keyword
from offload.rewrite.source.definitions import source_of
from offload.rewrite.source.restrictions import check_syntax
from offload.rewrite.source.scopes import parameter_names, read_names
from offload.runtime.calls import recompiling, warm
from offload.runtime.calls.compile import Again, Specialisation
from offload.runtime.calls.options import check_declared, options_of
from offload.runtime.calls.pickling import Portable
from offload.runtime.calls.selection import ambient_target, checked, use
from offload.runtime.calls.signatures import flattener, plain_arity
from offload.runtime.ordering.attention import REASONS
from offload.runtime.ordering.footprints import Footprint, everything_in
from offload.runtime.ordering.ledger import LEDGER, take_turn
from offload.runtime.profiling import profiles
from offload.targets.stacks import with_room_to_compile

if TYPE_CHECKING:
    from offload.ir.graph import Node

P = ParamSpec("P")
Q = ParamSpec("Q")
R = TypeVar("R")

# Each call tries the binders in turn, so an unbounded list would slow it and keep old code alive.
_MOST_SPECIALISATIONS = 64


class Section(Portable, Generic[P, R]):
    """A decorated function. It compiles on the first call with each mix of types."""

    # The package supplies it, as the tools are built on the run-time.
    explain: ClassVar[Callable[..., Any]]

    def __init__(self, function: Callable[P, R], kind: Kind, options: Options) -> None:
        _check_kind(function)
        super().__init__(function, kind, options)
        # This also keeps the text as it is now. Without any, the function may still run, precompiled or on "python".
        has_source = linecache.getlines(function.__code__.co_filename, function.__globals__)
        # What has been compiled has passed.
        if has_source and not warm.Shelf(self).is_stocked():
            _check_source(cast(FunctionType, function), options)
        self.flatten, self._arity = flattener(function), plain_arity(function)
        self._specialisations: dict[str | None, list[Specialisation]] = {}
        self._settled: dict[str, Any] = {}

    def on(self, target: str) -> Self:
        """The same function, on `target` whatever else is set."""
        original = self._original or self
        pinned = object.__new__(type(self))
        vars(pinned).update(vars(original), _original=original, _target=checked(target))
        pinned.options = replace(original.options, target=pinned._target or original.options.target)
        return pinned

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        target = self._target or ambient_target()
        if REASONS or (target or self.options.target) == "python":
            return self._call_in_turn(target, args, kwargs)
        arguments = args if len(args) == self._arity and not kwargs else self.flatten(*args, **kwargs)
        specialisation, bound = self.prepare(target, arguments)
        try:
            return specialisation.run(*bound)  # type: ignore[no-any-return]
        except OrderMatters as error:
            return specialisation.start_again(error, self.again(arguments))  # type: ignore[no-any-return]

    def _call_in_turn(self, target: str | None, args: Sequence[Any], kwargs: Mapping[str, Any]) -> R:
        """A call that may have to wait for jobs, be profiled, or be interpreted."""
        LEDGER.wait_for_fields(self, args, kwargs)
        if self.is_interpreted(target):
            if LEDGER.lists_others():
                take_turn(self.footprint_in_python(args, kwargs))
            return self.interpret(args, kwargs)
        specialisation, bound = self.prepare(target, arguments := self.flatten(*args, **kwargs))
        if LEDGER.lists_others():
            take_turn(specialisation.footprint(*bound))
        return specialisation.serve(bound, self.again(arguments))  # type: ignore[no-any-return]

    def again(self, arguments: Sequence[Any]) -> Again:
        return lambda: self.with_numpys_sums.prepare("cpu", arguments)

    @functools.cached_property
    def with_numpys_sums(self) -> Self:
        twin = self.on("cpu")
        twin.calls_sums, twin._specialisations = True, {}
        return twin

    def chosen_target(self) -> str | None:
        """The target that overrides all hints here and now, if one is set."""
        return self._target or ambient_target()

    def is_interpreted(self, target: str | None) -> bool:
        return (target or self.options.target) == "python"

    def interpret(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> R:
        code = self.function.__code__
        span = Span(code.co_filename, code.co_firstlineno)
        with use("python"), profiles.timing(self.options.name or code.co_name, "call", "python", span):
            return self.function(*args, **kwargs)  # type: ignore[no-any-return]

    def footprint_in_python(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Footprint:
        """As for compiled code, so that jobs wait and fail alike on every target."""
        try:
            specialisation, bound = self.prepare("cpu", self.flatten(*args, **kwargs))
        except (OffloadError, TypeError):
            return everything_in(args, kwargs)
        return specialisation.footprint(*bound)

    def prepare(self, target: str | None, arguments: Sequence[Any]) -> tuple[Specialisation, Any]:
        """The specialisation that serves a call, compiled if need be, and what its binder takes from the call."""
        known = self._specialisations.get(target, ())
        for specialisation in known:
            if bound := specialisation.bind(*arguments):
                return specialisation, bound
        return self._specialise(target, arguments, known)

    @with_room_to_compile
    def _specialise(self, target: str | None, arguments: Sequence[Any], known: Any) -> tuple[Specialisation, Any]:
        with COMPILING:
            if self._specialisations.get(target, ()) is known:
                if len(known) >= recompiling.OFTEN:
                    recompiling.warn(self.function, next(iter(known)).guards, arguments)
                added = warm.specialise(self, arguments, target, self._settled, is_first=not known)
                self._specialisations[target] = [added, *known][:_MOST_SPECIALISATIONS]
                if bound := added.bind(*arguments):
                    return added, bound
                cause = "something that this section reads changes each time that it is looked at"
                raise CompileError(cause, added.program.span, "pass plain values as arguments")
        return self.prepare(target, arguments)

    @property
    def graph(self) -> "Node":
        """The node graph, from the source alone. That of `explain(*args)` has the exact edges of a call."""
        from offload.rewrite.graph.names import graph_of

        return graph_of(self)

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

    func: Section[..., R]

    def on(self, target: str) -> "Method[P, R]":
        return Method(self.func.on(target), *self.args)

    def explain(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.func.explain(*self.args, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name not in ("__name__", "__qualname__", "graph"):
            raise AttributeError(f"a method has no attribute {name!r}")
        return getattr(self.func, name)

    def __eq__(self, other: object) -> bool:
        """As for Python's methods, each look-up gives a new one, which equals the last."""
        return isinstance(other, Method) and self.func is other.func and self.args[0] is other.args[0]

    def __hash__(self) -> int:
        return hash((self.func, id(self.args[0])))


def _check_kind(function: object) -> None:
    if not isinstance(function, FunctionType):
        code = getattr(getattr(function, "__wrapped__", function), "__code__", None)
        place = Span(code.co_filename, code.co_firstlineno) if code else ()
        cause = f"only a plain function can be compiled, and this is a {type(function).__name__}"
        raise CompileError(cause, place, "put this decorator directly above the `def`, below the others")


def _check_source(function: FunctionType, options: Options) -> None:
    source = source_of(function)
    check_syntax(source)
    visible = {*parameter_names(source.node.args), *read_names(source.body)}
    check_declared(options, visible, source.name, source.span(source.node))


class Marker(nullcontext[None]):
    """`section(...)` or `task(...)`: a decorator, or a block, which plain Python just runs."""

    def __init__(self, kind: Kind, options: Options) -> None:
        super().__init__()
        self._kind, self._options = kind, options

    def __call__(self, function: Callable[P, R]) -> Section[P, R]:
        if isinstance(function, MethodType):
            return Method(self(function.__func__), function.__self__)  # type: ignore[return-value]
        return Section(function, self._kind, self._options)


@overload
def section(function: Callable[P, R], /, **options: Any) -> Section[P, R]: ...
@overload
def section(**options: Any) -> Marker: ...
@keyword
def section(function: Any = None, /, **options: Any) -> Any:
    """Compile a function, or mark a block as a graph of its own.

    Keywords: `target`, `domain`, `fastmath`, `example`, `name`.

    Example:
        @section
        def norm(a):
            return np.sqrt((a * a).sum())

        assert norm(np.array([3.0, 4.0])) == 5
    """
    if isinstance(function, str):
        raise TypeError(f"section() takes its options as keywords, as in `@section(target={function!r})`")
    marker = Marker("section", options_of("section", options))
    return marker if function is None else marker(function)


@overload
def task(ins: Callable[P, R], outs: None = None, **options: Any) -> Section[P, R]: ...
@overload
def task(ins: Sequence[Any] | None = None, outs: Sequence[Any] | None = None, **options: Any) -> Marker: ...
@keyword
def task(ins: Any = None, outs: Sequence[Any] | None = None, **options: Any) -> Any:
    """Mark a function or a block as a node. `ins` and `outs` are inferred if left out, and checked if given.

    It takes `section`'s keywords too.

    Example:
        @task(ins=["a"], outs=["a"])
        def smooth(a):
            for i in range(1, len(a)):
                a[i] += a[i - 1]

        @section
        def both(a, b):      # the two calls overlap
            smooth(a)
            smooth(b)
    """
    if callable(ins):
        return task(None, outs, **options)(ins)
    return Marker("task", options_of("task", {"ins": ins, "outs": outs, **options}))

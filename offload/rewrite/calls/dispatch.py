"""Calling any value. Helpers are inlined, once for each call, unless they recurse or are outlined."""

import ast
import operator
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from types import BuiltinFunctionType
from typing import Any, NoReturn

import numpy as np

from offload.errors import CompileError, DomainError
from offload.ir import nodes as ir
from offload.ir import ops
from offload.ir.expr import Expr, Var
from offload.language.marks import Marked, Options
from offload.language.variants import variant_for
from offload.memory.holdings import is_own, packages_of
from offload.rewrite.arrays import errstate, promotion
from offload.rewrite.arrays.tensors import methods as tensors
from offload.rewrite.boundary.domains import outside_domain
from offload.rewrite.boundary.inputs import MEMOISED
from offload.rewrite.boundary.locations import Leniency
from offload.rewrite.calls import (
    deferred,  # noqa: F401
    foreign,
    generators,
    host_lists,
    hosts,
    memoised,
)
from offload.rewrite.calls.outlining import Outlining
from offload.rewrite.calls.recursion import Recursion
from offload.rewrite.containers import store_arrays, subclasses
from offload.rewrite.context import Context
from offload.rewrite.core import handlers, registry, views
from offload.rewrite.core.builder import Join
from offload.rewrite.core.emitter import Unreachable
from offload.rewrite.core.values import (
    NONE,
    Adapter,
    Bound,
    Choice,
    Constant,
    Dict,
    Frame,
    Function,
    Keywords,
    Native,
    NotConstant,
    Object,
    Opaque,
    Row,
    Scalar,
    State,
    Tuple,
    Value,
    call_arguments,
    contents,
    describe,
    known,
    unknown,
)
from offload.rewrite.interop import callees
from offload.rewrite.library.python import classes
from offload.rewrite.objects import attributes, texts
from offload.rewrite.scalars import enums
from offload.rewrite.source.restrictions import USE_HOST
from offload.rewrite.source.scopes import parameter_names
from offload.rewrite.syntax import catching, tracing
from offload.rewrite.syntax.expressions import inside
from offload.rewrite.syntax.names import keeping, write_name
from offload.rewrite.syntax.regions import region
from offload.rewrite.syntax.statements import Activation, execute

_MOST_TRIES = 16
Wrap = Callable[[Callable[[], Value]], Value]


class Lowering(Context):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.recursion, self.outlining = Recursion(self), Outlining(self)
        self._active: list[tuple[Function, object]] = []

    def call(
        self, function: Value, args: Sequence[Value], keywords: Keywords | None = None, must_compile: bool = False
    ) -> Value:
        keywords = keywords or {}
        tracing.note_call(self, function)
        if not must_compile and (result := callees.call(self, foreign.live_of(function), function, args, keywords)):
            return result
        if isinstance(function, Bound | Choice) or (must_compile and not self.inputs.has_opaques):
            return self._call(function, args, keywords)
        return foreign.call(self, partial(self._call, function, args, keywords), function, args, keywords, must_compile)

    def in_python(self, function: Callable[..., Any], *args: Value) -> Value:
        return foreign.in_python(self, Constant(function), args, {})

    def or_in_python(
        self, lower: Callable[[], Value], function: Value, args: Sequence[Value], keywords: Keywords
    ) -> Value:
        return foreign.or_in_python(self, lower, function, args, keywords)

    def is_foreign(self, code: object) -> bool:
        if self.scope.parallel_depth or self.frame.function.source.internal:
            return False
        packages = packages_of([self._active[0][0].live.value])
        return foreign.is_installed(code, packages) and is_own(self.frame.function.live.value, packages)

    def _call(self, function: Value, args: Sequence[Value], keywords: Keywords) -> Value:
        match function:
            case Function():
                return self._helper(function, args, keywords)
            case Bound(inner, held, named):
                self._check_domain(inner, held)
                return self.call(inner, (*held, *args), {**named.entries, **keywords})
            case Choice():
                return self.each(function, lambda option: self.call(option, args, keywords))
            case Native(call, held):
                args, keywords = tensors.for_method(self, held, args, keywords)
                return call(self, *(self.inputs.current(self.state, value) for value in held), *args, **keywords)
            case Constant(item) if self.inputs.has_tensors and tensors.needs_plain(item, args, keywords):
                return tensors.call_library(self, item, args, keywords)
            case Constant(item) if callable(item) and (registry.is_numpy(item) or isinstance(item, np.ufunc)):
                if joined := store_arrays.joined(self, item, args, keywords):
                    return joined
                args = store_arrays.for_numpy(self, item, args)
                return promotion.call(self, item, args, keywords, partial(self._constant, item))
            case Constant(item) if callable(item):
                return self._constant(item, args, keywords)
        if method := attributes.special_method(self, function, "__call__"):
            return self.call(method, args, keywords)
        if isinstance(function, Object) and callable(function.ref and function.ref.value):
            self.refuse(
                f"calling {describe(function)} cannot be compiled", f"call the plain Python function, or {USE_HOST}"
            )
        self.fail(TypeError, f"{describe(function)} is not callable")

    def repeat(self, *args: Any, **keywords: Any) -> None:
        with texts.repeating(self), self.outlining.repeating():
            super().repeat(*args, **keywords)

    def check_for(self, ok: Expr, fault: ir.Fault, values: Sequence[Expr] = ()) -> None:
        if not handlers.intercepts(self, ok, fault, values):
            super().check_for(ok, fault, values)

    def as_number(self, value: Value, *methods: str) -> Value:
        if isinstance(value, Opaque):
            return self.in_python(float if "__float__" in methods else operator.index, value)
        method = next(filter(None, (attributes.special_method(self, value, name) for name in methods)), None)
        return self.call(method, ()) if method else views.unwrapped(self, value)

    def _check_domain(self, method: Value, held: Sequence[Value]) -> None:
        """A domain that lists a method by some name lists every class's method of that name that may be called."""
        domain = self.inputs.domain
        if domain and isinstance(method, Function) and held and isinstance(held[0], Row):
            live, span = method.live.value, self.span
            if live not in domain.functions and any(f.__name__ == live.__name__ for f in domain.functions):
                error = partial(outside_domain, live.__qualname__, span)
                self.check_for(ops.FALSE, ir.Fault(DomainError, "a call outside the domain", span, error))

    def _constant(self, item: Any, args: Sequence[Value], keywords: Keywords) -> Value:
        name = f"`{getattr(item, '__name__', type(item).__name__)}`"
        if isinstance(item, MEMOISED):
            return memoised.call(self, item, args, keywords)
        if attributes.is_inherited(item):
            return subclasses.call_inherited(self, item, args, keywords)
        entry = registry.lookup(item)
        if entry and item is not print:
            current = partial(self.inputs.all_current, self.state)
            args, keywords = list(map(current, args)), {key: current(value) for key, value in keywords.items()}
        if registry.is_numpy(item) or isinstance(item, np.ufunc):
            errstate.require_quiet(self)
            args = [subclasses.for_numpy(self, enums.for_numpy(value)) for value in args]
            if entry and not isinstance(item, type) and registry.mismatch(entry, args, keywords):
                return registry.MEMBERS[np.ndarray.__array_function__](self, item, args, keywords)
        if entry:
            return registry.invoke(name, entry, self, *args, **keywords)
        if entry := registry.lookup(type(item).__call__):
            return registry.invoke(name, entry, self, Constant(item), *args, **keywords)
        if isinstance(item, Marked):
            return self._marked(item, args, keywords)
        if registry.is_numpy(item) or getattr(item, "__objclass__", object).__module__ == "numpy":
            return registry.MEMBERS[np.ndarray.__array_function__](self, item, args, keywords)
        if isinstance(item, type):
            return classes.instantiate(self, item, args, keywords)
        if isinstance(item, BuiltinFunctionType) and isinstance(item.__self__, str):
            return self._on_text(item, args, keywords)
        self.refuse(f"{name} cannot be compiled", USE_HOST)

    def _on_text(self, method: Callable[..., Any], args: Sequence[Value], keywords: Keywords) -> Value:
        try:
            return self.inputs.fixed(method(*map(known, args), **{key: known(v) for key, v in keywords.items()}))
        except NotConstant:
            return texts.make(self, errstate.following(method, self.span), *call_arguments(args, keywords).items)

    def _marked(self, marked: Marked, args: Sequence[Value], keywords: Keywords) -> Value:
        if marked.kind == "host":
            return hosts.call_host(self, marked, args, keywords)
        function = self.inputs.fixed(marked.function)
        assert isinstance(function, Function)
        options = replace(marked.options, name=marked.options.name or function.source.name)
        # Inside a loop that is parallel already, a task with nothing to check or to set is just a helper.
        plain = self.scope.parallel_depth and options == Options(name=options.name, example=options.example)
        return self._helper(function, args, keywords, None if plain else partial(region, self, options))

    def _helper(self, function: Function, args: Sequence[Value], keywords: Keywords, wrap: Wrap | None = None) -> Value:
        live = function.live.value
        if function.parent is None and not function.source.internal:
            if self.scope.parallel_depth and (entry := registry.stand_in(live)):
                self.binding.guard("{} is {}", function.live, self.binding.constant(live))
                return registry.invoke(f"`{live.__name__}`", entry, self, *args, **keywords)
            tuned = variant_for(live, self.scope.target)
            self.binding.guard(
                "{}({}, {}) == {}", variant_for, function.live, self.scope.target, self.binding.constant(tuned)
            )
            if tuned and not any(active.live.value is tuned.function for active, _ in self._active):
                if tuned.source is not None:
                    return self._verbatim(function, tuned.source, self.bind(function, args, keywords))
                return self.call(self.inputs.fixed(tuned.function), args, keywords)
        arguments = self.bind(function, args, keywords)
        if function.source.internal:
            errstate.enter_library(self, arguments.values())
        if function.source.is_generator:
            return generators.make(self, function, arguments)
        if self.recursion.applies(function, arguments, self._active):
            with self.inputs.locations.recurring(), texts.repeating(self):
                call = partial(self.recursion.call, function)
                return catching.across_call(self, call, arguments, partial(self.inline, function, wrap=wrap))
        try:
            if wrap or self.scope.handlers or _has_iterator(arguments):
                return self.inline(function, arguments, wrap)
            return self.outlining.call(function, arguments, partial(self.inline, function))
        except CompileError as error:
            raise self._as_seen_by_caller(function, error) from None

    def _as_seen_by_caller(self, function: Function, error: CompileError) -> CompileError:
        """The user can mend nothing inside another package, so the call into it comes first."""
        source, live = function.source, function.live.value
        if source.internal or not error.spans:
            return error
        if source.is_standard and error.spans[0].file == source.file:
            cause = (
                f"`{live.__name__}` runs code of the `{live.__globals__['__name__']}` module that cannot be compiled"
            )
            return CompileError(cause, self._places(), f"write it out, or {USE_HOST}")
        if not is_own(live, packages_of([self._active[0][0].live.value])) and error.spans[0].file != self.span.file:
            error.spans, error.fix = (
                (self.span, *error.spans),
                f"do this before the call, or {USE_HOST}",
            )
        error.spans = tuple(dict.fromkeys((*error.spans, *self._places())))
        error.args = error.cause, error.spans, error.fix
        return error

    def _verbatim(self, function: Function, source: str, arguments: Keywords) -> Value:
        with self.collecting([]):
            model = self.inline(function, arguments)
        scalars = [value for value in (*arguments.values(), model) if isinstance(value, Scalar) and value.kind != "c"]
        if len(scalars) != len(arguments) + 1:
            self.refuse("a variant in source text takes and returns real scalars only", "write this variant in Python")
        result = unknown(function.source.name, scalars[-1].dtype, scalars[-1].weak)
        assert isinstance(result.expr, Var)
        operands = tuple(scalar.expr for scalar in scalars[:-1])
        self.emit(ir.Verbatim(result.expr, function.source.name, tuple(arguments), source, operands))
        return result

    def bind(self, function: Function, args: Sequence[Value], keywords: Keywords) -> dict[str, Value]:
        """Match a call to the parameters."""
        spec, name = function.source.node.args, function.source.name
        positional = [parameter.arg for parameter in spec.posonlyargs + spec.args]
        nameable = {parameter.arg for parameter in spec.args + spec.kwonlyargs}
        bound, extra = dict(zip(positional, args)), {k: v for k, v in keywords.items() if k not in nameable}
        if (len(args) > len(positional) and not spec.vararg) or (extra and not spec.kwarg):
            self.fail(TypeError, f"{name}() got more arguments than it takes")
        for key in nameable & keywords.keys():
            if key in bound:
                self.fail(TypeError, f"{name}() got multiple values for argument {key!r}")
            bound[key] = keywords[key]
        if spec.vararg:
            bound[spec.vararg.arg] = Tuple(tuple(args[len(positional) :]))
        if spec.kwarg:
            bound[spec.kwarg.arg] = Dict.of(extra)
        return {key: bound.get(key) or self._default(function, key, positional) for key in parameter_names(spec)}

    def _default(self, function: Function, name: str, positional: Sequence[str]) -> Value:
        live, found = function.live.value, None
        if function.defaults:
            found = function.defaults.entries.get(name)
        elif name in positional and len(positional) - positional.index(name) <= len(live.__defaults__ or ()):
            found = self._live_default(function, "{}.__defaults__[{}]", positional.index(name) - len(positional), name)
        elif name in (live.__kwdefaults__ or ()):
            found = self._live_default(function, "{}.__kwdefaults__[{}]", name, name)
        return found or self.fail(TypeError, f"{function.source.name}() missing required argument {name!r}")

    def _live_default(self, function: Function, template: str, key: object, name: str) -> Value:
        ref = self.binding.read(template, function.live, key)
        if function.source.internal:
            return self.inputs.fixed(ref.value)
        value = self.inputs.take(ref, name, is_global=True)
        return value if isinstance(value, Scalar | Constant) else self.read_global(ref, name)

    def inline(
        self,
        function: Function,
        arguments: Keywords,
        wrap: Wrap | None = None,
        leave: Callable[[Value], Any] | None = None,
    ) -> Value:
        """Lower a function's body here. `wrap(lower)` makes a task of it; `leave` replaces its returns."""
        lower = partial(self._inline, function, arguments, wrap, leave)
        return lower() if self._active else self._until_hosts_know(lower)

    def _until_hosts_know(self, lower: Callable[[], Value]) -> NoReturn:
        """Lower the section again until its `kinds` settle, and each host node knows what is read after it."""
        locations, entry, start = self.inputs.locations, self.state, len(self.body)
        kinds = self.inputs.heap
        kinds.settle()
        while True:
            try:
                with suppress(Unreachable):
                    lower()
                packing = (len(host_lists.packed_arrays(self, root)) for root in locations.lists_read_at)
                if kinds.settle() and (not locations.sites or locations.learn(packing)):
                    raise Unreachable
            except CompileError:
                if kinds.settle():
                    if not locations.sites or locations.leniency is Leniency.FLOATS_ONLY:
                        raise
                    locations.be_stricter()
            if kinds.tries > _MOST_TRIES:
                self.refuse("the types of a container's items never settle", "nest lists, and not tuples")
            del self.body[start:], self.finishes[:]
            self.state, self.recursion, self.inputs.keeps_containers_apart = (
                entry,
                Recursion(self),
                bool(locations.sites),
            )
            self.outlining = Outlining(self)

    def _inline(
        self, function: Function, arguments: Keywords, wrap: Wrap | None, leave: Callable[[Value], Any] | None
    ) -> Value:
        source = function.source
        if isinstance(source.node, ast.AsyncFunctionDef):
            self.refuse("`async` cannot be compiled", USE_HOST)
        frame = Frame(function, Var.next_serial(), source.locals, function.parent)
        cells_only = keeping(frame, ())

        def tidy(state: State) -> State:
            return cells_only(state) if source.cells else {o: scope for o, scope in state.items() if o != frame.owner}

        def run(join: Join) -> None:
            finish = leave or partial(self.jump, join)
            execute(self, source.body, Activation(finish))
            finish(NONE)

        self._active.append((function, self.recursion.outline(arguments)))
        callers, self.callers = self.callers, self.callers + [self.span] * (not source.internal and leave is None)
        try:
            with inside(self, frame):
                for name, value in arguments.items():
                    write_name(self, name, value)
                lower = partial(self.joined, source.name.strip("<>"), run, tidy)
                return wrap(lower) if wrap else lower()
        finally:
            self._active.pop()
            self.callers = callers


def _has_iterator(arguments: Keywords) -> bool:
    return any(isinstance(part, Adapter) for part in contents(arguments.values()))

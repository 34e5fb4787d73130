"""What library entries and operators may ask of the lowering in progress."""

import ast
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from types import ModuleType
from typing import Any

from offload.errors import CompileError
from offload.ir.expr import Expr
from offload.ir.report import Report
from offload.rewrite.boundary.inputs import Inputs
from offload.rewrite.core import unions
from offload.rewrite.core.binding import Ref
from offload.rewrite.core.builder import Builder
from offload.rewrite.core.emitter import DynamicScope
from offload.rewrite.core.values import (
    Constant,
    DType,
    Frame,
    Function,
    NotConstant,
    Scalar,
    Site,
    Slice,
    String,
    Table,
    Text,
    Tuple,
    Union,
    Value,
    constant,
    describe,
    is_opaque,
    known,
)


class Context(Builder):
    frame: Frame

    def __init__(self, inputs: Inputs, report: Report, scope: DynamicScope) -> None:
        super().__init__(inputs.binding, scope, inputs)
        self.inputs, self.report = inputs, report
        # For each `Return` of the program, what makes the call's outcome from its values.
        # For each `Return`, the lines of Python that end the call.
        self.finishes: list[list[str]] = []
        # The syntax being lowered, which unlike `span` may be the library's own.
        self.node: ast.AST | None = None
        # The statements that are steps of a sum over a `parallel_loop`.
        self.sum_steps: frozenset[object] = frozenset()
        # The texts that have been shown, and the serial at the last change to one of the caller's objects.
        self.shown: list[Text] = []
        self.last_change = 0
        # The dtypes that each helper under `lru_cache` was first called with.
        self.memoised_dtypes: dict[object, list[DType]] = {}
        # The buffers that a sort filled with positions, no two of which are equal.
        self.permutations: set[Expr] = set()

    def site(self) -> Site:
        return Site(self.node, self._places())

    def read_global(self, ref: Ref, name: str) -> Value:
        value = self.inputs.take(ref, name, is_global=True)
        is_code = isinstance(value, Function | Constant) and (callable(ref.value) or isinstance(ref.value, ModuleType))
        if not is_code and not (name in vars(math) and ref.value is vars(math)[name]):  # `from math import pi`
            self.refuse_if_memoised(f"reads `{name}`, which may have changed since a result was kept")
        return self.inputs.locations.read(self.state, ref, name, value)

    def refuse_if_memoised(self, deed: str) -> None:
        if self.scope.memoising:
            name = self.scope.memoising[-1].__name__
            self.refuse(f"the cached `{name}` {deed}", f"call `{name}.__wrapped__`, which keeps no results")

    def repeat(self, *args: Any, **keywords: Any) -> None:
        with self.inputs.locations.repeating():
            super().repeat(*args, **keywords)

    def loop(self, *args: Any, **keywords: Any) -> tuple[Expr, ...]:
        with self.inputs.locations.repeating():
            return super().loop(*args, **keywords)

    def call(
        self,
        function: Value,
        args: Sequence[Value],
        keywords: Mapping[str, Value] | None = None,
        must_compile: bool = False,
    ) -> Value:
        """Unless it `must_compile`, a call into another package that does not compile becomes a host node."""
        raise NotImplementedError

    def in_python(self, function: Callable[..., Any], *args: Value) -> Value:
        """Have a host node make a call."""
        raise NotImplementedError

    def or_in_python(
        self, lower: Callable[[], Value], function: Value, args: Sequence[Value], keywords: Mapping[str, Value]
    ) -> Value:
        """`lower()`, or if that is refused, a host node that makes this call."""
        raise NotImplementedError

    def is_foreign(self, code: object) -> bool:
        """Whether a call of it becomes a host node here, if it cannot be compiled."""
        raise NotImplementedError

    def has_opaque(self, *values: Value) -> bool:
        return self.inputs.has_opaques and is_opaque(*values)

    def run(self, function: Callable[..., Any], /, *args: Value | float | None, **keywords: Value) -> Value:
        """Lower a call of a library function (`np.add`, `operator.mul`) or of a helper written in plain Python."""
        values = [arg if isinstance(arg, Value) else constant(arg) for arg in args]
        return self.call(self.inputs.fixed(function), values, keywords, must_compile=True)

    def static(self, value: Value, role: str, fix: str = "use a constant, a global or an argument") -> Any:
        """The Python value of something that decides a type, such as `axis`. An argument is specialised on."""
        try:
            return known(self._specialised(value))
        except NotConstant:
            cause = f"{role} must be known when compiling, but is {describe(value)} computed at run time"
            raise CompileError(cause, self.span, fix) from None

    def _specialised(self, value: Value) -> Value:
        match value:
            case Tuple(items):
                return replace(value, items=tuple(map(self._specialised, items)))
            case Table(ref=Ref() as ref) if all(type(item) is int for item in ref.value):
                self.inputs.locations.guard(value.column.name, "repr({}) == {}", ref, repr(ref.value))
                return Tuple(tuple(map(constant, ref.value)), value.cls)
            case String(ref=Ref() as ref):
                self.binding.guard("{} == {}", ref, ref.value)
                return Constant(ref.value)
            case Slice(start, stop, step):
                return Slice(*map(self._specialised, (start, stop, step)))
            case Union(_, options, tests):
                chosen = unions.union(options, list(map(self.inputs.specialise, tests)))
                return chosen if isinstance(chosen, Union) else self._specialised(chosen)
            case Scalar(parts):
                return replace(value, parts=tuple(map(self.inputs.specialise, parts)))
        return value

"""What the names in a function stand for now, and which functions its calls may reach."""

import ast
import builtins
import inspect
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from offload.errors import CompileError, Span
from offload.ir.graph import Lines
from offload.language.marks import Marked, Options
from offload.rewrite.source.definitions import Source, source_of
from offload.rewrite.source.scopes import own_nodes, parameter_names

UNKNOWN: Any = object()

# The functions that lowering found each call to reach.
Typed = Mapping[Span, Collection[object]]


@dataclass(frozen=True)
class Callee:
    """A function of the user's. One that is nested in another has the `function` of the outermost."""

    function: FunctionType
    source: Source
    marked: Marked | None = None
    outer: tuple[Source, ...] = field(default=(), compare=False)

    @property
    def options(self) -> Options:
        return self.marked.options if self.marked else Options()

    @property
    def kind(self) -> str:
        return self.marked.kind if self.marked else "call"

    @property
    def name(self) -> str:
        return self.options.name or self.source.name

    @property
    def lines(self) -> Lines:
        node = self.source.node
        return Lines(self.source.file, node.lineno, node.end_lineno or node.lineno)


def callee_of(value: object) -> Callee | None:
    """None for what is not the user's Python, or has no source."""
    marked = value if isinstance(value, Marked) else None
    function = marked.function if marked else value
    if isinstance(function, FunctionType) and (marked or not _is_library(function)):
        with suppress(CompileError):
            return Callee(function, source_of(function), marked)
    return None


def _is_library(function: FunctionType) -> bool:
    return (function.__module__ or "").partition(".")[0] in ("numpy", "offload")


class Namespace:
    """The names that one function sees."""

    def __init__(self, callee: Callee, typed: Typed) -> None:
        self.callee, self._typed = callee, typed
        self._scopes = (*callee.outer, callee.source)
        self._nested = {
            name: Callee(callee.function, scope.nested(node), None, self._scopes[: depth + 1])
            for depth, scope in enumerate(self._scopes)
            for name, node in _definitions(scope)
        }

    def of(self, callee: Callee) -> "Namespace":
        return Namespace(callee, self._typed)

    def is_local(self, name: str) -> bool:
        return any(name in scope.locals for scope in self._scopes)

    def value(self, expr: ast.expr) -> Any:
        """The value of a global, or of a field of one, found without running the user's code."""
        match expr:
            case ast.Name(name):
                return UNKNOWN if self.is_local(name) else self._global(name)
            case ast.Constant(constant):
                return constant
            case ast.Call(ast.Attribute(pinned, "on")) if isinstance(self.value(pinned), Marked):
                return self.value(pinned)
            case ast.Attribute(owner, name) if (found := self.value(owner)) is not UNKNOWN:
                look = getattr if isinstance(found, ModuleType | np.ufunc) else inspect.getattr_static
                return look(found, name, UNKNOWN)
        return UNKNOWN

    def _global(self, name: str) -> Any:
        function = self.callee.function
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or ()))
        if name not in cells:
            return function.__globals__.get(name, getattr(builtins, name, UNKNOWN))
        try:
            return cells[name].cell_contents
        except ValueError:
            return UNKNOWN

    def direct(self, call: ast.Call) -> Callee | None:
        """The function of the user's that a call reaches, if there is just one."""
        found = self._candidates(call)
        return found[0] if len(found) == 1 else None

    def _candidates(self, call: ast.Call) -> list[Callee]:
        function = call.func
        if isinstance(function, ast.Name) and function.id in self._nested:
            return [self._nested[function.id]]
        values: Iterable[object] = self._typed.get(self.callee.source.span(call), ())
        if (value := self.value(function)) is not UNKNOWN:
            values = [value]
        elif not values and isinstance(function, ast.Attribute):
            values = [inspect.getattr_static(cls, function.attr, None) for cls in self._classes(function.value)]
        members = (value.__func__ if isinstance(value, staticmethod | classmethod) else value for value in values)
        return list(dict.fromkeys(filter(None, map(callee_of, members))))

    def _classes(self, receiver: ast.expr) -> list[type]:
        """The class of `self`, if it can be found by its name."""
        method = self._scopes[0]
        is_self = isinstance(receiver, ast.Name) and [receiver.id] == parameter_names(method.node.args)[:1]
        return [cls for cls in [self._global(method.class_name or "")] if is_self and isinstance(cls, type)]

    def reached(self, code: Iterable[ast.AST]) -> list[Callee]:
        """The functions that the code calls, at any depth."""
        found: dict[Callee, None] = {}
        pending = [(self, code)]
        while pending:
            names, roots = pending.pop()
            for call in (node for root in roots for node in ast.walk(root) if isinstance(node, ast.Call)):
                for callee in (callee for callee in names._candidates(call) if callee not in found):
                    found[callee] = None
                    pending.append((self.of(callee), () if callee.kind == "host" else callee.source.body))
        return list(found)

    def arguments(self, call: ast.Call, callee: Callee) -> dict[str, list[ast.expr]]:
        """The expressions that each of the callee's parameters may get."""
        spec, given = callee.source.node.args, list(call.args)
        if isinstance(call.func, ast.Attribute) and callee.source.class_name:
            marks = [ast.unparse(mark) for mark in getattr(callee.source.node, "decorator_list", ())]
            on_class = isinstance(self.value(call.func.value), type) and "classmethod" not in marks
            given = given if on_class or "staticmethod" in marks else [call.func.value, *given]
        positional = [parameter.arg for parameter in spec.posonlyargs + spec.args]
        known = next((k for k, arg in enumerate(given) if isinstance(arg, ast.Starred)), len(positional))
        bound = {name: [arg] for name, arg in zip(positional[:known], given)}
        bound |= {keyword.arg: [keyword.value] for keyword in call.keywords if keyword.arg}
        rest = [*given[known:], *(keyword.value for keyword in call.keywords if not keyword.arg)]
        return {name: bound.get(name, rest) for name in parameter_names(spec)}


def _definitions(source: Source) -> Iterator[tuple[str, ast.FunctionDef | ast.Lambda]]:
    for node in own_nodes(source.body):
        match node:
            case ast.FunctionDef(name):
                yield name, node
            case ast.Assign([ast.Name(name)], ast.Lambda() as function):
                yield name, function

"""What the names in a function stand for now, and which functions its calls may reach."""

import ast
import builtins
import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from offload.errors import CompileError
from offload.ir.graph import Lines
from offload.language.marks import Marked, Options
from offload.rewrite.graph.ranks import subscripts
from offload.rewrite.source.definitions import Source, source_of
from offload.rewrite.source.scopes import own_nodes, parameter_names

UNKNOWN: Any = object()


@dataclass(frozen=True)
class Callee:
    """A function of the user's. One that is nested in another has the `function` of the outermost."""

    function: FunctionType
    source: Source
    marked: Marked | None = None
    outer: tuple[Source, ...] = ()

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


@dataclass(frozen=True)
class Reached:
    """A callee, and the arguments that come before those written in the call."""

    callee: Callee
    leading: tuple[ast.expr, ...] = ()


class Namespace:
    """The names that one function sees. `samples` are values for its parameters."""

    def __init__(self, callee: Callee, samples: Mapping[str, object]) -> None:
        self._callee, self._samples = callee, samples
        self._scopes = (*callee.outer, callee.source)
        self._nested = {
            name: Callee(callee.function, scope.nested(node), None, self._scopes[: depth + 1])
            for depth, scope in enumerate(self._scopes)
            for name, node in _definitions(scope)
        }

    def is_local(self, name: str) -> bool:
        return any(name in scope.locals for scope in self._scopes)

    def value(self, expr: ast.expr) -> Any:
        """The value of a global, a sample, or a field of one, found without running the user's code."""
        match expr:
            case ast.Name(name):
                return self._samples.get(name, UNKNOWN) if self.is_local(name) else self._global(name)
            case ast.Constant(constant):
                return constant
            case ast.Call(ast.Attribute(pinned, "on")) if isinstance(self.value(pinned), Marked):
                return self.value(pinned)
            case ast.Attribute(owner, name) if (found := self.value(owner)) is not UNKNOWN:
                look = getattr if isinstance(found, ModuleType | np.ufunc) else inspect.getattr_static
                return look(found, name, UNKNOWN)
        return UNKNOWN

    def _global(self, name: str) -> Any:
        function = self._callee.function
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or ()))
        if name not in cells:
            return function.__globals__.get(name, getattr(builtins, name, UNKNOWN))
        try:
            return cells[name].cell_contents
        except ValueError:
            return UNKNOWN

    def direct(self, function: ast.expr) -> Reached | None:
        """The one function of the user's that this expression names."""
        if isinstance(function, ast.Name) and function.id in self._nested:
            return Reached(self._nested[function.id])
        if isinstance(function, ast.Attribute) and (owner := self._class_of(function.value)):
            member = inspect.getattr_static(owner, function.attr, None)
            on_class = isinstance(self.value(function.value), type) and not isinstance(member, classmethod)
            if found := _method(member, () if on_class else (function.value,)):
                return found
        callee = callee_of(self.value(function))
        return Reached(callee) if callee else None

    def _class_of(self, expr: ast.expr) -> type | None:
        value, outermost = self.value(expr), self._scopes[0]
        if value is UNKNOWN and isinstance(expr, ast.Name) and [expr.id] == parameter_names(outermost.node.args)[:1]:
            value = self._global(outermost.class_name or "")
        return None if value is UNKNOWN else value if isinstance(value, type) else type(value)

    def indirect(self, function: ast.expr, domain: Sequence[object]) -> list[Reached]:
        """What a call through a variable, a table or an object of unknown class may reach; none if that is open."""
        if isinstance(function, ast.Attribute):
            classes = [value for value in self._callee.function.__globals__.values() if isinstance(value, type)]
            listed = [member for member in domain if getattr(member, "__name__", None) == function.attr]
            members = listed or [vars(owner).get(function.attr) for owner in classes]
            return [found for member in members if (found := _method(member, (function.value,)))]
        candidates = domain or list(_table_entries(self.value(subscripts(function)[0])))
        return [Reached(callee) for callee in map(callee_of, candidates) if callee]


def _method(member: object, receiver: tuple[ast.expr, ...]) -> Reached | None:
    callee = callee_of(member.__func__ if isinstance(member, staticmethod | classmethod) else member)
    return Reached(callee, () if isinstance(member, staticmethod) else receiver) if callee else None


def _definitions(source: Source) -> Iterator[tuple[str, ast.FunctionDef | ast.Lambda]]:
    for node in own_nodes(source.body):
        match node:
            case ast.FunctionDef(name):
                yield name, node
            case ast.Assign([ast.Name(name)], ast.Lambda() as function):
                yield name, function


def _table_entries(table: object) -> Iterator[object]:
    if isinstance(table, tuple | list | dict):
        for entry in table.values() if isinstance(table, dict) else table:
            yield from _table_entries(entry)
    else:
        yield table

"""The scopes of a file, with their loops and blocks."""

import ast
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from offload.errors import Span
from offload.ir.graph import Lines
from offload.rewrite.source.scopes import Names, bindings, bound_names, local_names, own_nodes, reads
from offload.search import reachable

Loop = ast.For | ast.While
Function = ast.FunctionDef | ast.AsyncFunctionDef
Owner = ast.Module | ast.ClassDef | Function


def _declared(nodes: Iterable[ast.AST], *kinds: type[ast.Global | ast.Nonlocal]) -> set[str]:
    return {name for node in nodes if isinstance(node, kinds) for name in node.names}


def suspends(nodes: Iterable[ast.AST]) -> ast.AST | None:
    kinds = ast.Yield | ast.YieldFrom | ast.Await | ast.AsyncFor | ast.AsyncWith
    return next((node for node in own_nodes(nodes) if isinstance(node, kinds)), None)


def _runs_implicitly(function: Function) -> bool:
    is_special = function.name.startswith("__") and function.name.endswith("__") and function.name != "__init__"
    is_property = any(ast.unparse(mark).endswith(("property", ".setter")) for mark in function.decorator_list)
    return is_special or is_property or bool(suspends(function.body))


@dataclass(eq=False)
class Scope:
    """A module, class or function."""

    node: Owner
    file: str
    parent: "Scope | None" = None
    children: list["Scope"] = field(default_factory=list)

    def __post_init__(self) -> None:
        inner = (node for node in own_nodes(self.node.body) if isinstance(node, Function | ast.ClassDef))
        self.children = [Scope(node, self.file, self) for node in inner]

    @property
    def name(self) -> str:
        return "<module>" if isinstance(self.node, ast.Module) else self.node.name

    @property
    def qualname(self) -> str:
        return f"{self.parent.qualname}.{self.name}" if self.parent and self.parent.parent else self.name

    @property
    def module(self) -> "Scope":
        return self.parent.module if self.parent else self

    @property
    def code(self) -> Span:
        """The line that Python gives its code object, which is that of the first decorator."""
        return self.line([*getattr(self.node, "decorator_list", ()), self.node][0])

    def span(self, node: ast.AST) -> Span:
        return Span(self.file, getattr(node, "lineno", 0), getattr(node, "col_offset", 0))

    def line(self, node: ast.AST) -> Span:
        return Span(self.file, getattr(node, "lineno", 0))

    def lines(self, node: ast.AST) -> Lines:
        if isinstance(node, ast.Module):
            return Lines(self.file, 1, self.lines(node.body[-1]).last if node.body else 1)
        return Lines(self.file, getattr(node, "lineno", 0), getattr(node, "end_lineno", 0))

    def walk(self) -> Iterator["Scope"]:
        return reachable([self], lambda scope: reversed(scope.children))

    @cached_property
    def loops(self) -> list[Loop]:
        return [node for node in own_nodes(self.node.body) if isinstance(node, Loop)]

    @cached_property
    def locals(self) -> Names:
        return local_names(self.node) if isinstance(self.node, Function) else bound_names(self.node.body)

    @cached_property
    def variables(self) -> Names:
        """Its locals, less modules, functions and classes."""
        return self.locals - self.imports - {child.name for child in self.children}

    @cached_property
    def imports(self) -> set[str]:
        return {name for name, node in bindings(self.node.body) if isinstance(node, ast.alias)}

    @cached_property
    def shared(self) -> set[str]:
        """Its variables that other functions assign. The run tracks these; all others are settled from the source."""
        declared = _declared(ast.walk(self.node), ast.Nonlocal if self.parent else ast.Global)
        return declared & self.locals if self.parent else declared

    @cached_property
    def captured(self) -> set[str]:
        """The names that its functions may read whenever they are called."""
        inner = (node for node in own_nodes(self.node.body) if isinstance(node, Function | ast.ClassDef | ast.Lambda))
        return {name.id for node in inner for name in reads(node)}

    @cached_property
    def captured_implicitly(self) -> set[str]:
        """Those of `captured` that may be read with no call in sight: by operators, properties and generators."""
        functions = [scope.node for scope in self.walk() if scope is not self and isinstance(scope.node, Function)]
        names = {function: {name.id for name in reads(function)} for function in functions}
        run = reachable(filter(_runs_implicitly, functions), lambda f: (g for g in functions if g.name in names[f]))
        return {name for function in run for name in names[function]} & self.captured

    @cached_property
    def functions(self) -> set[str]:
        """Its variables that a `def` or a `lambda` is assigned to."""
        lambdas = (
            n for n in own_nodes(self.node.body) if isinstance(n, ast.Assign) and isinstance(n.value, ast.Lambda)
        )
        return {child.name for child in self.children} | {name for name, _ in bindings(lambdas)}

    @cached_property
    def may_swallow_errors(self) -> bool:
        """Whether it defines a context manager that may end an exception."""
        for function in (scope.node for scope in self.walk() if isinstance(scope.node, Function)):
            body = list(own_nodes(function.body))
            returns = function.name == "__exit__" and any(isinstance(n, ast.Return) and n.value for n in body)
            if returns or (suspends(body) and any(isinstance(n, ast.ExceptHandler) for n in body)):
                return True
        return False

    @cached_property
    def _globals(self) -> set[str]:
        return _declared(own_nodes(self.node.body), ast.Global)

    def owner(self, name: str) -> "Scope":
        """The scope whose variable a name here stands for."""
        scope = self
        while scope.parent and name not in scope._globals:
            if name in scope.locals and (scope is self or not isinstance(scope.node, ast.ClassDef)):
                return scope
            scope = scope.parent
        return self.module

    def is_shared(self, name: str) -> bool:
        return name in self.owner(name).shared


def survey(file: str) -> Scope:
    with warnings.catch_warnings(action="ignore"):
        return Scope(ast.parse(Path(file).read_bytes(), file), file)

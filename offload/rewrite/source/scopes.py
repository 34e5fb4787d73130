"""Which names a piece of syntax binds, reads and captures."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, TypeVar

Names = frozenset[str]
Branch = TypeVar("Branch", bound=ast.If | ast.IfExp)

NESTED_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
# These use up a generator before they return.
_CONSUMERS = {"sum", "fsum", "prod", "min", "max", "any", "all", "next", "list", "tuple", "set", "sorted", "join"}


def own_nodes(roots: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Every node of one function's scope. Nested functions appear, but not what is in them."""
    pending = list(roots)[::-1]
    while pending:
        node = pending.pop()
        yield node
        if isinstance(node, ast.comprehension):
            pending += [*node.ifs, node.iter]
        elif not isinstance(node, NESTED_SCOPES):
            pending += list(ast.iter_child_nodes(node))[::-1]


def jumps_out(roots: Iterable[ast.AST]) -> list[ast.AST]:
    """Each `return`, and each `break` and `continue` of a loop that is round these nodes."""
    nodes = list(own_nodes(roots))
    looped = set(own_nodes(stmt for node in nodes if isinstance(node, ast.For | ast.While) for stmt in node.body))
    jumps = (node for node in nodes if isinstance(node, ast.Return | ast.Break | ast.Continue))
    return [node for node in jumps if isinstance(node, ast.Return) or node not in looped]


def alternatives(node: Branch) -> Iterator[Branch]:
    """An `if` and its `elif`s, or the like for a conditional expression."""
    rest: Any = [node]
    while len(rest) == 1 and type(link := rest[0]) is type(node):
        yield link
        rest = link.orelse if isinstance(node, ast.If) else [link.orelse]


def bindings(nodes: Iterable[ast.AST]) -> Iterator[tuple[str, ast.AST]]:
    """Each name that these nodes bind in their own scope, and the node that does it."""
    for node in own_nodes(nodes):
        match node:
            case ast.Name(name, ast.Store() | ast.Del()):
                yield name, node
            case ast.alias(name, alias):
                yield alias or name.partition(".")[0], node
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                yield node.name, node
            case ast.ExceptHandler(name=str(name)) | ast.MatchAs(name=str(name)) | ast.MatchStar(name=str(name)):
                yield name, node


def bound_names(roots: Iterable[ast.AST]) -> Names:
    return frozenset(name for name, _ in bindings(roots))


def reads(root: ast.AST) -> Iterator[ast.Name]:
    """The names that a node reads from the scope round it, now or when a function in it is called."""
    pending = [(root, Names())]
    while pending:
        node, hidden = pending.pop()
        inner = hidden
        match node:
            case ast.Name(name, ast.Load()) if name not in hidden:
                yield node
            case ast.AugAssign(ast.Name(name) as target) if name not in hidden:
                yield target
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda():
                inner = hidden | local_names(node)
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                inner = hidden | bound_names(generator.target for generator in node.generators)
                # The first iterable is evaluated outside, as a function's defaults are.
                pending.append((node.generators[0].iter, hidden))
        children = list(ast.iter_child_nodes(node))[::-1]
        pending += ((child, hidden if isinstance(child, ast.arguments) else inner) for child in children)


def read_names(roots: Iterable[ast.AST]) -> Names:
    return frozenset(name.id for root in roots for name in reads(root))


def parameter_names(arguments: ast.arguments) -> list[str]:
    """In the order of a code object's variables."""
    every = [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs, arguments.vararg, arguments.kwarg]
    return [parameter.arg for parameter in every if parameter]


def local_names(function: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> Names:
    body: Sequence[ast.AST] = function.body if isinstance(function.body, list) else [function.body]
    outer = {name for node in own_nodes(body) if isinstance(node, ast.Nonlocal | ast.Global) for name in node.names}
    return (bound_names(body) - outer).union(parameter_names(function.args))


def captured_names(body: Sequence[ast.AST]) -> Names:
    names: set[str] = set()
    for node in own_nodes(body):
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            names |= {n.id for n in ast.walk(node) if isinstance(n, ast.Name)} - local_names(node)
    return read_names(_lasting_generators(body)).union(names)


def _lasting_generators(nodes: Iterable[ast.AST]) -> list[ast.AST]:
    """The generator expressions that may run after the expression that makes them."""
    found, pending = list[ast.AST](), list(nodes)
    while pending:
        node = pending.pop()
        called = node.func if isinstance(node, ast.Call) else None
        if isinstance(node, ast.GeneratorExp):
            found.append(node)
        elif getattr(called, "id", getattr(called, "attr", None)) not in _CONSUMERS:
            pending += () if isinstance(node, NESTED_SCOPES) else ast.iter_child_nodes(node)
    return found


def makes_closures(body: Sequence[ast.AST]) -> bool:
    return bool(_lasting_generators(body)) or any(isinstance(node, NESTED_SCOPES) for node in own_nodes(body))


def has_yield(nodes: Iterable[ast.AST]) -> bool:
    return any(isinstance(node, ast.Yield | ast.YieldFrom) for node in own_nodes(nodes))


@lru_cache(maxsize=512)
def spelt_out(node: ast.GeneratorExp | ast.ListComp) -> ast.FunctionDef:
    """A generator expression as a function, which is given the first iterable."""
    body: list[ast.stmt] = [ast.Expr(ast.Yield(node.elt))]
    for clause in reversed(node.generators):
        for test in reversed(clause.ifs):
            body = [ast.If(test, body, [])]
        items = ast.Name("_items_", ast.Load()) if clause is node.generators[0] else clause.iter
        body = [ast.For(clause.target, items, body, [])]
    function: ast.FunctionDef = ast.parse("def genexpr(_items_): pass").body[0]  # type: ignore[assignment]
    function.body = [ast.Nonlocal(sorted(bound_names([node]))), *body]
    return ast.fix_missing_locations(ast.copy_location(function, node))

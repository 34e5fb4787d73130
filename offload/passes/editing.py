"""Small edits that many passes make. Each gives back the same object if nothing changes, which keeps caches warm."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, TypeVar

from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.expr import Expr, Var

Node = TypeVar("Node", bound=ir.Stmt | ir.Function | ir.Program)


def updated(node: Node, **fields: Any) -> Node:
    return node if all(getattr(node, name) == value for name, value in fields.items()) else replace(node, **fields)


def map_program(program: ir.Program, change: Callable[[ir.Body], Iterable[ir.Stmt]]) -> ir.Program:
    """Change the program's body, and that of each of its functions."""
    body = tuple(change(program.body))
    functions = tuple(updated(function, body=tuple(change(function.body))) for function in program.functions)
    return updated(program, body=body, functions=functions)


def without_assignment(body: ir.Body) -> tuple[ir.Body, tuple[Expr, ...]]:
    """A body without the `Assign` at its end, and the values that this gave."""
    return (body[:-1], body[-1].values) if body and isinstance(body[-1], ir.Assign) else (body, ())


def with_assignment(body: Iterable[ir.Stmt], variables: Iterable[Var], values: Iterable[Expr]) -> ir.Body:
    """A body that ends by assigning the variables, if there are any and control gets there."""
    body, variables = tuple(body), tuple(variables)
    return (*body, ir.Assign(variables, tuple(values))) if variables and walk.falls_through(body) else body


def lets(variables: Iterable[Var], values: Iterable[Expr]) -> ir.Body:
    return tuple(map(ir.Let, variables, values))


def iteration(loop: ir.For, index: Expr, carried: Iterable[Expr]) -> tuple[ir.Body, tuple[Expr, ...]]:
    """A copy of the loop's body for one iteration, and the values that it carries to the next."""
    body, values = without_assignment(loop.body)
    body, change = walk.clone(body, {loop.index: index, **dict(zip(loop.carried, carried))})
    return body, tuple(map(change, values))


def copy_of(stmt: ir.Stmt) -> tuple[ir.Stmt, tuple[Var, ...]]:
    """A clone of a statement, and the clone's variables that stay in scope after it."""
    (copy,), _ = walk.clone((stmt,))
    return copy, outputs(copy)


def outputs(stmt: ir.Stmt) -> tuple[Var, ...]:
    """The variables of a statement that stay in scope after it."""
    if isinstance(stmt, ir.For | ir.Loop):
        return stmt.carried if isinstance(stmt, ir.For) else ()
    return tuple(walk.defines(stmt))


def size(body: Iterable[ir.Stmt]) -> int:
    return sum(1 for _ in walk.statements(body))

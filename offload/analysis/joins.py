"""Where results and carried variables get their values."""

from collections import defaultdict
from collections.abc import Iterable

from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.expr import Expr, Var


def all_statements(program: ir.Program) -> list[ir.Stmt]:
    """The program's statements at any depth, and those of its functions."""
    return list(walk.statements((*program.body, *(stmt for f in program.functions for stmt in f.body))))


def inputs(statements: Iterable[ir.Stmt]) -> dict[Var, list[Expr]]:
    """The values that these very statements, without their bodies, give to variables: in order, `Let`s included."""
    found: defaultdict[Var, list[Expr]] = defaultdict(list)
    for stmt in statements:
        for var, value in assignments(stmt):
            found[var].append(value)
    return dict(found)


def assignments(stmt: ir.Stmt) -> Iterable[tuple[Var, Expr]]:
    if isinstance(stmt, ir.Let):
        return [(stmt.var, stmt.value)]
    if isinstance(stmt, ir.Assign):
        return zip(stmt.vars, stmt.values)
    return zip(stmt.carried, stmt.initial) if isinstance(stmt, ir.For | ir.Loop) else ()

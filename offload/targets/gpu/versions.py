"""A statement done in one of several ways, chosen when it runs."""

from collections.abc import Callable, Sequence

from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import with_assignment
from offload.ir.expr import Expr, Var

Way = Callable[[walk.S], ir.Body]


def _copied(stmt: walk.S, results: Sequence[Var], way: Way[walk.S], into: tuple[Var, ...]) -> ir.Body:
    """What `way` makes of a copy of the statement, and then the assignment of the copy's `results`."""
    copy, change = walk.copy_of(stmt)
    return with_assignment(way(copy), into, map(change, results))


def first_of(stmt: walk.S, results: Sequence[Var], ways: Sequence[tuple[Expr, Way[walk.S]]]) -> ir.Body:
    """Statements that define `results` by the first way whose condition holds. The last condition must."""
    possible = [(condition, way) for condition, way in ways if condition is not ops.FALSE]
    if possible[0][0] is ops.TRUE:
        return possible[0][1](stmt)

    def chain(position: int, into: tuple[Var, ...]) -> ir.If:
        (condition, way), (next_condition, next_way) = possible[position : position + 2]
        if next_condition is ops.TRUE:
            orelse = _copied(stmt, results, next_way, into)
        else:
            inner = tuple(var.fresh() for var in into)
            orelse = with_assignment([chain(position + 1, inner)], into, inner)
        return ir.If(condition, _copied(stmt, results, way, into), orelse, into, span=stmt.span)

    return (chain(0, tuple(results)),)

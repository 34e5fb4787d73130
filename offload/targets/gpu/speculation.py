"""Speculation: a run of arithmetic takes its usual paths with no branch, and is repeated if one of them did not hold.

    check b != 0                    usual = b != 0
    q = a / b               ->      q = usual_div(a, b, &usual); r = usual_sqrt(q, &usual)
    r = sqrt(q)                     if not usual: check b != 0; q = a / b; r = sqrt(q)

A division and a square root each branch for their rare inputs, and nothing moves across those branches. Without them,
loads go first, independent chains overlap, and divisions by one number share its reciprocal.
Legal as the run writes nothing, and no check that it puts off is what keeps a load in bounds.
"""

from collections.abc import Iterator
from dataclasses import replace

from offload.analysis.cost.code import is_costly
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import as_body, bind, map_hot_bodies
from offload.ir.expr import Expr, Op, ordered
from offload.ir.types import Type
from offload.targets.cfamily.nodes import Record, Speculation
from offload.targets.gpu import tuning


def speculate(body: ir.Body) -> ir.Body:
    """For a kernel whose checks are branches by now."""
    named = [new for stmt in body for new in _with_values_named(map_hot_bodies(stmt, speculate))]
    out: list[ir.Stmt] = []
    start, has_stored = 0, False
    for end, stmt in enumerate(named):
        joins = _may_join(stmt)
        if not joins or (has_stored and isinstance(stmt, ir.Load)):
            out += *_speculated(named[start:end], named[end:]), *[stmt] * (not joins)
            start, has_stored = end + (not joins), False
        has_stored |= isinstance(stmt, ir.Store)
    return *out, *_speculated(named[start:], [])


def _speculated(run: list[ir.Stmt], rest: list[ir.Stmt]) -> ir.Body:
    """The run's stores wait for its end."""
    own, routines = walk.defined_in(run), _routines(run)
    # Maths functions are long enough to hide their own waits, and would only need more registers.
    if sum(not own.isdisjoint(e.free) for e in routines) < tuning.LEAST_SPECULATED or any(
        e.op in ops.MATH for e in routines
    ):
        return tuple(run)
    stores, work = [s for s in run if isinstance(s, ir.Store)], tuple(s for s in run if not isinstance(s, ir.Store))
    results = tuple(ordered(own & walk.free_vars(stores + rest)))
    return Speculation(as_body(work, results), results), *stores


def _routines(body: list[ir.Stmt]) -> list[Op]:
    return [expr for expr in walk.operations(body) if expr.type.is_float and is_costly(expr)]


def _with_values_named(stmt: ir.Stmt) -> Iterator[ir.Stmt]:
    ahead: list[ir.Stmt] = []

    def named(value: Expr) -> Expr:
        return bind(ahead, "value", value) if value.type.is_float else value

    if isinstance(stmt, ir.Store) and _routines([stmt]):
        stmt = replace(stmt, value=named(stmt.value))
    elif isinstance(stmt, ir.Assign) and _routines([stmt]):
        stmt = replace(stmt, values=tuple(map(named, stmt.values)))
    yield from (*ahead, stmt)


def _may_join(stmt: ir.Stmt) -> bool:
    """Only floats may be tested, and none may become an integer, so addresses are the same whatever the tests find."""
    match stmt:
        case ir.Store():
            return True
        case ir.Let(var, _) if var.type.is_float or var.type is Type.BOOL:
            return True
        case ir.Let() | ir.Load():
            return not any(var.type.is_float or var.type is Type.BOOL for var in walk.free_vars([stmt]))
        case ir.If(condition, (Record(), *_), (), ()):
            return all(var.type.is_float for var in condition.free)
    return False

"""Computes periodic subscripts such as `(i + 1) % n` with a comparison in place of a division."""

from collections.abc import Iterator
from functools import partial

from offload.analysis import flow
from offload.analysis import inequalities as iq
from offload.analysis.facts import Facts
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.expr import Expr, Op
from offload.ir.report import Report
from offload.ir.types import Type
from offload.passes.editing import map_program, updated
from offload.passes.folding import is_low_mask


def avoid_divisions(program: ir.Program, report: Report) -> ir.Program:
    """Follows `parallelise`, which can tell that `(i + 1) % n` never repeats."""
    return map_program(program, partial(_body, Facts.of(program)))


def _body(facts: Facts, body: ir.Body) -> Iterator[ir.Stmt]:
    for stmt, known in flow.along(facts, body):
        if isinstance(stmt, ir.Load | ir.Store | ir.Update):
            selects = {e: new for e in walk.subexpressions(*stmt.index) if (new := _wrapped_once(e, known))}
            yield updated(stmt, index=tuple(map(walk.Substitution(selects), stmt.index))) if selects else stmt
        else:
            yield flow.map_bodies(known, stmt, _body)


def _wrapped_once(expr: Expr, facts: Facts) -> Expr | None:
    match expr:
        case Op("mod", (a, b)) if expr.type is Type.I64 and not is_low_mask(ops.sub(b, 1)):
            if all(map(facts.holds, iq.between_multiples(a, b, 0, 2))):
                return ops.select(ops.lt(a, b), a, poly.sub(a, b))
            if all(map(facts.holds, iq.between_multiples(a, b, -1, 1))):
                return ops.select(ops.lt(a, 0), poly.add(a, b), a)
    return None

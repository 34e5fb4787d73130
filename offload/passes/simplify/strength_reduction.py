"""Strength reduction of integer division.

    a[(i + 1) % n], k // 8, k % 8      ->      a[i + 1 if i + 1 < n else i + 1 - n], k >> 3, k & 7

The comparison is legal where facts prove that the value wraps at most once.
"""

from collections.abc import Iterator
from functools import partial

from offload.analysis.integers import flow
from offload.analysis.integers import inequalities as iq
from offload.analysis.integers.facts import Facts
from offload.analysis.joins import all_statements
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import map_program, updated
from offload.ir.expr import Expr, Op
from offload.ir.report import Report
from offload.ir.types import Type
from offload.passes.simplify.folding import is_low_mask


def strength_reduction(program: ir.Program, report: Report) -> ir.Program:
    """Follows `parallelise`, which can tell that `(i + 1) % n` never repeats."""
    divisions = [e for e in walk.operations(all_statements(program)) if e.op in ("mod", "floordiv")]
    if any(division.op == "mod" for division in divisions):
        program = map_program(program, partial(_body, Facts.of(program)))
    bitwise = {division: new for division in divisions if (new := _by_bits(division))}
    return map_program(program, lambda body: walk.substitute_body(body, bitwise)) if bitwise else program


def _by_bits(division: Op) -> Expr | None:
    """Compilers downstream see this only where the dividend is not negative."""
    a, b = division.args
    if a.low >= 0 or b.low < 2 or not is_low_mask(mask := ops.sub(b, 1)):
        return None
    return ops.apply("and", a, mask) if division.op == "mod" else ops.apply("shr", a, mask.low.bit_length())


def _body(facts: Facts, body: ir.Body) -> Iterator[ir.Stmt]:
    for stmt, known in flow.along(facts, body):
        if isinstance(stmt, ir.Access):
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

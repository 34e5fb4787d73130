"""Subscripts without the edge cases of slicing: negative bounds, and bounds so large that they are clamped."""

from dataclasses import replace

from offload.analysis.dependence.accesses import Access, Accesses, Range
from offload.analysis.integers import inequalities as iq
from offload.analysis.integers.bounds import as_condition
from offload.analysis.integers.facts import Facts
from offload.ir import ops, walk
from offload.ir.expr import Const, Expr, Op, Poly
from offload.ir.types import MAX_LENGTH


def has_edge_cases(access: Access) -> bool:
    """Whether it is a slice that moves by a run-time step. Any other is cheap to solve as it stands."""
    ranges = access.context.ranges
    bounds = [bound for span in ranges[1:] for bound in (span.start, span.stop)]
    if not any(map(_usual, walk.subexpressions(*bounds))):
        return False
    terms = (
        term
        for part in walk.subexpressions(*bounds, *(access.index or ()))
        if isinstance(part, Poly)
        for term in part.terms
    )
    return any(len(monomial) > 1 and span.index in monomial for monomial, _ in terms for span in ranges)


def without_edge_cases(accesses: Accesses, access: Access, typical: Facts) -> tuple[Access, list[Expr]]:
    """A simpler access, and the guards under which it is the same. `typical` inputs must be able to meet them."""
    ranges = access.context.ranges
    simpler, guards = walk.Substitution(), []
    for part in walk.subexpressions(
        *(access.index or ()), *(x for span in ranges[1:] for x in (span.start, span.stop))
    ):
        # A negative bound that no index enters is common enough, and costs no cases.
        is_plain = isinstance(part, Op) and part.op == "select" and accesses.is_fixed(part)
        if not is_plain and (usual := _usual(simpler(part))):
            value, goals = usual
            found = [_guard(accesses, ranges, typical, goal) for goal in goals]
            if ops.FALSE not in found:
                simpler.mapping[part] = value
                guards += found
    inner = (Range(span.index, simpler(span.start), simpler(span.stop)) for span in ranges[1:])
    context = replace(access.context, ranges=(ranges[0], *inner))
    return replace(access, index=walk.map_parts(access.index, simpler), context=context), guards


def _usual(value: Expr) -> tuple[Expr, list[iq.Inequality]] | None:
    """What the value nearly always is, and the inequalities under which it is."""
    match value:
        case Op("select", (Op("likely", (test,)), usual, _)) if goals := iq.inequalities(test):
            return usual, goals
        case Op("min" | "max" as op, (usual, Const() as limit)) if abs(limit.value) >= MAX_LENGTH and iq.is_integer(
            value
        ):
            return usual, [iq.at_most(usual, limit) if op == "min" else iq.at_most(limit, usual)]
    return None


def _guard(accesses: Accesses, ranges: tuple[Range, ...], typical: Facts, goal: iq.Inequality) -> Expr:
    """An inequality that is linear in each index holds throughout the ranges if it does at their ends."""
    goals = [goal]
    for span in reversed(ranges):
        if any(monomial.count(span.index) > 1 for part in goals for monomial in part):
            return ops.FALSE
        ends = iq.terms(span.start), iq.shifted(iq.terms(span.stop), -1)
        moving = [part for part in goals if any(span.index in monomial for monomial in part)]
        goals = [part for part in goals if part not in moving]
        goals += (iq.replaced(part, span.index, end) for part in moving for end in ends)
    for part in goals:
        if not accesses.is_fixed(*(atom for monomial in part for atom in monomial)) or typical.holds(iq.opposite(part)):
            return ops.FALSE
    return ops.and_(*map(as_condition, goals))

"""Delinearisation: reads `2 * n * i + n * k + j` as the digits (i, k, j) of a number with the radices (2, n)."""

from collections.abc import Callable
from typing import Any

from offload.analysis.dependence.accesses import Access, Around
from offload.analysis.dependence.overlap import Varies, comparable
from offload.analysis.integers import inequalities as iq
from offload.analysis.integers.facts import Facts
from offload.ir import nodes as ir
from offload.ir import ops, poly
from offload.ir.expr import Expr, Monomial

# Gives an integer the spelling that the simplifier gives it under some facts.
Fold = Callable[[Expr, Facts], Expr]


def divided(value: Expr, divisor: Expr) -> tuple[Expr, Expr]:
    """Long division of polynomials: `value` is `quotient * divisor + remainder`, whatever their variables hold."""

    def order(monomial: Monomial) -> tuple[int, list[Any]]:
        return len(monomial), [atom.key for atom in monomial]

    rest, below, quotient = poly.terms(value), poly.terms(divisor), dict[Monomial, int]()
    lead = max(below, key=order, default=None)
    while lead is not None:
        parts = ((iq.quotient(monomial, lead), c // below[lead]) for monomial, c in rest.items() if not c % below[lead])
        if not (step := {monomial: c for monomial, c in parts if monomial is not None}):
            break
        quotient, rest = poly.plus(quotient, step), poly.plus(rest, poly.times(step, below), -1)
    fits = poly.representable(quotient) and poly.representable(rest)
    return (poly.build(quotient), poly.build(rest)) if fits else (ops.ZERO, value)


def is_below(digit: Expr, radix: Expr, around: Around, facts: Facts, fold: Fold) -> bool:
    """Whether `0 <= digit < radix` inside these loops. Each index that only adds to it is taken at its last value."""
    most = digit
    for loop in reversed(around):
        if isinstance(loop, ir.For) and loop.index in most.args + (most,):
            step, rest = map(poly.build, iq.split(poly.terms(most), loop.index))
            if facts.holds(iq.terms(step)):
                most = poly.add(rest, poly.mul(step, poly.sub(fold(loop.stop, facts), 1)))
    return facts.holds(iq.terms(digit)) and facts.holds(iq.at_most(most, fold(radix, facts), 1))


def share_a_digit(a: Access, b: Access, loop: ir.For, varies: Varies, facts: Facts, fold: Fold) -> bool:
    """Whether the loop's index is the same digit of a subscript in both, so that they meet only within an iteration."""
    if a.index is None or b.index is None or not comparable(a.array, b.array) or loop.start is not ops.ZERO:
        return False
    facts = facts.within(loop)

    def has_digit(access: Access, others: Expr, step: Expr) -> bool:
        """Whether the other terms lie under one step, but for whole multiples of all the loop's steps."""
        inner = [stmt for stmt in access.around if isinstance(stmt, ir.For) and varies(stmt.index)][1:]
        known = facts
        for stmt in inner:
            known = known.within(stmt)
        _, lower = divided(fold(others, known), fold(poly.mul(step, loop.stop), known))
        return is_below(lower, step, tuple(inner), known, fold)

    for x, y in zip(a.index[: a.array.rank], b.index):
        (step, ours), (other, theirs) = (iq.split(poly.terms(subscript), loop.index) for subscript in (x, y))
        if step == other and step and len(x.free | y.free) > 1 and not any(map(varies, poly.build(step).free)):
            fixed = {
                m: c for m, c in ours.items() if theirs.get(m) == c and not any(map(varies, poly.build({m: 1}).free))
            }
            sides = ((a, poly.plus(ours, fixed, -1)), (b, poly.plus(theirs, fixed, -1)))
            if all(has_digit(access, poly.build(rest), poly.build(step)) for access, rest in sides):
                return True
    return False

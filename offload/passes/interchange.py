"""Reorders the loops of a nest: parallel ones outside sequential ones, and the one with unit stride innermost."""

from dataclasses import replace

from offload.analysis.dependence.verdicts import Independent, dependence
from offload.analysis.integers import flow
from offload.analysis.integers import inequalities as iq
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import poly, walk
from offload.ir.editing import map_program
from offload.ir.expr import Var
from offload.ir.report import Report

# A loop this short is better unrolled where it stands.
_SHORT = 8


def interchange(program: ir.Program, report: Report) -> ir.Program:
    """Follows `parallelise`. No element sees its operations in another order, so no result changes."""
    swapper = _Swapper(program, report)
    return map_program(program, lambda body: swapper.body(Facts.of(program), body))


class _Swapper:
    def __init__(self, program: ir.Program, report: Report) -> None:
        self._aliasing, self._report = Aliasing(program), report

    def body(self, facts: Facts, body: ir.Body) -> ir.Body:
        if not effects(body).loops:
            return body
        inner = ((flow.map_bodies(known, stmt, self.body), known) for stmt, known in flow.along(facts, body))
        return tuple(self._sunk(stmt, known) if isinstance(stmt, ir.For) else stmt for stmt, known in inner)

    def _sunk(self, outer: ir.For, facts: Facts) -> ir.For:
        """The nest with its first loop moved as far in as pays."""
        swapped = _swapped(outer)
        if swapped is None:
            return outer
        if outer.order is ir.Order.INDEPENDENT:
            if _unit_strides(outer.body, outer.index) <= max(_unit_strides(outer.body, x) for x in _levels(outer)):
                return outer
            why = "memory is read in the order in which it lies"
        elif dependence(swapped, facts, self._aliasing) == Independent():
            why = "the parallel loop starts once, not at each step"
        else:
            return outer
        text = f"the loop over `{outer.index.name}` is moved inside that over `{swapped.index.name}`, so {why}"
        self._report.note(outer.span, "mapping", text)
        (moved,) = swapped.body
        assert isinstance(moved, ir.For)
        return replace(swapped, body=(self._sunk(moved, facts.within(swapped)),))


def _is_plain(loop: ir.For) -> bool:
    """Whether it can move: it carries and shares nothing, and the user has not tuned it."""
    tuned = replace(loop.hints, name=None) != ir.Hints()
    return not (loop.carried or loop.shared or tuned or loop.stop.high - loop.start.low <= _SHORT)


def _swapped(outer: ir.For) -> ir.For | None:
    """The nest with its first two loops exchanged, if the second is independent and its range is fixed."""
    if not outer.body or not isinstance(inner := outer.body[-1], ir.For) or inner.order is not ir.Order.INDEPENDENT:
        return None
    # What stands between the two loops is repeated by the new inner one.
    between = outer.body[:-1]
    if not (_is_plain(outer) and _is_plain(inner) and all(isinstance(stmt, ir.Let | ir.Load) for stmt in between)):
        return None
    if not (inner.start.free | inner.stop.free).isdisjoint({outer.index, *walk.defined_in(between)}):
        return None
    if outer.order is ir.Order.INDEPENDENT and between:
        return None
    return replace(inner, body=(replace(outer, body=(*between, *inner.body)),))


def _levels(loop: ir.For) -> list[Var]:
    """The indices of the independent loops nested directly in this one."""
    match loop.body:
        case [*_, ir.For(order=ir.Order.INDEPENDENT) as inner]:
            return [inner.index, *_levels(inner)]
    return []


def _unit_strides(body: ir.Body, index: Var) -> int:
    """How many accesses step from one element to the next with the index; writes count twice."""
    count = 0
    for stmt in walk.statements(body):
        if isinstance(stmt, ir.Access):
            step = iq.split(poly.terms(stmt.array.position(stmt.index)), index)[0]
            if list(step) == [()] and abs(step[()]) * stmt.array.unit == stmt.array.dtype.itemsize:
                count += 1 if isinstance(stmt, ir.Load) else 2
    return count

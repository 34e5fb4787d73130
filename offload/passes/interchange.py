"""Chooses which loops to interchange: parallel ones go outside sequential ones, and a unit stride goes innermost."""

from dataclasses import replace

from offload.analysis.integers import flow
from offload.analysis.integers import inequalities as iq
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.aliasing import Aliasing
from offload.ir import nodes as ir
from offload.ir import poly, walk
from offload.ir.editing import is_independent
from offload.ir.expr import Var
from offload.ir.report import Report
from offload.transforms.interchange import interchange
from offload.transforms.nest import Illegal, Nest, nest_of

# A loop this short is better unrolled where it stands.
_SHORT = 8


def interchange_loops(program: ir.Program, report: Report) -> ir.Program:
    """Follows `parallelise`. No element sees its operations in another order, so no result changes."""
    aliasing = Aliasing(program)

    def sunk(outer: ir.For, facts: Facts) -> ir.For:
        """The nest with its first loop moved as far in as pays."""
        nest = nest_of(outer, aliasing, facts, 2, _can_move)
        if len(nest.loops) < 2:
            return outer
        why = "the parallel loop starts once, not at each step"
        if is_independent(outer):
            deep = nest_of(outer, aliasing, wanted=lambda deeper: is_independent(deeper.loops[-1]))
            own, *others = (_unit_strides(outer.body, loop.index) for loop in deep.loops)
            if nest.prologue or own <= max(others):
                return outer
            why = "memory is read in the order in which it lies"
        try:
            swapped, moved = interchange(nest).loops
        except Illegal:
            return outer
        if not is_independent(swapped):
            return outer
        text = f"the loop over `{outer.index.name}` is moved inside that over `{swapped.index.name}`, so {why}"
        report.note(outer.span, "mapping", text)
        return replace(swapped, body=(sunk(moved, facts.within(swapped)),))

    return flow.rewrite_loops(program, lambda loop, facts: (sunk(loop, facts) if isinstance(loop, ir.For) else loop,))


def _can_move(nest: Nest) -> bool:
    """The prologue will be repeated, so it must be cheap."""
    cheap = all(isinstance(stmt, ir.Let | ir.Load) for stmt in nest.prologue)
    return cheap and is_independent(nest.loops[1]) and nest.is_rectangular and all(map(_is_plain, nest.loops))


def _is_plain(loop: ir.For) -> bool:
    """Whether it is long, and the user has not tuned it."""
    tuned = replace(loop.hints, name=None) != ir.Hints()
    return not (tuned or loop.stop.high - loop.start.low <= _SHORT)


def _unit_strides(body: ir.Body, index: Var) -> int:
    """How many accesses step from one element to the next with the index; writes count twice."""
    count = 0
    for stmt in walk.statements(body):
        if isinstance(stmt, ir.Access):
            step = iq.split(poly.terms(stmt.array.position(stmt.index)), index)[0]
            if list(step) == [()] and abs(step[()]) * stmt.array.unit == stmt.array.dtype.itemsize:
                count += 1 if isinstance(stmt, ir.Load) else 2
    return count

"""What the steps of fusion share: whether two accesses can meet, and the remarks."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from offload.analysis.elements import whole_arrays
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.errors import Span
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.expr import Expr, Var, ordered
from offload.ir.report import Report
from offload.passes.fuse.survey import Access, Survey, Varies, covered_axes, tells_apart, unclamped
from offload.passes.simplify.lengths import equal_lengths

NO_TEMPORARY = "computed where it is used, with no temporary array"


class Context:
    def __init__(self, program: ir.Program, report: Report, reasons: dict[ir.Array, str]) -> None:
        self._program = program
        self.aliasing = Aliasing(program)
        # Why each temporary array could not be computed where it is used.
        self.reasons = reasons
        self.facts = Facts.of(program)
        # Gives lengths that the arguments are assumed to share one spelling.
        self.canonical = walk.Substitution(equal_lengths(program))
        self._report = report
        self._surveyed: tuple[ir.Body, Survey] | None = None
        self._noted: set[tuple[str, str]] = set()

    def of(self, body: ir.Body) -> "Context":
        """For a body that has buffers which this one does not know."""
        return Context(replace(self._program, body=body), self._report, self.reasons)

    @cached_property
    def whole_arrays(self) -> set[ir.Array]:
        return whole_arrays(self._program)

    def survey(self, body: ir.Body) -> Survey:
        """Most steps change nothing, so the last survey often still holds."""
        if self._surveyed is None or self._surveyed[0] != body:
            self._surveyed = body, Survey(body)
        return self._surveyed[1]

    def note(self, span: Span, text: str) -> None:
        """One line holds many array operations; say each thing of it once."""
        if (str(span), text) not in self._noted:
            self._noted.add((str(span), text))
            self._report.note(span, "fusion", text)

    def always_covers(self, store: Access, depth: int, survey: Survey) -> bool:
        """Whether the loops round a store, from this depth in, are sure to make it for every element of its array."""
        loops = store.around[depth:]
        inner = (*loops[1:], store.stmt)
        direct = all(survey.places[stmt].siblings is walk.bodies(loop)[0] for loop, stmt in zip(loops, inner))
        whole = covered_axes(store.array, store.index or (), loops, lambda length: self.canonical(unclamped(length)))
        return direct and whole is not None and not any(effects(loop).leaves for loop in loops)

    def never_meet(self, a: Access, b: Access, varies: Varies) -> bool:
        """Whether the two name different elements, whatever values the variables that vary have for each."""
        if not _comparable(a, b):
            return False
        assert a.index is not None and b.index is not None
        loops = [loop for loop in b.around if isinstance(loop, ir.For)]
        mentioned = (e for loop in loops for e in (loop.index, loop.start, loop.stop))
        own = {var for expr in (*b.index, *mentioned) for var in expr.free if varies(var)}
        other = walk.Substitution({var: var.fresh() for var in ordered(own)})
        pairs = [(x, other(y)) for x, y in zip(a.index, b.index) if x is not y]
        if any(_interleave(x, y) for x, y in pairs):
            return True
        facts = self.facts
        for loop in a.around:
            facts = facts.within(loop) if isinstance(loop, ir.For) else facts
        for loop in loops:
            facts = facts.assume(other(ops.le(loop.start, loop.index)), other(ops.lt(loop.index, loop.stop)))
        return any(facts.proves(ops.ne(x, y)) for x, y in pairs)


def meet_only_in_step(a: Access, b: Access, indices: Sequence[Var], varies: Varies) -> bool:
    """Whether the two can name one element only when each of these loop indices has the same value for both."""
    if not _comparable(a, b):
        return False
    assert a.index is not None and b.index is not None
    equal: list[Expr] = [x for x, y in zip(a.index, b.index) if x is y]
    return all(any(tells_apart(subscript, index, varies) for subscript in equal) for index in indices)


def _interleave(x: Expr, y: Expr) -> bool:
    """Whether two subscripts step past each other, as `2 * i` and `2 * j + 1` do."""
    difference = poly.plus(poly.terms(x), poly.terms(y), -1)
    gap, step = difference.pop((), 0), math.gcd(*difference.values())
    return gap % step != 0 if step else gap != 0


def _comparable(a: Access, b: Access) -> bool:
    known = a.index is not None and b.index is not None
    return known and a.array.geometry == b.array.geometry and not a.array.overlaps_itself

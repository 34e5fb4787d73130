"""What the steps of fusion share: the analyses of the program, and the remarks."""

from dataclasses import replace
from functools import cached_property

from offload.analysis.dependence.survey import Survey
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.elements import whole_arrays
from offload.errors import Span
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.expr import Expr
from offload.ir.report import Report
from offload.passes.simplify.folding import Folder
from offload.passes.simplify.lengths import equal_lengths

NO_TEMPORARY = "computed where it is used, with no temporary array"

Edits = dict[ir.Stmt, ir.Body]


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

    @cached_property
    def _folder(self) -> Folder:
        return Folder(self._program)

    def fold(self, value: Expr, facts: Facts) -> Expr:
        """As the simplifier spells it in a subscript. Shapes, and the loops over them, keep their first spelling."""
        while (folded := self._folder.fold(self.canonical(value), facts)) is not value:
            value = folded
        return value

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


def edited(body: ir.Body, edits: Edits, before: Edits | None = None) -> ir.Body:
    """With statements replaced at any depth, and others put `before` some."""
    result: list[ir.Stmt] = []
    for stmt in body if edits else ():
        result += before.get(stmt, ()) if before else ()
        result += edits[stmt] if stmt in edits else [walk.map_bodies(stmt, lambda inner: edited(inner, edits, before))]
    return tuple(result) if edits else body

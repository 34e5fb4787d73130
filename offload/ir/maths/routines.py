"""The form in which targets get a maths function: straight-line code, and other code for the inputs that it misses."""

from collections.abc import Callable
from dataclasses import replace

from offload.ir.expr import Expr, Var
from offload.ir.maths.terms import Term
from offload.records import record


@record
class Cases:
    """`value`, unless a condition holds. Then the last such decides, by its formula on the same arguments.

    A `shortcut` is a condition, and a cheaper way to the very same bits where that holds.
    """

    value: Term
    exceptions: tuple[tuple[Term, "Formula"], ...] = ()
    shortcut: tuple[Term, Term] | None = None

    def unless(self, condition: Term, formula: "Formula") -> "Cases":
        return replace(self, exceptions=(*self.exceptions, (condition, formula)))


Formula = Callable[..., Term | Cases]


@record
class Routine:
    """A formula for one type. An exception is rare, so it belongs out of line, behind a branch that lanes skip."""

    name: str
    parameters: tuple[Var, ...]
    value: Expr
    exceptions: tuple[tuple[Expr, "Routine"], ...]
    shortcut: tuple[Expr, Expr] | None

    @property
    def results(self) -> tuple[Expr, ...]:
        """What it computes where it takes no shortcut."""
        return self.value, *(condition for condition, _ in self.exceptions)


def trace(name: str, formula: Formula, parameters: tuple[Var, ...]) -> Routine:
    result = formula(*map(Term, parameters))
    cases = result if isinstance(result, Cases) else Cases(result)
    exceptions = tuple(
        (condition.expr, trace(f"{name}_rare{number}", other, parameters))
        for number, (condition, other) in enumerate(cases.exceptions)
    )
    shortcut = (cases.shortcut[0].expr, cases.shortcut[1].expr) if cases.shortcut else None
    return Routine(name, parameters, cases.value.expr, exceptions, shortcut)

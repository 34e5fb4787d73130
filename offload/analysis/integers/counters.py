"""How integers that go round loops can move."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from offload.analysis import joins
from offload.analysis.integers import inequalities as iq
from offload.ir import nodes as ir
from offload.ir import poly, walk
from offload.ir.expr import Expr, Op, Poly, Var
from offload.ir.types import Type


@dataclass
class Movement:
    """Each value is one of `origins`, plus any number of steps from `down` (at most 0) to `up` (at least 0)."""

    origins: list[Expr] = field(default_factory=list)
    down: int = 0
    up: int = 0
    wraps: bool = False  # whether some step is taken with no check for overflow


def movement(
    values: Sequence[Expr], inputs: Mapping[Var, Sequence[Expr]], follows: Callable[[Var], bool] = lambda var: True
) -> Movement:
    """Trace int64 values back through steps and choices, and through the variables in `inputs` that it `follows`."""
    found = Movement()
    seen, pending = set(values), list(dict.fromkeys(values))
    while pending:
        value = pending.pop()
        sources: Sequence[Expr] = ()
        match value:
            case Var() if value in inputs and follows(value):
                sources = inputs[value]
            case Op("select" | "min" | "max", args):
                sources = args[-2:]
            case Poly(terms):
                sources = _step(dict(terms), inputs, found)
            case Op("add" | "sub" as op, args):
                sources = _step(iq.unwrapped(op, args), inputs, found)
                found.wraps |= bool(sources)
        if not sources:
            found.origins.append(value)
        pending += (source for source in dict.fromkeys(sources) if source not in seen)
        seen.update(sources)
    return found


def _step(terms: iq.Inequality, inputs: Mapping[Var, Sequence[Expr]], found: Movement) -> list[Expr]:
    """The one variable to which the polynomial adds a step, if it has that form."""
    moving = [m for m in terms if any(atom.high - atom.low > Type.U32.high and _follows(atom, inputs) for atom in m)]
    if len(moving) != 1 or len(moving[0]) != 1 or terms[moving[0]] != 1:
        return []
    low, high = poly.bounds(poly.plus(terms, {moving[0]: 1}, -1))
    found.down, found.up = min(found.down, low), max(found.up, high)
    return [moving[0][0]]


def _follows(atom: Expr, inputs: Mapping[Var, Sequence[Expr]]) -> bool:
    return any(var in inputs for var in atom.free)


def monotonic(loop: ir.For | ir.Loop) -> list[iq.Inequality]:
    """That each carried variable which moves one way stays on that side of its initial value."""
    counters = [(var, start) for var, start in zip(loop.carried, loop.initial) if var.type is Type.I64]
    if not counters:
        return []
    inputs = joins.inputs(walk.statements(loop.body))
    found = []
    for var, start in counters:
        moves = movement(inputs.get(var, ()), inputs, lambda other: other not in loop.carried)
        if moves.origins == [var] and not moves.wraps:
            found += [iq.at_most(start, var)] * (moves.down == 0) + [iq.at_most(var, start)] * (moves.up == 0)
    return found

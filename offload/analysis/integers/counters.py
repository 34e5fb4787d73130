"""How integers that go round loops can move."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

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
    values: Sequence[Expr],
    inputs: Mapping[Var, Sequence[Expr]],
    follows: Callable[[Var], bool] = lambda var: True,
    sides: Callable[[Op], Sequence[Expr]] = lambda choice: choice.args[-2:],
) -> Movement:
    """Trace int64 values back through steps, the `sides` of choices, and variables in `inputs` that it `follows`."""
    found = Movement()
    seen, pending = set(values), list(dict.fromkeys(values))
    while pending:
        value = pending.pop()
        sources: Sequence[Expr] = ()
        match value:
            case Var() if value in inputs and follows(value):
                sources = inputs[value]
            case Op("select" | "min" | "max"):
                sources = sides(value)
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
        for op, fact in ("max", iq.at_most(start, var)), ("min", iq.at_most(var, start)):
            moves = movement(inputs.get(var, ()), inputs, lambda v: v not in loop.carried, partial(_bounding, op, var))
            if moves.origins == [var] and not moves.wraps and not (moves.up if op == "min" else moves.down):
                found.append(fact)
    return found


def _bounding(op: str, var: Var, choice: Op) -> Sequence[Expr]:
    """One side is enough to bound a `min` from above, or a `max` from below."""
    own = [side for side in choice.args if var in side.free] if choice.op == op else []
    return [var] if var in own else own or choice.args[-2:]

"""What is known about integers at one place in a program, and what follows from it.

To prove `goal >= 0`, the prover cancels one of its monomials against a known inequality, or tries each value of a
`min`, `max` or `select`, until static bounds settle what is left. Its effort is bounded, so False means "not proven".
`offload.analysis.integers.bounds` takes the same steps to find symbolic bounds.
"""

import itertools
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import TypeVar

from offload.analysis.integers import inequalities as iq
from offload.analysis.integers.inequalities import Inequality
from offload.ir import nodes as ir
from offload.ir import ops, poly
from offload.ir.expr import Const, Expr, Monomial, Op, Var
from offload.ir.types import MAX_LENGTH, Type

_MOST_STEPS = 80
_SIGN_STEPS = 12
_LONGEST_CHAIN = 10
# Past these, facts go from the middle: the oldest say what things are, and the newest are about the code at hand.
_FACTS_PER_ATOM = 12
_MOST_FACTS = 256

K = TypeVar("K")
V = TypeVar("V")
Cases = list[tuple["Facts", Inequality]]


class Effort:
    """The budget of one question, shared by all that it asks on the way."""

    def __init__(self, steps: int = _MOST_STEPS) -> None:
        self.steps = steps
        self.tried: dict[object, int] = {}

    def spend(self) -> bool:
        self.steps -= 1
        return self.steps >= 0


class Facts:
    """Immutable: `assume` and `within` give new ones. `Facts()` knows only static bounds."""

    def __init__(self) -> None:
        self._conditions: dict[Expr, None] = {}
        # The least constant known to go with each direction.
        self._constants: dict[object, int] = {}
        # Inequalities by each atom that they hold, newest first.
        self._by_atom: dict[Expr, tuple[Inequality, ...]] = {}
        # What would follow from conditions that are not known to hold.
        self._consequences: dict[Expr, Expr] = {}
        self._forget_questions()

    def _forget_questions(self) -> None:
        # One pass after another walks the same program, so each finds the same objects, with their answers.
        self._successors: dict[object, Facts] = {}
        self._answers: dict[object, bool] = {}
        self._signs: dict[Expr, int] = {}

    @staticmethod
    def of(program: ir.Program) -> "Facts":
        return _initial(program.scalars, program.arrays, program.assumptions)

    def assume(self, *conditions: Expr) -> "Facts":
        facts = self
        for condition in conditions:
            facts = facts._assume(condition, _MOST_STEPS)
        return facts

    def within(self, loop: ir.For) -> "Facts":
        """The facts at the top of the loop's body."""
        start, index, stop = loop.start, loop.index, loop.stop
        return self.given(iq.at_most(start, stop, 1), iq.at_most(start, index), iq.at_most(index, stop, 1))

    def given(self, *inequalities: Inequality) -> "Facts":
        """Like `assume`, for polynomials whose values need not fit 64 bits."""
        return self._given_all(inequalities, _MOST_STEPS)

    def implying(self, premise: Expr, consequence: Expr) -> "Facts":
        """Facts that will assume the consequence along with the premise."""
        if (premise, consequence) not in self._successors:
            facts = self._successors[premise, consequence] = self._successor()
            facts._consequences = _extended(self._consequences, {premise: consequence})
        return self._successors[premise, consequence]

    def reconsidered(self) -> "Facts":
        """With the other side of each known `or` whose one side is now false, as a hoisted check's is in its loop."""
        facts = self
        for condition in self._conditions:
            if isinstance(condition, Op) and condition.op == "or":
                facts = facts._with_parts_of(condition, _MOST_STEPS)
        return facts

    def proves(self, condition: Expr) -> bool:
        if isinstance(condition, Const):
            return bool(condition.value)
        if condition not in self._answers:
            self._answers[condition] = self._proves(condition, Effort())
        return self._answers[condition]

    def knows(self, condition: Expr) -> bool:
        """Whether this very condition was assumed."""
        return iq.plain(condition) in self._conditions

    def decides(self, condition: Expr) -> bool | None:
        """The condition's value, if that is known."""
        return True if self.proves(condition) else False if self.proves(ops.not_(condition)) else None

    def holds(self, inequality: Inequality) -> bool:
        """Like `proves`, for a polynomial whose value need not fit 64 bits."""
        key = frozenset(inequality.items())
        if key not in self._answers:
            self._answers[key] = self._holds(inequality, Effort())
        return self._answers[key]

    def _successor(self) -> "Facts":
        facts = object.__new__(Facts)
        vars(facts).update(vars(self))
        facts._forget_questions()
        return facts

    def _given_all(self, inequalities: Iterable[Inequality], steps: int) -> "Facts":
        facts = self
        for inequality in inequalities:
            key = frozenset(inequality.items()), steps
            if key not in facts._successors:
                facts._successors[key] = facts._given(iq.tightened(inequality), steps)
            facts = facts._successors[key]
        return facts

    def _given(self, inequality: Inequality, steps: int) -> "Facts":
        direction, constant = iq.direction(inequality), inequality.get((), 0)
        known = self._constants.get(direction)
        if (known is not None and known <= constant) or poly.bounds(inequality)[0] >= 0:
            return self
        by_atom = {}
        for atom in dict.fromkeys(atom for monomial in inequality for atom in monomial):
            older = self._by_atom.get(atom, ())
            if known is not None:
                older = tuple(other for other in older if iq.direction(other) != direction)
            if len(older) >= _FACTS_PER_ATOM:
                older = older[: _FACTS_PER_ATOM // 2] + older[_FACTS_PER_ATOM // 2 + 1 :]
            by_atom[atom] = (inequality, *older)
        facts = self._successor()
        facts._constants = _extended(self._constants, {direction: constant})
        facts._by_atom = _extended(self._by_atom, by_atom)
        return facts._given_all(facts._opened(inequality, Effort(steps // 4)), steps)

    def _opened(self, inequality: Inequality, effort: Effort) -> list[Inequality]:
        """What it says of the operands of a `min` or `max`: `0 <= i < max(n - 2, 0)` gives `i < n - 2`."""
        factors = {atom for monomial in inequality if len(monomial) > 1 for atom in monomial}
        for monomial, coefficient in inequality.items():
            match monomial:
                case [atom] if atom in factors:
                    continue
                case [Op("min" | "max" as op, args) as atom] if (op == "max") == (coefficient > 0):
                    sides = [iq.replaced(inequality, atom, iq.terms(arg)) for arg in args]
                    for side, other in (sides, sides[::-1]):
                        if self._holds(iq.opposite(other), effort):
                            return [side]
                case [Op("min" | "max", args) as atom]:
                    return [iq.replaced(inequality, atom, iq.terms(arg)) for arg in args]
        return []

    def _assume(self, condition: Expr, steps: int) -> "Facts":
        """`steps` bounds the proofs that draw out what it means. The cases within a proof get none of their own."""
        condition = iq.plain(condition)
        if condition is ops.TRUE or condition in self._conditions:
            return self
        if (condition, steps) not in self._successors:
            facts = self._successor()
            facts._conditions = _extended(self._conditions, {condition: None})
            facts = facts._assume(self._consequences.get(condition, ops.TRUE), steps)
            self._successors[condition, steps] = facts._with_parts_of(condition, steps)
        return self._successors[condition, steps]

    def _with_parts_of(self, condition: Expr, steps: int) -> "Facts":
        match condition:
            case Op("and", (a, b)):
                return self._assume(a, steps)._assume(b, steps)
            case Op("or", (a, b)):
                for one, other in ((a, b), (b, a)):
                    if self._proves(ops.not_(one), Effort(steps // 4)):
                        return self._assume(other, steps)
            case Op("ne", (a, b)) if iq.is_integer(a) and iq.is_integer(b):
                for low, high in ((a, b), (b, a)):
                    if self._holds(iq.at_most(low, high), Effort(steps // 4)):
                        return self._given_all([iq.at_most(low, high, 1)], steps)
            case Op(op) if op in ops.FITS:
                return self  # Such wide bounds prove nothing else, and would crowd out facts that do.
        return self._given_all(iq.inequalities(condition) or (), steps)

    def _proves(self, condition: Expr, effort: Effort) -> bool:
        condition = iq.plain(condition)
        if condition is ops.TRUE or condition in self._conditions:
            return True
        if condition in self._answers:
            return self._answers[condition]
        match condition:
            case Op("and", (a, b)):
                return effort.spend() and self._proves(a, effort) and self._proves(b, effort)
            case Op("or", (a, b)):
                return effort.spend() and (self._proves(a, effort) or self._implies(ops.not_(a), b, effort))
            case Op("select", (test, a, b)):
                return effort.spend() and self._implies(test, a, effort) and self._implies(ops.not_(test), b, effort)
            case Op("ne", (a, b)) if iq.is_integer(a) and iq.is_integer(b):
                return self._holds(iq.at_most(a, b, 1), effort) or self._holds(iq.at_most(b, a, 1), effort)
        goals = iq.inequalities(condition)
        return goals is not None and all(self._holds(goal, effort) for goal in goals)

    def _implies(self, premise: Expr, conclusion: Expr, effort: Effort) -> bool:
        return self._assume(premise, 0)._proves(conclusion, effort)

    def _holds(self, goal: Inequality, effort: Effort, chain: int = 0) -> bool:
        goal = iq.tightened(goal)
        effort.spend()
        low, high = poly.bounds(goal)
        if low >= 0 or high < 0:
            return low >= 0
        direction, constant = iq.direction(goal), goal.get((), 0)
        if self._constants.get(direction, constant + 1) <= constant:
            return True
        attempt = self, direction
        is_hopeless = effort.tried.get(attempt, constant - 1) >= constant or _is_far_off(goal)
        if is_hopeless or chain == _LONGEST_CHAIN or effort.steps <= 0:
            return False
        effort.tried[attempt] = constant
        monomial = min(filter(None, goal), key=self.difficulty)
        atoms = list(dict.fromkeys(monomial))
        for cases in itertools.chain(
            self.steps(goal, monomial, atoms, effort), self.static_steps(goal, monomial, atoms)
        ):
            if effort.steps <= 0:
                break
            if all(facts._holds(part, effort, chain + 1) for facts, part in cases):
                effort.tried.pop(attempt, None)
                return True
        return False

    def difficulty(self, monomial: Monomial) -> tuple[int, int, int]:
        """Least for the monomial to remove first: one that hides others, else the one with the fewest ways."""
        return -max(a.depth for a in monomial), -len(monomial), sum(len(self._by_atom.get(a, ())) for a in monomial)

    def age(self, monomial: Monomial) -> int:
        """Greater for monomials whose atoms were first heard of later, as those of inner loops are."""
        order = list(self._by_atom)
        return max(order.index(atom) if atom in self._by_atom else len(order) for atom in monomial)

    def steps(self, goal: Inequality, monomial: Monomial, atoms: list[Expr], effort: Effort) -> Iterator[Cases]:
        """Ways to remove a monomial by what is known of some of its atoms.

        The goal holds if, for any one way, all its cases do.
        """
        for atom in atoms:
            if isinstance(atom, Op):
                yield from self._by_definition(goal, monomial, atom, effort)
        known = {id(fact): fact for atom in atoms for fact in self._by_atom.get(atom, ())}
        ways = [cases for fact in known.values() for cases in self._cancel(goal, monomial, fact)]
        yield from sorted(ways, key=_length)

    def static_steps(self, goal: Inequality, monomial: Monomial, atoms: list[Expr]) -> Iterator[Cases]:
        """The further ways that static bounds give."""
        for atom in atoms:
            yield from self._cancel(goal, monomial, iq.shifted({(atom,): 1}, -atom.low))
            yield from self._cancel(goal, monomial, iq.shifted({(atom,): -1}, atom.high))
        if len(monomial) > 1:
            yield [(self, iq.shifted(_without(goal, monomial), _least(monomial, goal[monomial])))]

    def _cancel(self, goal: Inequality, monomial: Monomial, fact: Inequality) -> Iterator[Cases]:
        """Take from the goal a non-negative multiple of the fact that has the same term."""
        for divisor, coefficient in fact.items():
            rest = iq.quotient(monomial, divisor) if divisor else None
            if rest is not None and self._sign(rest) * coefficient * goal[monomial] > 0:
                multiple = poly.times(fact, {rest: goal[monomial] if coefficient > 0 else -goal[monomial]})
                # On integers, `goal >= 0` follows from `scale * goal > -scale`.
                scale = abs(coefficient)
                scaled = goal if scale == 1 else iq.shifted(poly.plus({}, goal, scale), scale - 1)
                yield [(self, poly.plus(scaled, multiple, -1))]

    def _sign(self, monomial: Monomial) -> int:
        """1 if the product is never negative, -1 if it is never positive, else 0."""
        sign = 1
        for atom in monomial:
            if atom.low < 0:
                if atom not in self._signs:
                    self._signs[atom] = 0
                    self._signs[atom] = next((s for s in (1, -1) if self._holds({(atom,): s}, Effort(_SIGN_STEPS))), 0)
                sign *= self._signs[atom]
        return sign

    def _by_definition(self, goal: Inequality, monomial: Monomial, atom: Op, effort: Effort) -> Iterator[Cases]:
        """The steps that follow from what the atom computes."""
        inner = atom.args[0]
        op = inner if atom.op == "cast" and isinstance(inner, Op) and iq.is_integer(inner) else atom
        if op.op == "select":
            sides = zip((op.args[0], ops.not_(op.args[0])), op.args[1:])
            yield [
                (self._assume(test, 0), iq.replaced(goal, atom, iq.terms(value)))
                for test, value in sides
                if not self._proves(ops.not_(test), effort)
            ]
        elif all(map(iq.is_integer, op.args)):
            limits = self._limits(atom, op, effort)
            cancelled = [cases for fact in limits for cases in self._cancel(goal, monomial, fact)]
            yield from cancelled
            if not cancelled and (values := self._values(op, effort)):
                yield [(self, iq.replaced(goal, atom, value)) for value in values]
            if len(monomial) == 1 and (divisor := self._divisor(op, effort)):
                yield [(self, _multiplied_out(goal, atom, iq.terms(op.args[0]), divisor))]

    def _limits(self, atom: Op, op: Op, effort: Effort) -> list[Inequality]:
        """Inequalities that bound the result of an operation by its operands."""
        a, b = op.args[0], op.args[-1]
        match op.op:
            case "min":
                return [iq.at_most(atom, a), iq.at_most(atom, b)]
            case "max":
                return [iq.at_most(a, atom), iq.at_most(b, atom)]
            case "mod" if self._holds(iq.shifted(iq.terms(b), -1), effort):
                shrinks = [iq.at_most(atom, a)] if self._holds(iq.terms(a), effort) else []
                return [iq.terms(atom), iq.at_most(atom, b, 1), *shrinks]
            case "and":
                masks = [mask for mask in op.args if self._holds(iq.terms(mask), effort)]
                return [iq.terms(atom), *(iq.at_most(atom, mask) for mask in masks)] if masks else []
            case "abs" if self._holds(iq.shifted(iq.terms(a), op.type.high), effort):
                return [iq.terms(atom), iq.at_most(a, atom), poly.plus(iq.terms(atom), iq.terms(a))]
        if divisor := self._divisor(op, effort):
            remainder = poly.plus(iq.terms(a), poly.times(divisor, iq.terms(atom)), -1)
            if len(divisor) == 1 and () in divisor:
                return [remainder, iq.shifted(poly.plus(divisor, remainder, -1), -1)]
            return [remainder, *([iq.terms(atom), iq.at_most(atom, a)] if self._holds(iq.terms(a), effort) else [])]
        return []

    def _values(self, op: Op, effort: Effort) -> list[Inequality]:
        """Polynomials of which the operation's result is always one."""
        match op.op, op.args:
            case "min" | "max", _:
                return [iq.terms(arg) for arg in op.args]
            case "add" | "sub" | "mul" | "neg", _:
                values = [iq.unwrapped(op.op, op.args)]
            case "abs", _:
                values = [iq.terms(op.args[0]), iq.unwrapped("neg", op.args)]
            case "shl", (a, Const(count)) if 0 <= count < op.type.bits:
                values = [poly.plus({}, iq.terms(a), 1 << int(count))]
            case "cast", (a,) if op.type is not Type.I64:
                values = [iq.terms(a)]
            case _:
                return []
        fits = all(self._holds(limit, effort) for value in values for limit in iq.within(value, op.type))
        return values if fits else []

    def _divisor(self, op: Op, effort: Effort) -> Inequality | None:
        """The positive number by which the operation divides, if it does."""
        match op:
            case Op("shr", (_, Const(count))) if 0 <= count < op.type.bits:
                return {(): 1 << int(count)}
            case Op("floordiv", (_, b)) if self._holds(iq.shifted(iq.terms(b), -1), effort):
                return iq.terms(b)
        return None


@lru_cache(maxsize=2)
def _initial(scalars: tuple[Var, ...], arrays: tuple[ir.Array, ...], assumptions: tuple[Expr, ...]) -> Facts:
    """`scalars` only tell programs apart, so that each has its own memory of answers."""
    sizes = (array.size for array in arrays if len(array.shape) > 1)
    return Facts().given(*(poly.plus({(): MAX_LENGTH}, poly.terms(size), -1) for size in sizes)).assume(*assumptions)


def _extended(known: dict[K, V], more: dict[K, V]) -> dict[K, V]:
    if len(known) >= _MOST_FACTS:
        items = list(known.items())
        known = dict(items[: _MOST_FACTS // 4] + items[_MOST_FACTS // 2 :])
    return known | more


def _length(cases: Cases) -> int:
    return sum(len(monomial) for _, goal in cases for monomial in goal)


def _is_far_off(goal: Inequality) -> bool:
    """Whether it has taken on the limit of a wide type, with no room for that in its constant."""
    return goal.get((), 0) < Type.I32.high // 2 < max(map(abs, goal.values()))


def _without(goal: Inequality, monomial: Monomial) -> Inequality:
    return {other: c for other, c in goal.items() if other != monomial}


def _least(monomial: Monomial, coefficient: int) -> int:
    is_square = all(monomial.count(atom) % 2 == 0 for atom in monomial)
    return 0 if is_square and coefficient > 0 else poly.bounds({monomial: coefficient})[0]


def _multiplied_out(goal: Inequality, atom: Expr, dividend: Inequality, divisor: Inequality) -> Inequality:
    """`divisor * goal > -divisor`, with the worst value for `divisor * atom`, where atom is the quotient."""
    coefficient, slack = goal[atom,], iq.shifted(divisor, -1)
    worst = poly.plus(dividend, slack, -1) if coefficient > 0 else dividend
    return poly.plus(poly.plus(poly.times(_without(goal, (atom,)), divisor), slack), worst, coefficient)

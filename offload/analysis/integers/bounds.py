"""Bounds and conditions that do not mention some variables, such as the indices of a nest."""

from collections.abc import Callable, Set
from functools import reduce

from offload.analysis.integers import inequalities as iq
from offload.analysis.integers.facts import Effort, Facts
from offload.analysis.integers.inequalities import Inequality
from offload.ir import ops, poly, walk
from offload.ir.expr import Expr, Monomial, Poly, Var
from offload.ir.nodes import Array
from offload.ir.types import Type

# Holds if, for any one of the lists, all its inequalities do.
Alternatives = list[list[Inequality]]

_MOST_STEPS = 200
_MOST_ALTERNATIVES = 4
_LONGEST_CHAIN = 10
# Stands for the bound being sought.
_LIMIT = Var("limit", Type.I64)


def upper(facts: Facts, value: Expr, without: Set[Var]) -> Expr:
    """An int64 that the integer `value` never exceeds where `facts` hold; at worst, its static bound.

    It is a true value: code may compute it only where `computable(bound)` holds.
    """
    return _bound(facts, value, without, 1)


def lower(facts: Facts, value: Expr, without: Set[Var]) -> Expr:
    """The counterpart of `upper`."""
    return _bound(facts, value, without, -1)


def _bound(facts: Facts, value: Expr, without: Set[Var], sign: int) -> Expr:
    if value.free.isdisjoint(without):
        return ops.cast(value, Type.I64)
    goal = poly.plus({}, iq.at_most(value, _LIMIT), sign)
    best, worst = (ops.minimum, ops.maximum) if sign > 0 else (ops.maximum, ops.minimum)
    found: list[Expr] = []
    for alternative in eliminate(facts, goal, without):
        limits = [limit for part in alternative if (limit := _solved(facts, part, sign)) is not None]
        if limits and len(limits) == len(alternative):
            found.append(_extreme(facts, limits, worst, -sign))
    if found:
        return _extreme(facts, found, best, sign)
    return poly.build(poly.terms(value.high if sign > 0 else value.low))


def _solved(facts: Facts, inequality: Inequality, sign: int) -> Expr | None:
    """The tightest `_LIMIT` for which the inequality holds."""
    factor, rest = (poly.plus({}, part, sign) for part in iq.split(inequality, _LIMIT))
    dividend = poly.plus(iq.shifted(factor, -1) if sign > 0 else {}, rest, -1)
    if not (poly.representable(dividend) and poly.representable(factor) and facts.holds(iq.shifted(factor, -1))):
        return None
    return ops.floordiv(poly.build(dividend), poly.build(factor))


def _extreme(facts: Facts, values: list[Expr], pick: Callable[[Expr, Expr], Expr], sign: int) -> Expr:
    """The least of the values (for a positive sign) or the greatest, without those that provably are not."""

    def better(a: Expr, b: Expr) -> Expr:
        for one, other in ((a, b), (b, a)):
            if facts.holds(poly.plus({}, iq.at_most(one, other), sign)):
                return one
        return pick(a, b)

    return reduce(better, values)


def eliminate(facts: Facts, goal: Inequality, without: Set[Var]) -> Alternatives:
    """Conditions on the other variables, under any of which the goal holds wherever `facts` do."""
    return _eliminate(facts, goal, without, Effort(_MOST_STEPS), ())


def _eliminate(
    facts: Facts, goal: Inequality, without: Set[Var], effort: Effort, removed: tuple[Monomial, ...]
) -> Alternatives:
    goal = iq.tightened(goal)
    unwanted = [m for m in goal if any(not atom.free.isdisjoint(without) for atom in m)]
    if (_LIMIT,) not in goal:
        low, high = poly.bounds(goal)
        if low >= 0 or high < 0:
            return [[]] if low >= 0 else []
    if not unwanted:
        return [[goal]]
    if len(removed) == _LONGEST_CHAIN or any(m in removed for m in unwanted) or not effort.spend():
        return []
    # Inner variables first: their ranges may mention outer ones.
    monomial = min(unwanted, key=lambda m: (facts.difficulty(m)[:2], -facts.age(m)))
    if _LIMIT in monomial:
        return []
    found: Alternatives = []
    atoms = [atom for atom in dict.fromkeys(monomial) if not atom.free.isdisjoint(without)]
    for steps in facts.steps(goal, monomial, atoms, effort), facts.static_steps(goal, monomial, atoms):
        for cases in steps:
            ways: Alternatives = [[]]
            for inner, part in cases:
                more = _eliminate(inner, part, without, effort, (*removed, monomial)) if ways else []
                ways = [way + other for way in ways for other in more][:_MOST_ALTERNATIVES]
            if [] in ways:
                return [[]]
            for way in ways:
                if not any(iq.evidently_imply(way, other) for other in found):
                    found = [other for other in found if not iq.evidently_imply(other, way)] + [way]
        # A static bound is worth having beside a symbolic one only if it is small.
        if found and poly.bounds({monomial: -1 if goal[monomial] > 0 else 1})[1] >= Type.I32.high:
            break
    return found[:_MOST_ALTERNATIVES]


def as_condition(inequality: Inequality) -> Expr:
    """A condition that code may test anywhere, and that holds only if the inequality does."""
    constant = inequality.get((), 0)
    more = {monomial: c for monomial, c in inequality.items() if monomial and c > 0}
    less = {monomial: -c for monomial, c in inequality.items() if monomial and c < 0}
    if constant > Type.I32.high:
        # An overflow test: compared side by side, the constant itself might not fit.
        more, less = poly.plus(more, less, -1), {(): max(-constant, Type.I64.low)}
    elif (constant > 0 and less) or (not more and constant != -1):
        more = iq.shifted(more, constant)
    elif constant != -1:
        less = iq.shifted(less, -constant)
    if not poly.representable(less) or not poly.representable(more):
        return ops.FALSE
    a, b = poly.build(less), poly.build(more)
    return ops.and_(computable(a), computable(b), ops.lt(a, b) if constant == -1 else ops.le(a, b))


def inside_shape(array: Array, index: tuple[Expr, ...]) -> Expr:
    return ops.and_(*(ops.and_(ops.le(0, subscript), ops.lt(subscript, n)) for subscript, n in zip(index, array.shape)))


def exists(element: tuple[Array, tuple[Expr, ...]]) -> Expr:
    """`inside_shape` for a place ahead of the access, where the subscripts need not even fit 64 bits."""
    return ops.and_(*map(computable, element[1]), inside_shape(*element))


def computable(value: Expr) -> Expr:
    """A condition, true for all values of ordinary size, under which each polynomial in `value` fits 64 bits."""
    limits: list[Expr] = []
    for part in walk.subexpressions(value):
        if isinstance(part, Poly) and not poly.fits(terms := poly.terms(part)):
            bits = next((bits for bits in range(62, 0, -1) if poly.fits(terms, 1 << bits)), None)
            if bits is None:
                return ops.FALSE
            limits += (ops.and_(ops.le(-(1 << bits), atom), ops.le(atom, 1 << bits)) for atom in part.args)
    return ops.and_(*dict.fromkeys(limits))

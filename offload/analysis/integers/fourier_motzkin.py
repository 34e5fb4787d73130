"""Removes unknowns from integer equations and inequalities, by substitution and by Fourier-Motzkin elimination."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice, product
from math import gcd

from offload.analysis.integers import inequalities as iq
from offload.analysis.integers.facts import Effort
from offload.analysis.integers.inequalities import Inequality
from offload.ir import poly
from offload.ir.expr import Expr, Monomial
from offload.ir.poly import Coefficients
from offload.records import record

# Combining inequalities squares their number; past this many, the rest are forgotten.
_MOST_INEQUALITIES = 60

IsUnknown = Callable[[Expr], bool]


@record(slots=True)
class System:
    """Polynomials that are zero, that are at least zero, and that are multiples of a number.

    It follows from what it stands for; if `exact`, the converse holds too.
    """

    equations: tuple[Coefficients, ...] = ()
    inequalities: tuple[Coefficients, ...] = ()
    multiples: tuple[tuple[Coefficients, int], ...] = ()
    exact: bool = True

    def __and__(self, other: "System") -> "System":
        return System(
            self.equations + other.equations,
            self.inequalities + other.inequalities,
            self.multiples + other.multiples,
            self.exact and other.exact,
        )

    def atoms(self) -> Iterator[Expr]:
        return (atom for part in (*self.equations, *self.inequalities) for monomial in part for atom in monomial)


@record(slots=True)
class Residue:
    """What a solution implies for the known values. `sufficient` finds what implies a solution, if anything does."""

    inequalities: list[Inequality]
    multiples: tuple[tuple[Coefficients, int], ...]
    sufficient: Callable[[], list[Inequality] | None]


class OutOfEffort(Exception):
    pass


def negated(polynomial: Coefficients) -> Inequality:
    return poly.plus({}, polynomial, -1)


def project(system: System, is_unknown: IsUnknown, effort: Effort) -> Iterator[Residue]:
    """One of these holds wherever the system has a solution. Raises `OutOfEffort`."""
    while system.equations:
        linear = next((eq for eq in system.equations if _is_linear(eq, is_unknown)), None)
        equation = system.equations[0] if linear is None else linear
        system = replace(system, equations=tuple(other for other in system.equations if other is not equation))
        factor = gcd(*(c for monomial, c in equation.items() if monomial))
        if equation.get((), 0) % factor if factor else equation:
            return
        equation = {monomial: c // factor for monomial, c in equation.items()}
        if linear is None:
            for case in _without_product(system, equation, is_unknown):
                yield from project(case, is_unknown, effort)
            return
        system = _solve(system, equation, is_unknown)
    for case in _multiplied(system, is_unknown):
        if not effort.spend():
            raise OutOfEffort
        if (necessary := _shadow(case.inequalities, is_unknown, dark=False)) is not None:
            yield Residue(necessary, case.multiples, partial(_sufficient, case, is_unknown))


def _sufficient(system: System, is_unknown: IsUnknown) -> list[Inequality] | None:
    return _shadow(system.inequalities, is_unknown, dark=True) if system.exact and not system.multiples else None


def _unknowns(polynomial: Coefficients, is_unknown: IsUnknown) -> list[Monomial]:
    return [monomial for monomial in polynomial if any(map(is_unknown, monomial))]


def _is_linear(polynomial: Coefficients, is_unknown: IsUnknown) -> bool:
    return all(len(monomial) == 1 for monomial in _unknowns(polynomial, is_unknown))


def _as_inequalities(equation: Coefficients) -> System:
    return System(inequalities=(equation, negated(equation)))


def _substituted(system: System, atom: Expr, value: Coefficients) -> System:
    def change(parts: Iterable[Coefficients]) -> tuple[Coefficients, ...]:
        return tuple(iq.replaced(part, atom, value) if any(atom in m for m in part) else part for part in parts)

    return replace(system, equations=change(system.equations), inequalities=change(system.inequalities))


def _solve(system: System, equation: Coefficients, is_unknown: IsUnknown) -> System:
    """Use up a linear equation."""
    unknowns = _unknowns(equation, is_unknown)
    if not unknowns:
        return system & _as_inequalities(equation)
    pivot = min(unknowns, key=lambda monomial: abs(equation[monomial]))
    equation = negated(equation) if equation[pivot] < 0 else equation
    scale, rest = equation[pivot], {monomial: c for monomial, c in equation.items() if monomial != pivot}
    if scale == 1:
        return _substituted(system, pivot[0], negated(rest))
    if len(unknowns) > 1:
        # A step of Euclid's algorithm: a change of variable that leaves the other coefficients below the pivot's.
        shift = {monomial: -(rest[monomial] // scale) for monomial in unknowns if monomial != pivot}
        return _substituted(System((equation,)) & system, pivot[0], poly.plus({pivot: 1}, shift))

    def without_pivot(part: Coefficients) -> Coefficients:
        return poly.plus(poly.plus({}, part, scale), equation, -part[pivot]) if pivot in part else part

    equations, inequalities = (tuple(map(without_pivot, parts)) for parts in (system.equations, system.inequalities))
    return System(equations, inequalities, (*system.multiples, (rest, scale)), system.exact)


def _without_product(system: System, equation: Coefficients, is_unknown: IsUnknown) -> list[System]:
    """Use up an equation in which an unknown is multiplied by more than a number."""
    loose = System(exact=False)
    for monomial in _unknowns(equation, is_unknown):
        # As the definition of a remainder, it may turn another equation into a simpler one.
        factor, others = iq.split(equation, monomial[0])
        if factor in ({(): 1}, {(): -1}) and any(monomial in other for other in system.equations):
            return [_substituted(system, monomial[0], poly.plus({}, others, -factor[()]))]
    stride = _stride(equation, is_unknown)
    if stride is None:
        return [system & _as_inequalities(equation) & loose]
    # With `stride * steps + rest = 0`, either both are zero or the rest is at least a stride long.
    steps, rest = _divided(equation, stride)
    cases = [system & System((steps, rest))]
    for forwards in (1, -1):
        for upwards in (1, -1):
            length = poly.plus({}, stride, upwards)
            signs = iq.shifted(poly.plus({}, steps, forwards), -1), iq.shifted(length, min(upwards, 0))
            far = poly.plus(negated(length), rest, -forwards * upwards)
            cases.append(system & System(inequalities=(*signs, far)) & loose)
    return cases


def _multiplied(system: System, is_unknown: IsUnknown) -> list[System]:
    """Where unknowns are multiplied by a stride, as the starts of blocks are, their order carries over to that."""
    strides = (_stride(part, is_unknown) for part in system.inequalities)
    if (stride := next(filter(None, strides), None)) is None:
        return [system]
    scaled = {(atom,) for part in system.inequalities for monomial in part if len(monomial) > 1 for atom in monomial}
    relations = [p for p in system.inequalities if len(found := _unknowns(p, is_unknown)) > 1 and scaled >= set(found)]
    if not relations:
        return [system]
    signs = (stride, stride), (negated(stride), iq.opposite(dict(stride)))
    return [system & System((), (sign, *(poly.times(part, size) for part in relations))) for size, sign in signs]


def _stride(equation: Coefficients, is_unknown: IsUnknown) -> Coefficients | None:
    """The simplest polynomial, with no unknown and no common factor, by which an unknown is multiplied."""
    atoms = dict.fromkeys(atom for monomial in equation if len(monomial) > 1 for atom in monomial if is_unknown(atom))
    factors = [factor for atom in atoms if not _unknowns(factor := iq.split(equation, atom)[0], is_unknown)]
    if not factors:
        return None
    stride = min(factors, key=lambda factor: (max(map(len, factor)), len(factor)))
    divisor = gcd(*stride.values())
    return {monomial: c // divisor for monomial, c in stride.items()}


def _divided(dividend: Coefficients, divisor: Coefficients) -> tuple[Coefficients, Coefficients]:
    """A quotient and a remainder."""

    def rank(monomial: Monomial) -> tuple[int, list[tuple[object, ...]]]:
        return len(monomial), [atom.key for atom in monomial]

    leading = max(divisor, key=rank)
    quotient: Coefficients = {}
    while True:
        terms = ((iq.quotient(m, leading), c) for m, c in dividend.items() if c % divisor[leading] == 0)
        term = next(({m: c // divisor[leading]} for m, c in terms if m is not None), None)
        if term is None:
            return quotient, dividend
        quotient, dividend = poly.plus(quotient, term), poly.plus(dividend, poly.times(term, divisor), -1)


def _shadow(inequalities: Iterable[Coefficients], is_unknown: IsUnknown, dark: bool) -> list[Inequality] | None:
    """Eliminate the unknowns, taking each product of them for one more; None if the inequalities contradict.

    What remains follows from them. The `dark` shadow instead leaves room for an integer between any two bounds, and
    so implies a solution; it is None too where that cannot be had.
    """
    parts = _tightest(inequalities, {})
    while parts is not None:
        signs: dict[Monomial, tuple[list[Inequality], list[Inequality]]] = {}
        for part in parts.values():
            for monomial in _unknowns(part, is_unknown):
                signs.setdefault(monomial, ([], []))[part[monomial] < 0].append(part)
        if not signs:
            return list(parts.values())
        # First those that lose nothing, having a coefficient of one on one side.
        costs = {
            monomial: (all(any(abs(p[monomial]) > 1 for p in side) for side in sides), len(sides[0]) * len(sides[1]))
            for monomial, sides in signs.items()
        }
        unknown = min(costs, key=costs.__getitem__)
        if dark and (len(unknown) > 1 or costs[unknown][1] > _MOST_INEQUALITIES):
            return None
        combined = [_combined(a, b, unknown, dark) for a, b in islice(product(*signs[unknown]), _MOST_INEQUALITIES)]
        parts = _tightest(combined, {key: part for key, part in parts.items() if unknown not in part})
    return None


def _combined(lower: Inequality, upper: Inequality, unknown: Monomial, dark: bool) -> Inequality:
    a, b = lower[unknown], -upper[unknown]
    return iq.shifted(poly.plus(poly.plus({}, lower, b), upper, a), -(a - 1) * (b - 1) * dark)


def _tightest(inequalities: Iterable[Coefficients], best: dict[object, Inequality]) -> dict[object, Inequality] | None:
    """Add to the strongest inequalities in each direction; None if one or two of them cannot hold."""
    for part in map(iq.tightened, map(dict, inequalities)):
        direction, constant = iq.direction(part), part.get((), 0)
        if not direction:
            if constant < 0:
                return None
        elif direction not in best or constant < best[direction].get((), 0):
            best[direction] = part
            opposite = best.get(frozenset((monomial, -c) for monomial, c in direction))
            if opposite is not None and constant + opposite.get((), 0) < 0:
                return None
    return best

"""Whether the iterations of a loop touch the same memory.

`dependence` gives one verdict for a loop, and `Dependences` one for each pair of accesses. Carried variables are
not memory: see `offload.analysis.reductions.recognition`.
"""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations_with_replacement, islice
from math import inf

from offload.analysis.dependence.accesses import Access, Accesses
from offload.analysis.dependence.collisions import Collision
from offload.analysis.dependence.guards import Guards, can_all_fail, usually
from offload.analysis.dependence.overlap import comparable, is_injective, never_equal
from offload.analysis.dependence.shifts import shift
from offload.analysis.dependence.slice_bounds import has_edge_cases, without_edge_cases
from offload.analysis.integers import inequalities as iq
from offload.analysis.integers.bounds import upper
from offload.analysis.integers.facts import Effort, Facts
from offload.analysis.integers.fourier_motzkin import OutOfEffort, Residue, System, project
from offload.analysis.integers.inequalities import Inequality
from offload.analysis.memory.aliasing import Aliasing
from offload.ir import nodes as ir
from offload.ir import ops, poly
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type
from offload.records import record

# Limits on the search, for one pair of accesses and for a whole loop.
_MOST_CASES, _CASES_PER_ACCESS = 100, 20
_MOST_GUARDS = 24
# A larger bound on a distance only repeats the limits of a type.
_FARTHEST = 1 << 16


@record
class Independent:
    """No conflict, provided that the `guards` hold. They use nothing that the loop defines."""

    guards: tuple[Expr, ...] = ()


@record
class Dependent:
    """`second` touches what `first` did in an earlier iteration, on every input on which the loops are long enough."""

    first: Access
    second: Access


@record
class Unknown:
    """The two may conflict, and no cheap test before the loop can tell."""

    first: Access
    second: Access
    reason: str


@record
class Distance:
    """Bounds on a number of iterations. Either may be infinite."""

    low: float
    high: float


Conflict = Dependent | Unknown
Verdict = Independent | Conflict


def dependence(loop: ir.For, facts: Facts, aliasing: Aliasing) -> Verdict:
    """`facts` are those before the loop."""
    dependences = Dependences(Accesses(loop, aliasing), facts)
    guards: list[Expr] = []
    for a, b in dependences.pairs():
        verdict = dependences.between(a, b)
        if not isinstance(verdict, Independent):
            return verdict
        guards += verdict.guards
    return Independent(tuple(dict.fromkeys(guards)))


class Dependences:
    def __init__(self, accesses: Accesses, facts: Facts) -> None:
        self.accesses, self.facts = accesses, facts
        self._effort = Effort(2 * _MOST_CASES + _CASES_PER_ACCESS * len(accesses.all))
        self._verdicts: dict[object, tuple[Access, Verdict]] = {}
        self._guards = Guards(accesses, facts)

    def pairs(self, without: Container[Access] = ()) -> Iterator[tuple[Access, Access]]:
        """The accesses that are not apart at a glance. A write is paired with itself too."""
        by_buffer: dict[Expr, list[Access]] = {}
        for access in self.accesses.all:
            if access not in without:
                by_buffer.setdefault(access.array.buffer, []).append(access)
        for one, other in combinations_with_replacement(by_buffer, 2):
            if one is other:
                groups = (group for group in self._by_constants(by_buffer[one]) if not self._plainly_apart(*group))
                candidates = (pair for group in groups for pair in combinations_with_replacement(group, 2))
            elif self.accesses.may_share(one, other):
                candidates = ((a, b) for a in by_buffer[one] for b in by_buffer[other])
            else:
                continue
            for a, b in candidates:
                if (a.writes or b.writes) and not self._is_harmless(a, b):
                    yield a, b

    def between(self, a: Access, b: Access, gap: int = 1) -> Verdict:
        """Whether the two touch one element, `gap` or more iterations apart in either order."""
        key = gap, *((x.array, x.index, x.context.ranges, x.context.conditions, x.context.exact) for x in (a, b))
        key += tuple(x.context.checked for x in (a, b) if not self._is_affine(x) or shift(self.accesses, x))
        if key not in self._verdicts:
            self._verdicts[key] = a, self._judge(a, b, gap)
        asked, verdict = self._verdicts[key]
        if isinstance(verdict, Independent):
            return verdict
        return replace(verdict, first=a, second=b) if verdict.first is asked else replace(verdict, first=b, second=a)

    def distance(self, first: Access, second: Access, index: Var) -> Distance | None:
        """If `second` touches the element of `first` in a later iteration, how far an index has moved by then.

        The index is the loop's, or that of an inner loop round both. None if that never happens.
        """
        anywhere = Distance(1 if index is self.accesses.loop.index else -inf, inf)
        if first.index is None or second.index is None:
            return anywhere
        collision, distance = Collision(self.accesses, first, second, self.alike(first, second)), Var("d", Type.I64)
        if collision.wraps:
            return anywhere
        collision.required &= System((poly.plus(collision.distance(index), {(distance,): -1}),))
        try:
            residues = [residue for residue in self._residues(collision) if not self._guards.refuted(residue)]
        except OutOfEffort:
            return anywhere
        below, above = ([self._reach(residue, distance, sign) for residue in residues] for sign in (1, -1))
        return Distance(max(-max(below), anywhere.low), max(above)) if residues else None

    def _reach(self, residue: Residue, distance: Var, sign: int) -> float:
        """A constant `c` for which the residue says `sign * distance + c >= 0`, also by way of a `min` or `max`."""
        parts = [iq.split(inequality, distance) for inequality in residue.inequalities]
        rests = [poly.build(rest) for factor, rest in parts if factor == {(): sign} and poly.representable(rest)]
        if constants := [rest.high for rest in rests if not rest.free]:
            return min(constants)
        facts = self.facts.given(*(rest for factor, rest in parts if not factor))
        return min((most for rest in rests if (most := upper(facts, rest, rest.free).high) < _FARTHEST), default=inf)

    def _is_affine(self, access: Access) -> bool:
        context = access.context
        values = (*access.array.exprs, *(access.index or ()), *(x for r in context.ranges for x in (r.start, r.stop)))
        indices = {span.index for span in context.ranges}
        return all((value.free - indices).isdisjoint(self.accesses.inside) for value in values)

    def alike(self, a: Access, b: Access) -> bool:
        """Whether the two can be compared subscript by subscript."""
        return comparable(a.array, b.array) and self.accesses.is_uniform(*a.array.exprs)

    def _axes(self, group: Sequence[Access]) -> list[tuple[Expr, ...]]:
        """For each axis on which the accesses can be compared, their subscripts."""
        first = group[0]
        indices = [access.index for access in group if access.index is not None and self.alike(first, access)]
        axes = first.array.rank + (first.array.dtype.kind == "c")
        return list(zip(*indices))[:axes] if len(indices) == len(group) else []

    def _by_constants(self, group: list[Access]) -> Iterable[list[Access]]:
        """The group, split by the subscripts that are constant throughout it."""
        constant = [axis for axis in self._axes(group) if all(isinstance(x, Const) for x in axis)]
        parts: dict[tuple[Expr, ...], list[Access]] = {}
        for position, access in enumerate(group):
            parts.setdefault(tuple(axis[position] for axis in constant), []).append(access)
        return parts.values()

    def _is_harmless(self, a: Access, b: Access) -> bool:
        fixed = (axis for axis in self._axes((a, b)) if self.accesses.is_uniform(*axis))
        distinct = any(never_equal(*axis) for axis in fixed)
        return distinct or self._plainly_apart(a, b) or self._store_the_same(a, b)

    def _plainly_apart(self, *group: Access) -> bool:
        """Whether, on some axis, each iteration has subscripts of its own for all the accesses."""
        for subscripts in self._axes(group):
            first = subscripts[0]
            gaps = [poly.sub(other, first) for other in dict.fromkeys(subscripts)]
            if not all(isinstance(gap, Const) for gap in gaps):
                continue
            spread = max(gap.low for gap in gaps) - min(gap.low for gap in gaps)
            # As in `a[3*i]`, `a[3*i + 2]`: all lie within one step.
            step = abs(poly.terms(first).get((self.accesses.loop.index,), 1))
            if spread < step and is_injective(first, self.accesses.loop.index, self.accesses.varying.__contains__):
                return True
        return False

    def _store_the_same(self, a: Access, b: Access) -> bool:
        """Then their order does not matter."""
        if not (isinstance(a.stmt, ir.Store) and isinstance(b.stmt, ir.Store) and a.array == b.array):
            return False
        value, other = self.accesses.value(a.stmt.value), self.accesses.value(b.stmt.value)
        whole = not a.array.packed or (
            self.alike(a, b) and a.stmt.index[a.array.rank :] == b.stmt.index[a.array.rank :]
        )
        return value is other and self.accesses.is_uniform(value) and whole

    def _judge(self, a: Access, b: Access, gap: int) -> Verdict:
        moved = shift(self.accesses, a) if gap and a.index == b.index and self.alike(a, b) else None
        if moved and moved.exact in (ops.TRUE, *a.context.checked, *b.context.checked):
            return Independent(() if self.facts.proves(moved.guard) else (moved.guard,))
        ways: list[Expr] = []
        verdict: Verdict = Unknown(a, b, "a recursive function or a container that grows may touch any element")
        for condition, other, alike in self._readings(a, b):
            compare = self._compare_slices if has_edge_cases(a) or has_edge_cases(other) else self._compare
            verdict = compare(a, other, alike, gap)
            if isinstance(verdict, Independent):
                if condition is ops.TRUE and not verdict.guards:
                    return verdict
                ways.append(ops.and_(condition, *verdict.guards))
        if self.alike(a, b) and isinstance(verdict, Independent | Dependent):
            return verdict
        # A flag from before the loop may switch either access off.
        flags = (c for x in (a, b) if not self.accesses.is_data_dependent(x) for c in x.context.conditions)
        escapes = (ops.ne(a.array.buffer, b.array.buffer), *(ops.not_(c) for c in flags if not iq.inequalities(c)))
        ways += (way for way in escapes if self.accesses.is_fixed(way) and way is not ops.FALSE)
        if ways:
            return Independent((ops.or_(*dict.fromkeys(ways)),))
        if a.array.geometry != b.array.geometry or a.array.overlaps_itself:
            return Unknown(a, b, "the arrays overlap in memory")
        return verdict if isinstance(verdict, Unknown) else Unknown(a, b, "the array differs between iterations")

    def _readings(self, a: Access, b: Access) -> Iterator[tuple[Expr, Access, bool]]:
        """Conditions on the arrays, each with what it makes of `b`, and whether the two are then alike."""
        x, y = a.array, b.array
        if a.index is None or b.index is None:
            return
        if self.alike(a, b):
            yield ops.TRUE, b, True
            return
        fixed = self.accesses.is_fixed(*x.exprs, *y.exprs)
        if not fixed or len(x.shape) != len(y.shape) or (x.unit, x.dtype) != (y.unit, y.dtype):
            yield ops.TRUE, b, False
            return
        same_strides = ops.and_(*map(ops.eq, x.strides, y.strides))
        if len(x.shape) > 1 and not x.overlaps_itself:
            same = ops.and_(same_strides, ops.eq(x.offset, y.offset), *map(ops.eq, x.shape, y.shape))
            if same is not ops.FALSE:
                yield same, replace(b, array=replace(x, type=y.type)), True
        if same_strides is ops.FALSE:
            yield ops.TRUE, b, False
        else:
            yield same_strides, replace(b, array=replace(y, strides=x.strides)), False

    def _compare(self, a: Access, b: Access, alike: bool, gap: int) -> Verdict:
        typical = self._guards.typical(a, b, alike)
        exclusions: dict[Expr, list[Inequality]] = {}
        doubtful = False
        mirrored = (a.index, a.array, a.context) == (b.index, b.array, b.context)
        for first, second in [(a, b)] if mirrored else [(a, b), (b, a)]:
            collision = Collision(self.accesses, first, second, alike, gap)
            try:
                for residue in self._residues(collision):
                    guard, options = self._guards.exclusion(residue, typical)
                    if guard is not ops.FALSE:
                        exclusions[guard] = options
                    elif (sure := residue.sufficient()) is not None and all(usually(typical, x) for x in sure):
                        return Dependent(first, second)
                    elif not collision.required.exact:
                        return Unknown(a, b, self._doubt(a, b))
                    else:
                        doubtful = True
            except OutOfEffort:
                doubtful = True
        exclusions.pop(ops.TRUE, None)
        if doubtful or len(exclusions) > _MOST_GUARDS or not can_all_fail(typical, list(exclusions.values())):
            return Unknown(a, b, self._doubt(a, b))
        return Independent(tuple(exclusions))

    def _compare_slices(self, a: Access, b: Access, alike: bool, gap: int) -> Verdict:
        typical = self._guards.typical(a, b, alike)
        (x, these), (y, those) = (without_edge_cases(self.accesses, access, typical) for access in (a, b))
        verdict = self._compare(x, y, alike, gap)
        if not isinstance(verdict, Independent):
            return replace(verdict, first=a, second=b) if verdict.first is x else replace(verdict, first=b, second=a)
        needed = (guard for guard in iq.conjuncts(ops.and_(*these, *those)) if not self.facts.proves(guard))
        return Independent(tuple(dict.fromkeys((*needed, *verdict.guards))))

    def _residues(self, collision: Collision) -> Iterator[Residue]:
        """Conditions on values from before the loop, one of which holds whenever the collision happens."""
        choices = collision.choices
        pending = [(case, len(choices)) for case in collision.wraps] + [(collision.required, 0)]
        effort = Effort(min(self._effort.steps, _MOST_CASES))
        while pending:
            system, chosen = pending.pop()
            residues, before = project(system, collision.is_unknown, effort), effort.steps
            try:
                found = list(residues if chosen == len(choices) else islice(residues, 1))
            finally:
                self._effort.steps -= before - effort.steps
            if chosen == len(choices):
                yield from found
            elif found:
                pending += ((system & case, chosen + 1) for case in reversed(choices[chosen]))

    def _doubt(self, a: Access, b: Access) -> str:
        if self.accesses.is_data_dependent(a) or self.accesses.is_data_dependent(b):
            return "the subscripts depend on data"
        if any(x.context.conditions or not x.context.exact for x in (a, b)):
            return "it depends on which branches they take"
        return "the subscripts could not be told apart"

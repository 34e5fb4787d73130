"""Whether the iterations of a loop touch the same memory.

`dependence` gives one verdict for a loop, and `Dependences` one for each pair of accesses. Carried variables are
not memory: see `offload.analysis.reductions`.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement, islice

from offload.analysis import inequalities as iq
from offload.analysis.accesses import Access, Accesses
from offload.analysis.aliasing import Aliasing
from offload.analysis.bounds import as_condition, computable
from offload.analysis.collisions import Collision
from offload.analysis.corners import has_corners, without_corners
from offload.analysis.elimination import OutOfEffort, Residue, System, negated, project
from offload.analysis.facts import Effort, Facts
from offload.analysis.inequalities import Inequality
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.expr import Const, Expr, Op, Poly, Var
from offload.ir.types import MAX_LENGTH, Type

# A guard that only a shorter loop can meet is not worth a version of it.
_LONG_LOOP, _LONG_INNER_LOOP = 128, 16
# Limits on the search, for one pair of accesses and for a whole loop.
_MOST_CASES, _CASES_PER_ACCESS = 100, 20
_MOST_GUARDS = 24
_MOST_GROUPS = 4


@dataclass(frozen=True)
class Independent:
    """No conflict, provided that the `guards` hold. They use nothing that the loop defines."""

    guards: tuple[Expr, ...] = ()


@dataclass(frozen=True)
class Dependent:
    """`second` touches what `first` did in an earlier iteration, on every input on which the loops are long enough."""

    first: Access
    second: Access


@dataclass(frozen=True)
class Unknown:
    """The two may conflict, and no cheap test before the loop can tell."""

    first: Access
    second: Access
    reason: str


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
        self._typical: dict[object, Facts] = {}
        self._exclusions: dict[object, tuple[Expr, list[Inequality]]] = {}

    def pairs(self) -> Iterator[tuple[Access, Access]]:
        """The accesses that are not apart at a glance, in source order. A write is paired with itself too."""
        by_buffer: dict[Expr, list[Access]] = {}
        for access in self.accesses.all:
            by_buffer.setdefault(access.array.buffer, []).append(access)
        candidates: Iterable[tuple[Access, Access]]
        for one, other in combinations_with_replacement(by_buffer, 2):
            if one is other:
                group = by_buffer[one]
                candidates = () if self._plainly_apart(*group) else combinations_with_replacement(group, 2)
            elif self.accesses.may_share(one, other):
                candidates = ((a, b) for a in by_buffer[one] for b in by_buffer[other])
            else:
                continue
            for a, b in candidates:
                if (a.writes or b.writes) and not self._plainly_apart(a, b) and not self._store_the_same(a, b):
                    yield a, b

    def between(self, a: Access, b: Access, gap: int = 1) -> Verdict:
        """Whether the two touch one element, `gap` or more iterations apart in either order."""
        key = gap, *((x.array, x.index, x.context.ranges, x.context.conditions, x.context.exact) for x in (a, b))
        key += tuple(x.context.checked for x in (a, b) if not self._is_affine(x))
        if key not in self._verdicts:
            self._verdicts[key] = a, self._judge(a, b, gap)
        asked, verdict = self._verdicts[key]
        if isinstance(verdict, Independent):
            return verdict
        return replace(verdict, first=a, second=b) if verdict.first is asked else replace(verdict, first=b, second=a)

    def distance(self, first: Access, second: Access) -> int | None:
        """At least how many iterations after `first` `second` can touch its element; None if it never does."""
        if first.index is None or second.index is None:
            return 1
        collision, distance = Collision(self.accesses, first, second, self.alike(first, second)), Var("d", Type.I64)
        if collision.wraps:
            return 1
        collision.required &= System((poly.plus(collision.distance, {(distance,): -1}),))
        try:
            residues = [residue for residue in self._residues(collision) if not self._refuted(residue)]
        except OutOfEffort:
            return 1
        rising = iq.direction({(distance,): 1})
        least = ([-x.get((), 0) for x in r.inequalities if iq.direction(x) == rising] for r in residues)
        return min((max(limits, default=1) for limits in least), default=None)

    def _is_affine(self, access: Access) -> bool:
        context = access.context
        values = (*access.array.exprs, *(access.index or ()), *(x for r in context.ranges for x in (r.start, r.stop)))
        indices = {span.index for span in context.ranges}
        return all((value.free - indices).isdisjoint(self.accesses.inside) for value in values)

    def alike(self, a: Access, b: Access) -> bool:
        """Whether the two can be compared subscript by subscript."""
        x, y = a.array, b.array
        same = x.geometry == y.geometry and x.dtype.itemsize == y.dtype.itemsize
        return same and not (x.overlaps_itself or y.overlaps_itself) and self.accesses.is_uniform(*x.exprs)

    def _plainly_apart(self, *group: Access) -> bool:
        first = group[0]
        indices = [access.index for access in group if access.index is not None and self.alike(first, access)]
        if len(indices) < len(group):
            return False
        for subscripts in list(zip(*indices))[: first.array.rank + (first.array.dtype.kind == "c")]:
            different = set(subscripts)
            if len(different) == 1 and self._differs_each_iteration(subscripts[0]):
                return True
            if len(different) == len(group) == 2 and all(isinstance(x, Const) for x in different):
                return True
        return False

    def _differs_each_iteration(self, value: Expr) -> bool:
        moving = [arg for arg in value.args if not self.accesses.is_uniform(arg)]
        if len(moving) != 1:
            return value is self.accesses.loop.index
        match value:
            case Poly():
                one_to_one = list(iq.split(poly.terms(value), moving[0])[0]) == [()]
            case Op("cast", (inner,)):
                one_to_one = inner.type.is_int and (value.low, value.high) == (inner.low, inner.high)
            case _:
                one_to_one = isinstance(value, Op) and value.op in ("add", "sub", "neg", "xor", "not")
        return one_to_one and value.type.is_int and self._differs_each_iteration(moving[0])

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
        ways: list[Expr] = []
        verdict: Verdict = Unknown(a, b, "a recursive function may touch any element")
        for condition, other, alike in self._readings(a, b):
            compare = self._compare_slices if has_corners(a) or has_corners(other) else self._compare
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
        typical = self._typical_facts(a, b, alike)
        exclusions: dict[Expr, list[Inequality]] = {}
        doubtful = False
        mirrored = (a.index, a.array, a.context) == (b.index, b.array, b.context)
        for first, second in [(a, b)] if mirrored else [(a, b), (b, a)]:
            collision = Collision(self.accesses, first, second, alike, gap)
            try:
                for residue in self._residues(collision):
                    guard, options = self._exclusion(residue, typical)
                    if guard is not ops.FALSE:
                        exclusions[guard] = options
                    elif (sure := residue.sufficient()) is not None and all(_usually(typical, x) for x in sure):
                        return Dependent(first, second)
                    elif not collision.required.exact:
                        return Unknown(a, b, self._doubt(a, b))
                    else:
                        doubtful = True
            except OutOfEffort:
                doubtful = True
        exclusions.pop(ops.TRUE, None)
        if doubtful or len(exclusions) > _MOST_GUARDS or not _can_all_fail(typical, list(exclusions.values())):
            return Unknown(a, b, self._doubt(a, b))
        return Independent(tuple(exclusions))

    def _compare_slices(self, a: Access, b: Access, alike: bool, gap: int) -> Verdict:
        typical = self._typical_facts(a, b, alike)
        (x, these), (y, those) = (without_corners(self.accesses, access, typical) for access in (a, b))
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

    def _refuted(self, residue: Residue) -> bool:
        facts = self.facts.given(*residue.inequalities)
        return any(facts.holds(iq.opposite(part)) for part in residue.inequalities)

    def _exclusion(self, residue: Residue, typical: Facts) -> tuple[Expr, list[Inequality]]:
        """A condition that rules the residue out, but not by way of tiny inputs, and the inequalities it may break."""
        key = typical, *(frozenset(x.items()) for x in residue.inequalities)
        key += tuple((frozenset(x.items()), n) for x, n in residue.multiples)
        if key not in self._exclusions:
            parts = [part for part in residue.inequalities if not _usually(typical, part)]
            guard = ops.TRUE if self._refuted(residue) else self._negation(parts, residue)
            self._exclusions[key] = guard, [] if residue.multiples else parts
        return self._exclusions[key]

    def _negation(self, parts: list[Inequality], residue: Residue) -> Expr:
        tests = [as_condition(iq.opposite(part)) for part in parts if negated(part) not in parts]
        zeros = [(part, 0) for position, part in enumerate(parts) if negated(part) in parts[position:]]
        for part, divisor in (*zeros, *residue.multiples):
            if poly.representable(part):
                a, b = (poly.build({m: abs(c) for m, c in part.items() if (c > 0) == sign}) for sign in (True, False))
                a, b = (ops.mod(poly.build(part), divisor), ops.ZERO) if divisor else (a, b)
                tests.append(ops.and_(computable(a), computable(b), ops.ne(a, b)))
        return ops.or_(*(ops.and_(*(x for x in iq.conjuncts(test) if not self.facts.proves(x))) for test in tests))

    def _typical_facts(self, a: Access, b: Access, alike: bool) -> Facts:
        """The facts, and that each loop is long if it can be. Where indices mix, as in `4*i + j`, that is unfair."""
        indices = {span.index for access in (a, b) for span in access.context.ranges}
        mixed = not alike or any(len(x.free & indices) > 1 for access in (a, b) for x in access.index or ())
        key = a.context.ranges, b.context.ranges, mixed or a.array.shape
        if key not in self._typical:
            inner = 2 if mixed else _LONG_INNER_LOOP
            lengths = dict.fromkeys(() if mixed else a.array.shape, inner)
            for ranges in (a.context.ranges, b.context.ranges):
                first = walk.Substitution()
                for span in ranges:
                    lengths[poly.sub(first(span.stop), first(span.start))] = _LONG_LOOP if span is ranges[0] else inner
                    first.mapping[span.index] = first(span.start)
            facts = self.facts
            for length, least in lengths.items():
                for size in (least, 2) if self.accesses.is_fixed(length) else ():
                    if not self.facts.holds(iq.at_most(length, Const(size), 1)):
                        facts = facts.given(iq.at_most(Const(size), length))
                        break
            self._typical[key] = facts
        return self._typical[key]


def _usually(typical: Facts, inequality: Inequality) -> bool:
    """Whether it holds, unless some array is all but empty or vast."""
    atoms = dict.fromkeys(atom for monomial in inequality for atom in monomial)
    lengths = [atom for atom in atoms if isinstance(atom, Var) and (atom.low, atom.high) == (0, MAX_LENGTH)]
    limits = (limit for x in lengths for limit in (iq.at_most(Const(2), x), iq.at_most(x, Const(2**30))))
    return typical.given(*limits).holds(inequality)


def _can_all_fail(facts: Facts, groups: list[list[Inequality]]) -> bool:
    """False if it is clear that the facts allow no way to break an inequality of each group."""
    groups = sorted(filter(None, groups), key=len)[:_MOST_GROUPS]
    if not groups:
        return True
    return any(not facts.holds(x) and _can_all_fail(facts.given(iq.opposite(x)), groups[1:]) for x in groups[0])

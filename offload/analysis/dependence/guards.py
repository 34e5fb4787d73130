"""Run-time tests that rule a collision out, and which of them are worth a version of a loop."""

from offload.analysis.dependence.accesses import Access, Accesses
from offload.analysis.integers import inequalities as iq
from offload.analysis.integers.bounds import as_condition, computable
from offload.analysis.integers.facts import Facts
from offload.analysis.integers.fourier_motzkin import Residue, negated
from offload.analysis.integers.inequalities import Inequality
from offload.ir import ops, poly, walk
from offload.ir.expr import Const, Expr, Var
from offload.ir.nodes import Order
from offload.ir.types import MAX_LENGTH

# A guard that only a shorter loop can meet is not worth a version of it.
_LONG_LOOP, _LONG_INNER_LOOP = 128, 16
_MOST_GROUPS = 4


class Guards:
    """For one loop, given the facts before it."""

    def __init__(self, accesses: Accesses, facts: Facts) -> None:
        self.accesses, self.facts = accesses, facts
        self._typical: dict[object, Facts] = {}
        self._exclusions: dict[object, tuple[Expr, list[Inequality]]] = {}

    def refuted(self, residue: Residue) -> bool:
        facts = self.facts.given(*residue.inequalities)
        return any(facts.holds(iq.opposite(part)) for part in residue.inequalities)

    def exclusion(self, residue: Residue, typical: Facts) -> tuple[Expr, list[Inequality]]:
        """A condition that rules the residue out, but not by way of tiny inputs, and the inequalities it may break."""
        key = typical, *(frozenset(x.items()) for x in residue.inequalities)
        key += tuple((frozenset(x.items()), n) for x, n in residue.multiples)
        if key not in self._exclusions:
            parts = [part for part in residue.inequalities if not usually(typical, part)]
            guard = ops.TRUE if self.refuted(residue) else self._negation(parts, residue)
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

    def typical(self, a: Access, b: Access, alike: bool) -> Facts:
        """The facts, and that each loop is long if it can be. Where indices mix, as in `4*i + j`, that is unfair."""
        indices = {span.index for access in (a, b) for span in access.context.ranges}
        mixed = not alike or any(len(x.free & indices) > 1 for access in (a, b) for x in access.index or ())
        # In a `range` loop, where no error hangs on it, the array itself is taken to be large in any case.
        shape = () if mixed and self.accesses.loop.order is not Order.SEQUENTIAL else a.array.shape
        key = a.context.ranges, b.context.ranges, mixed, a.array.shape
        if key not in self._typical:
            inner = 2 if mixed else _LONG_INNER_LOOP
            lengths = dict.fromkeys(shape, _LONG_INNER_LOOP)
            for ranges in (a.context.ranges, b.context.ranges):
                first = walk.Substitution()
                for span in ranges:
                    length = poly.sub(first(span.stop), first(span.start))
                    lengths[length] = max(lengths.get(length, 0), _LONG_LOOP if span is ranges[0] else inner)
                    first.mapping[span.index] = first(span.start)
            # An array that is accessed is not empty, whatever its lengths are computed from.
            fixed = filter(self.accesses.is_fixed, a.array.shape)
            facts = self.facts.given(*(iq.at_most(ops.ONE, length) for length in fixed if length is not ops.ZERO))
            for length, least in lengths.items():
                # A loop such as `range(k, 1)` is long only on odd inputs.
                grows = any(monomial and c > 0 for monomial, c in poly.terms(length).items())
                for size in (least, 2) if grows and self.accesses.is_fixed(length) else ():
                    if not self.facts.holds(iq.at_most(length, Const(size), 1)):
                        facts = facts.given(iq.at_most(Const(size), length))
                        break
            self._typical[key] = facts
        return self._typical[key]


def usually(typical: Facts, inequality: Inequality) -> bool:
    """Whether it holds, unless some array is all but empty or vast."""
    atoms = dict.fromkeys(atom for monomial in inequality for atom in monomial)
    lengths = [atom for atom in atoms if isinstance(atom, Var) and (atom.low, atom.high) == (0, MAX_LENGTH)]
    limits = (limit for x in lengths for limit in (iq.at_most(Const(2), x), iq.at_most(x, Const(2**30))))
    return typical.given(*limits).holds(inequality)


def can_all_fail(facts: Facts, groups: list[list[Inequality]]) -> bool:
    """False if it is clear that the facts allow no way to break an inequality of each group."""
    groups = sorted(filter(None, groups), key=len)[:_MOST_GROUPS]
    if not groups:
        return True
    return any(not facts.holds(x) and can_all_fail(facts.given(iq.opposite(x)), groups[1:]) for x in groups[0])

"""When two accesses touch one element in different iterations of a loop, as systems of integer constraints."""

from itertools import compress

from offload.analysis.dependence.accesses import Access, Accesses
from offload.analysis.integers import inequalities as iq
from offload.analysis.integers.bounds import computable
from offload.analysis.integers.fourier_motzkin import System, negated
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.expr import Const, Expr, Op, Var, ordered
from offload.ir.poly import Coefficients
from offload.ir.types import Type, is_record

# Systems of which at least one holds.
Choice = list[System]

_LOOSE = System(exact=False)
_MOST_CASES = 8
_MOST_CHOICES = 10
_MOST_CONDITIONS = 12
_DEEPEST_PRODUCT = 5


class Collision:
    """That `first`, and `second` at least `gap` iterations later, touch the same memory.

    Then `required` and one of each of `choices` hold, unless arithmetic wrapped, as it can only in one of `wraps`.
    With `alike`, the two arrays are taken to have one geometry.
    """

    def __init__(self, accesses: Accesses, first: Access, second: Access, alike: bool, gap: int = 1) -> None:
        self._accesses = accesses
        self.required = System(exact=first.context.exact and second.context.exact)
        self.choices: list[Choice] = []
        self.wraps: list[System] = []
        self._made: set[Var] = set()
        self._indices = {span.index for access in (first, second) for span in access.context.ranges}
        self._defined: set[Expr] = set()
        self._extremes: dict[Expr, list[iq.Inequality]] = {}
        self._later = walk.Substitution()
        self._copy(second)

        limits = [iq.shifted(self.distance(accesses.loop.index), -gap)]
        sides = (first, walk.Substitution()), (second, self._later)
        for access, rename in sides:
            for span in access.context.ranges:
                index, start, stop = map(rename, (span.index, span.start, span.stop))
                limits += iq.at_most(start, index), iq.at_most(index, stop, 1)
        self._ranges = System(inequalities=tuple(limits))
        self._same_place(first, second, alike)
        data = {var for atom in self._defined for var in atom.free if self._is_data(var)}
        self._require(self._ranges)
        for access, rename in sides:
            self._conditions(access, rename, data, alike)
        for atom in sorted(self._extremes, key=lambda atom: -atom.depth):
            self._reach_extreme(atom)

    def distance(self, index: Var) -> Coefficients:
        """How much greater the index of a loop round both accesses is at `second`."""
        return iq.at_most(index, self._later(index))

    def is_unknown(self, atom: Expr) -> bool:
        return not (atom.free.isdisjoint(self._accesses.inside) and atom.free.isdisjoint(self._made))

    def _is_data(self, var: Var) -> bool:
        return var not in self._indices and self.is_unknown(var)

    def _copy(self, access: Access) -> None:
        """Give the later iteration variables of its own."""
        context = access.context
        bounds = (bound for span in context.ranges for bound in (span.index, span.start, span.stop))
        values = (*access.array.exprs, *(access.index or ()), *bounds, *context.conditions, *context.checked)
        for var in ordered(walk.variables(values) & self._accesses.varying):
            self._later.mapping[var] = copy = var.fresh()
            self._made.add(copy)
            if var in self._indices:
                self._indices.add(copy)

    def _unknown(self) -> Coefficients:
        var = Var("unknown", Type.I64)
        self._made.add(var)
        self._defined.add(var)
        self._indices.add(var)
        return {(var,): 1}

    def _require(self, *cases: System) -> None:
        if len(cases) == 1:
            self.required &= cases[0]
        elif len(self.choices) < _MOST_CHOICES:
            self.choices.append(list(cases))
        else:
            self.required &= _LOOSE
            return
        for case in cases:
            for atom in case.atoms():
                if atom not in self._defined and self.is_unknown(atom):
                    self._defined.add(atom)
                    self._define(atom)

    def _same_place(self, first: Access, second: Access, alike: bool) -> None:
        assert first.index is not None and second.index is not None
        a, b = first.array, walk.map_parts(second.array, self._later)
        later = walk.map_parts(second.index, self._later)
        if alike:
            gaps = [iq.at_most(x, y) for x, y in zip(later, first.index)]
        else:
            gaps = [poly.plus(_byte(a, first.index), _byte(b, later), -1)]
        if is_record(a.dtype) if alike else a.packed or b.packed or a.type.size != b.type.size:
            slack = self._unknown()
            self._require(System((), (iq.shifted(slack, a.type.size - 1), iq.shifted(negated(slack), b.type.size - 1))))
            gaps[-1] = poly.plus(gaps[-1], slack, -1)
        if alike:
            arbitrary = self._accesses.is_arbitrary
            told = [not (arbitrary(first, x) or arbitrary(second, y)) for x, y in zip(first.index, second.index)]
            self._require(System(tuple(compress(gaps, told)), exact=all(told)))
        else:
            self._require(System(tuple(gaps)))

    def _conditions(self, access: Access, rename: walk.Substitution, data: set[Var], alike: bool) -> None:
        """Add the conditions that bear on the subscripts. Checks and shapes do so only through loaded values."""
        conditions = [part for condition in access.context.conditions for part in iq.conjuncts(rename(condition))]
        useful = [c for c in conditions if all(var in data for var in c.free if self._is_data(var))]
        useful = useful[-_MOST_CONDITIONS:]
        if len(useful) < len(conditions):
            self._require(_LOOSE)
        for index, length in zip(access.index or (), access.array.shape):
            if not alike or not rename(index).free.isdisjoint(data):
                useful.append(rename(ops.and_(ops.le(0, index), ops.lt(index, length))))
        if data:
            useful += [c for c in map(rename, access.context.checked) if not c.free.isdisjoint(data)]
        for condition in useful:
            for part in iq.conjuncts(condition):
                self._require(*cases(part))

    def _define(self, atom: Expr) -> None:
        value = iq.terms(atom)
        match atom:
            case Var() if atom in self._indices:
                pass
            case Op("select", (test, a, b)):
                sides = ((test, a), (ops.not_(test), b))
                self._require(*(case & _equal(atom, side) for holds, side in sides for case in cases(holds)))
            case Op("min" | "max" as op, (a, b)):
                gaps = [iq.at_most(atom, x) if op == "min" else iq.at_most(x, atom) for x in (a, b)]
                self._extremes[atom] = gaps
                self._require(System(inequalities=tuple(gaps)))
            case Op("abs", (a,)) if a.low > Type.I64.low:
                self._require(System(inequalities=(value,)))
                self._require(_equal(atom, a), System((poly.plus(value, iq.terms(a)),)))
            case Op("floordiv" | "mod" as op, (a, b)) if not self.is_unknown(b):
                self._division(op, value, a, b)
            case Op("shr", (a, Const(count))) if 0 <= count < 63:
                self._division("floordiv", value, a, Const(1 << int(count)))
            case Op("and", (a, Const(mask)) | (Const(mask), a)) if 0 < mask < 2**62 and not int(mask) & int(mask + 1):
                self._division("mod", value, a, Const(mask + 1))
            case Op() if not any(map(self._is_data, atom.free)) and (exact := _unwrapped(atom)) != value:
                self._assume_no_wrap(value, exact)
            case _:
                limits = iq.shifted(value, -atom.low), iq.shifted(negated(value), atom.high)
                self._require(System((), tuple(x for x in limits if abs(x.get((), 0)) < 2**62), exact=False))

    def _reach_extreme(self, atom: Expr) -> None:
        """That a `min` or `max` is one of its operands doubles the cases, and says nothing new in `j < min(a, b)`."""
        gaps, systems = self._extremes[atom], (self.required, *(case for choice in self.choices for case in choice))
        others = (part for system in systems for part in system.inequalities if part not in gaps)
        pushed = any(c * gaps[0][atom,] > 0 or len(m) > 1 for part in others for m, c in part.items() if atom in m)
        if pushed or any(atom in monomial for system in systems for part in system.equations for monomial in part):
            self._require(*(System((), (negated(gap),)) for gap in gaps))

    def _assume_no_wrap(self, value: Coefficients, exact: Coefficients) -> None:
        self._require(System((poly.plus(value, exact, -1),)))
        fits = computable(poly.build(exact)) if poly.representable(exact) else ops.FALSE
        for limit in iq.conjuncts(fits):
            self.wraps += (self._ranges & case & _LOOSE for case in cases(ops.not_(limit)))

    def _division(self, op: str, value: Coefficients, dividend: Expr, divisor: Expr) -> None:
        quotient, remainder = (value, self._unknown()) if op == "floordiv" else (self._unknown(), value)
        whole = poly.plus(poly.times(quotient, iq.terms(divisor)), remainder)
        limits = remainder, iq.shifted(poly.plus(iq.terms(divisor), remainder, -1), -1)
        positive = System((poly.plus(whole, iq.terms(dividend), -1),), limits)
        self._require(positive, *[System((), (negated(iq.terms(divisor)),), exact=False)] * (divisor.low <= 0))


def _byte(array: ir.Array, index: tuple[Expr, ...]) -> Coefficients:
    position = iq.terms(array.offset)
    for subscript, stride in zip(index, array.strides):
        position = poly.plus(position, poly.times(iq.terms(subscript), iq.terms(stride)))
    return poly.plus({}, position, array.unit)


def _equal(a: Expr, b: Expr) -> System:
    """Products go as inequalities, as an equation with one is split into cases."""
    gap = iq.at_most(a, b)
    return System((gap,)) if all(len(monomial) < 2 for monomial in gap) else System((), (gap, negated(gap)))


def _unwrapped(value: Expr) -> Coefficients:
    """The polynomial that wrapping arithmetic computes, modulo 2**64."""
    match value:
        case Op("shl", (a, Const(count))) if 0 <= count < 62:
            return poly.plus({}, _unwrapped(a), 1 << int(count))
        case Op("neg", (a,)):
            return negated(_unwrapped(a))
        case Op("add" | "sub" as op, (a, b)):
            return poly.plus(_unwrapped(a), _unwrapped(b), 1 if op == "add" else -1)
        case Op("mul", (a, b)) if value.depth < _DEEPEST_PRODUCT:
            return poly.times(_unwrapped(a), _unwrapped(b))
    return iq.terms(value)


def cases(condition: Expr, depth: int = 4) -> Choice:
    """Systems of which one holds wherever the condition does."""
    match condition := iq.plain(condition):
        case Const(value):
            return [System()] * bool(value)
        case Op("and" | "or" as op, operands) if depth:
            a, b = (cases(operand, depth - 1) for operand in operands)
            found = a + b if op == "or" else [x & y for x in a for y in b]
            return found if len(found) <= _MOST_CASES else [_LOOSE]
        case Op("eq", (a, b)) if iq.is_integer(a) and iq.is_integer(b):
            return [_equal(a, b)]
        case Op("ne", (a, b)) if iq.is_integer(a) and iq.is_integer(b):
            return [System((), (iq.at_most(a, b, 1),)), System((), (iq.at_most(b, a, 1),))]
        case Op(op) if op not in ops.FITS and (parts := iq.inequalities(condition)) is not None:
            return [System((), tuple(parts))]
    return [_LOOSE]

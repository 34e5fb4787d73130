"""Bounds inference: which values a subscript takes in which iterations of a loop, once the call's numbers are known.

    u[(i + 1) % n], for n = 10      ->      i + 1 for i in [0, 9),  and  i - 9 for i in [9, 10)

The answer is a union of linear bands. It may include values that never occur, and leaves none out.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import pairwise, product
from typing import NamedTuple

from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Const, Expr, Op, Poly, Var
from offload.search import reachable

# From the first number to below the second. A list of them is sorted, and no two touch.
Interval = tuple[int, int]
Conditions = tuple[Expr, ...]
_MOST_BANDS = 64
_MOST_PERIODS = 8


def united(intervals: Iterable[Interval]) -> list[Interval]:
    found: list[Interval] = []
    for start, stop in sorted(intervals):
        if start < stop and found and start <= found[-1][1]:
            found[-1] = found[-1][0], max(stop, found[-1][1])
        elif start < stop:
            found.append((start, stop))
    return found


def common(first: Iterable[Interval], second: Iterable[Interval]) -> list[Interval]:
    return united((max(a, c), min(b, d)) for (a, b), (c, d) in product(first, second))


class Band(NamedTuple):
    """For `i` from `start` to below `stop`, the value lies between `slope * i + low` and `slope * i + high`."""

    start: int
    stop: int
    slope: int | Fraction
    low: int | Fraction
    high: int | Fraction

    def image(self, start: int, stop: int) -> Interval:
        """The values in those iterations."""
        start, stop = max(start, self.start), min(stop, self.stop)
        least, most = sorted((self.slope * start, self.slope * (stop - 1)))
        return (math.ceil(least + self.low), math.floor(most + self.high) + 1) if start < stop else (0, 0)

    def preimage(self, start: int, stop: int) -> Interval:
        """The iterations that may give one of those values."""
        least, most = start - self.high, stop - 1 - self.low
        if not self.slope:
            return (self.start, self.stop) if least <= 0 <= most else (0, 0)
        least, most = (least, most) if self.slope > 0 else (most, least)
        return max(self.start, -(-least // self.slope)), min(self.stop, most // self.slope + 1)

    def flat(self) -> "Band":
        low, high = self.image(self.start, self.stop)
        return Band(self.start, self.stop, 0, low, high - 1)

    def scaled(self, factor: int | Fraction) -> "Band":
        low, high = sorted((self.low * factor, self.high * factor))
        return Band(self.start, self.stop, self.slope * factor, low, high)

    def plus(self, other: "Band") -> "Band":
        return Band(self.start, self.stop, self.slope + other.slope, self.low + other.low, self.high + other.high)

    def times(self, other: "Band") -> "Band":
        for a, b in ((self, other), (other, self)):
            if not a.slope and a.low == a.high:
                return b.scaled(a.low)
        corners = [x * y for x, y in product(self.flat()[3:], other.flat()[3:])]
        return Band(self.start, self.stop, 0, min(corners), max(corners))

    def over(self, divisor: int) -> "Band":
        """Rounded down."""
        if self.slope % divisor == 0:
            return Band(self.start, self.stop, self.slope // divisor, self.low // divisor, self.high // divisor)
        return self._replace(low=self.low - divisor + 1).scaled(Fraction(1, divisor))

    def modulo(self, divisor: int) -> Iterator["Band"]:
        low, high = self.image(self.start, self.stop)
        if high - low > _MOST_PERIODS * divisor or self.high - self.low >= divisor - 1:
            yield Band(self.start, self.stop, 0, 0, divisor - 1)
            return
        for base in range(low // divisor * divisor, high, divisor):
            yield Band(*self.preimage(base, base + divisor), self.slope, self.low - base, self.high - base)


def _during(bands: Iterable[Band], intervals: Sequence[Interval]) -> list[Band]:
    return [Band(*part, *band[2:]) for band in bands for part in common([band[:2]], intervals)]


def _pairs(first: Iterable[Band], second: Sequence[Band]) -> Iterator[tuple[Band, Band]]:
    """Each two that hold in the same iterations, cut down to those."""
    return ((Band(*b[:2], *a[2:]), b) for a in first for b in _during(second, [a[:2]]))


def _endwise(a: Band, b: Band, low: Callable[..., int], high: Callable[..., int]) -> Band:
    a, b = (a, b) if a.slope == b.slope else (a.flat(), b.flat())
    return a._replace(low=low(a.low, b.low), high=high(a.high, b.high))


def _least(a: Band, b: Band) -> Iterator[Band]:
    gap = a.plus(b.scaled(-1))
    low, high = gap.image(gap.start, gap.stop)
    either = gap.preimage(min(low, 0), 1), gap.preimage(0, max(high, 1))
    ends = sorted({gap.start, gap.stop, *(end for part in united(either[:1]) + united(either[1:]) for end in part)})
    for part in pairwise(ends):
        chosen = [Band(*part, *band[2:]) for band, when in zip((a, b), either) if common([part], [when])]
        yield from [_endwise(chosen[0], chosen[-1], min, min)] if chosen else ()


class Definitions:
    """How the statements set their variables, and under which conditions each statement runs."""

    def __init__(self, body: ir.Body) -> None:
        self.values: defaultdict[Expr, list[tuple[Expr, Conditions]]] = defaultdict(list)
        self.loops: dict[Expr, ir.For] = {}
        self.loads: dict[Expr, ir.Array] = {}
        self.conditions: dict[ir.Stmt, Conditions] = {}
        self._carried: set[Var] = set()
        self._scan(body, ())

    def _scan(self, body: ir.Body, known: Conditions) -> None:
        for stmt in body:
            # One statement may stand in two places.
            self.conditions[stmt] = () if stmt in self.conditions else known
            match stmt:
                case ir.Let(var, value):
                    self.values[var].append((value, ()))
                case ir.Assign(variables, values):
                    for var, value in zip(variables, values):
                        self.values[var] += [(value, known)] * (var not in self._carried)
                case ir.Load(var, array):
                    self.loads[var] = array
                case ir.For() | ir.Loop():
                    self._carried.update(stmt.carried)
                    self.loops |= {stmt.index: stmt} if isinstance(stmt, ir.For) else {}
                case ir.If(condition, then, orelse):
                    sides = (then, (*known, condition)), (orelse, (*known, ops.not_(condition)))
                    for side in sides:
                        self._scan(*side)
                    staying = [after for side, after in sides if walk.falls_through(side)]
                    known = staying[0] if len(staying) == 1 else known
                    continue
            for inner in walk.bodies(stmt):
                self._scan(inner, known)

    def sources(self, roots: Iterable[Expr], follows: Callable[[Expr], bool] = lambda _: True) -> set[Var]:
        """The variables that the expressions come from, by way of those that it `follows`."""

        def inputs(expr: Expr) -> Iterable[Expr]:
            if expr in self.loops:
                return self.loops[expr].start, self.loops[expr].stop
            named = (part for value, known in self.values.get(expr, ()) for part in (value, *known))
            return (*expr.args, *named) if follows(expr) else ()

        return {expr for expr in reachable(list(roots), inputs) if isinstance(expr, Var)}


class Bands:
    """The values of expressions over the iterations of `loop`. Without one, there is a single iteration.

    `numbers` are the values of variables from outside, and `tables` the least and greatest items of arrays.
    """

    def __init__(
        self,
        definitions: Definitions,
        loop: ir.For | None,
        numbers: Mapping[Var, Expr],
        tables: Mapping[ir.Array, tuple[int, int]],
    ) -> None:
        self._definitions, self._folded, self._tables = definitions, walk.Substitution(numbers), tables
        self._known: dict[Expr, list[Band]] = {}
        self.domain: Interval = (0, 1)
        if loop:
            spans = united(band.image(0, 1) for band in self.of(loop.index)) or [(0, 0)]
            self.domain = spans[0][0], spans[-1][1]
            self._known = {loop.index: [Band(*self.domain, 1, 0, 0)]}

    def of(self, expr: Expr, conditions: Conditions = ()) -> list[Band]:
        expr = self._folded(expr)
        if expr not in self._known:
            bands = [band for band in dict.fromkeys(self._worked_out(expr)) if band.start < band.stop]
            flat = [band.flat() for band in bands]
            wraps = any(band.low < expr.type.low or band.high > expr.type.high for band in flat)
            self._known[expr] = self._bounds(expr) if wraps or len(bands) > _MOST_BANDS else bands
        found = self._known[expr]
        for condition in conditions:
            found = _during(found, self._may_hold(self._folded(condition)))
        return found

    def _bounds(self, expr: Expr) -> list[Band]:
        return [Band(*self.domain, 0, expr.low, expr.high)]

    def _worked_out(self, expr: Expr) -> Iterable[Band]:
        definitions, of = self._definitions, self.of
        match expr:
            case Var() if loop := definitions.loops.get(expr):
                ends = _pairs(of(loop.start), of(loop.stop))
                spans = (_endwise(a, b, lambda first, _: first, lambda _, stop: stop - 1) for a, b in ends)
                return (band for band in spans if band.low <= band.high)
            case Var() if definitions.values.get(expr):
                return (band for way in definitions.values[expr] for band in of(*way))
            case Var() if definitions.loads.get(expr) in self._tables:
                return [Band(*self.domain, 0, *self._tables[definitions.loads[expr]])]
            case Poly(terms):
                total = of(ops.ZERO)
                for monomial, coefficient in terms:
                    term = of(Const(coefficient))
                    for atom in monomial:
                        term = [a.times(b) for a, b in _pairs(term, of(atom))]
                    total = list(dict.fromkeys(a.plus(b) for a, b in _pairs(total, term)))
                return total
            case Op("select", (condition, a, b)):
                return *of(a, (condition,)), *of(b, (ops.not_(condition),))
            case Op("cast", (a,)) if a.type.is_int:
                return of(a)
            case Op("neg", (a,)):
                return (band.scaled(-1) for band in of(a))
            case Op("abs", (a,)) if a.low > a.type.low:
                return of(ops.maximum(a, ops.apply("neg", a)))
            case Op("add" | "sub" as op, (a, b)):
                return (x.plus(y.scaled(1 if op == "add" else -1)) for x, y in _pairs(of(a), of(b)))
            case Op("mul", (a, b)):
                return (x.times(y) for x, y in _pairs(of(a), of(b)))
            case Op("min" | "max" as op, (a, b)):
                sign = 1 if op == "min" else -1
                return (z.scaled(sign) for x, y in _pairs(of(a), of(b)) for z in _least(x.scaled(sign), y.scaled(sign)))
            case Op("floordiv" | "shr" as op, (a, Const() as b)) if b.low > 0:
                return (band.over(b.low if op == "floordiv" else 1 << b.low % 64) for band in of(a))
            case Op("mod", (a, Const() as b)) if b.low > 0:
                return (part for band in of(a) for part in band.modulo(b.low))
            case Op("and", (a, Const() as b) | (Const() as b, a)) if b.low > 0 and not b.low & b.low + 1:
                return (part for band in of(a) for part in band.modulo(b.low + 1))
        return self._bounds(expr)

    def _may_hold(self, condition: Expr, truth: bool = True) -> list[Interval]:
        """The iterations in which it may have that truth."""
        match condition:
            case Const(value):
                return [self.domain] * (value == truth)
            case Var() if len(ways := self._definitions.values.get(condition, [])) == 1:
                return self._may_hold(self._folded(ways[0][0]), truth)
            case Op("not" | "likely" as op):
                return self._may_hold(condition.args[0], truth == (op == "likely"))
            case Op("and" | "or" as op, operands):
                first, second = (self._may_hold(operand, truth) for operand in operands)
                return common(first, second) if truth == (op == "and") else united(first + second)
            case Op("lt" | "le" | "eq" | "ne" as op, (a, b)) if a.type.is_int:
                far, gaps = 1 << 66, (x.plus(y.scaled(-1)) for x, y in _pairs(self.of(a), self.of(b)))
                signs = zip(((-far, 0), (0, 1), (1, far)), (op != "eq", op in ("le", "eq"), op == "ne"))
                wanted = [values for values, holds in signs if holds == truth]
                return united(gap.preimage(*values) for gap in gaps for values in wanted)
        return [self.domain]

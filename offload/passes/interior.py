"""Chooses where to peel a loop's borders, so that clamps, wraps and tests of the index fold away in its interior.

    for i in range(n):                        for i in (0,): b[i] = a[max(i - 1, 0)]
        b[i] = a[max(i - 1, 0)]       ->      for i in range(1, n): b[i] = a[i - 1]

The cuts are only a guess at where conditions change. It is `simplify` that proves them constant in the interior.
"""

from collections.abc import Iterator, Set
from dataclasses import replace
from functools import reduce

from offload.analysis.integers import inequalities as iq
from offload.analysis.integers.bounds import computable, eliminate
from offload.analysis.integers.facts import Facts
from offload.analysis.integers.inequalities import Inequality
from offload.analysis.integers.monotonicity import unit_slope
from offload.analysis.joins import all_statements
from offload.analysis.memory.effects import effects, variables_of
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import in_branches, is_short, map_hot_bodies, map_program, size
from offload.ir.expr import Const, Expr, Op, Var
from offload.ir.report import Report
from offload.ir.types import Type
from offload.passes.simplify.folding import is_low_mask
from offload.transforms.peel import interior, peel

_LONGEST_BODY = 1500
_WIDEST_BORDER = 2**12


def split_interiors(program: ir.Program, report: Report) -> ir.Program:
    loaded = {stmt.var for stmt in walk.statements(all_statements(program)) if isinstance(stmt, ir.Load)}
    splitter = _Splitter({length for array in program.arrays for length in array.shape if length.free}, loaded, report)
    return map_program(program, lambda body: splitter.body(body, frozenset(), in_parallel=False))


class _Splitter:
    def __init__(self, lengths: Set[Expr], loaded: Set[Var], report: Report) -> None:
        self._lengths, self._loaded, self._report = lengths, loaded, report

    def body(self, body: ir.Body, outer: frozenset[Var], in_parallel: bool) -> Iterator[ir.Stmt]:
        for stmt in body:
            if isinstance(stmt, ir.For) and _takes_lanes(stmt) and (cuts := Cuts(stmt, outer, self._lengths)).found:
                if cuts.bound_a_segment(self._loaded):
                    yield _unless_bordered(stmt, cuts)
                    continue
                self._report.note(stmt.span, "mapping", "its borders run apart, so the interior tests no index")
                yield from _split(stmt, cuts, in_parallel)
            else:
                yield self._inside(stmt, outer, in_parallel)

    def _inside(self, stmt: ir.Stmt, outer: frozenset[Var], in_parallel: bool) -> ir.Stmt:
        if isinstance(stmt, ir.For):
            outer, in_parallel = outer | {stmt.index}, in_parallel or stmt.order is ir.Order.INDEPENDENT
        return map_hot_bodies(stmt, lambda body: self.body(body, outer, in_parallel))


def _takes_lanes(loop: ir.For) -> bool:
    """Whether it is an innermost loop, or the innermost independent one."""
    if is_short(loop) or effects(loop).host or effects(loop).leaves or size(loop.body) > _LONGEST_BODY:
        return False
    inner = [s for s in walk.statements(loop.body) if isinstance(s, ir.For) and not is_short(s)]
    if loop.order is ir.Order.INDEPENDENT and inner:
        return all(other.order is not ir.Order.INDEPENDENT or other.carried for other in inner) and _is_dense(loop)
    return not inner


def _is_dense(loop: ir.For) -> bool:
    """Whether the index may move along a row. If it only picks rows, its borders cost nothing beside inner loops."""
    accesses = (stmt for stmt in walk.statements(loop.body) if isinstance(stmt, ir.Load | ir.Store))
    along = (at for stmt in accesses for at, step in zip(stmt.index, stmt.array.strides) if isinstance(step, Const))
    return any(loop.index in at.free for at in along)


class Cuts:
    """The values that the index must be at least (`lows`) and below (`highs`) to be clear of the borders."""

    def __init__(self, loop: ir.For, outer: Set[Var], lengths: Set[Expr]) -> None:
        self._loop, self._outer, self._lengths = loop, outer, lengths
        self._inner = variables_of(loop) - {loop.index}
        self._typical: dict[Expr, Expr] = {}
        self._tests_index = False
        self.lows: dict[Expr, None] = {}
        self.highs: dict[Expr, None] = {}
        statements = list(walk.statements(loop.body))
        self._ranges = reduce(Facts.within, (s for s in statements if isinstance(s, ir.For)), Facts())
        for stmt in statements:
            if not isinstance(stmt, ir.Check):
                for expr in walk.uses(stmt):
                    self._inside(expr)
        # Beside an inner loop, a check costs too little to be worth a second copy.
        if self.found or not effects(loop.body).loops:
            for check in (stmt for stmt in statements if isinstance(stmt, ir.Check)):
                self._inside(check.ok, expected=True)

    @property
    def found(self) -> bool:
        return bool(self.lows or self.highs)

    def bound_a_segment(self, loaded: Set[Var]) -> bool:
        """Whether the cuts only keep `a[starts[p] + k]` inside its array, so that there is seldom any border."""
        moved = (poly.terms(cut).items() for cut in (*self.lows, *self.highs))
        by_data = (any(c < 0 and len(m) == 1 and m[0].free and m[0].free <= loaded for m, c in cut) for cut in moved)
        return not self._tests_index and all(by_data)

    def _inside(self, expr: Expr, expected: bool = False) -> Expr:
        """What the expression comes to in the interior. An `expected` condition is true there."""
        if self._loop.index not in expr.free or not expr.args:
            return expr
        if expr not in self._typical:
            expected = isinstance(expr, Op) and (expr.op == "likely" or expected)
            passed_on = expected and isinstance(expr, Op) and expr.op in ("likely", "and")
            rebuilt = walk.with_args(expr, tuple(self._inside(arg, passed_on) for arg in expr.args))
            settled = self._settle(rebuilt, expected)
            self._tests_index |= bool(settled) and not expected and getattr(rebuilt, "op", "") not in ("add", "sub")
            self._typical[expr] = settled or rebuilt
        return self._typical[expr]

    def _settle(self, expr: Expr, expected: bool) -> Expr | None:
        if expected and (goals := iq.inequalities(expr)) and isinstance(expr, Op) and expr.op not in ops.FITS:
            return ops.TRUE if self._require(*goals) else None
        if not isinstance(expr, Op) or len(expr.args) != 2 or not all(map(iq.is_integer, expr.args)):
            return None
        a, b = expr.args
        match expr.op:
            case "add" | "sub" if expr.type is Type.I64:
                return poly.add(a, b) if expr.op == "add" else poly.sub(a, b)
            case "mod":
                return self._remainder(a, b)
            case "and" if is_low_mask(b):
                return a if b.low >= 15 and self._require(iq.terms(a), iq.at_most(a, b)) else None
            case "min" | "max":
                moving, limit = (a, b) if self._loop.index in a.free else (b, a)
                low, high = (moving, limit) if expr.op == "min" else (limit, moving)
                return moving if self._require(iq.at_most(low, high)) else None
            case "lt" | "le" | "eq" | "ne":
                return self._comparison(expr.op, a, b)
        return None

    def _remainder(self, a: Expr, b: Expr) -> Expr | None:
        if a.type is not Type.I64 or (isinstance(b, Const) and b.value < 16):
            return None
        # `(i - 1 + n) % n` is `i - 1` inside.
        whole = all(poly.terms(a).get(monomial) == c for monomial, c in poly.terms(b).items() if monomial)
        inside = poly.sub(a, b) if (whole and b.free) or a.low + _WIDEST_BORDER > b.high > 2 * _WIDEST_BORDER else a
        return inside if self._require(iq.terms(inside), iq.at_most(inside, b, 1)) else None

    def _comparison(self, op: str, a: Expr, b: Expr) -> Expr | None:
        line = unit_slope(iq.at_most(b, a), self._loop.index)
        if line is None or (op in ("eq", "ne") and not self._inner.isdisjoint(a.free | b.free)):
            return None
        slope, rest = line
        a_is_less = (slope > 0) == self._is_near_end(poly.plus({}, rest, -slope), a, b)
        low, high = (a, b) if a_is_less else (b, a)
        strict = op != ("le" if a_is_less else "lt")
        if not self._require(iq.at_most(low, high, strict)):
            return None
        return Const(op == "ne" or (op != "eq" and a_is_less), Type.BOOL)

    def _is_near_end(self, turning_point: Inequality, *sides: Expr) -> bool:
        start, stop = self._loop.start, self._loop.stop
        if isinstance(stop, Const):
            return 2 * turning_point.get((), 0) > start.low + stop.low
        is_length = any(monomial and monomial[0] in self._lengths and c > 0 for monomial, c in turning_point.items())
        return self._follows_stop(turning_point) or (is_length and not any(isinstance(s, Const) for s in sides))

    def _follows_stop(self, value: Inequality) -> bool:
        stop = poly.terms(self._loop.stop)
        return any(monomial and c > 0 and stop.get(monomial, 0) > 0 for monomial, c in value.items())

    def _require(self, *goals: Inequality) -> bool:
        """Add the cuts that make the inequalities hold, unless one of them has none."""
        cuts = []
        for goal in goals:
            ways = eliminate(self._ranges, goal, self._inner) if unit_slope(goal, self._loop.index) else []
            found = [self._cut(part) for part in ways[0]] if ways else [None]
            if None in found:
                return False
            cuts += [cut for cut in found if cut]
        for side, value in cuts:
            side[value] = None
        return True

    def _cut(self, inequality: Inequality) -> tuple[dict[Expr, None], Expr] | None:
        line = unit_slope(inequality, self._loop.index)
        if line is None:
            return None
        slope, rest = line
        value = poly.plus({}, rest, -1) if slope > 0 else iq.shifted(rest, 1)
        end = poly.terms(self._loop.start if slope > 0 else self._loop.stop)
        width = poly.plus(value, end, -1)
        # A cut that moves with an outer index is a diagonal, not a border.
        if any(monomial[0] in self._outer for monomial in width if monomial) or not poly.representable(value):
            return None
        at_far_end = self._follows_stop(value) if slope > 0 else any(end) and not any(value)
        wide = at_far_end or abs(width.get((), 0)) > _WIDEST_BORDER
        return None if wide else (self.lows if slope > 0 else self.highs, poly.build(value))


def _unless_bordered(loop: ir.For, cuts: Cuts) -> ir.If:
    clear = (*(ops.le(low, loop.start) for low in cuts.lows), *(ops.le(loop.stop, high) for high in cuts.highs))
    whole = ops.and_(*map(computable, (*cuts.lows, *cuts.highs)), *clear)
    return in_branches(loop, ops.apply("likely", whole), (loop,), (loop,))


def _split(loop: ir.For, cuts: Cuts, in_parallel: bool) -> ir.Body:
    usable = ops.and_(*map(computable, (*cuts.lows, *cuts.highs)))
    low, high = interior(loop, cuts.lows, cuts.highs)
    brief = in_parallel or (is_short(replace(loop, stop=low)) and is_short(replace(loop, start=high)))

    def border(part: ir.For) -> ir.For:
        return replace(part, order=ir.Order.SEQUENTIAL, reductions=(), shared=()) if brief else part

    return peel(loop, cuts.lows, cuts.highs, usable, border, lambda part: (part,))

"""How far a counted loop can move a fixed-point sum that no cast bounds."""

from collections.abc import Iterable, Mapping, Sequence

from offload.ir import nodes as ir
from offload.ir import poly
from offload.ir.expr import Expr, Op, Var
from offload.targets.fpga.scaled import Scaler

Interval = tuple[int, int]


def _hull(intervals: Iterable[Interval | None]) -> Interval | None:
    lows, highs = [], []
    for interval in intervals:
        if interval is None:
            return None
        lows.append(interval[0])
        highs.append(interval[1])
    return (min(lows), max(highs)) if lows else None


def _sum(a: Interval | None, b: Interval | None) -> Interval | None:
    return a and b and (a[0] + b[0], a[1] + b[1])


class Steps:
    """`inputs` has the values that each variable is given, and `loops` the `For` that carries it, if one does."""

    def __init__(self, scaler: Scaler, inputs: Mapping[Var, Sequence[Expr]], loops: Mapping[Var, ir.For]) -> None:
        self._scaler, self._inputs, self._loops = scaler, inputs, loops
        self._known: dict[tuple[Expr, Var], Interval | None] = {}

    def in_all(self, var: Var, exponent: int) -> Interval | None:
        """Bounds on all that its loop adds to a carried variable, in units of `2**exponent`."""
        loop = self._loops[var]
        step = _hull(self._of_float(value, var, exponent) for value in self._inputs[var][1:])
        count = loop.trips.high
        return step and (count * min(step[0], 0), count * max(step[1], 0))

    def _of_float(self, value: Expr, base: Var, exponent: int) -> Interval | None:
        found, own = self._scaler(value), self._scaler(base)
        if found is None or own is None or not found.exponent == own.exponent == exponent:
            return None
        return self._above(found.raw, base, exponent)

    def _above(self, raw: Expr, base: Var, exponent: int) -> Interval | None:
        """Bounds on how far an integer is above that of `base`."""
        if (raw, base) not in self._known:
            # A value that is reached from itself goes round some other loop.
            self._known[raw, base] = None
            self._known[raw, base] = self._trace(raw, base, exponent)
        return self._known[raw, base]

    def _trace(self, raw: Expr, base: Var, exponent: int) -> Interval | None:
        var = self._scaler.sources.get(raw)
        if var is base:
            return 0, 0
        if var is not None and var in self._loops:
            return _sum(self._of_float(self._inputs[var][0], base, exponent), self.in_all(var, exponent))
        if var is not None:
            return _hull(self._of_float(value, base, exponent) for value in self._inputs.get(var, ()))
        if isinstance(raw, Op):
            return _hull(self._above(side, base, exponent) for side in raw.args[1:]) if raw.op == "select" else None
        terms = poly.terms(raw)
        for monomial, coefficient in terms.items():
            if len(monomial) == coefficient == 1 and (found := self._above(monomial[0], base, exponent)):
                return _sum(found, poly.bounds(poly.plus(terms, {monomial: 1}, -1)))
        return None

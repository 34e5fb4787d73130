"""Value-range propagation: static bounds for integers that come out of branches and go round loops.

    k = 0                                   k: 0 .. 2**55
    while p(): a[k]; k += 1      ->         so `k` is never negative, and `k + 1` cannot overflow

It changes only the bounds of variables; `simplify` then folds their checks.
"""

from offload.analysis import joins
from offload.analysis.integers.counters import movement
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.editing import map_program
from offload.ir.expr import Expr, Op, Var
from offload.ir.report import Report
from offload.ir.types import Type

# No call steps one counter more often: plain Python, which says what a call must do, would take decades.
MAX_STEPS = 2**55


def narrow_integers(program: ir.Program, report: Report) -> ir.Program:
    narrower = _Narrower(program)
    for body in (program.body, *(function.body for function in program.functions)):
        narrower.scan(body)
    return map_program(
        program, lambda body: walk.substitute_body(body, narrower.narrowed) if narrower.narrowed else body
    )


class _Narrower:
    def __init__(self, program: ir.Program) -> None:
        inputs = joins.inputs(joins.all_statements(program))
        self._inputs = {var: values for var, values in inputs.items() if var.type is Type.I64}
        self.narrowed: dict[Var, Expr] = {}
        # It may remember an expression with wider bounds than it has by now, which are still true.
        self._latest = walk.Substitution()

    def scan(self, body: ir.Body) -> None:
        for stmt in body:
            if isinstance(stmt, ir.For) and not stmt.reductions:
                self._narrow(stmt.index, self._latest(stmt.start).low, self._latest(stmt.stop).high - 1)
            if isinstance(stmt, ir.Loop) or (isinstance(stmt, ir.For) and not stmt.reductions):
                for var in filter(self._inputs.__contains__, stmt.carried):
                    self._carried(var)
            for inner in walk.bodies(stmt):
                self.scan(inner)
            if not isinstance(stmt, ir.For | ir.Loop):
                for var in filter(self._inputs.__contains__, walk.defines(stmt)):
                    self._narrow(var, *self._hull(self._inputs[var]))

    def _carried(self, var: Var) -> None:
        moves = movement([var], self._inputs)
        # The parts of a reduction start afresh: a sum from 0, and an `and` from all ones.
        if any(isinstance(origin, Op) and origin.op == "and" and var in origin.args for origin in moves.origins):
            return
        low, high = self._hull(moves.origins)
        if moves.down or moves.up:
            low, high = min(low, 0) + moves.down * MAX_STEPS, max(high, 0) + moves.up * MAX_STEPS
        if not moves.wraps or (var.type.low <= low and high <= var.type.high):
            self._narrow(var, low, high)

    def _hull(self, values: list[Expr]) -> tuple[int, int]:
        values = [self._latest(value) for value in values]
        return min(value.low for value in values), max(value.high for value in values)

    def _narrow(self, var: Var, low: int, high: int) -> None:
        low, high = max(low, var.low), min(high, var.high)
        if low <= high and (low, high) != (var.low, var.high):
            self.narrowed[var] = self._latest.mapping[var] = Var(var.name, var.type, low, high)

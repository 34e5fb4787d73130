"""Recurrence latency: how long an iteration waits for the one before. It bounds a pipeline's initiation interval."""

from collections.abc import Iterable, Sequence

from offload.analysis.cost.code import cost_of
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.expr import Expr, Var
from offload.ir.operations import OPERATIONS, Cost

# The longest path to a value from each source that it depends on.
Paths = dict[Expr, float]


def _latest(inputs: Iterable[Paths], delay: float = 0) -> Paths:
    found: Paths = {}
    for paths in inputs:
        for source, time in paths.items():
            found[source] = max(found.get(source, 0), time + delay)
    return found


class Recurrences:
    """Follows one iteration from its sources: carried variables, and buffers that hold a dependence.

    `to` has the paths to each variable's next value and to each buffer's stores. A subclass gives a machine's times.
    """

    def __init__(self, loop: ir.For | ir.Loop, carried: Sequence[Var], buffers: Iterable[Expr] = ()) -> None:
        self.to: dict[Expr, Paths] = {source: {} for source in (*carried, *buffers)}
        self._vars: dict[Expr, Paths] = {var: {var: 0} for var in carried}
        self._carried, self._exits = carried, effects(loop.body).exits
        self._follow(loop.body if self.to else (), {})

    def latency(self, cost: Cost) -> float:
        return cost.latency

    def delay(self, expr: Expr) -> float:
        """That of its last operation."""
        return self.latency(cost_of(expr))

    def access_time(self, array: ir.Array) -> float:
        return 0

    def passes(self, loop: ir.For | ir.Loop) -> int:
        """How many iterations of an inner loop are part of the one that is followed."""
        return 0

    def branch_time(self, branch: ir.If) -> float | None:
        """How long its sides wait after the condition is known, or None if they do not wait for it."""
        return 0

    def _paths(self, *values: Expr) -> Paths:
        known: dict[Expr, Paths] = {}
        for expr in walk.subexpressions(*values):
            inputs = [known[arg] for arg in expr.args if known[arg]]
            known[expr] = _latest(inputs, self.delay(expr)) if inputs else self._vars.get(expr, {})
        return _latest(known[value] for value in values)

    def _follow(self, body: ir.Body, control: Paths) -> None:
        for stmt in body:
            match stmt:
                case ir.Let(var, value):
                    self._vars[var] = self._paths(value)
                case ir.Load() | ir.Store() | ir.Update():
                    self._access(stmt, control)
                case ir.Assign(variables, values):
                    for var, paths in zip(variables, list(map(self._paths, values))):
                        table = self.to if var in self._carried else self._vars
                        table[var] = _latest([table.get(var, {}), control, paths])
                case ir.Exit(label) if label in self._exits:
                    # The next iteration cannot start until it is known to be wanted.
                    self.to.update({var: _latest([self.to[var], control]) for var in self._carried})
                case ir.For() | ir.Loop():
                    self._vars.update(zip(stmt.carried, map(self._paths, stmt.initial)))
                    self._follow(stmt.body * self.passes(stmt), control)
                case ir.If() if (wait := self.branch_time(stmt)) is not None:
                    decided = _latest([self._paths(stmt.condition)], wait)
                    self._follow(stmt.then + stmt.orelse, _latest([control, decided]))
                case _:
                    self._follow(sum(walk.bodies(stmt), ()), control)

    def _access(self, stmt: ir.Access, control: Paths) -> None:
        buffer = stmt.array.buffer
        own: Paths = {buffer: 0} if buffer in self.to and not isinstance(stmt, ir.Store) else {}
        loaded = _latest([own, self._paths(*stmt.index)], self.access_time(stmt.array))
        if isinstance(stmt, ir.Load):
            self._vars[stmt.var] = loaded
        elif buffer in self.to:
            if isinstance(stmt, ir.Update):
                row = OPERATIONS[stmt.op]
                loaded = _latest([loaded], self.latency(row.float_cost if stmt.value.type.is_float else row.cost))
            self.to[buffer] = _latest([self.to[buffer], control, loaded, self._paths(stmt.value)])

    def cycle(self, source: Expr) -> float:
        """The most cycles for each iteration that a value takes to come round to `source` again."""
        worst, reached = 0.0, {source: 0.0}
        for steps in range(1, len(self.to) + 1):
            reached = _latest(_latest([self.to[end]], time) for end, time in reached.items())
            worst = max(worst, reached.get(source, 0) / steps)
        return worst

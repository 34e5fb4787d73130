"""How long an iteration waits for the one before. Lanes share that wait, which is why they speed up a chain."""

from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.expr import Expr, Op, Var
from offload.targets.cpu import tuning
from offload.targets.cpu.cost import operation_cost, own_statements


def odds(condition: Expr) -> float:
    """A guess at how often a condition holds."""
    match condition:
        case Op("likely"):
            return 1.0
        case Op("eq" | "ne" as test, (a, _)) if a.high - a.low > 2**16:
            return tuning.RARE if test == "eq" else 1 - tuning.RARE
        case Op("not", (inner,)):
            return 1 - odds(inner)
    return 0.5


def latency(loop: ir.For | ir.Loop, *, in_lanes: bool) -> float:
    """The longest chain of operations by which a carried variable feeds itself."""
    return max((_cycle(loop, var, in_lanes) for var in loop.carried[: tuning.MOST_CHAINS]), default=0.0)


def _cycle(loop: ir.For | ir.Loop, carried: Var, in_lanes: bool) -> float:
    ready: dict[Expr, float] = {carried: 0.0}
    longest = 0.0

    def waits_for(*values: Expr) -> list[float]:
        for expr in walk.subexpressions(*values):
            if waits := [ready[arg] for arg in expr.args if arg in ready]:
                ready[expr] = max(waits) + _delay(expr)
        return [ready[value] for value in values if value in ready]

    def define(var: Expr, value: Expr, delay: float = 0.0) -> None:
        for wait in waits_for(value):
            ready[var] = max(ready.get(var, 0.0), wait + delay)

    for stmt in own_statements(loop.body):
        match stmt:
            case ir.Let():
                define(stmt.var, stmt.value)
            case ir.Load():
                for subscript in stmt.index:
                    define(stmt.var, subscript, tuning.LOAD_LATENCY * (1 + in_lanes))
            case ir.If() if not effects(stmt).exits:
                # A branch on the chain cannot be foreseen, and a wrong guess shows only when the chain gets there.
                wrong = 0.0 if in_lanes else min(odds(stmt.condition), 1 - odds(stmt.condition))
                for var in stmt.results:
                    define(var, stmt.condition, wrong * tuning.RESTART_LATENCY)
            case ir.Assign():
                for var, value in zip(stmt.vars, stmt.values):
                    if var is carried:
                        longest = max([longest, *waits_for(value)])
                    elif var not in loop.carried:
                        define(var, value)
    return longest


def _delay(expr: Expr) -> float:
    if any(part.type.is_float for part in (expr, *expr.args)):
        return operation_cost(expr) + tuning.LATENCY
    if isinstance(expr, Op) and expr.op in ("floordiv", "mod"):
        return tuning.DIVISION_WAIT * operation_cost(expr)
    return operation_cost(expr)

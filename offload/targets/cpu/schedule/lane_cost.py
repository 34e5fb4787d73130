"""How long code takes with and without lanes, to choose between them."""

import math
from collections.abc import Callable

from offload.analysis.cost.code import BRANCH, computed, cost_of, own_statements, statement_cost, throughput
from offload.analysis.memory.effects import effects, variables_of
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.expr import Const, Expr, Op
from offload.ir.types import Type
from offload.targets.cpu import tuning
from offload.targets.cpu.cost import divides_in_floats, is_maths_call, lane_type, wraps_an_index
from offload.targets.cpu.machine import Machine
from offload.targets.cpu.schedule.latency import latency, odds
from offload.targets.cpu.schedule.loops import is_ragged
from offload.targets.cpu.stores import store_groups
from offload.targets.cpu.variance import Variance, is_usually_a_run


def typical_trips(loop: ir.For | ir.Loop) -> int:
    if isinstance(loop, ir.Loop):
        # A `while` that stores and has no loop inside mostly shifts a few elements.
        inside = effects(loop.body)
        return tuning.FEW_TRIPS if inside.writes and not inside.loops else tuning.TYPICAL_TRIPS
    count = loop.trips
    if isinstance(count, Const):
        return count.high
    if is_ragged(loop):
        return min(count.high, tuning.RAGGED_TRIPS)
    # A loop that picks its start so runs the borders of a range.
    is_border = loop.order is ir.Order.SEQUENTIAL and isinstance(loop.start, Op) and loop.start.op == "select"
    return min(count.high, tuning.FEW_TRIPS if is_border else tuning.TYPICAL_TRIPS)


def _invariants(loop: ir.For | ir.Loop) -> set[Expr]:
    """What LLVM works out once, before the loop."""
    inner = variables_of(loop)
    roots = (expr for stmt in own_statements(loop.body) for expr in computed(stmt))
    return {expr for expr in walk.subexpressions(*roots) if expr.free.isdisjoint(inner)}


def scalar_cost(loop: ir.For | ir.Loop, inner_cost: Callable[[ir.Stmt], float]) -> float:
    """The whole loop, given the cost of each loop inside it."""
    seen = _invariants(loop)

    def cost(body: ir.Body) -> float:
        total = 0.0
        for stmt in body:
            fresh = [expr for expr in walk.subexpressions(*computed(stmt)) if expr not in seen]
            seen.update(fresh)
            total += statement_cost(stmt) + throughput(fresh)
            if isinstance(stmt, ir.For | ir.Loop):
                total += inner_cost(stmt)
            elif isinstance(stmt, ir.If):
                taken = odds(stmt.condition)
                total += min(taken, 1 - taken) * tuning.MISPREDICTION + taken * cost(stmt.then)
                total += (1 - taken) * cost(stmt.orelse) if taken < 1 else 0
            else:
                total += sum(map(cost, walk.bodies(stmt)))
        return total

    return typical_trips(loop) * max(BRANCH + cost(loop.body), latency(loop, in_lanes=False))


class StripCost:
    """One strip of `width` lanes."""

    def __init__(self, machine: Machine, variance: Variance, width: int) -> None:
        self._machine, self._variance, self._width = machine, variance, width
        self._seen: set[Expr] = set()
        self._grouped: set[ir.Stmt] = set()
        self._addressed: set[tuple[Expr, Expr]] = set()

    def of(self, loop: ir.For, masked: bool) -> float:
        self._seen = set()
        self._addressed.clear()
        return self._iteration(loop, masked)

    def _iteration(self, loop: ir.For | ir.Loop, masked: bool) -> float:
        self._seen |= _invariants(loop)
        return max(BRANCH + self._body(loop.body, masked), latency(loop, in_lanes=True))

    def _registers(self, type: Type) -> int:
        return math.ceil(self._width / self._machine.lanes(type))

    def _body(self, body: ir.Body, masked: bool) -> float:
        total = 0.0
        self._grouped.update(store_groups(body, self._variance))
        for stmt in body:
            fresh = [expr for expr in walk.subexpressions(*computed(stmt)) if expr not in self._seen]
            self._seen.update(fresh)
            total += sum(map(self._operation, fresh)) + self._statement(stmt, masked)
            masked = masked or (bool(stmt.BODIES) and self._variance.loses_lanes(stmt))
        return total

    def _statement(self, stmt: ir.Stmt, masked: bool) -> float:
        divergent = stmt in self._variance.divergent
        if isinstance(stmt, ir.Access):
            return self._access(stmt, masked)
        if isinstance(stmt, ir.Apply) and self._variance.varies(*stmt.args):
            return statement_cost(stmt) * self._registers(Type.F64)
        if isinstance(stmt, ir.Foreign):
            return self._width * (statement_cost(stmt) + 2 * tuning.LANE_MOVE)
        if isinstance(stmt, ir.Assign) and stmt in self._variance.partial:
            return sum(tuning.OPERATION * self._registers(var.type) for var in stmt.vars)
        if isinstance(stmt, ir.For | ir.Loop):
            ends_early = self._variance.loses_lanes(stmt)
            waste = tuning.UNEVEN_WASTE if divergent else tuning.EARLY_EXIT_WASTE if ends_early else 1.0
            return waste * typical_trips(stmt) * self._iteration(stmt, masked or divergent or ends_early)
        if isinstance(stmt, ir.If):
            # An arm runs unless all lanes skip it.
            taken, voters = odds(stmt.condition), self._width if divergent else 1
            arms = (1 - (1 - taken) ** voters, stmt.then), (1 - taken**voters, stmt.orelse)
            return BRANCH * (1 + divergent) + sum(
                share * self._body(body, masked or divergent) for share, body in arms if share
            )
        return statement_cost(stmt) + sum(self._body(body, masked) for body in walk.bodies(stmt))

    def _access(self, stmt: ir.Access, masked: bool) -> float:
        array, plain = stmt.array, statement_cost(stmt)
        step = self._variance.step(array.position(stmt.index))
        if self._variance.is_private(array.buffer):
            step = ops.ONE if step is ops.ZERO else None
        if step is ops.ZERO and isinstance(stmt, ir.Load):
            return plain
        stride = step.low * array.unit / array.type.size if isinstance(step, Const) else 0
        registers = self._registers(array.type)
        maskable = not masked or self._machine.can_mask(array.type)
        if abs(stride) == 1 and maskable:
            return registers * (plain + tuning.MASKED_ACCESS * masked + tuning.OPERATION * (stride < 0))
        if maskable and is_usually_a_run(self._variance, array, array.position(stmt.index)):
            return registers * (plain + tuning.MASKED_ACCESS * masked) + self._registers(Type.I64) + BRANCH
        if stmt in self._grouped and not masked:
            return registers * (plain + 2 * tuning.OPERATION)
        if isinstance(stmt, ir.Load) and not masked and 1 < stride <= tuning.SHUFFLED_STRIDE:
            return registers * stride * (plain + tuning.OPERATION)
        if isinstance(stmt, ir.Load) and self._machine.mask_registers and step is None:
            return self._width * tuning.GATHERED
        # Neighbouring elements share the lanes' addresses.
        place = poly.sub(array.position(stmt.index), poly.terms(array.position(stmt.index)).get((), 0))
        extracts = (masked or step is None) and (array.buffer, place) not in self._addressed
        self._addressed.add((array.buffer, place))
        return self._width * (plain + tuning.LANE_MOVE * (1 + extracts))

    def _operation(self, expr: Expr) -> float:
        plain = cost_of(expr).throughput
        if not plain or self._variance.step(expr) is not None:
            return plain
        type = max(map(lane_type, (expr, *expr.args)), key=lambda type: type.size)
        if isinstance(expr, Op) and wraps_an_index(expr):
            return tuning.EMULATED * self._registers(type)
        if isinstance(expr, Op) and (steps := _steps_in_floats(expr, type)):
            conversions = 0 if self._machine.converts_int64 or type.size < 8 else 2 * tuning.EMULATED
            return (steps * tuning.OPERATION + conversions) * self._registers(Type.F64)
        if isinstance(expr, Op) and is_maths_call(expr.op) and expr.op not in ops.MATH:
            return self._width * (plain + 2 * tuning.LANE_MOVE)
        if isinstance(expr, Op) and self._is_emulated(expr, type):
            plain = tuning.EMULATED
        return plain * self._registers(type)

    def _is_emulated(self, expr: Op, widest: Type) -> bool:
        if expr.op == "cast" and not self._machine.converts_int64:
            sides = lane_type(expr), lane_type(expr.args[0])
            return any(side.is_float for side in sides) and any(side.is_int and side.size == 8 for side in sides)
        return expr.op in ("popcount", "clz") or (expr.op == "mul" and widest.is_int and widest.size == 8)


def _steps_in_floats(expr: Op, type: Type) -> int:
    """The instructions of an operation that lanes do by way of floats, or 0."""
    if expr.op == "fmod" or (expr.op in ("floordiv", "mod") and divides_in_floats(type, expr.args[1])):
        return tuning.DIVISION_STEPS
    return tuning.DIVISION_STEPS // 2 * (expr.op == "mul_fits")

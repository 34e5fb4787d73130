"""Picks the loop of each nest whose iterations run in SIMD lanes, if any pays, and how many lanes there are."""

import math
from dataclasses import replace

from offload.analysis.aliasing import Aliasing
from offload.analysis.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Const, Expr, Op
from offload.ir.report import Report
from offload.ir.types import Type
from offload.passes.editing import has_fallback, map_program
from offload.targets.cpu import tuning
from offload.targets.cpu.cost import computed, is_library_call, lane_type, own_cost, own_statements
from offload.targets.cpu.machine import Machine
from offload.targets.cpu.schedule.interleave import can_interleave, private_arrays
from offload.targets.cpu.schedule.lane_cost import StripCost, scalar_cost, typical_trips
from offload.targets.cpu.schedule.loops import is_independent, may_change, trips
from offload.targets.cpu.schedule.pack import pack_panels
from offload.targets.cpu.schedule.tiles import tile_registers
from offload.targets.cpu.statements import MOST_LANES, Access, LaneLoop, Lanes, fields_of
from offload.targets.cpu.variance import Variance

# What follows an exit nests one level deeper in the emitter, and Python's stack is short.
_MOST_EXITS = 64


class LaneChooser:
    """Costs go up a nest, and the choice comes down it."""

    def __init__(self, program: ir.Program, machine: Machine, report: Report) -> None:
        self._program, self._machine, self._report = program, machine, report
        self._aliasing = Aliasing(program)
        self._costs: dict[ir.Stmt, float] = {}
        # For each independent loop, its form in lanes, or why it has none.
        self._choices: dict[ir.Stmt, LaneLoop | str] = {}

    def run(self) -> ir.Program:
        return map_program(self._program, self._body)

    def _body(self, body: ir.Body) -> ir.Body:
        return tuple(map(self._statement, body))

    def _statement(self, stmt: ir.Stmt) -> ir.Stmt:
        if isinstance(stmt, ir.If) and has_fallback(stmt):
            return replace(stmt, then=self._body(stmt.then))
        if not isinstance(stmt, ir.For) or not is_independent(stmt):
            return walk.map_bodies(stmt, self._body)
        self._cost(stmt)
        choice = self._choices[stmt]
        if isinstance(choice, LaneLoop):
            self._report.note(stmt.span, "mapping", "runs in SIMD lanes")
            return choice
        loop = walk.map_bodies(stmt, self._body)
        if not any(isinstance(inner, LaneLoop) for inner in walk.statements(loop.body)):
            self._report.note(stmt.span, "mapping", f"uses no SIMD lanes, as {choice}")
        elif tiled := tile_registers(loop, self._machine, self._aliasing):
            loop, rows = tiled
            self._report.note(stmt.span, "mapping", f"runs {rows} iterations at a time, which share what they load")
        return loop

    def _cost(self, loop: ir.Stmt) -> float:
        """Of the whole loop, at its best."""
        assert isinstance(loop, ir.For | ir.Loop)
        if loop not in self._costs:
            self._costs[loop] = scalar_cost(loop, self._cost)
            if isinstance(loop, ir.For) and is_independent(loop):
                self._choices[loop] = self._refusal(loop) or self._try_lanes(loop)
        return self._costs[loop]

    def _refusal(self, loop: ir.For) -> str | None:
        inside = list(walk.statements(loop.body))
        if trips(loop).high < 2:
            return "it has one iteration"
        if not all(reduction.commutative for reduction in loop.reductions):
            return "its reduction must keep its order"
        if any(isinstance(stmt, ir.Call) for stmt in inside):
            return "it calls a recursive function"
        if len(inside) > tuning.MOST_LANE_STATEMENTS or sum(isinstance(s, ir.Exit) for s in inside) > _MOST_EXITS:
            return "its body is too long"
        if any(_may_be_large(array) for array in private_arrays(loop).values()):
            return "each lane would need large arrays of its own"
        return None if can_interleave(loop, self._aliasing) else "it uses its own arrays and others interchangeably"

    def _try_lanes(self, original: ir.For) -> LaneLoop | str:
        loop = pack_panels(original, self._aliasing)
        variance = Variance(loop)
        if _arrays_vary(loop, variance):
            return "its iterations use different arrays, or arrays of different sizes"
        element = _widest_element(loop, variance)
        width = self._width(loop, variance, element)
        strip = StripCost(self._machine, variance, width)
        whole, masked = strip.of(loop, masked=False), strip.of(loop, masked=True)
        strips, rest = divmod(typical_trips(loop), width)
        cost = strips * whole + bool(rest) * masked + tuning.LANE_SETUP + tuning.LANE_MERGE * len(loop.carried)
        if cost >= tuning.LANES_GAIN * self._costs[original]:
            return "they would not be faster"
        self._costs[original] = cost
        if masked <= (1 + tuning.MASK_TOLERANCE) * whole or trips(loop).high < width:
            plan = Lanes(width, width, element, whole_strips=False)
        else:
            tail = self._tail(loop, variance, width, element)
            plan = Lanes(width, tail, element, steps_back=tail == 1 and self._may_repeat(loop))
        return LaneLoop(**{**fields_of(loop), "schedule": plan})

    def _registers(self, loop: ir.For, variance: Variance, element: Type) -> int:
        """Several registers hide the latency of a chain, while its variables fit in half of the registers."""
        loops = [stmt for stmt in walk.statements((loop,)) if isinstance(stmt, ir.For | ir.Loop)]
        heaviest = max(own_cost(inner.body) for inner in loops)
        if variance.varies(*_library_calls(loop)):
            return 1 if variance.divergent or heaviest > 2 * tuning.CHAIN_COST else tuning.MATHS_REGISTERS

        def held(inner: ir.For | ir.Loop) -> int:
            """A loop that lanes may leave carries their mask too."""
            sizes = (max(var.type.size // element.size, 1) for var in inner.carried if variance.varies(var))
            return sum(sizes) + effects(inner).leaves

        chained = max(held(inner) for inner in loops if not effects(inner.body).loops)
        if chained and heaviest <= tuning.CHAIN_COST:
            return min(max(self._machine.registers // 2 // chained, 1), tuning.MOST_STRIP_REGISTERS)
        return tuning.STREAM_REGISTERS if heaviest <= tuning.STREAM_COST else 1

    def _width(self, loop: ir.For, variance: Variance, element: Type) -> int:
        registers = self._registers(loop, variance, element)
        width = min(self._machine.lanes(element) << registers.bit_length() - 1, MOST_LANES)
        if any(
            step is None or max(-step.low, step.high) > tuning.SHUFFLED_STRIDE
            for step in self._hot_steps(loop, variance)
        ):
            # Each lane of a gather needs a register for its address.
            width = min(width, max(self._machine.lanes(element), tuning.GATHER_LANES))
        count = trips(loop)
        longest = 1 << count.high.bit_length() - 1 if isinstance(count, Const) else 1 << (count.high - 1).bit_length()
        return min(width, longest)

    def _may_repeat(self, loop: ir.For) -> bool:
        """Whether an iteration may run twice, and gives the same bits in a lane and alone."""
        if loop.carried or _library_calls(loop):
            return False
        return not any(may_change(self._aliasing, array, loop) for array in effects(loop).reads)

    def _hot_steps(self, loop: ir.For, variance: Variance) -> list[Expr | None]:
        """The steps between lanes of the accesses in the deepest loops."""
        loops = [loop]
        while inner := [s for outer in loops for s in own_statements(outer.body) if isinstance(s, ir.For)]:
            loops = inner
        accesses = (s for outer in loops for s in own_statements(outer.body) if isinstance(s, Access))
        return [variance.step(stmt.array.position(stmt.index)) for stmt in accesses]

    def _tail(self, loop: ir.For, variance: Variance, width: int, element: Type) -> int:
        accesses = (stmt for stmt in walk.statements(loop.body) if isinstance(stmt, Access))
        runs = [stmt.array for stmt in accesses if variance.step(stmt.array.position(stmt.index)) is ops.ONE]
        if not runs or not all(self._machine.can_mask(array.type) for array in runs):
            return width if effects(loop.body).loops else 1
        return width if effects(loop.body).loops else min(width, self._machine.lanes(element))


def _may_be_large(array: ir.Array) -> bool:
    """Short arrays are common enough to hope for, where one extent is unknown."""
    known = [extent.high for extent in array.shape if extent.high <= tuning.LANE_ARRAY_ELEMENTS]
    return (
        len(array.shape) - len(known) > 1
        or math.prod(known) > tuning.LANE_ARRAY_ELEMENTS
        or array.size.low > tuning.LANE_ARRAY_ELEMENTS
    )


def _arrays_vary(loop: ir.For, variance: Variance) -> bool:
    touched = effects(loop)
    return (
        any(var.type is Type.BUFFER for var in variance.varying)
        or any(variance.varies(array.buffer) for array in (*touched.reads, *touched.writes))
        or any(variance.varies(*array.shape) for array in private_arrays(loop).values())
    )


def _library_calls(loop: ir.For) -> list[Op]:
    exprs = walk.subexpressions(*(expr for stmt in walk.statements(loop.body) for expr in computed(stmt)))
    return [expr for expr in exprs if isinstance(expr, Op) and is_library_call(expr.op)]


def _widest_element(loop: ir.For, variance: Variance) -> Type:
    """Floats decide if there are any, as integers beside them are mostly counters and subscripts."""
    exprs: list[Expr] = []
    for stmt in walk.statements(loop.body):
        exprs += (stmt.var,) if isinstance(stmt, ir.Load) else computed(stmt)
    types = {lane_type(expr) for expr in walk.subexpressions(*exprs) if variance.step(expr) is None}
    types |= {array.type for array in effects(loop).writes}
    return max(sorted(types, key=str), key=lambda type: (type.is_float, type.size), default=Type.I64)

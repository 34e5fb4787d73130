"""Strip mining for SIMD: how many lanes a loop gets, and how its remainder runs.

The last iterations run under a mask. Where the processor cannot mask their type, they run as a strip that overlaps the
one before, or one at a time.
"""

from collections.abc import Sequence

from offload.analysis.cost.code import computed, own_cost, own_statements
from offload.analysis.memory.aliasing import Aliasing, may_change
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Const, Expr, Op
from offload.ir.types import Type
from offload.targets.cpu import tuning
from offload.targets.cpu.cost import divides_in_floats, is_maths_call, lane_type
from offload.targets.cpu.machine import Machine
from offload.targets.cpu.statements import MOST_LANES, Lanes
from offload.targets.cpu.variance import Variance, step_along
from offload.transforms.split_reduction import rounds


class Strips:
    def __init__(self, loop: ir.For, variance: Variance, machine: Machine) -> None:
        self._loop, self._variance, self._machine = loop, variance, machine
        inside = list(walk.statements(loop.body))
        self._loops = [loop, *(stmt for stmt in inside if isinstance(stmt, ir.For | ir.Loop))]
        roots = (expr for stmt in inside for expr in ((stmt.var,) if isinstance(stmt, ir.Load) else computed(stmt)))
        exprs = list(walk.subexpressions(*roots))
        self._maths_calls = [expr for expr in exprs if isinstance(expr, Op) and is_maths_call(expr.op)]
        types = {lane_type(expr) for expr in exprs if variance.step(expr) is None}
        types |= {array.type for array in effects(loop).writes}
        # Floats decide if there are any, as integers beside them are mostly counters and subscripts.
        self._element = max(sorted(types, key=str), key=lambda type: (type.is_float, type.size), default=Type.I64)
        self._register_lanes = machine.lanes(self._element)
        self.width = self._width()

    def plan(self, aliasing: Aliasing, masks_are_cheap: bool) -> Lanes:
        width = self.width
        if self._may_idle_dearly() and not rounds(self._loop):
            return Lanes(width, 1, self._element, whole_strips=False, gives_up=True)
        if width > tuning.MOST_STRIP_REGISTERS * self._register_lanes:
            return Lanes(width, 2 * self._register_lanes, self._element)
        if width > self._register_lanes and self._has_a_row_each(self._loops[1:]) and self._loop.trips.high >= width:
            return Lanes(width, self._register_lanes, self._element)
        if masks_are_cheap or self._loop.trips.high < width:
            return Lanes(width, width, self._element, whole_strips=False)
        if len(self._loops) > 1:
            return Lanes(width, width, self._element)
        runs = [stmt.array for stmt, step in self._steps(self._loop) if step is ops.ONE]
        if runs and all(self._machine.can_mask(array.type) for array in runs):
            return Lanes(width, min(width, self._register_lanes), self._element)
        return Lanes(width, 1, self._element, steps_back=self._may_repeat(aliasing))

    def _may_idle_dearly(self) -> bool:
        """Whether lanes may leave an inner loop apart, and it gathers or divides, which is where they gain least."""
        variance = self._variance
        for loop in self._loops[1:]:
            divisions = (e for e in walk.operations(own_statements(loop.body)) if e.op in ("floordiv", "mod"))
            divides = any(variance.varies(e) and divides_in_floats(lane_type(e), e.args[1]) for e in divisions)
            gathers = any(step is None for _, step in self._steps(loop))
            if (divides or gathers) and (loop in variance.divergent or variance.loses_lanes(loop)):
                return True
        return False

    def _may_repeat(self, aliasing: Aliasing) -> bool:
        """Whether an iteration may run twice."""
        loop = self._loop
        reads_own_writes = any(may_change(aliasing, array, loop) for array in effects(loop).reads)
        return not (loop.carried or reads_own_writes)

    def _steps(self, loop: ir.For | ir.Loop) -> list[tuple[ir.Access, Expr | None]]:
        accesses = (stmt for stmt in own_statements(loop.body) if isinstance(stmt, ir.Access))
        return [(stmt, self._variance.step(stmt.array.position(stmt.index))) for stmt in accesses]

    def _width(self) -> int:
        width = min(self._register_lanes << self._registers().bit_length() - 1, MOST_LANES)
        if self._gathers():
            # Each lane of a gather needs a register for its address.
            width = min(width, max(self._register_lanes, tuning.GATHER_LANES << self._waits_for_gathers()))
        count = self._loop.trips
        longest = 1 << count.high.bit_length() - 1 if isinstance(count, Const) else 1 << (count.high - 1).bit_length()
        return min(width, longest)

    def _has_a_row_each(self, loops: Sequence[ir.For | ir.Loop]) -> bool:
        """Whether each lane walks a row of its own. There may be few rows, which threads share in narrow strips."""
        return any(step is not None and step.free for loop in loops for _, step in self._steps(loop))

    def _waits_for_gathers(self) -> bool:
        """Whether an inner loop uses the processor's own gathers, which need no such registers but take long."""
        steps = (step for loop in self._loops[1:] for _, step in self._steps(loop))
        return self._machine.mask_registers and None in steps

    def _gathers(self) -> bool:
        """In the deepest loops, where the time goes."""
        loops = self._loops[:1]
        while inner := [s for outer in loops for s in own_statements(outer.body) if isinstance(s, ir.For | ir.Loop)]:
            loops = inner
        steps = (step for loop in loops for _, step in self._steps(loop))
        return any(step is None or max(-step.low, step.high) > tuning.SHUFFLED_STRIDE for step in steps)

    def _registers(self) -> int:
        """Several registers hide the latency of a chain, while its variables fit in half of the registers."""
        heaviest = max(own_cost(loop.body) for loop in self._loops)
        if self._variance.varies(*self._maths_calls):
            innermost = (
                stmt for loop in self._loops if not effects(loop.body).loops for stmt in own_statements(loop.body)
            )
            is_hot = not set(walk.operations(innermost)).isdisjoint(self._maths_calls)
            return (
                1
                if (is_hot and self._variance.divergent) or heaviest > 2 * tuning.CHAIN_COST
                else tuning.MATHS_REGISTERS
            )
        chained = max(self._held(loop) for loop in self._loops if not effects(loop.body).loops)
        if chained and heaviest <= tuning.CHAIN_COST:
            most = tuning.COLUMN_REGISTERS if self._walks_down_rows() else tuning.MOST_STRIP_REGISTERS
            return min(max(self._machine.registers // 2 // chained, 1), most)
        return tuning.STREAM_REGISTERS if heaviest <= tuning.STREAM_COST else 1

    def _walks_down_rows(self) -> bool:
        """Whether the lanes lie along a row, and a light loop directly inside leaps from row to row."""
        return any(
            step is ops.ONE and not isinstance(step_along(loop, stmt.array.position(stmt.index)), Const)
            for loop in self._loop.body
            if isinstance(loop, ir.For) and own_cost(loop.body) <= tuning.TILE_COST
            for stmt, step in self._steps(loop)
        )

    def _held(self, loop: ir.For | ir.Loop) -> int:
        """The registers carried for each register of a strip. If lanes may leave the loop, one holds their mask."""
        sizes = (var.type.size for var in loop.carried if self._variance.varies(var))
        return sum(max(size // self._element.size, 1) for size in sizes) + effects(loop).leaves

"""Loop vectorisation, of outer loops too: picks the loop of each nest that runs in SIMD lanes, if any pays.

    for i in parallel: y[i] = f(x[i])    ->    for i in range(0, n, width): y[i : i + width] = f(x[i : i + width])

Legal for an independent loop whose reductions commute, and for an innermost loop whose dependences let its iterations
run in lockstep. Where lanes take different branches, the emitter masks them.

    In the body                             Becomes
    a value that all lanes share            a scalar
    a subscript with step 1 or -1           a vector load or store
    a step of up to 4                       two loads and a shuffle
    any other subscript                     a gather or scatter; an `Update` goes lane by lane, so indices may collide
    an int64 whose bounds fit 32 bits       32-bit lanes

Lanes also pay where they save no instructions, as in a checksum or a walk down a tree. Each step there waits for the
one before, and the lanes wait together.
"""

from dataclasses import replace
from functools import reduce
from typing import cast

from offload.analysis.dependence.accesses import Accesses
from offload.analysis.dependence.lockstep import backward_distances, in_lockstep, is_held_by_memory
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects, variables_of
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import in_branches, is_independent, map_hot_bodies
from offload.ir.expr import Const, Expr
from offload.ir.report import IN_LANES, Report
from offload.ir.types import Type
from offload.targets.cpu import tuning
from offload.targets.cpu.machine import Machine
from offload.targets.cpu.schedule.blend import blend_stores
from offload.targets.cpu.schedule.interleave import private_arrays
from offload.targets.cpu.schedule.lane_cost import StripCost, scalar_cost, typical_trips
from offload.targets.cpu.schedule.pack import pack_panels
from offload.targets.cpu.schedule.strips import Strips
from offload.targets.cpu.schedule.tiles import tile_registers
from offload.targets.cpu.statements import LaneLoop
from offload.targets.cpu.variance import Variance
from offload.transforms.expand import expandable
from offload.transforms.fission import in_chunks, parts_of

# What follows an exit nests one level deeper in the emitter, and Python's stack is short.
_MOST_EXITS = 64


class LaneChooser:
    """Costs go up a nest, and the choice comes down it."""

    def __init__(self, program: ir.Program, machine: Machine, report: Report) -> None:
        self._machine, self._report = machine, report
        self._aliasing = Aliasing(program)
        self._costs: dict[ir.Stmt, float] = {}
        # For each loop that might run in lanes, its form there, or why it has none.
        self._choices: dict[ir.Stmt, LaneLoop | str] = {}
        # For those of them that are not independent, the distances of the dependences that lanes might break.
        self._distances: dict[ir.Stmt, list[Expr]] = {}
        self._around: ir.For | ir.Loop | None = None

    def body(self, body: ir.Body) -> ir.Body:
        return tuple(map(self._statement, body))

    def _statement(self, stmt: ir.Stmt) -> ir.Stmt:
        if isinstance(stmt, LaneLoop):
            return stmt
        if is_independent(stmt) or is_held_by_memory(stmt):
            self._cost(stmt)
        choice = self._choices.get(stmt)
        if isinstance(stmt, ir.For) and isinstance(choice, LaneLoop):
            choice = blend_stores(choice, self._around) if self._around else choice
            fit = self._condition(stmt, choice.schedule.width)
            proviso = " if its arrays are small" if is_independent(stmt) else " if it is long and its dependences allow"
            self._report.note(stmt.span, "mapping", "runs in SIMD lanes" + proviso * bool(fit.free), gist=IN_LANES)
            return choice if fit is ops.TRUE else in_branches(stmt, fit, (choice,), (self._inside(stmt),))
        if not isinstance(stmt, ir.For) or not is_independent(stmt):
            return self._fission(stmt) or self._inside(stmt)
        loop = self._inside(stmt)
        if not any(isinstance(inner, LaneLoop) for inner in walk.statements(loop.body)):
            self._report.note(stmt.span, "mapping", f"uses no SIMD lanes, as {choice}")
        elif tiled := tile_registers(loop, self._machine, self._aliasing):
            loop, rows = tiled
            self._report.note(stmt.span, "mapping", f"runs {rows} iterations at a time, which share what they load")
        return loop

    def _inside(self, stmt: walk.S) -> walk.S:
        outer = self._around
        self._around = stmt if isinstance(stmt, ir.For | ir.Loop) else outer
        done = map_hot_bodies(stmt, self.body)
        self._around = outer
        return cast(walk.S, done)

    def _fission(self, loop: ir.Stmt) -> ir.Stmt | None:
        """Lanes for the part of a sequential loop that needs no earlier iteration, if no loop inside has any."""
        if not isinstance(loop, ir.For) or typical_trips(loop) <= tuning.SHORTEST_FISSION:
            return None
        if effects(loop).host or effects(loop).communicates:
            return None
        if any(map(is_independent, walk.statements(loop.body))) or not (parts := parts_of(loop, self._aliasing)):
            return None
        arrays = [ir.Array.fresh("passed", value.type.dtype, [Const(tuning.CHUNK)]) for value in parts.passed]
        chunks = in_chunks(loop, parts, arrays)
        halves = [stmt for stmt in chunks.body if isinstance(stmt, ir.For)]
        before, *after = (self._cost(each) / typical_trips(each) for each in (loop, *halves))
        if sum(after) > min(before - tuning.FISSION_SAVING, tuning.LANES_GAIN * before):
            return None
        self._report.note(loop.span, "mapping", "what needs no earlier iteration runs first, a chunk at a time")
        body = (self._statement(stmt) if stmt is halves[0] else self._inside(stmt) for stmt in chunks.body)
        split = (*map(ir.Alloc, arrays), replace(chunks, body=tuple(body)))
        return in_branches(loop, ops.le(tuning.SHORTEST_FISSION, loop.trips), split, (self._inside(loop),))

    def _cost(self, loop: ir.Stmt) -> float:
        """Of the whole loop, at its best."""
        assert isinstance(loop, ir.For | ir.Loop)
        if loop not in self._costs:
            self._costs[loop] = scalar_cost(loop, self._cost)
            if isinstance(loop, ir.For) and (is_independent(loop) or self._may_keep_step(loop)):
                self._choices[loop] = self._refusal(loop) or self._try_lanes(loop)
        return self._costs[loop]

    def _may_keep_step(self, loop: ir.For) -> bool:
        distances = backward_distances(Accesses(loop, self._aliasing)) if is_held_by_memory(loop) else None
        if distances:
            self._distances[loop] = distances
        return bool(distances)

    def _condition(self, loop: ir.For, width: int) -> Expr:
        """When the loop runs in lanes, from before it."""
        if loop in self._distances:
            return ops.and_(in_lockstep(self._distances[loop], width), ops.le(width, loop.trips))
        sweeps = (stmt for stmt in walk.statements(loop.body) if stmt in self._distances)
        if not any(isinstance(self._choices[sweep], LaneLoop) for sweep in sweeps):
            return _arrays_fit(loop)
        # The sweeps have lanes of their own, which need the cache for only one iteration's arrays.
        sizes = [ops.mul(_elements(array), float(array.unit * width)) for array in private_arrays(loop).values()]
        if not walk.variables(sizes).isdisjoint(variables_of(loop)):
            return ops.FALSE
        return ops.le(reduce(ops.add, sizes, ops.cast(ops.ZERO, Type.F64)), float(tuning.LANE_CACHE_BYTES))

    def _refusal(self, loop: ir.For) -> str | None:
        inside = list(walk.statements(loop.body))
        if any(isinstance(stmt, LaneLoop) for stmt in (loop, *inside)):
            return "a loop inside it has them"
        if loop.trips.high < 2:
            return "it has one iteration"
        if not all(reduction.commutative for reduction in loop.reductions):
            return "its reduction must keep its order"
        if any(isinstance(stmt, ir.Call) for stmt in inside):
            return "it calls a recursive function, or a container may grow in it"
        if any(isinstance(stmt, ir.Foreign) and not stmt.is_pure for stmt in inside):
            return "it calls native code"
        if len(inside) > tuning.MOST_LANE_STATEMENTS or sum(isinstance(s, ir.Exit) for s in inside) > _MOST_EXITS:
            return "its body is too long"
        if _arrays_fit(loop) is ops.FALSE:
            return "each lane would need large arrays of its own"
        mixes = expandable(loop.body, private_arrays(loop), self._aliasing) is None
        return "it uses its own arrays and others interchangeably" if mixes else None

    def _try_lanes(self, original: ir.For) -> LaneLoop | str:
        loop = pack_panels(original, self._aliasing)
        variance = Variance(loop)
        if _arrays_vary(loop, variance):
            return "its iterations use different arrays"
        strips = Strips(loop, variance, self._machine)
        if self._condition(original, strips.width) is ops.FALSE:
            return "they would not be faster"
        costs = StripCost(self._machine, variance, strips.width)
        whole, masked = costs.of(loop, masked=False), costs.of(loop, masked=True)
        count, rest = divmod(typical_trips(loop), strips.width)
        cost = count * whole + bool(rest) * masked + tuning.LANE_SETUP + tuning.LANE_MERGE * len(loop.carried)
        cost *= 1 if is_independent(loop) else tuning.LOCKSTEP_PENALTY
        has_rival = any(isinstance(self._choices.get(stmt), LaneLoop) for stmt in walk.statements(original.body))
        if cost >= (tuning.LANES_GAIN - tuning.RIVAL_MARGIN * has_rival) * self._costs[original]:
            return "they would not be faster"
        self._costs[original] = cost
        plan = strips.plan(self._aliasing, masks_are_cheap=masked <= (1 + tuning.MASK_TOLERANCE) * whole)
        return LaneLoop(**{**vars(loop), "schedule": plan})


def _elements(array: ir.Array) -> Expr:
    return reduce(ops.mul, (ops.cast(extent, Type.F64) for extent in (ops.ONE, *array.shape)))


def _arrays_fit(loop: ir.For) -> Expr:
    """Whether each lane can have its own copies, from before the loop. With one unknown extent, that is likely."""
    tests = []
    for array in private_arrays(loop).values():
        if sum(extent.high > tuning.LONG_EXTENT for extent in array.shape) > 1 or not array.size.free:
            if not array.size.free.isdisjoint(variables_of(loop)):
                return ops.FALSE
            tests.append(ops.le(_elements(array), float(tuning.LANE_ARRAY_ELEMENTS)))
    return ops.and_(*tests)


def _arrays_vary(loop: ir.For, variance: Variance) -> bool:
    touched = effects(loop)
    buffers = (array.buffer for array in touched.arrays)
    return any(var.type is Type.BUFFER for var in variance.varying) or variance.varies(*buffers)

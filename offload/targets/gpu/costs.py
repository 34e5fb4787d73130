"""How long a nest takes if each iteration gets a thread, or a team, as an expression for the host to work out.

The figures are cycles of a large GPU, roughly. Only the order of the results matters.
"""

from dataclasses import dataclass, replace
from functools import reduce

from offload.analysis.cost.code import own_cost, own_statements
from offload.analysis.cost.work import Estimate
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import hot_bodies
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type
from offload.targets.gpu import survey, tuning
from offload.targets.gpu.loop_fission import fission, goes_deeper
from offload.targets.gpu.nodes import Machine
from offload.targets.gpu.scans import scan_of
from offload.targets.gpu.spaces import thread_space
from offload.transforms.collapse import IterationSpace


@dataclass(frozen=True)
class _Time:
    """What code takes of its multiprocessor, and how long it lasts if it has that to itself."""

    busy: Expr
    lasts: Expr

    @staticmethod
    def of(busy: float, lasts: float) -> "_Time":
        return _Time(Const(busy, Type.F64), Const(lasts, Type.F64))

    def __add__(self, other: "_Time") -> "_Time":
        return _Time(ops.add(self.busy, other.busy), ops.add(self.lasts, other.lasts))

    def times(self, count: Expr) -> "_Time":
        return _Time(ops.mul(self.busy, count), ops.mul(self.lasts, count))


def duration(nest: IterationSpace, size: int, machine: Machine, aliasing: Aliasing) -> Expr:
    """With `size` threads for each iteration."""
    model = _Model(nest, size, aliasing)
    one = model.in_lanes(nest.loop.body, model.apart) if size == 1 else model.in_team(nest.loop.body)
    count = ops.cast(nest.size, Type.F64)
    waves = ops.maximum(ops.mul(count, size / (machine.multiprocessors * tuning.RESIDENT_THREADS)), 1.0)
    return ops.maximum(ops.mul(ops.mul(count, 1 / machine.multiprocessors), one.busy), ops.mul(waves, one.lasts))


class _Model:
    def __init__(self, nest: IterationSpace, size: int, aliasing: Aliasing) -> None:
        self._size, self._aliasing = size, aliasing
        self._rounds = survey.regroups(nest.loop)
        self.apart = survey.moved_by(nest.loop.body, nest.axes[-1].index)
        self._estimate = Estimate(nest.loop.body, tuning.FEW_TRIPS)
        for axis in nest.axes:
            self._estimate.centre(axis.index, axis.start, axis.count)

    def _straight(self, body: ir.Body, threads: float) -> _Time:
        """All but the loops inside, for so many threads."""
        instructions = 2 * own_cost(body)
        loads = [stmt for stmt in own_statements(body) if isinstance(stmt, ir.Load | ir.Update)]
        # Loads run ahead of their iterations, unless the loop writes what they read.
        waits = bool(loads) + any(load.array in effects(body).writes for load in loads)
        return _Time.of(
            threads * instructions * tuning.INSTRUCTION / tuning.WARP,
            instructions * tuning.LATENCY + waits * tuning.MEMORY_WAIT,
        )

    def in_lanes(self, body: ir.Body, apart: set[Var], threads: int = 1, around: ir.Stmt | None = None) -> _Time:
        """Each thread runs all of it. The variables `apart` differ between neighbouring threads."""
        times = [self._straight(body, threads), _Time.of(0 if around else _strays(body, apart), 0)]
        for loop in _loops(body):
            count = self._estimate.trips(loop).value
            distance = ops.minimum(ops.mul(count, 1 / tuning.FAR_APART), 1)
            strays = _Time.of(_strays(loop.body, apart, around), 0).times(distance)
            times.append((self.in_lanes(loop.body, apart, threads, loop) + strays).times(count))
        return reduce(_Time.__add__, times)

    def in_team(self, body: ir.Body) -> _Time:
        return reduce(_Time.__add__, map(self._team_loop, _loops(body)), self._straight(body, self._size))

    def _team_loop(self, loop: ir.For | ir.Loop) -> _Time:
        if isinstance(loop, ir.For) and survey.is_parallel(loop):
            return self._shared(loop)
        count = self._estimate.trips(loop).value
        if not self._rounds and (scan := scan_of(loop, self._aliasing)):
            return self._shared(scan.loop) + self._shared(scan.loop)
        if isinstance(loop, ir.For) and (parts := fission(loop, self._aliasing)):
            values = tuple(ir.Let(var, value) for value, var in parts.passed.items())
            self._estimate.include((*parts.parallel, *values))
            ahead = self._shared(replace(loop, body=(*parts.parallel, *values), carried=(), initial=()))
            is_nested = not self._rounds and goes_deeper(parts, self._aliasing)
            serial = self.in_team(parts.serial) if is_nested else self._in_order(parts.serial)
            return ahead + (serial + _Time.of(len(values) * tuning.INSTRUCTION, 0)).times(count)
        return self._in_order(loop.body).times(count)

    def _in_order(self, body: ir.Body) -> _Time:
        return self.in_team(body) if survey.has_parallel(body) else self.in_lanes(body, set(), tuning.WARP)

    def _shared(self, loop: ir.For) -> _Time:
        nest = thread_space(loop, self._aliasing)
        count: Expr = Const(1.0, Type.F64)
        for axis in nest.axes:
            bounds = replace(loop, index=axis.index, start=axis.start, stop=ops.add(axis.start, axis.count))
            count = ops.mul(count, self._estimate.trips(bounds).value)
        turns = ops.apply("ceil", ops.mul(count, 1 / self._size))
        one = self.in_lanes(nest.loop.body, survey.moved_by(nest.loop.body, nest.axes[-1].index))
        # Idle lanes of a warp take their share of its instructions; idle warps take none.
        lanes = ops.mul(ops.apply("ceil", ops.mul(count, 1 / tuning.WARP)), float(tuning.WARP))
        merging = (1 + len(loop.carried)) * tuning.MERGE_INSTRUCTIONS * tuning.INSTRUCTION * self._size / tuning.WARP
        ending = _Time.of(merging, tuning.BARRIER_WAIT + tuning.MERGE_WAIT * bool(loop.carried))
        return _Time(ops.mul(one.busy, lanes), ops.mul(one.lasts, turns)) + ending


def _strays(body: ir.Body, apart: set[Var], around: ir.Stmt | None = None) -> float:
    """The cost of the accesses that jump from lane to lane, in a loop that stands in the loop `around`."""
    moved = survey.moved_by(around.body, around.index) if isinstance(around, ir.For) else None

    def cost(access: ir.Access) -> float:
        if not isinstance(access, ir.Load):
            return tuning.STRAY_STORE
        return tuning.STRAY_LOAD * (tuning.REREAD if moved and moved.isdisjoint(walk.free_vars([access])) else 1)

    return sum(cost(s) for s in own_statements(body) if isinstance(s, ir.Access) and survey.jumps(s, apart))


def _loops(body: ir.Body) -> list[ir.For | ir.Loop]:
    """Those that no other loop holds, and that most calls reach."""
    return [stmt for stmt in own_statements(body, hot_bodies) if isinstance(stmt, ir.For | ir.Loop)]

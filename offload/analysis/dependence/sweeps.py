"""The dependence distance, in rows, of a loop over time steps whose body is a series of sweeps.

Such a nest is not perfect, and its steps may swap their arrays, so it has no distance vectors. Its sweeps are aligned
by the first subscript instead, and arrays that may take each other's place count as one.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from offload.analysis.memory.aliasing import Aliasing, may_change
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import hoisted, is_independent
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type


@dataclass(frozen=True)
class Stage:
    """`body` for each `row` from `start` to below `stop`, in any order. A stage without a loop has one row."""

    row: Expr
    start: Expr
    stop: Expr
    body: ir.Body

    @property
    def is_sweep(self) -> bool:
        return self.row is not self.start

    def offsets(self) -> Iterator[tuple[ir.Access, int | None]]:
        """How far the first subscript of each access is from the row, if that is a constant."""
        for stmt in walk.statements(self.body):
            if isinstance(stmt, ir.Access):
                offset = poly.sub(stmt.index[0], self.row) if stmt.index else None
                yield stmt, offset.low if isinstance(offset, Const) else None


@dataclass(frozen=True)
class Step:
    """The statements between the stages touch nothing that the loop changes, so they may run any number of times.

    No dependence spans more than `distance` rows. `scratch` may be allocated once for all steps.
    """

    parts: tuple[Stage | ir.Stmt, ...]
    scratch: tuple[ir.Alloc, ...]
    distance: int

    @property
    def stages(self) -> list[Stage]:
        return [part for part in self.parts if isinstance(part, Stage)]

    @property
    def skew(self) -> int:
        """By how many rows a step must trail the one before it."""
        return self.distance * len(self.stages)


def read_step(loop: ir.For, aliasing: Aliasing, most_stages: int) -> Step | None:
    """None unless every dependence has a constant distance in rows."""
    found = effects(loop.body)
    if not found.loops or found.host or found.leaves or found.may_not_end:
        return None
    local = walk.defined_in((loop,))
    kept = frozenset().union(*map(aliasing.roots, (var for var in loop.carried if var.type is Type.BUFFER)))
    ahead, rest = hoisted(loop.body, lambda stmt: _is_preparation(stmt, loop, aliasing))
    parts: list[Stage | ir.Stmt] = [*ahead]
    scratch: list[ir.Alloc] = []
    while rest:
        stmt = rest[0]
        if isinstance(stmt, ir.Alloc) and stmt.array.buffer not in kept and local.isdisjoint(stmt.array.size.free):
            scratch.append(stmt)
        elif isinstance(stmt, ir.Assign) or (isinstance(stmt, ir.Let) and stmt.var.type is Type.BUFFER):
            parts.append(stmt)
        else:
            length = next(
                n for n in itertools.count(1) if walk.defined_in(rest[:n]).isdisjoint(walk.free_vars(rest[n:]))
            )
            stage = _stage(tuple(rest[:length]), loop, aliasing)
            if stage is None or not local.isdisjoint(stage.start.free | stage.stop.free):
                return None
            parts.append(stage)
            if sum(isinstance(part, Stage) for part in parts) > most_stages:
                return None
            del rest[1:length]
        del rest[0]
    distance = _greatest_distance([part for part in parts if isinstance(part, Stage)], local, loop, aliasing)
    return None if distance is None else Step(tuple(parts), tuple(scratch), distance)


def _is_preparation(stmt: ir.Stmt, loop: ir.For, aliasing: Aliasing) -> bool:
    """Whether it is a value or a check that needs nothing of what the steps store."""
    is_fixed = isinstance(stmt, ir.Load) and not may_change(aliasing, stmt.array, loop)
    return is_fixed or isinstance(stmt, ir.Let | ir.Check)


def _stage(code: ir.Body, loop: ir.For, aliasing: Aliasing) -> Stage | None:
    inside = list(walk.statements(code))
    loops = [stmt for stmt in inside if isinstance(stmt, ir.For)]
    if not all(is_independent(inner) and not inner.carried and not inner.shared for inner in loops):
        return None
    changing = [s for s in inside if isinstance(s, ir.Access) and s.index and may_change(aliasing, s.array, loop)]
    if not changing or effects(code).allocates or isinstance(code[-1], ir.Assign):
        return None
    row = changing[0].index[0]
    match code:
        case [ir.For() as sweep] if sweep.index in row.free and not sweep.fastmath:
            return Stage(sweep.index, sweep.start, sweep.stop, sweep.body)
    # Later stages may rely on a check that is in no loop, and their rows can come first.
    return None if effects(code).checks else Stage(row, row, ops.add(row, 1), code)


def _greatest_distance(stages: list[Stage], local: set[Var], loop: ir.For, aliasing: Aliasing) -> int | None:
    # For each array that changes, the offsets at which it is accessed, and whether that writes.
    uses = dict.fromkeys(
        (access.array, offset, not isinstance(access, ir.Load))
        for stage in stages
        for access, offset in stage.offsets()
        if may_change(aliasing, access.array, loop)
    )
    distance = 0
    for (written, here, writes), (array, there, _) in itertools.product(uses, uses):
        if writes and not aliasing.roots(written.buffer).isdisjoint(aliasing.roots(array.buffer)):
            if here is None or there is None or array.overlaps_itself or array.geometry[1:] != written.geometry[1:]:
                return None
            if any(not local.isdisjoint(expr.free) for expr in array.exprs[1:]):
                return None
            distance = max(distance, abs(here - there))
    return distance

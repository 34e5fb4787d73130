"""The dependence distance, in rows, of a loop over time steps whose body is a series of sweeps.

Such a nest is not perfect, and its steps may swap their arrays, so it has no distance vectors. Its sweeps are aligned
by the first subscript instead, and arrays that may take each other's place count as one.
"""

import itertools
from collections.abc import Callable, Iterator

from offload.analysis.memory.aliasing import Aliasing, may_change
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import hoisted, is_doall, without_assignment
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type
from offload.records import record


@record
class Stage:
    """`body` for each `row` from `start` to below `stop`, in any order. A stage without a `sweep` has one row."""

    row: Expr
    start: Expr
    stop: Expr
    body: ir.Body
    sweep: ir.For | None = None

    def offsets(self, same: Callable[[Expr], Expr] = lambda expr: expr) -> Iterator[tuple[ir.Access, int | None]]:
        """How far the first subscript of each access is from the row, if that is a constant."""
        for stmt in walk.statements(self.body):
            if isinstance(stmt, ir.Access):
                offset = poly.sub(same(stmt.index[0]), same(self.row)) if stmt.index else None
                yield stmt, offset.low if isinstance(offset, Const) else None


@record
class Step:
    """The statements between the stages touch nothing that the loop changes, so they may run any number of times.

    No dependence spans more than `distance` rows. `scratch` has the arrays that each step makes, and for how many
    later steps each must last.
    """

    parts: tuple[Stage | ir.Stmt, ...]
    scratch: dict[ir.Alloc, int]
    distance: int

    @property
    def stages(self) -> list[Stage]:
        return [part for part in self.parts if isinstance(part, Stage)]

    @property
    def skew(self) -> int:
        """By how many rows a step must trail the one before it."""
        return self.distance * len(self.stages)


def read_step(loop: ir.For, aliasing: Aliasing, same: walk.Substitution, most_stages: int) -> Step | None:
    """None unless every dependence has a constant distance in rows. `same` gives equal lengths one name."""
    found = effects(loop.body)
    if not found.loops or found.host or found.leaves or found.recurses:
        return None
    local = walk.defined_in((loop,))
    ahead, rest = hoisted(loop.body, lambda stmt: _is_preparation(stmt, loop, aliasing))
    parts: list[Stage | ir.Stmt] = [*ahead]
    scratch: dict[ir.Alloc, int] = {}
    while rest:
        stmt = rest[0]
        if isinstance(stmt, ir.Alloc):
            lifetime = _lifetime(stmt.array.buffer, loop)
            if lifetime is None or not local.isdisjoint(stmt.array.size.free):
                return None
            scratch[stmt] = lifetime
        elif isinstance(stmt, ir.Assign) or (isinstance(stmt, ir.Let) and stmt.var.type is Type.BUFFER):
            parts.append(stmt)
        else:
            length = next(
                n for n in itertools.count(1) if walk.defined_in(rest[:n]).isdisjoint(walk.free_vars(rest[n:]))
            )
            stage = _stage(tuple(rest[:length]), loop, local, aliasing)
            if stage is None or not local.isdisjoint(stage.start.free | stage.stop.free):
                return None
            parts.append(stage)
            if sum(isinstance(part, Stage) for part in parts) > most_stages:
                return None
            del rest[1:length]
        del rest[0]
    distance = _greatest_distance([part for part in parts if isinstance(part, Stage)], local, loop, aliasing, same)
    return None if distance is None else Step(tuple(parts), scratch, distance)


def _is_preparation(stmt: ir.Stmt, loop: ir.For, aliasing: Aliasing) -> bool:
    """Whether it is a value or a check that needs nothing of what the steps store."""
    is_fixed = isinstance(stmt, ir.Load) and not may_change(aliasing, stmt.array, loop)
    return is_fixed or isinstance(stmt, ir.Let | ir.Check)


def _lifetime(buffer: Expr, loop: ir.For) -> int | None:
    """For how many later steps the loop may carry a buffer that a step makes. None if there is no limit."""
    named = walk.Substitution()
    for stmt in loop.body:
        if isinstance(stmt, ir.Let) and stmt.var.type is Type.BUFFER:
            named.mapping[stmt.var] = named(stmt.value)
    handed = {var: named(value).free for var, value in zip(loop.carried, without_assignment(loop.body)[1])}
    holders = {buffer}
    for steps in range(len(handed) + 1):
        holders = {var for var, sources in handed.items() if var.type is Type.BUFFER and holders & sources}
        if not holders:
            return steps
    return None


def _stage(code: ir.Body, loop: ir.For, local: set[Var], aliasing: Aliasing) -> Stage | None:
    """Its row is the one that it writes, where that can be told."""
    inside = list(walk.statements(code))
    loops = [stmt for stmt in inside if isinstance(stmt, ir.For)]
    if not all(map(is_doall, loops)):
        return None
    changing = [s for s in inside if isinstance(s, ir.Access) and s.index and may_change(aliasing, s.array, loop)]
    if not changing or effects(code).allocates or isinstance(code[-1], ir.Assign):
        return None
    rows = [access.index[0] for access in sorted(changing, key=lambda access: isinstance(access, ir.Load))]
    match code:
        case [ir.For() as sweep] if sweep.index in rows[0].free and not sweep.fastmath:
            shift = poly.sub(rows[0], sweep.index)
            may_overflow = any(max(-x.low, x.high) > 1 << 61 for x in (shift, sweep.start, sweep.stop))
            shift = ops.ZERO if may_overflow or not local.isdisjoint(shift.free) else shift
            row, start, stop = (poly.add(x, shift) for x in (sweep.index, sweep.start, sweep.stop))
            return Stage(row, start, stop, sweep.body, sweep)
    only = next((row for row in rows if local.isdisjoint(row.free)), rows[0])
    # Later stages may rely on a check that is in no loop, and their rows can come first.
    return None if effects(code).checks else Stage(only, only, ops.add(only, 1), code)


def _greatest_distance(
    stages: list[Stage], local: set[Var], loop: ir.For, aliasing: Aliasing, same: walk.Substitution
) -> int | None:
    # For each array that changes, the offsets at which it is accessed, whether that writes, and in which one-row stage.
    uses = dict.fromkeys(
        (access.array, offset, not isinstance(access, ir.Load), None if stage.sweep else number)
        for number, stage in enumerate(stages)
        for access, offset in stage.offsets(same)
        if may_change(aliasing, access.array, loop)
    )
    distance = 0
    for (written, here, writes, first), (array, there, _, second) in itertools.product(uses, uses):
        # The steps of one row stay in order.
        if not writes or (first is not None and first == second):
            continue
        if not aliasing.roots(written.buffer).isdisjoint(aliasing.roots(array.buffer)):
            if here is None or there is None or array.overlaps_itself or array.unit != written.unit:
                return None
            if list(map(same, array.exprs[1:])) != list(map(same, written.exprs[1:])):
                return None
            if any(not local.isdisjoint(expr.free) for expr in array.exprs[1:]):
                return None
            distance = max(distance, abs(here - there))
    return distance

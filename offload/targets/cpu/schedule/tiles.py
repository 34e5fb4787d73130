"""Register tiles: several iterations of the loop round a lane loop run in lockstep, and share the vectors they load.

    for i:                              for tile:
        for j in lanes:         ->          for j in lanes:
            for k: ... b[k, j] ...              for group in tile:
                                                    for k: b[k, j] once; the rest for each row of the group

Each element's operations keep their order. A group that runs past the end repeats the last row, which is harmless in
lockstep: the copies read the same values, and then store the same values.
"""

from dataclasses import replace

from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import bind, counter
from offload.ir.expr import Expr, Var
from offload.targets.cpu import tuning
from offload.targets.cpu.cost import own_cost
from offload.targets.cpu.machine import Machine
from offload.targets.cpu.schedule.loops import parallel_nest
from offload.targets.cpu.schedule.pack import pack_panels
from offload.targets.cpu.statements import LaneLoop
from offload.targets.cpu.variance import Variance


def tile_registers(outer: ir.For, machine: Machine, aliasing: Aliasing) -> tuple[ir.For, int] | None:
    """The tiled nest and the rows in a group, if the rows share loads."""
    lanes = parallel_nest(outer, aliasing, 2).loops[-1]
    if not isinstance(lanes, LaneLoop) or not effects(lanes.body).loops:
        return None
    body = (*outer.body[:-1], *lanes.body)
    by_row = Variance(replace(outer, body=body))
    sweep = _sharing_loop(lanes, by_row)
    if sweep is None or not _can_jam(body, by_row):
        return None
    room = (machine.registers - tuning.SPARE_REGISTERS) // (tuning.TILE_REGISTERS * max(len(sweep.carried), 1))
    rows = min(room, tuning.MOST_TILE_ROWS, outer.trips.high)
    if rows < 2:
        return None
    height, count = rows * tuning.TILE_GROUPS, outer.trips
    tiles = ops.ceiling(count, height)
    tile, group = counter("tile", tiles), Var("group", count.type, 0, tuning.TILE_GROUPS - 1)
    code: list[ir.Stmt] = []
    first = ops.add(outer.start, ops.add(ops.mul(tile, height), ops.mul(group, rows)))
    last, bounds = ops.sub(outer.stop, 1), (outer.index.low, outer.index.high)
    indices = [bind(code, outer.index.name, ops.minimum(ops.add(first, row), last), *bounds) for row in range(rows)]
    code += _Jam(outer.index, indices, by_row).body(body)
    groups = ops.ceiling(ops.minimum(ops.sub(count, ops.mul(tile, height)), height), rows)

    width = min(lanes.schedule.width, tuning.TILE_REGISTERS * machine.lanes(lanes.schedule.element))
    plan = replace(lanes.schedule, width=width, tail=min(lanes.schedule.tail, width))
    tiled = replace(
        lanes,
        body=(ir.For(group, ops.ZERO, groups, tuple(code), fastmath=lanes.fastmath and outer.fastmath),),
        schedule=plan,
    )
    return replace(outer, index=tile, start=ops.ZERO, stop=tiles, body=(pack_panels(tiled, aliasing),)), rows


def _sharing_loop(lanes: LaneLoop, by_row: Variance) -> ir.For | None:
    """A short inner loop that loads a vector which is the same for all rows."""
    by_lane = Variance(lanes)
    for loop in lanes.body:
        if isinstance(loop, ir.For) and not effects(loop.body).loops and loop not in by_lane.divergent:
            loaded = (stmt.var for stmt in loop.body if isinstance(stmt, ir.Load))
            if own_cost(loop.body) <= tuning.TILE_COST and any(
                by_lane.varies(v) and not by_row.varies(v) for v in loaded
            ):
                return loop
    return None


def _can_jam(body: ir.Body, by_row: Variance) -> bool:
    for stmt in body:
        found = effects(stmt)
        if isinstance(stmt, ir.Update) or found.allocates or found.leaves:
            return False
        if isinstance(stmt, ir.For):
            if by_row.varies(stmt.start, stmt.stop) or not _can_jam(stmt.body, by_row):
                return False
        elif stmt.BODIES and (found.writes or found.loops):
            return False
    return True


class _Jam:
    def __init__(self, index: Var, rows: list[Expr], by_row: Variance) -> None:
        self._by_row = by_row
        self._rows = [walk.Substitution({index: row}) for row in rows]

    def body(self, body: ir.Body) -> ir.Body:
        return tuple(new for stmt in body for new in self._statement(stmt))

    def _spread(self, variables: tuple[Var, ...], values: tuple[Expr, ...]) -> tuple[Expr, ...]:
        """Each value once for each row, where its variable differs between rows."""
        pairs = zip(variables, values)
        return tuple(
            row(value) for var, value in pairs for row in self._rows[: None if self._by_row.varies(var) else 1]
        )

    def _variables(self, variables: tuple[Var, ...]) -> tuple[Var, ...]:
        return tuple(var for var in self._spread(variables, variables) if isinstance(var, Var))

    def _statement(self, stmt: ir.Stmt) -> list[ir.Stmt]:
        if isinstance(stmt, ir.Assign):
            return [ir.Assign(self._variables(stmt.vars), self._spread(stmt.vars, stmt.values))]
        if isinstance(stmt, ir.For):
            return [self._loop(stmt)]
        if not self._by_row.varies(*walk.free_vars((stmt,))):
            return [stmt]
        copies = []
        for row in self._rows:
            (copy,), change = walk.clone((stmt,), {var: row(var) for var in walk.free_vars((stmt,))})
            row.mapping.update({var: change(var) for var in walk.defines(stmt)})
            copies.append(copy)
        return copies

    def _loop(self, loop: ir.For) -> ir.For:
        for row in self._rows:
            row.mapping.update({var: var.fresh() for var in loop.carried if self._by_row.varies(var)})
        reductions = tuple(new for reduction in loop.reductions for new in self._reductions(reduction))
        carried, initial = self._variables(loop.carried), self._spread(loop.carried, loop.initial)
        return replace(loop, body=self.body(loop.body), carried=carried, initial=initial, reductions=reductions)

    def _reductions(self, reduction: ir.Reduction) -> list[ir.Reduction]:
        if not self._by_row.varies(*reduction.vars):
            return [reduction]
        for row in self._rows:
            row.mapping.update({other: other.fresh() for other in reduction.others})
        return [walk.map_parts(reduction, row) for row in self._rows]

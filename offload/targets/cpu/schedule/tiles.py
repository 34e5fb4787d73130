"""Register tiles: unroll-and-jam of the loop round a lane loop, so that several rows share the vectors they load.

for i:                              for tile:
    for j in lanes:         ->          for j in lanes:
        for k: ... b[k, j] ...              for group in tile:
                                                for k: b[k, j] once; the rest for each row of the group
"""

from dataclasses import replace

from offload.analysis.cost.code import own_cost
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops
from offload.ir.editing import counter
from offload.ir.expr import Var
from offload.targets.cpu import tuning
from offload.targets.cpu.machine import Machine
from offload.targets.cpu.schedule.loops import parallel_nest
from offload.targets.cpu.schedule.pack import pack_panels
from offload.targets.cpu.statements import LaneLoop
from offload.targets.cpu.variance import Variance
from offload.transforms.unroll_and_jam import can_jam, unroll_and_jam_padded, varying


def tile_registers(outer: ir.For, machine: Machine, aliasing: Aliasing) -> tuple[ir.For, int] | None:
    """The tiled nest and the rows in a group, if the rows share loads."""
    lanes = parallel_nest(outer, aliasing, 2).loops[-1]
    if not isinstance(lanes, LaneLoop) or not effects(lanes.body).loops:
        return None
    row = replace(outer, body=(*outer.body[:-1], *lanes.body))
    sweep = _sharing_loop(lanes, varying(row.body, [row.index]))
    if sweep is None or not can_jam(row, padded=True):
        return None
    room = (machine.registers - tuning.SPARE_REGISTERS) // (tuning.TILE_REGISTERS * max(len(sweep.carried), 1))
    rows = min(room, tuning.MOST_TILE_ROWS, outer.trips.high)
    if rows < 2:
        return None
    height, count = rows * tuning.TILE_GROUPS, outer.trips
    tiles = ops.ceiling(count, height)
    tile, group = counter("tile", tiles), Var("group", count.type, 0, tuning.TILE_GROUPS - 1)
    first = ops.add(outer.start, ops.add(ops.mul(tile, height), ops.mul(group, rows)))
    code = unroll_and_jam_padded(row, first, rows)
    groups = ops.ceiling(ops.minimum(ops.sub(count, ops.mul(tile, height)), height), rows)

    width = min(lanes.schedule.width, tuning.TILE_REGISTERS * machine.lanes(lanes.schedule.element))
    plan = replace(lanes.schedule, width=width, tail=min(lanes.schedule.tail, width))
    tiled = replace(
        lanes,
        body=(ir.For(group, ops.ZERO, groups, code, fastmath=lanes.fastmath and outer.fastmath),),
        schedule=plan,
    )
    return replace(outer, index=tile, start=ops.ZERO, stop=tiles, body=(pack_panels(tiled, aliasing),)), rows


def _sharing_loop(lanes: LaneLoop, by_row: set[Var]) -> ir.For | None:
    """A short inner loop that loads a vector which is the same for all rows."""
    by_lane = Variance(lanes)
    for loop in lanes.body:
        if isinstance(loop, ir.For) and not effects(loop.body).loops and loop not in by_lane.divergent:
            common = {stmt.var for stmt in loop.body if isinstance(stmt, ir.Load)} - by_row
            if by_lane.varies(*common) and own_cost(loop.body) <= tuning.TILE_COST:
                return loop
    return None

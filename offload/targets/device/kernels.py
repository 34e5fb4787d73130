"""The shapes that a kernel can have. Each function gives statements for the host that end in the kernel."""

from dataclasses import dataclass, replace
from itertools import product

from offload.analysis.aliasing import Aliasing
from offload.analysis.effects import effects
from offload.errors import NOWHERE, Span
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type
from offload.targets.cfamily import nodes as c
from offload.targets.device import scratch
from offload.targets.device.jam import jam
from offload.targets.device.nests import Axis, Nest, flatten
from offload.targets.device.nodes import Kernel, Machine
from offload.targets.device.reductions import serialise
from offload.targets.device.survey import ceiling, has_parallel
from offload.targets.device.teams import Team, atomically

# Blocks take further turns at what is left.
_MOST_BLOCKS = 1 << 22
_TILE_LANES = 32
_LIGHT_BODY = 40
_ITEMS_PER_THREAD = 4


@dataclass(frozen=True)
class _Grid:
    machine: Machine
    threads: int
    thread: Var
    block: Var
    blocks: Var

    @staticmethod
    def of(machine: Machine, threads: int) -> "_Grid":
        block, blocks = Var("block", Type.I64, 0, _MOST_BLOCKS - 1), Var("blocks", Type.I64, 1, _MOST_BLOCKS)
        return _Grid(machine, threads, Var("thread", Type.I64, 0, threads - 1), block, blocks)

    def number(self, team_size: int) -> Expr:
        """The place in the grid of the thread's team."""
        return ops.add(ops.mul(self.block, self.threads // team_size), ops.floordiv(self.thread, team_size))

    def turns(self, index: Var, count: Expr, body: ir.Body, team_size: int, span: Span) -> ir.For:
        step = ops.mul(self.blocks, self.threads // team_size)
        return c.Strided(index, self.number(team_size), count, body, step=step, span=span)

    def launch(self, body: ir.Body, blocks: Expr, extent: Expr, team_size: int, most: Expr | None = None) -> ir.Body:
        positions = (
            c.Position(self.thread, "thread"),
            c.Position(self.block, "block"),
            c.Position(self.blocks, "blocks"),
        )
        blocks = ops.minimum(blocks, _MOST_BLOCKS)
        span = next((stmt.span for stmt in walk.statements(body) if stmt.span is not NOWHERE), NOWHERE)
        kernel = Kernel(self.machine, self.threads, blocks, positions + body, extent, span=span)
        return scratch.provide(kernel, self.number(1), self.number(team_size), team_size, most)


def items_per_thread(body: ir.Body) -> int:
    """A short body spends its time waiting for memory, which several iterations can do at once."""
    done = effects(body)
    if done.loops or done.allocates or not done.reads:
        return 1
    everything = list(walk.statements(body))
    operations = walk.subexpressions(*(expr for stmt in everything for expr in walk.uses(stmt)))
    weight = len(everything) + sum(10 for expr in operations if getattr(expr, "op", "") in ops.MATH)
    return _ITEMS_PER_THREAD if weight <= _LIGHT_BODY else 1


def per_thread(loop: ir.For, machine: Machine) -> ir.Body:
    """Neighbouring threads take neighbouring iterations of a loop from 0."""
    grid, body = _Grid.of(machine, machine.block), serialise(atomically(loop))
    items = items_per_thread(body)
    tiles = ceiling(loop.stop, items * grid.threads)
    if items == 1:
        return grid.launch((grid.turns(loop.index, loop.stop, body, 1, loop.span),), tiles, loop.stop, 1, loop.stop)
    tile = Var("tile", Type.I64, 0, 1 << 50)
    first = ops.add(ops.mul(tile, items * grid.threads), grid.thread)
    indices = [ops.add(first, k * grid.threads) for k in range(items)]
    full = jam(body, [walk.Substitution({loop.index: index}) for index in indices], [ops.TRUE] * items)
    ragged = c.Strided(loop.index, first, loop.stop, body, step=Const(grid.threads), hints=ir.Hints(unroll=1))
    turn = ir.If(ops.lt(indices[-1], loop.stop), full, (ragged,))
    return grid.launch((grid.turns(tile, tiles, (turn,), grid.threads, loop.span),), tiles, loop.stop, 1)


def per_team(
    loop: ir.For, size: int, extent: Expr, machine: Machine, aliasing: Aliasing, declared: ir.Body = ()
) -> ir.Body:
    """A team of `size` threads takes each iteration of a loop from 0."""
    grid = _Grid.of(machine, machine.block if size == machine.warp else size)
    team = Team(size, ops.mod(grid.thread, size), machine.warp, aliasing)
    body = team.together((grid.turns(loop.index, loop.stop, atomically(loop), size, loop.span),))
    return grid.launch((*declared, *team.declarations, *body), ceiling(loop.stop, grid.threads // size), extent, size)


def tiled(nest: Nest, rows: int, columns: int, machine: Machine) -> ir.Body:
    """Each thread takes `rows` by `columns` iterations of the last two axes, and keeps them in registers."""
    grid = _Grid.of(machine, machine.block)
    lanes = grid.threads // _TILE_LANES, _TILE_LANES
    places = ops.floordiv(grid.thread, _TILE_LANES), ops.mod(grid.thread, _TILE_LANES)
    lets: list[ir.Stmt] = []
    tile_axes, choices = [], []
    for axis, count, width, place in zip(nest.axes[-2:], (rows, columns), lanes, places):
        tile = Var(f"{axis.index.name}_tile", Type.I64, 0, 1 << 50)
        tile_axes.append(Axis(tile, ops.ZERO, ceiling(axis.count, count * width)))
        offsets = [ops.add(ops.mul(tile, count * width), ops.add(place, k * width)) for k in range(count)]
        clamped = [axis.index.fresh() for _ in offsets]
        last = ops.sub(axis.count, 1)
        lets += (ir.Let(var, ops.add(axis.start, ops.minimum(at, last))) for var, at in zip(clamped, offsets))
        choices.append([(axis.index, var, ops.lt(at, axis.count)) for var, at in zip(clamped, offsets)])
    cells = list(product(*choices))
    copies = [walk.Substitution({index: var for index, var, _ in cell}) for cell in cells]
    body = jam(serialise(nest.loop.body), copies, [ops.and_(*(inside for _, _, inside in cell)) for cell in cells])
    ahead: list[ir.Stmt] = []
    loop = flatten(Nest((*nest.axes[:-2], *tile_axes), replace(nest.loop, body=(*lets, *body))), ahead)
    turns = grid.turns(loop.index, loop.stop, loop.body, grid.threads, loop.span)
    return (*ahead, *grid.launch((turns,), loop.stop, nest.size, 1))


def solo(body: ir.Body, machine: Machine, aliasing: Aliasing) -> ir.Body:
    """One thread, or one block if the statements hold parallel loops."""
    if not has_parallel(body):
        return _Grid.of(machine, 1).launch(serialise(body), ops.ONE, ops.ZERO, 1)
    grid = _Grid.of(machine, machine.largest_block)
    team = Team(grid.threads, grid.thread, machine.warp, aliasing)
    body = team.together(body)
    return grid.launch((*team.declarations, *body), ops.ONE, ops.ZERO, grid.threads)

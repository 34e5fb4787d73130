"""The shapes that a kernel can have. Each function gives statements for the host that end in the kernel."""

from dataclasses import dataclass

from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.errors import NOWHERE, Span
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import map_hot_bodies
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type
from offload.targets.cfamily import nodes as c
from offload.targets.gpu import scratch, tuning
from offload.targets.gpu.cooperative_groups import Team, atomically
from offload.targets.gpu.jam import items_per_thread, look_ahead
from offload.targets.gpu.loop_fission import Chunks, fission
from offload.targets.gpu.nodes import Kernel, Machine
from offload.targets.gpu.reductions import serialise
from offload.targets.gpu.survey import accesses, has_parallel, is_parallel
from offload.transforms.unroll_and_jam import unroll_and_jam


@dataclass(frozen=True)
class Grid:
    machine: Machine
    threads: int
    thread: Var
    block: Var
    blocks: Var

    @staticmethod
    def of(machine: Machine, threads: int) -> "Grid":
        block, blocks = (
            Var("block", Type.I64, 0, tuning.MOST_BLOCKS - 1),
            Var("blocks", Type.I64, 1, tuning.MOST_BLOCKS),
        )
        return Grid(machine, threads, Var("thread", Type.I64, 0, threads - 1), block, blocks)

    def number(self, team_size: int) -> Expr:
        """The place in the grid of the thread's team."""
        return ops.add(ops.mul(self.block, self.threads // team_size), ops.floordiv(self.thread, team_size))

    def turns(self, index: Var, count: Expr, body: ir.Body, team_size: int, span: Span) -> ir.For:
        step = ops.mul(self.blocks, self.threads // team_size)
        return c.Strided(index, self.number(team_size), count, body, step=step, span=span)

    def launch(
        self,
        body: ir.Body,
        blocks: Expr,
        extent: Expr,
        team_size: int,
        most: Expr | None = None,
        number: Expr | None = None,
    ) -> ir.Body:
        """At most `most` threads have work. Their `number` is their place in the grid, unless it is given."""
        positions = (
            c.Position(self.thread, "thread"),
            c.Position(self.block, "block"),
            c.Position(self.blocks, "blocks"),
        )
        blocks = ops.minimum(blocks, tuning.MOST_BLOCKS)
        span = next((stmt.span for stmt in walk.statements(body) if stmt.span is not NOWHERE), NOWHERE)
        kernel = Kernel(self.machine, self.threads, blocks, positions + body, extent, span=span)
        return scratch.provide(kernel, number or self.number(1), self.number(team_size), team_size, most)


def per_thread(loop: ir.For, machine: Machine) -> ir.Body:
    """Neighbouring threads take neighbouring iterations of a loop from 0."""
    grid, body = Grid.of(machine, machine.block), look_ahead(serialise(atomically(loop)))
    # Narrow elements need more loads in flight, to keep memory as busy.
    items = items_per_thread(body)
    items *= 2 if items > 1 and all(access.array.unit <= 2 for access in accesses(body)) else 1
    tiles = ops.ceiling(loop.stop, items * grid.threads)
    if items == 1:
        return grid.launch((grid.turns(loop.index, loop.stop, body, 1, loop.span),), tiles, loop.stop, 1, loop.stop)
    tile = Var("tile", Type.I64, 0, 1 << 50)
    first = ops.add(ops.mul(tile, items * grid.threads), grid.thread)
    own = c.Strided(loop.index, first, loop.stop, body, order=loop.order, step=Const(grid.threads))
    turn = unroll_and_jam(own, [ops.add(first, k * grid.threads) for k in range(items)])
    return grid.launch((grid.turns(tile, tiles, (turn,), grid.threads, loop.span),), tiles, loop.stop, 1)


def per_few_threads(loop: ir.For, machine: Machine, aliasing: Aliasing) -> ir.Body:
    """Only a block's first warps take iterations, so that they reach every multiprocessor, and each loads far ahead."""
    grid, work = Grid.of(machine, machine.block), look_ahead(serialise(atomically(loop)), aliasing)
    active = Var("active", Type.I64, tuning.FEWEST_LANES, grid.threads)
    share = ops.minimum(ops.floordiv(loop.stop, machine.filled_by(tuning.RUNNING_BLOCKS)), grid.threads)
    # The fewer lanes of a warp work, the less they wait for each other's branches and scattered accesses.
    unit = ops.select(ops.lt(share, tuning.WARP), tuning.FEWEST_LANES, tuning.WARP)
    ahead = ir.Let(active, ops.maximum(ops.sub(share, ops.mod(share, unit)), tuning.FEWEST_LANES))
    number = ops.add(ops.mul(grid.block, active), grid.thread)
    turns = c.Strided(loop.index, number, loop.stop, work, step=ops.mul(grid.blocks, active), span=loop.span)
    body = (ir.If(ops.lt(grid.thread, active), (turns,), span=loop.span),)
    return ahead, *grid.launch(body, ops.ceiling(loop.stop, active), loop.stop, 1, loop.stop, number)


def block_for(team_size: int, machine: Machine) -> int:
    return machine.block if team_size == machine.warp else team_size


def per_team(
    loop: ir.For, size: int, extent: Expr, machine: Machine, aliasing: Aliasing, declared: ir.Body = ()
) -> ir.Body:
    """A team of `size` threads takes each iteration of a loop from 0."""
    grid = Grid.of(machine, block_for(size, machine))
    team = Team(size, ops.mod(grid.thread, size), machine.warp, aliasing, streams=True)
    body = team.together((grid.turns(loop.index, loop.stop, atomically(loop), size, loop.span),))
    return grid.launch(
        (*declared, *team.declarations, *body), ops.ceiling(loop.stop, grid.threads // size), extent, size
    )


def solo(body: ir.Body, machine: Machine, aliasing: Aliasing) -> ir.Body:
    """One thread, or one block if the statements hold parallel loops, or loops of which a team can share a part."""
    chunks = Chunks(machine.largest_block, machine.largest_block, aliasing)

    def shared(stmt: ir.Stmt) -> ir.Body:
        if is_parallel(stmt):
            return (stmt,)
        if isinstance(stmt, ir.For | ir.Loop) and not has_parallel([stmt]):
            # The first iteration that fails must be the one to raise.
            parts = fission(stmt, aliasing)
            return chunks.body((stmt,)) if parts and not effects(parts.parallel).checks else (stmt,)
        return (map_hot_bodies(stmt, lambda inner: (new for each in inner for new in shared(each))),)

    if machine.threaded:
        body = tuple(new for stmt in body for new in shared(stmt))
    if not has_parallel(body):
        return Grid.of(machine, 1).launch(serialise(body), ops.ONE, ops.ZERO, 1)
    grid = Grid.of(machine, machine.largest_block)
    team = Team(grid.threads, grid.thread, machine.warp, aliasing, streams=True)
    body = team.together(body)
    return grid.launch((*chunks.declared, *team.declarations, *body), ops.ONE, ops.ZERO, grid.threads)

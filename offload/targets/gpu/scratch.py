"""Arrays that a kernel makes: on the chip if small, else in slices of an arena that is sized before the launch.

Every thread gets room for the largest array. Where data decide the sizes, a first kernel finds that. The count of a
mask is bounded by the mask's size, but that bound is not used in a loop that regroups a float sum.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from offload.analysis.integers import flow
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import MAX_LENGTH, Type
from offload.targets.cfamily import nodes as c
from offload.targets.gpu import survey, tuning
from offload.targets.gpu.nodes import Kernel, Scratch
from offload.transforms.expand import expandable, spread

_ALIGNMENT = 16


def _times(a: Expr, b: Expr | int) -> Expr:
    """A product that stops growing at a size that no device has."""
    return ops.maximum(ops.minimum(ops.select(ops.apply("mul_fits", a, b), ops.mul(a, b), MAX_LENGTH), MAX_LENGTH), 0)


def bound_allocations(
    root: ir.Stmt, facts: Facts, aliasing: Aliasing, measured: Mapping[Expr, Var] | None = None, loosely: bool = False
) -> ir.Stmt:
    """Turn each `Alloc` whose size has a bound from before the statement into a `Scratch`.

    `measured` has bounds for some lengths of the arrays that the statement's own list makes.
    """
    if not effects(root).allocates or (not loosely and _sums_by_mask(root)):
        return root
    inside, limit = walk.defined_in([root]), survey.loose_limit if loosely else survey.limit

    def bounded(alloc: ir.Alloc, facts: Facts, carried: tuple[Var, ...]) -> ir.Stmt:
        size: Expr = Const(alloc.array.unit)
        known = measured if measured and alloc in walk.bodies(root)[0] else {}
        for length in alloc.array.shape:
            if (most := known.get(length) or limit(facts, length, inside)) is None:
                return alloc
            size = _times(size, ops.maximum(most, 0))
        holders = tuple(var for var in carried if _may_hold(aliasing, var, alloc.array.buffer))
        return Scratch(alloc.array, size, holders, span=alloc.span)

    def visit(stmt: ir.Stmt, facts: Facts, carried: tuple[Var, ...]) -> ir.Stmt:
        if isinstance(stmt, ir.Alloc):
            return bounded(stmt, facts, carried)
        if isinstance(stmt, Kernel) or not effects(stmt).allocates:
            return stmt
        carried += tuple(var for var in getattr(stmt, "carried", ()) if var.type is Type.BUFFER)
        return flow.map_bodies(facts, stmt, lambda known, body: (visit(*at, carried) for at in flow.along(known, body)))

    return visit(root, facts, ())


def _sums_by_mask(root: ir.Stmt) -> bool:
    """Whether it has a float sum, and arrays as long as a mask's count. In one kernel, that sum's bits would change."""
    counting = walk.operations(walk.statements(survey.measurers(root)))
    return any(expr.op == "popcount" for expr in counting) and survey.regroups(root)


def _may_hold(aliasing: Aliasing, holder: Var, buffer: Expr) -> bool:
    # A variable that the analysis has not met is its own root.
    return not aliasing.roots(holder).isdisjoint((holder, buffer))


def free_slot(made: Scratch, slots: Sequence[Expr]) -> Expr:
    """One that no holder names. There is one more of them than of holders."""
    free = slots[-1]
    for slot in slots[:-1]:
        free = ops.select(ops.or_(*(ops.eq(slot, holder) for holder in made.holders)), free, slot)
    return free


def provide(kernel: Kernel, thread: Expr, team: Expr, team_size: int, most_threads: Expr | None = None) -> ir.Body:
    """The kernel after the allocation of its arenas. `thread` and `team` number their kinds across the grid."""
    if not any(isinstance(stmt, Scratch) for stmt in walk.statements(kernel.body)):
        return (kernel,)
    passed_around = survey.passed_around(kernel.body)
    owners = {"thread": thread, "team": team}
    arenas = {owner: Var(f"{owner}_arena", Type.BUFFER) for owner in owners}
    strides = {owner: Var("arena_stride", Type.I64, 0) for owner in owners}
    used: dict[str, Expr] = {}
    woven = _interleavable(kernel.body, passed_around)
    width = Var("woven", Type.I64, 1, tuning.WARP)
    ahead: list[ir.Stmt] = [
        ir.Let(width, ops.maximum(ops.minimum(most_threads or Const(kernel.threads), tuning.WARP), 1))
    ]

    def place(stmt: ir.Stmt) -> ir.Body:
        if isinstance(stmt, ir.Access) and stmt.array.buffer in woven:
            return (replace(stmt, array=spread(stmt.array, width)),)
        if not isinstance(stmt, Scratch):
            return (stmt,)
        array, owner = stmt.array, stmt.owner
        assert isinstance(array.buffer, Var)
        if _is_on_chip(stmt, passed_around):
            whole = replace(array, shape=(Const(stmt.limit.high // array.unit),), strides=(ops.ONE,))
            return (c.Declare(whole, "private", span=stmt.span),)
        size, start = Var("slot_bytes", Type.I64, 0, 2 * MAX_LENGTH), used.get(owner, ops.ZERO)
        ahead.append(ir.Let(size, ops.mul(ops.add(ops.floordiv(stmt.limit, _ALIGNMENT), 1), _ALIGNMENT)))
        slots = [Var(f"{array.name}_slot", Type.BUFFER) for _ in stmt.holders] + [array.buffer.fresh()]
        first = ops.add(ops.mul(owners[owner], strides[owner]), start)
        pitch: Expr = size
        if woven and owner == "thread":
            lane = ops.mod(thread, width)
            first = ops.add(ops.mul(ops.sub(thread, lane), strides[owner]), ops.mul(start, width))
            first, pitch = ops.add(first, ops.mul(lane, array.unit)), ops.mul(size, width)
        used[owner] = ops.add(start, ops.mul(size, len(slots)))
        slices = (c.Slice(slot, arenas[owner], ops.add(first, ops.mul(pitch, k))) for k, slot in enumerate(slots))
        return (*slices, ir.Let(array.buffer, free_slot(stmt, slots), span=stmt.span))

    body = walk.rewrite(kernel.body, place)
    per_block = {"thread": kernel.threads, "team": kernel.threads // team_size}
    blocks = kernel.blocks
    for owner, stride in used.items():
        ahead.append(ir.Let(strides[owner], stride))
        # Fewer blocks run, each taking more of the work, rather than let an arena outgrow its limit.
        affordable = ops.floordiv(kernel.machine.arena_bytes // per_block[owner], ops.maximum(strides[owner], 1))
        blocks = ops.minimum(blocks, ops.maximum(affordable, 1))
    for owner in used:
        count = ops.mul(blocks, per_block[owner])
        count = ops.minimum(count, ops.mul(ops.ceiling(most_threads, width), width)) if most_threads else count
        arena = ir.Array.fresh("arena", np.dtype(np.uint8), [_times(count, strides[owner])])
        ahead.append(ir.Alloc(replace(arena, buffer=arenas[owner]), span=kernel.span))
    return (*ahead, replace(kernel, body=body, blocks=blocks))


def _is_on_chip(made: Scratch, passed_around: set[Var]) -> bool:
    return (
        made.owner == "thread"
        and made.limit.high <= tuning.MOST_PRIVATE_BYTES
        and made.array.buffer not in passed_around
    )


def _interleavable(body: ir.Body, passed_around: set[Var]) -> set[Expr]:
    """The buffers by which threads reach their arrays in the arena, if none mixes those with others, or types."""
    made = (stmt for stmt in walk.statements(body) if isinstance(stmt, Scratch) and stmt.owner == "thread")
    arrays = {stmt.array.buffer: stmt.array for stmt in made if not _is_on_chip(stmt, passed_around)}
    return expandable(body, arrays, Aliasing(ir.Program("kernel", (), (), body))) or set()

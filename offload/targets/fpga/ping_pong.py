"""Ping-pong buffers: local arrays that change names share one memory, and each name becomes an offset into it.

    old, new = new, old; new[i] = old[j]      ->      old, new = new, old; both[new + i] = both[old + j]

Legal when every array that such a name may hold is on the chip, and has the same type.
"""

from collections.abc import Container
from dataclasses import replace

from offload.analysis import joins
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.expr import Const, Expr, Var, ordered
from offload.ir.types import Type
from offload.search import reachable
from offload.targets.fpga import tuning
from offload.targets.fpga.nodes import Memory, Pipeline, on_chip
from offload.targets.gpu import survey
from offload.targets.gpu.nodes import Scratch
from offload.targets.gpu.scratch import free_slot


def namesakes(body: ir.Body, buffer: Expr) -> set[Expr]:
    """The buffer variables that meet this one, directly or through others, in an assignment or an expression."""
    statements = list(walk.statements(body))
    meetings = [
        {var, *value.free} for s in statements for var, value in joins.assignments(s) if var.type is Type.BUFFER
    ]
    meetings += ({*op.free} for op in walk.operations(statements) if op.args[-1].type is Type.BUFFER)
    groups = [{var for var in meeting if var.type is Type.BUFFER} for meeting in meetings]
    return set(reachable([buffer], lambda var: (other for group in groups if var in group for other in group)))


def _allocations(body: ir.Body, names: set[Expr]) -> list[ir.Alloc]:
    return [s for s in walk.statements(body) if isinstance(s, ir.Alloc) and s.array.buffer in names]


def can_share_memory(body: ir.Body, buffer: Expr, small: Container[ir.Stmt]) -> bool:
    """`small` has the allocations that fit the chip."""
    names = namesakes(body, buffer)
    made = _allocations(body, names)
    used = (*made, *(a for a in survey.accesses(body) if not names.isdisjoint(a.array.buffer.free)))
    is_local = names <= walk.defined_in(body) and all(stmt in small for stmt in made)
    return is_local and len({(stmt.array.type, stmt.array.packed) for stmt in used}) == 1


def share_memories(body: ir.Body) -> ir.Body:
    for buffer in ordered(survey.passed_around(body)):
        names = namesakes(body, buffer) if buffer.type is Type.BUFFER else set()
        if made := [stmt for stmt in _allocations(body, names) if isinstance(stmt, Memory)]:
            body = _shared(body, names, made)
    return body


def _shared(body: ir.Body, names: set[Expr], made: list[Memory]) -> ir.Body:
    # Each array starts in the first bank, however many there come to be.
    pitch = max(memory.array.size.low for memory in made)
    pitch += -pitch % min(tuning.MOST_BANKS, 1 << max(pitch - 1, 0).bit_length())
    holders = {memory: tuple(var for var in memory.holders if var in names) for memory in made}
    count = sum(len(each) + 1 for each in holders.values())
    name = "_".join(dict.fromkeys(memory.array.name for memory in made))
    pool = replace(
        on_chip(name, Type.U8 if made[0].array.packed else made[0].array.type, [pitch * count], made[0].registers),
        banks=made[0].banks,
        span=made[0].span,
    )
    numbers: dict[Expr, Expr] = {var: Var(var.name, Type.I64, 0, count - 1) for var in ordered(walk.variables(names))}
    number, slots = walk.Substitution({**numbers, Const(0, Type.BUFFER): ops.ZERO}), map(Const, range(count))

    before = {loop.index: loop for loop in walk.statements(body) if isinstance(loop, ir.For)}

    def change(stmt: ir.Stmt) -> ir.Stmt:
        if isinstance(stmt, Memory) and stmt in holders:
            own = [next(slots) for _ in range(len(holders[stmt]) + 1)]
            holding = walk.map_exprs(Scratch(stmt.array, ops.ZERO, holders[stmt]), number)
            stmt = ir.Let(walk.defines(stmt)[0], free_slot(holding, own))
        if isinstance(stmt, ir.Access) and not names.isdisjoint((array := stmt.array).buffer.free):
            offset = poly.add(array.offset, poly.mul(number(array.buffer), pitch))
            stmt = replace(stmt, array=replace(array, buffer=pool.array.buffer, offset=offset))
        if isinstance(stmt, ir.For) and isinstance(plan := stmt.schedule, Pipeline):
            gaps = [gap for buffer, gap in plan.distances if not names.isdisjoint(buffer.free)]
            others = tuple(pair for pair in plan.distances if names.isdisjoint(pair[0].free))
            # A name that the loop defines may stand for new arrays in each iteration, but their memory is not new.
            least = (
                1
                if not names.isdisjoint(walk.defined_in([before[stmt.index]]))
                else min(filter(None, gaps), default=None)
            )
            stmt = replace(stmt, schedule=replace(plan, distances=others + ((pool.array.buffer, least),) * bool(gaps)))
        return walk.map_exprs(stmt, number)

    return pool, *walk.rewrite(body, change)

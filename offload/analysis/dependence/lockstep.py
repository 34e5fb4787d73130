"""Whether consecutive iterations may run in lockstep, each statement for all of them before the next statement.

    for j in range(n): v[j] = v[j] + v[j + 1]      always: the load comes before the store that overwrites it
    for j in range(d, n): y[j] += y[j - d]         if d <= 0, or d is at least the number of iterations in step

That breaks only a lexically backward dependence: from a statement to itself or to one above it, a few iterations on.
"""

from itertools import combinations_with_replacement

from offload.analysis.dependence.accesses import Accesses
from offload.analysis.integers import inequalities as iq
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import is_independent
from offload.ir.expr import Expr

_PLAIN = ir.Let | ir.Assign | ir.Load | ir.Store | ir.Check | ir.If | ir.Block | ir.Exit


def is_held_by_memory(loop: ir.Stmt) -> bool:
    """Whether it is an innermost loop that nothing but its accesses keeps in order."""
    if not isinstance(loop, ir.For) or is_independent(loop) or loop.carried or effects(loop).leaves:
        return False
    return not loop.hints.in_order and all(isinstance(stmt, _PLAIN) for stmt in walk.statements(loop.body))


def backward_distances(accesses: Accesses) -> list[Expr] | None:
    """Of such a loop, from before it. Those below 1 are no dependence. None if one is not known."""
    found: dict[Expr, None] = {}
    for upper, lower in combinations_with_replacement(accesses.all, 2):
        a, b = upper.array, lower.array
        if not (upper.writes or lower.writes) or not accesses.may_share(a.buffer, b.buffer):
            continue
        if upper.index is None or lower.index is None or a.buffer is not b.buffer or a.packed or a.unit != b.unit:
            return None
        step, rest = iq.split(poly.terms(a.position(upper.index)), accesses.loop.index)
        gap = poly.sub(b.position(lower.index), a.position(upper.index))
        if step not in ({(): 1}, {(): -1}) or not accesses.is_fixed(gap, poly.build(rest), a.buffer):
            return None
        found[poly.mul(gap, step[()])] = None
    return list(found)


def in_lockstep(distances: list[Expr], count: int) -> Expr:
    """Whether `count` iterations at a time break none of these."""
    return ops.and_(*(ops.or_(ops.le(distance, 0), ops.le(count, distance)) for distance in distances))

"""Reduction recognition for array elements: a fixed element that iterations combine into becomes a variable.

    for i in parallel_loop(n):          t = total[0]
        total[0] += x[i]          ->    for i in parallel_loop(n): t += x[i]
                                        total[0] = t

Legal when the exact dependence test finds that no other access reaches the element. `parallelise` calls it.
"""

from offload.analysis.dependence.accesses import Accesses
from offload.analysis.dependence.verdicts import Dependences, Independent
from offload.analysis.integers.bounds import exists
from offload.analysis.memory.effects import effects
from offload.analysis.reductions.recognition import LAST_VALUE, Obstacle, reductions
from offload.ir import nodes as ir
from offload.passes.scalar_replacement.promotion import Groups, hold, invariant_elements, update_of

_MOST_ELEMENTS = 16


def reduce_elements(dependences: Dependences, nested: bool) -> tuple[ir.Body, ir.For, ir.Body] | None:
    """None unless there are elements on which iterations collide, and all that the loop then carries is reduced."""
    source = dependences.accesses.loop
    if nested and source.order is ir.Order.SEQUENTIAL and not _counts(source):
        return None
    if not (groups := _colliding(dependences)):
        return None
    before, loop, after = hold(source, groups, exists)
    found = reductions(loop, Accesses(loop, dependences.accesses.aliasing).unchanged)
    # Plain stores to one element are a race, though their last value could be worked out.
    if isinstance(found, Obstacle) or any(x.kind == LAST_VALUE and x.vars[0] not in source.carried for x in found):
        return None
    return before, loop, after


def _counts(loop: ir.For) -> bool:
    """Whether it accumulates under a condition. Other inner loops wait for `licm`, so that they can be interchanged."""
    branches = (stmt for stmt in loop.body if isinstance(stmt, ir.If | ir.Block))
    return any(effects(stmt).writes for stmt in branches) and set(effects(loop).writes) <= set(effects(loop).reads)


def _colliding(dependences: Dependences) -> Groups:
    """The fixed elements that several iterations write, and that nothing in the loop reaches by another name."""
    accesses = dependences.accesses
    groups = {e: group for e, group in invariant_elements(accesses.loop, accesses.of).items() if effects(group).writes}
    if not 0 < len(groups) <= _MOST_ELEMENTS:
        return {}
    colliding = {access.stmt for pair in dependences.pairs() for access in pair}

    def is_alone(group: list[ir.Access]) -> bool:
        buffer = group[0].array.buffer
        others = [x for x in accesses.all if x.stmt not in group and accesses.may_share(x.array.buffer, buffer)]
        return all(dependences.between(accesses.of[a], b, gap=0) == Independent() for a in group for b in others)

    def is_one_kind(group: list[ir.Access]) -> bool:
        return bool(update_of(group)) or not any(isinstance(access, ir.Update) for access in group)

    return {e: g for e, g in groups.items() if not colliding.isdisjoint(g) and is_one_kind(g) and is_alone(g)}

"""Check hoisting: a check that every iteration makes is made once, at the ends of the range.

    for i in range(n):                  check n <= 0 or n - 1 < len(a)
        check i < len(a); ...    ->     for i in range(n): ...

Legal when the condition is monotonic in the index, and nothing but a failed check can end the loop early.
"""

from collections.abc import Iterator

from offload.analysis.integers import flow
from offload.analysis.integers import inequalities as iq
from offload.analysis.integers.bounds import computable
from offload.analysis.integers.facts import Facts
from offload.analysis.integers.monotonicity import is_linear, trend, unit_slope
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import updated
from offload.ir.expr import Expr, Op, Var

FIRST, LAST = 1, -1


def raise_early_throughout(facts: Facts, body: ir.Body) -> Iterator[ir.Stmt]:
    """Inner loops first, so that a check rises as far as it can."""
    for stmt in body:
        yield from raise_early(facts, flow.map_bodies(facts, stmt, raise_early_throughout))


def raise_early(facts: Facts, loop: ir.Stmt) -> ir.Body:
    """The checks that can leave this loop's own list, and then the loop."""
    if not isinstance(loop, ir.For) or not _always_finishes(loop):
        return (loop,)
    varying = {*loop.carried, *(var for stmt in loop.body for var in walk.defines(stmt))}
    before: list[ir.Stmt] = []
    kept: list[ir.Stmt] = []
    none_stays = True
    for stmt in loop.body:
        moved = _in_front(facts, loop, stmt, varying) if isinstance(stmt, ir.Check) else None
        # It may be a check that stays which keeps this one's arithmetic within 64 bits.
        if moved is not None and (none_stays or all(computable(check.ok) is ops.TRUE for check in moved)):
            before += moved
        else:
            kept.append(stmt)
            none_stays &= not isinstance(stmt, ir.Check)
    return (*before, updated(loop, body=tuple(kept)))


def _always_finishes(loop: ir.For) -> bool:
    """Whether only an accident stops the loop short, and nobody sees how far it got."""
    inside = effects(loop)
    if not inside.checks or inside.host or inside.leaves:
        return False
    if loop.order is not ir.Order.SEQUENTIAL:
        return True
    # The user's own `raise` may be the way out of a loop that was never meant to reach its end.
    raising = (stmt for stmt in walk.statements(loop.body) if isinstance(stmt, ir.Check | ir.Call))
    return all(isinstance(s, ir.Check) and not _is_deliberate(s.fault) for s in raising)


def _is_deliberate(fault: ir.Fault) -> bool:
    return fault.build is not None or fault.kind is AssertionError


def _in_front(facts: Facts, loop: ir.For, check: ir.Check, varying: set[Var]) -> list[ir.Check] | None:
    if check.ok is ops.FALSE or any(not expr.free.isdisjoint(varying) for expr in walk.uses(check)):
        return None
    ends = _deciding_ends(check.ok, loop.index)
    if ends is None:
        return None
    empty = ops.le(loop.stop, loop.start)
    checks = []
    for end in sorted(ends, reverse=True) or [FIRST]:
        index = loop.start if end == FIRST else poly.sub(loop.stop, 1)
        ok = walk.substitute(check.ok, {loop.index: index})
        if computable(ok) is not ops.TRUE or not facts.assume(empty).proves(ok):
            ok = ok if facts.proves(ops.not_(empty)) else ops.or_(empty, ok)
        culprit = _first_failure(check.ok, loop) if end == LAST else None
        values = walk.map_parts(check.values, walk.Substitution({loop.index: culprit or index}))
        if ok is not ops.TRUE:
            checks.append(updated(check, ok=ok, values=values))
    return checks


def _deciding_ends(condition: Expr, index: Var) -> set[int] | None:
    """The ends of a range at which the condition must hold, for it to hold all through."""
    if index not in condition.free:
        return set()
    if isinstance(condition, Op) and condition.op in ("and", "or"):
        a, b = (_deciding_ends(arg, index) for arg in condition.args)
        if a is None or b is None or (condition.op == "or" and a and b and len(a | b) > 1):
            return None
        return a | b
    parts = iq.inequalities(condition)
    if parts is None:
        return None
    ends: set[int] = set()
    for part in parts:
        if poly.bounds(part)[0] < 0:
            direction = trend(part, index)
            if direction is None and not is_linear(part, index):
                return None
            ends |= {FIRST, LAST} if direction is None else {direction} - {0}
    return ends


def _first_failure(condition: Expr, loop: ir.For) -> Expr | None:
    """The index that Python would have reported, where that is plain to see."""
    while isinstance(condition, Op) and condition.op == "or":
        varying = [arg for arg in condition.args if loop.index in arg.free]
        if len(varying) != 1:
            return None
        condition = varying[0]
    match [unit_slope(part, loop.index) for part in iq.inequalities(condition) or ()]:
        case [(-1, rest)] if poly.representable(limit := iq.shifted(rest, 1)):
            return ops.maximum(loop.start, poly.build(limit))
    return None

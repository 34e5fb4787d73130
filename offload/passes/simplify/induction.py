"""Induction-variable substitution: carried variables whose values are known in advance leave the loop.

    for i in range(n): out[k] = x[i]; k += 2      ->      for i in range(n): out[k + 2 * i] = x[i]

Legal when the step is the same in every iteration, and the sum cannot wrap.
"""

from offload.analysis.memory.effects import variables_of
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import updated, with_assignment, without_assignment
from offload.ir.expr import Expr, Poly, Var


def without_predictable(loop: ir.For | ir.Loop) -> tuple[ir.For | ir.Loop, dict[Expr, Expr]]:
    """The loop without them, and their values after it."""
    if not loop.carried or (isinstance(loop, ir.For) and loop.reductions):
        return loop, {}
    body, values = without_assignment(loop.body)
    initial, following = dict(zip(loop.carried, loop.initial)), dict(zip(loop.carried, values or loop.carried))
    during = _steady(initial, following)
    after = dict(during)
    if isinstance(loop, ir.For) and (steps := _strides(loop, following)):
        done, count = poly.sub(loop.index, loop.start), ops.maximum(poly.sub(loop.stop, loop.start), 0)
        during |= {var: poly.add(initial[var], poly.mul(step, done)) for var, step in steps.items()}
        after |= {var: poly.add(initial[var], poly.mul(step, count)) for var, step in steps.items()}
    if not during:
        return loop, {}
    carried = tuple(var for var in loop.carried if var not in during)
    body = walk.substitute_body(with_assignment(body, carried, (following[var] for var in carried)), during)
    return updated(loop, body=body, carried=carried, initial=tuple(initial[var] for var in carried)), after


def _steady(initial: dict[Var, Expr], following: dict[Var, Expr]) -> dict[Expr, Expr]:
    """Those that keep their initial values, such as the equal shapes of two arrays that swap."""
    steady = initial
    while True:
        change = walk.Substitution(steady)
        kept = {var: value for var, value in steady.items() if change(following[var]) is value}
        if len(kept) == len(steady):
            return dict(kept.items())
        steady = kept


def _strides(loop: ir.For, following: dict[Var, Expr]) -> dict[Var, Expr]:
    """The fixed step of each subscript that walks along an array, as `k` does in `out[k] = x; k += 1`."""
    stepped = {var: value for var, value in following.items() if isinstance(value, Poly) and var in value.args}
    if not stepped or loop.order is not ir.Order.SEQUENTIAL or not _has_countable_range(loop):
        return {}
    accesses = (stmt for stmt in walk.statements(loop.body) if isinstance(stmt, ir.Load | ir.Store))
    subscripts = {var for access in accesses for subscript in access.index for var in subscript.free}
    inner = variables_of(loop)
    steps = {var: poly.sub(value, var) for var, value in stepped.items() if var in subscripts}
    return {var: step for var, step in steps.items() if step.free.isdisjoint(inner)}


def _has_countable_range(loop: ir.For) -> bool:
    """Whether `stop - start` is sure to fit 64 bits."""
    return ops.apply("sub_fits", loop.stop, loop.start) is ops.TRUE

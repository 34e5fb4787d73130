"""Subscripts such as `g[q, (y + cy[q]) % n]`, which move each iteration's element by the same amount.

Two iterations that meet there have one `q`, and so one shift, whatever the table holds.
"""

from offload.analysis.dependence.accesses import Access, Accesses
from offload.analysis.integers import inequalities as iq
from offload.ir import ops, poly, walk
from offload.ir.expr import Expr, Op, Poly, Var
from offload.ir.types import Type
from offload.records import record


@record
class Shift:
    """Iterations touch different elements if `guard`, from before the loop, and `exact`, at the access, both hold."""

    guard: Expr
    exact: Expr


def shift(accesses: Accesses, access: Access) -> Shift | None:
    """If one of the subscripts is the loop's index, moved by an amount that the others decide."""
    index, loop = access.index or (), accesses.loop
    shared = {subscript for subscript in index if isinstance(subscript, Var)} - {loop.index}
    for (array, place), var in accesses.loads.items():
        if all(part.free & accesses.varying <= shared for part in (*array.exprs, *place)):
            shared.add(var)
    for subscript, length in zip(index, access.array.shape):
        moving = subscript.free & accesses.varying
        if moving - shared == {loop.index} and moving & shared:
            value, period = _unwrapped(subscript, length)
            steps = _steps(value, loop.index)
            if steps is not None and (period is None or accesses.is_fixed(period)):
                guard = ops.TRUE if period is None else ops.le(ops.sub(loop.stop, loop.start), period)
                # A sum that overflows 64 bits is still one to one, but its remainders are not.
                steps = [step for step in steps if period is not None or step.type is not Type.I64]
                ends = loop.start, ops.sub(loop.stop, 1)
                exact = (walk.substitute(_fits(step), {loop.index: end}) for step in steps for end in ends)
                return Shift(guard, ops.and_(*exact))
    return None


def _unwrapped(subscript: Expr, length: Expr) -> tuple[Expr, Expr | None]:
    """The value that goes round an axis, and after how many elements."""
    match subscript:
        case Op("cast", (Op("mod") as inner,)) if subscript.type is Type.I64 and inner.type.is_signed:
            return _unwrapped(inner, length)
        case Op("mod", (value, period)) if value.type.is_signed:
            return value, ops.cast(period, Type.I64)
        case Op("select", (_, value, wrapped)) if wrapped in (poly.add(value, length), ops.add(length, value)):
            value, shorter = _unwrapped(value, length)
            return value, length if shorter is None else ops.minimum(shorter, length)
    return subscript, None


def _steps(value: Expr, index: Var) -> list[Op] | None:
    """The operations that may overflow, if the value is the index plus or minus something else."""
    moving = [arg for arg in value.args if index in arg.free]
    if len(moving) != 1 or not (moving[0].type.is_signed and value.type.is_signed):
        return [] if value is index else None
    inner = _steps(moving[0], index)
    if isinstance(value, Poly):
        return inner if iq.split(poly.terms(value), moving[0])[0] in ({(): 1}, {(): -1}) else None
    if inner is not None and isinstance(value, Op) and value.op in ("add", "sub", "cast"):
        return [*inner, value]
    return None


def _fits(step: Op) -> Expr:
    if step.type is Type.I64:
        return ops.TRUE if step.op == "cast" else ops.apply(f"{step.op}_fits", *step.args)
    wide = [ops.cast(arg, Type.I64) for arg in step.args]
    value = wide[0] if step.op == "cast" else ops.apply(step.op, *wide)
    return ops.and_(ops.le(step.type.low, value), ops.le(value, step.type.high))

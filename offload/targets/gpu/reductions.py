"""Independent loops as one thread runs them."""

from collections.abc import Callable
from functools import partial

from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Const, Expr, Var
from offload.targets.cfamily.nodes import Strided
from offload.targets.gpu import tuning
from offload.targets.gpu.spaces import flatten
from offload.targets.gpu.survey import is_notice
from offload.transforms.collapse import single
from offload.transforms.split_reduction import Values, like, merge, rounds


def in_order(
    loop: ir.For, step: int = 1, run: int = tuning.SUM_RUN, innermost: Callable[[ir.For], ir.Body] = lambda run: (run,)
) -> ir.Body:
    """An independent loop for one thread, which takes every `step`th index. Long float sums become trees."""
    rounding = {var for reduction in loop.reductions if reduction.rounds for var in reduction.vars}
    count = loop.trips.high
    levels = sum(count > step * run**level for level in range(1, tuning.SUM_LEVELS + 1)) if rounding else 0

    def level(depth: int, start: Expr, stop: Expr, carried: tuple[Var, ...], initial: Values) -> ir.Body:
        stride = step * run**depth
        if depth == 0:
            index, body = loop.index, loop.body
            if carried != loop.carried:
                body = walk.substitute_body(body, dict(zip(loop.carried, carried)))
        else:
            index, inner = Var("run", loop.index.type, 0, 1 << 62), like(carried)
            afresh = tuple(
                seed if var in rounding else now for var, seed, now in zip(loop.carried, loop.seeds, carried)
            )
            merged, _ = merge(loop, carried, inner)
            values = tuple(both if var in rounding else one for var, both, one in zip(loop.carried, merged, inner))
            end = ops.minimum(ops.add(index, stride), stop)
            body = (*level(depth - 1, index, end, inner, afresh), ir.Assign(carried, values))
        hints = loop.hints if depth == 0 else ir.Hints()
        kind = ir.For if stride == 1 else partial(Strided, step=Const(stride))
        new = kind(index, start, stop, body, carried, initial, hints=hints, span=loop.span)
        return (new,) if depth else innermost(new)

    return level(levels, loop.start, loop.stop, loop.carried, loop.initial)


def serialise(body: ir.Body) -> ir.Body:
    """The statements for one thread."""

    def change(stmt: ir.Stmt) -> ir.Body:
        if isinstance(stmt, ir.For) and stmt.order is ir.Order.INDEPENDENT:
            return in_order(flatten(single(stmt)) if rounds(stmt) else stmt)
        return () if is_notice(stmt) else (stmt,)

    return walk.rewrite(body, change)

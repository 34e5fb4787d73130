"""Splitting a reduction into parts, and merging them."""

from collections.abc import Sequence
from dataclasses import replace

from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type
from offload.targets.cfamily.nodes import Strided
from offload.targets.gpu import tuning
from offload.targets.gpu.spaces import flatten
from offload.targets.gpu.survey import is_notice
from offload.transforms.collapse import single

Values = tuple[Expr, ...]


def like(values: Sequence[Expr], name: str = "part") -> tuple[Var, ...]:
    """Variables of the same types, with no bounds: a part may lie outside those of the whole."""
    return tuple(Var(value.name if isinstance(value, Var) else name, value.type) for value in values)


def merge(loop: ir.For, earlier: Sequence[Expr], later: Sequence[Expr]) -> tuple[Values, Values]:
    """Two results of the loop as one, and for each of `overflows(loop)`, whether it was avoided."""
    left, right = dict(zip(loop.carried, earlier)), dict(zip(loop.carried, later))
    merged: dict[Var, Expr] = {}
    fits = []
    for reduction in loop.reductions:
        change = walk.Substitution({**left, **{b: right[a] for a, b in zip(reduction.vars, reduction.others)}})
        merged.update(zip(reduction.vars, map(change, reduction.merged)))
        if reduction.overflow:
            fits.append(change(reduction.fits))
    return tuple(merged[var] for var in loop.carried), tuple(fits)


def overflows(loop: ir.For, fits: Sequence[Expr]) -> ir.Body:
    faults = [reduction.overflow for reduction in loop.reductions if reduction.overflow]
    return tuple(ir.Check(ok, fault, span=loop.span) for ok, fault in zip(fits, faults) if ok is not ops.TRUE)


def part(loop: ir.For, start: Expr, stop: Expr) -> ir.For:
    """The loop over some of its range, from its seeds, with carried variables of its own."""
    [renamed] = walk.substitute_body([loop], dict(zip(loop.carried, like(loop.carried))))
    assert isinstance(renamed, ir.For)
    return replace(renamed, start=start, stop=stop, initial=loop.seeds)


def merging(loop: ir.For, partials: Sequence[ir.Array], count: Expr, place: Values = ()) -> ir.For:
    """The loop that joins so many parts' results, which lie along the first axis of `partials`."""
    number, values = Var("part", Type.I64, 0, count.high), like(loop.carried)
    merged, fits = merge(loop, loop.carried, values)
    loads = (ir.Load(var, array, (number, *place)) for var, array in zip(values, partials))
    body = (*loads, *overflows(loop, fits), ir.Assign(loop.carried, merged))
    return replace(loop, index=number, start=ops.ZERO, stop=count, body=body, shared=(), hints=ir.Hints())


def in_order(loop: ir.For, step: int = 1, run: int = tuning.SUM_RUN) -> ir.For:
    """An independent loop for one thread, which takes every `step`th index. Long float sums become trees."""
    rounding = {var for reduction in loop.reductions if reduction.rounds for var in reduction.vars}
    count = loop.trips.high
    levels = sum(count > step * run**level for level in range(1, tuning.SUM_LEVELS + 1)) if rounding else 0

    def level(depth: int, start: Expr, stop: Expr, carried: tuple[Var, ...], initial: Values) -> ir.For:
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
            body = (level(depth - 1, index, end, inner, afresh), ir.Assign(carried, values))
        hints = loop.hints if depth == 0 else ir.Hints()
        if stride == 1:
            return ir.For(index, start, stop, body, carried, initial, hints=hints, span=loop.span)
        return Strided(index, start, stop, body, carried, initial, hints=hints, step=Const(stride), span=loop.span)

    return level(levels, loop.start, loop.stop, loop.carried, loop.initial)


def serialise(body: ir.Body) -> ir.Body:
    """The statements for one thread."""

    def change(stmt: ir.Stmt) -> ir.Body:
        if isinstance(stmt, ir.For) and stmt.order is ir.Order.INDEPENDENT:
            rounds = any(reduction.rounds for reduction in stmt.reductions)
            return (in_order(flatten(single(stmt)) if rounds else stmt),)
        return () if is_notice(stmt) else (stmt,)

    return walk.rewrite(body, change)

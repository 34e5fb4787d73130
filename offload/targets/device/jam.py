"""Several independent iterations in one thread, statement by statement, so that their loads overlap or are shared."""

from collections.abc import Sequence
from dataclasses import replace

from offload.analysis.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Expr, Var
from offload.targets.device.nests import Nest

_LARGEST_TILED_BODY = 24


def jam(body: ir.Body, copies: Sequence[walk.Substitution], stores_if: Sequence[Expr]) -> ir.Body:
    """Each copy's substitution gives its indices. It computes in any case, but stores only if its condition holds."""
    out: list[ir.Stmt] = []
    for stmt in body:
        if isinstance(stmt, ir.Let | ir.Load):
            out += _once_each(stmt, copies)
        elif isinstance(stmt, ir.Assign):
            pairs = [(copy(var), copy(value)) for copy in copies for var, value in zip(stmt.vars, stmt.values)]
            out.append(ir.Assign(*zip(*pairs), span=stmt.span))
        elif isinstance(stmt, ir.For) and len({(copy(stmt.start), copy(stmt.stop)) for copy in copies}) == 1:
            out.append(_one_loop(stmt, copies, stores_if))
        else:
            out += (_copied(stmt, copy, condition) for copy, condition in zip(copies, stores_if))
    return tuple(out)


def _once_each(stmt: ir.Let | ir.Load, copies: Sequence[walk.Substitution]) -> list[ir.Stmt]:
    distinct: dict[tuple[Expr, ...], ir.Let | ir.Load] = {}
    for copy in copies:
        key = tuple(map(copy, walk.uses(stmt)))
        if key not in distinct:
            distinct[key] = replace(walk.map_exprs(stmt, copy), var=stmt.var.fresh())
        copy.mapping[stmt.var] = distinct[key].var
    return list(distinct.values())


def _one_loop(loop: ir.For, copies: Sequence[walk.Substitution], stores_if: Sequence[Expr]) -> ir.For:
    index = loop.index.fresh()
    carried: list[Var] = []
    for copy in copies:
        own = [var.fresh() for var in loop.carried]
        copy.mapping.update({loop.index: index, **dict(zip(loop.carried, own))})
        carried += own
    return replace(
        loop,
        index=index,
        start=copies[0](loop.start),
        stop=copies[0](loop.stop),
        carried=tuple(carried),
        initial=tuple(copy(value) for copy in copies for value in loop.initial),
        body=jam(loop.body, copies, stores_if),
    )


def _copied(stmt: ir.Stmt, copy: walk.Substitution, stores_if: Expr) -> ir.Stmt:
    copy.mapping.update({var: var.fresh() for inner in walk.statements([stmt]) for var in walk.defines(inner)})

    def change(inner: ir.Stmt) -> ir.Stmt:
        inner = walk.map_exprs(inner, copy)
        return ir.If(stores_if, (inner,)) if stores_if is not ops.TRUE and isinstance(inner, ir.Store) else inner

    return walk.rewrite([stmt], change)[0]


def is_like_matmul(nest: Nest) -> bool:
    """Whether an inner loop loads values that a whole row of iterations shares, and others that a column does.

    A tile's edge repeats iterations without storing, so what they load must not steer an access.
    """
    body = nest.loop.body
    everything = list(walk.statements(body))
    if len(nest.axes) < 2 or len(everything) > _LARGEST_TILED_BODY or effects(body).allocates:
        return False
    if not all(isinstance(s, ir.Let | ir.Load | ir.Store | ir.For | ir.Assign) for s in everything):
        return False
    defined = walk.defined_in(body) - {s.index for s in everything if isinstance(s, ir.For)}
    row, column = nest.axes[-2].index, nest.axes[-1].index
    shared_by: set[tuple[bool, bool]] = set()
    for stmt in everything:
        if isinstance(stmt, ir.Load | ir.Store):
            if any(not defined.isdisjoint(part.free) for part in (*stmt.index, *stmt.array.exprs)):
                return False
        elif isinstance(stmt, ir.For):
            if not (defined | {row, column}).isdisjoint(stmt.start.free | stmt.stop.free):
                return False
            moves = (walk.free_vars([load]) for load in stmt.body if isinstance(load, ir.Load))
            shared_by.update((row in free, column in free) for free in moves)
    return {(True, False), (False, True)} <= shared_by

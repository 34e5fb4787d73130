"""Unroll-and-jam: several iterations of a loop run together, statement by statement, and share their inner loops.

    for i in range(n):                      for i in range(0, n, 2):
        for k in range(m):          ->          for k in range(m):
            s[i] += a[i, k] * x[k]                  t = x[k]; s[i] += a[i, k] * t; s[i + 1] += a[i + 1, k] * t

What is the same for all of them is done once. Legal if the iterations are independent and carry nothing; each keeps
the order of its own operations. Plain unrolling, which leaves them one after another, is always legal.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import repeat
from typing import Any, TypeGuard

from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import iteration, lets
from offload.ir.expr import Expr, Var
from offload.transforms.nest import require


def unroll(loop: ir.For, count: int) -> Iterator[ir.Stmt]:
    """A loop of `count` iterations, written out."""
    values: tuple[Expr, ...] = loop.initial
    for step in range(count):
        body, values = iteration(loop, poly.add(loop.start, step), values)
        yield from body
        if not walk.falls_through(body):
            return
        # Names keep the expressions of a long run of sums shallow.
        names = tuple(var.fresh() for var in loop.carried)
        yield from lets(names, values)
        values = names
    yield from lets(loop.carried, values)


def can_jam(loop: ir.For, padded: bool = False) -> bool:
    """A jammed inner loop would not know that its updates of the outer one's `shared` arrays may now collide."""
    if loop.order is not ir.Order.INDEPENDENT or loop.carried or (loop.shared and effects(loop.body).loops):
        return False
    return not padded or _can_repeat(loop.body, varying(loop.body, [loop.index]))


def _can_repeat(body: ir.Body, differing: set[Var]) -> bool:
    """Whether a second copy of an iteration, which skips all writes but plain stores, has the first one's values."""
    return all(
        _can_repeat(stmt.body, differing)
        if _is_shared(stmt, differing)
        else not ((done := effects(stmt)).loops or done.allocates or (done.writes and walk.defines(stmt)))
        for stmt in body
    )


def unroll_and_jam(loop: ir.For, indices: Sequence[Expr]) -> ir.If:
    """For a loop over the rising `indices`, which may stop before the last. It then stays a loop."""
    require(can_jam(loop), "its iterations depend on each other")
    whole = jam(loop.body, [walk.Substitution({loop.index: index}) for index in indices])
    remainder = replace(loop, order=ir.Order.SEQUENTIAL, shared=(), hints=ir.Hints(unroll=1))
    return ir.If(ops.lt(indices[-1], loop.stop), whole, (remainder,))


def unroll_and_jam_padded(loop: ir.For, first: Expr, factor: int) -> ir.Body:
    """So many iterations from `first`, with no loop for a remainder: those beyond the last one repeat it."""
    require(can_jam(loop, padded=True), "its iterations depend on each other, or cannot be repeated")
    wanted, indices = [ops.add(first, k) for k in range(factor)], [loop.index.fresh() for _ in range(factor)]
    copies = [walk.Substitution({loop.index: index}) for index in indices]
    body = jam(loop.body, copies, [ops.lt(index, loop.stop) for index in wanted], repeats=True)
    return *lets(indices, (ops.minimum(index, ops.sub(loop.stop, 1)) for index in wanted)), *body


def varying(body: ir.Body, indices: Iterable[Var]) -> set[Var]:
    """The variables that may differ between iterations, given those that tell them apart."""
    found, size = set(indices), -1

    def scan(body: ir.Body) -> None:
        for stmt in body:
            if isinstance(stmt, ir.Assign):
                found.update(var for var, value in zip(stmt.vars, stmt.values) if not found.isdisjoint(value.free))
            elif _is_shared(stmt, found):
                scan((ir.Assign(stmt.carried, stmt.initial), *stmt.body))
                for reduction in stmt.reductions:
                    if any(not found.isdisjoint(part.free) for part in (*reduction.vars, *reduction.seeds)):
                        found.update(reduction.vars, reduction.others)
            elif _differs(stmt, found):
                found.update(walk.defined_in([stmt]))

    while size != (size := len(found)):
        scan(body)
    return found


def _is_shared(stmt: ir.Stmt, differing: set[Var]) -> TypeGuard[ir.For]:
    return isinstance(stmt, ir.For) and differing.isdisjoint(stmt.start.free | stmt.stop.free)


def _differs(stmt: ir.Stmt, differing: set[Var]) -> bool:
    """Whether each iteration needs a copy of its own."""
    counts = any(isinstance(inner, ir.Update | ir.Alloc | ir.Call | ir.Foreign) for inner in walk.statements([stmt]))
    return counts or not differing.isdisjoint(walk.free_vars([stmt]))


def jam(
    body: ir.Body, copies: Sequence[walk.Substitution], writes_if: Sequence[Expr] = (), repeats: bool = False
) -> ir.Body:
    """Interleave copies that the caller knows to be independent. Each substitution gives one's indices.

    A copy writes only if its condition holds. If it `repeats` another copy otherwise, its plain stores are harmless.
    """
    differing = varying(body, (var for var in copies[0].mapping if isinstance(var, Var)))

    def spread(variables: Sequence[Var], values: Sequence[Expr]) -> tuple[Any, ...]:
        pairs = list(zip(variables, values))
        return tuple(copy(value) for copy in copies for var, value in pairs if var in differing or copy is copies[0])

    def one_loop(loop: ir.For) -> ir.For:
        for copy in copies:
            for var in (loop.index, *loop.carried, *(other for r in loop.reductions for other in r.others)):
                copy.mapping[var] = var.fresh() if var in differing or copy is copies[0] else copies[0](var)
        return replace(
            walk.map_exprs(loop, copies[0]),
            carried=spread(loop.carried, loop.carried),
            initial=spread(loop.carried, loop.initial),
            reductions=tuple(dict.fromkeys(walk.map_parts(r, copy) for copy in copies for r in loop.reductions)),
            shared=tuple(dict.fromkeys(walk.map_parts(array, copy) for copy in copies for array in loop.shared)),
            body=tuple(statements(loop.body)),
        )

    def statements(body: ir.Body) -> Iterator[ir.Stmt]:
        for stmt in body:
            if isinstance(stmt, ir.Let | ir.Load):
                yield from _distinct(stmt, copies)
            elif isinstance(stmt, ir.Assign):
                yield ir.Assign(spread(stmt.vars, stmt.vars), spread(stmt.vars, stmt.values), span=stmt.span)
            elif _is_shared(stmt, differing):
                yield one_loop(stmt)
            elif not _differs(stmt, differing):
                yield from walk.clone((stmt,), copies[0])[0]
                for copy in copies[1:]:
                    copy.mapping.update({var: copies[0](var) for var in walk.defines(stmt)})
            else:
                is_harmless = not effects(stmt).writes or (repeats and isinstance(stmt, ir.Store))
                for copy, condition in zip(copies, writes_if or repeat(ops.TRUE)):
                    own, _ = walk.clone((stmt,), copy)
                    yield from own if is_harmless or condition is ops.TRUE else (ir.If(condition, own),)

    return tuple(statements(body))


def _distinct(stmt: ir.Let | ir.Load, copies: Sequence[walk.Substitution]) -> Iterable[ir.Stmt]:
    """Some copies may share a value although not all do, as the rows of a stencil share their neighbours."""
    distinct: dict[tuple[Expr, ...], ir.Let | ir.Load] = {}
    for copy in copies:
        key = tuple(map(copy, walk.uses(stmt)))
        if key not in distinct:
            distinct[key] = replace(walk.map_exprs(stmt, copy), var=stmt.var.fresh())
        copy.mapping[stmt.var] = distinct[key].var
    return distinct.values()

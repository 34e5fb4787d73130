"""Privatisation of appends: a loop that only appends to a list runs in parallel, and the list gets Python's order.

    for i in range(n):                  for strip in parallel:
        if f(i): out.append(i)    ->        for i in strip:
                                                if f(i): parts[strip].append(i)
                                        join(out, parts)

Legal when the loop does nothing else with lists of that kind, and is otherwise independent. To find that out,
`hide_appends` runs before `parallelise`, and makes such appends touch nothing. `order_appends` runs directly after it.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from offload.analysis.memory.effects import effects, variables_of
from offload.ir import heap, ops, poly, walk
from offload.ir import nodes as ir
from offload.ir.editing import bind, counter, is_independent, is_short, map_program
from offload.ir.expr import Expr, Var
from offload.ir.report import Report
from offload.ir.types import MAX_LENGTH, Type
from offload.transforms.split import in_strips

_MOST_STRIPS = 256
# The fewest iterations that are worth a list of their own, with and without loops inside.
_SHORTEST_NEST, _SHORTEST_LOOP = 8, 4096


class _Hidden(heap.Append):
    """Its `arena` outlives the loop. It comes with the buffer that keeps the steps on it in order."""

    buffers: tuple[Expr, ...] = ()
    arena: tuple[Expr, ...] = ()


def _has_heap(program: ir.Program) -> bool:
    return any(isinstance(stmt, heap.Heap) for stmt in program.body)


def hide_appends(program: ir.Program, report: Report) -> ir.Program:
    return replace(program, body=tuple(_hide(program.body, ()))) if _has_heap(program) else program


def _hide(body: ir.Body, arena: tuple[Expr, ...]) -> Iterator[ir.Stmt]:
    for stmt in body:
        if isinstance(stmt, heap.Heap) and stmt.function == "open":
            arena = stmt.results[:2]
        # A sum of floats may be run again, to keep it in range.
        if isinstance(stmt, ir.For) and not is_short(stmt) and not any(var.type.is_float for var in stmt.carried):
            for buffers in _only_appended_to(stmt):
                # For the loops further out, which must still see a write.
                yield replace(heap.step("fence", (), (), buffers), span=stmt.span)
                stmt = replace(stmt, body=walk.rewrite(stmt.body, lambda inner: _hidden(inner, buffers, arena)))  # noqa: B023
        yield walk.map_bodies(stmt, partial(_hide, arena=arena))


def _hidden(stmt: ir.Stmt, buffers: tuple[Expr, ...], arena: tuple[Expr, ...]) -> ir.Stmt:
    if type(stmt) is not heap.Append or stmt.writes[0].buffer is not buffers[0]:
        return stmt
    return _Hidden(**{**vars(stmt), "reads": (), "writes": ()}, buffers=buffers, arena=arena)


def _only_appended_to(loop: ir.For) -> Iterator[tuple[Expr, ...]]:
    inside = list(walk.statements(loop.body))
    appends = [stmt for stmt in inside if type(stmt) is heap.Append]
    for buffers in dict.fromkeys(tuple(array.buffer for array in append.writes) for append in appends):
        users = [stmt for stmt in inside if not walk.variables(walk.uses(stmt)).isdisjoint(buffers)]
        handles = {stmt.args[1] if type(stmt) is heap.Append else loop.index for stmt in users}
        if len(handles) == 1 and walk.variables([*handles, *buffers]).isdisjoint(variables_of(loop)):
            yield buffers


def order_appends(program: ir.Program, report: Report) -> ir.Program:
    if not _has_heap(program):
        return program
    ordered = replace(program, body=tuple(_order(program.body, False, report)))
    return map_program(ordered, lambda body: walk.rewrite(body, _written_out))


def _order(body: ir.Body, nested: bool, report: Report) -> Iterator[ir.Stmt]:
    for stmt in body:
        parallel = is_independent(stmt)
        hidden = (inner for inner in (walk.statements([stmt]) if parallel else ()) if isinstance(inner, _Hidden))
        shared = {inner.args[1]: inner for inner in hidden if inner.args[1].free.isdisjoint(variables_of(stmt))}
        stmt = walk.map_bodies(stmt, lambda inner: _order(inner, nested or parallel, report))  # noqa: B023
        if not shared or not isinstance(stmt, ir.For):
            yield stmt
        elif nested:
            report.note(stmt.span, "mapping", "runs in order, as it appends to a list")
            yield _in_order(stmt)
        else:
            report.note(stmt.span, "mapping", "appends to a list for each strip, and those are joined in order")
            yield from _in_parts(stmt, shared)


def _in_order(loop: ir.For) -> ir.For:
    return replace(loop, order=ir.Order.SEQUENTIAL, reductions=(), shared=())


def _in_parts(loop: ir.For, shared: dict[Expr, _Hidden]) -> list[ir.Stmt]:
    """The first strip appends to the list itself, so a short loop pays nothing."""
    code, joins, fetches = list[ir.Stmt](), list[ir.Stmt](), list[ir.Stmt]()
    shortest = _SHORTEST_NEST if effects(loop.body).loops else _SHORTEST_LOOP
    strips = in_strips(loop, bind(code, "size", ops.maximum(ops.ceiling(loop.trips, _MOST_STRIPS), shortest)))
    count, own = bind(code, "strips", ops.maximum(strips.stop, 1), 1, MAX_LENGTH), dict[Expr, Var]()
    for handle, append in shared.items():
        (arena, chain), parts = append.arena, ir.Array.fresh("parts", Type.I64.dtype, [count])
        k, part, own[handle] = counter("k", count), Var("part", Type.I64), Var("part", Type.I64)
        # `join` takes the newest first.
        making = (
            heap.step("new", [arena], [part], (chain, *append.buffers)),
            ir.Store(parts, (poly.sub(count, k),), part),
        )
        code += ir.Alloc(parts), ir.Store(parts, (ops.ZERO,), handle), ir.For(k, ops.ONE, count, making)
        fetches.append(ir.Load(own[handle], parts, (strips.index,)))
        joins.insert(0, heap.step("join", [arena, handle, poly.sub(count, 1)], (), (chain, *append.buffers)))

    def private(stmt: ir.Stmt) -> ir.Stmt:
        if isinstance(stmt, _Hidden) and stmt.args[1] in own:
            return replace(stmt, args=(stmt.args[0], own[stmt.args[1]], *stmt.args[2:]))
        return stmt

    body = walk.rewrite((_in_order(s) if isinstance(s, ir.For) else s for s in strips.body), private)
    return [*(replace(s, span=loop.span) for s in code), replace(strips, body=(*fetches, *body)), *joins]


def _written_out(stmt: ir.Stmt) -> ir.Stmt | ir.Body:
    if not isinstance(stmt, heap.Append):
        return stmt
    return stmt.written_out(stmt.buffers if isinstance(stmt, _Hidden) else ())

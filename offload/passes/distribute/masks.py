"""Undoing a stream compaction: a loop over the rows that a mask selects becomes the search for them.

    for each true m[i], the k-th: at[k] = i
    for k in range(count): s += x[at[k]]        ->      for each true m[i]: s += x[i]

`x[at[k]]` might be any row, but `x[i]` is at hand. Legal when nothing changes what the search read or wrote.
"""

from dataclasses import replace

from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import with_assignment, without_assignment
from offload.ir.expr import Expr
from offload.ir.report import Report

_IN_A_SEARCH = ir.For, ir.If, ir.Let, ir.Load, ir.Assign, ir.Coordinate


def search_in_place(program: ir.Program, report: Report) -> ir.Program:
    aliasing, statements = Aliasing(program), list(walk.statements(program.body))
    leaves = ((k, stmt) for k, stmt in enumerate(statements) if not stmt.BODIES)
    last_store = {root: k for k, stmt in leaves for root in aliasing.roots_of(effects(stmt).writes)}
    searches: dict[ir.Array, ir.For] = {}
    for position, loop in enumerate(statements):
        inside = list(walk.statements(loop.body)) if isinstance(loop, ir.For) and not loop.carried else []
        is_one = len({stmt.index for stmt in inside if isinstance(stmt, ir.Coordinate)}) == 1
        is_one &= not any(isinstance(stmt, ir.If) and stmt.orelse for stmt in inside)
        if not (isinstance(loop, ir.For) and is_one and all(isinstance(stmt, _IN_A_SEARCH) for stmt in inside)):
            continue
        done = effects(loop)
        roots = aliasing.roots_of(done.arrays)
        if all(last_store.get(root, 0) <= position + len(inside) for root in roots):
            # The outermost loop comes first.
            searches = dict.fromkeys(done.writes, loop) | searches

    def change(reader: ir.Stmt) -> ir.Stmt:
        if not isinstance(reader, ir.For) or reader.start is not ops.ZERO:
            return reader
        loads = [s for s in walk.statements(reader.body) if isinstance(s, ir.Load) and s.index == (reader.index,)]
        loads = [load for load in loads if load.array in searches and load.array.shape == (reader.stop,)]
        if len({searches[load.array] for load in loads}) != 1:
            return reader
        search, _ = walk.copy_of(searches[loads[0].array])
        found = {s.array: s for s in walk.statements([search]) if isinstance(s, ir.Coordinate)}
        named: dict[ir.Stmt, ir.Stmt] = {load: ir.Let(load.var, found[load.array].value) for load in loads}
        work = (
            ir.Let(reader.index, found[loads[0].array].index[0]),
            *walk.rewrite(reader.body, lambda s: named.get(s, s)),
        )
        body = _ended(_with_work(search.body, work, reader, reader.carried), reader)
        return replace(reader, index=search.index, start=search.start, stop=search.stop, body=body)

    return replace(program, body=walk.rewrite(program.body, change)) if searches else program


def _ended(done: tuple[ir.Body, tuple[Expr, ...]], loop: ir.For) -> ir.Body:
    return with_assignment(done[0], loop.carried, done[1])


def _with_work(
    body: ir.Body, work: ir.Body, reader: ir.For, values: tuple[Expr, ...]
) -> tuple[ir.Body, tuple[Expr, ...]]:
    """The search's statements with the work in place of the stores, and the reader's carried values after them."""
    inner = next((stmt for stmt in body if isinstance(stmt, ir.For | ir.If) and effects(stmt).writes), None)
    if inner is None:
        done, values = without_assignment(walk.substitute_body(work, dict(zip(reader.carried, values))))
        return (*(stmt for stmt in body if not isinstance(stmt, ir.Coordinate)), *done), values
    after, (own, handed) = tuple(var.fresh() for var in reader.carried), without_assignment(walk.bodies(inner)[0])
    done, ends = _with_work(own, work, reader, after if isinstance(inner, ir.For) else values)
    new: ir.Stmt
    if isinstance(inner, ir.For):
        new = replace(inner, carried=(*inner.carried, *after), initial=(*inner.initial, *values))
        new = replace(new, order=ir.Order.SEQUENTIAL, body=_ended((done, (*handed, *ends)), new))
    else:
        new = ir.If(inner.condition, with_assignment(done, after, ends), with_assignment((), after, values), after)
    return tuple(new if stmt is inner else stmt for stmt in body), after

"""Undoing a stream compaction: a loop over the rows that a mask selects becomes the search for them.

    for each true m[i], the k-th: at[k] = i
    for k in range(count): s += x[at[k]]        ->      for each true m[i]: s += x[i]

`x[at[k]]` might be any row, but `x[i]` is at hand. Legal when nothing changes what the search read or wrote.
"""

from collections import Counter
from dataclasses import replace

from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import with_assignment, without_assignment
from offload.ir.expr import Expr
from offload.ir.report import Report


def search_in_place(program: ir.Program, report: Report) -> ir.Program:
    aliasing, statements = Aliasing(program), list(walk.statements(program.body))
    stores = Counter[Expr](root for s in statements if not s.BODIES for root in aliasing.roots_of(effects(s).writes))
    settled = {s.array.buffer for s in statements if isinstance(s, ir.Alloc) and stores[s.array.buffer] == 1}
    searches: dict[ir.Array, ir.For] = {}
    for loop in (stmt for stmt in statements if isinstance(stmt, ir.For) and not stmt.carried):
        done, inside = effects(loop), list(walk.statements(loop.body))
        only_searches = all(isinstance(s, ir.For | ir.Let | ir.Load | ir.Assign | ir.Coordinate) for s in inside)
        is_one = len({stmt.index for stmt in inside if isinstance(stmt, ir.Coordinate)}) == 1
        if only_searches and is_one and all(array.buffer in settled for array in (*done.reads, *done.writes)):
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
    inner = next((stmt for stmt in body if isinstance(stmt, ir.For) and effects(stmt).writes), None)
    if inner is None:
        done, values = without_assignment(walk.substitute_body(work, dict(zip(reader.carried, values))))
        return (*(stmt for stmt in body if not isinstance(stmt, ir.Coordinate)), *done), values
    carried, (own, handed) = tuple(var.fresh() for var in reader.carried), without_assignment(inner.body)
    done, ends = _with_work(own, work, reader, carried)
    loop = replace(inner, carried=(*inner.carried, *carried), initial=(*inner.initial, *values))
    loop = replace(loop, order=ir.Order.SEQUENTIAL, body=_ended((done, (*handed, *ends)), loop))
    return tuple(loop if stmt is inner else stmt for stmt in body), carried

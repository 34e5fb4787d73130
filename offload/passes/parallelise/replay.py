"""A backward slice of a loop that has run: the statements that work out some of its results once more, in order."""

from collections.abc import Mapping
from dataclasses import replace

from offload.analysis.dependence.accesses import Accesses
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.editing import as_body
from offload.ir.expr import Var
from offload.passes.simplify.dead_code import remove_dead_code


def replay(
    accesses: Accesses, results: tuple[Var, ...] = (), writes: Mapping[ir.Stmt, ir.Stmt] | None = None
) -> ir.Body | None:
    """Code that ends by assigning these carried variables. None if it would read what the loop has overwritten.

    It makes no check, as all have passed. It writes only its iterations' own arrays, and what `writes` has in place of
    some of the loop's statements.
    """
    writes = writes or {}

    def sliced(stmt: ir.Stmt) -> ir.Body:
        if stmt in writes:
            return (writes[stmt],)
        if isinstance(stmt, ir.For):
            return (replace(stmt, order=ir.Order.SEQUENTIAL, reorder=False, reductions=(), shared=()),)
        if isinstance(stmt, ir.Check):
            return () if walk.falls_through((stmt,)) else (stmt,)
        is_shared = isinstance(stmt, ir.Store | ir.Update) and not accesses.is_private(stmt.array.buffer)
        return () if is_shared else (stmt,)

    outputs = effects(writes.values()).writes
    body = (*walk.rewrite((accesses.loop,), sliced), ir.Return(results))
    *needed, _ = remove_dead_code(ir.Program("replay", (), outputs, body)).body
    for stmt in walk.statements(needed):
        reads = effects(stmt).reads if isinstance(stmt, ir.Load | ir.Call | ir.Foreign) else ()
        is_steady = all(accesses.unchanged(array) or accesses.is_private(array.buffer) for array in reads)
        if not is_steady or (isinstance(stmt, ir.Foreign) and effects(stmt).ordered):
            return None
    return as_body(tuple(needed), results)

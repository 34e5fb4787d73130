"""Keeps the in-order version of an in-place loop, such as `best[c] = f(best[c - weight])`, worth optimising.

    if likely(weight >= n): for c in parallel: ...      ->      if weight >= n: for c in parallel: ...
    else: for c in range(n): ...                                else: for c in range(n): ...

`parallelise` takes a failed test to be rare. For such a loop it is the usual case, and SIMD lanes can run that too.
"""

from dataclasses import replace

from offload.analysis.dependence.lockstep import is_held_by_memory
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir.editing import has_fallback, is_independent, map_hot_bodies, map_program
from offload.ir.report import Report


def expect_lockstep(program: ir.Program, report: Report) -> ir.Program:
    return map_program(program, _body)


def _body(body: ir.Body) -> ir.Body:
    return tuple(map(_statement, body))


def _statement(stmt: ir.Stmt) -> ir.Stmt:
    if isinstance(stmt, ir.If) and has_fallback(stmt):
        parallel = {loop.span for loop in stmt.then if is_independent(loop)}
        in_order = (effects(loop) for loop in stmt.orelse if loop.span in parallel and is_held_by_memory(loop))
        if any(set(done.reads) & set(done.writes) for done in in_order):
            return replace(stmt, condition=stmt.condition.args[0])
    return map_hot_bodies(stmt, _body)

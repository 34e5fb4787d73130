"""Fusion: fewer sweeps over memory, and fewer temporary arrays, with every value computed as before."""

from dataclasses import replace

from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.report import Report
from offload.passes.fuse import storage
from offload.passes.fuse.context import Context
from offload.passes.fuse.forward import forward_values
from offload.passes.fuse.inline import absorb_operands, inline_producers
from offload.passes.fuse.merge import merge_loops
from offload.passes.fuse.rotate import rotate_buffers
from offload.passes.fuse.scratch import privatise
from offload.passes.simplify.simplifier import simplify

# Subscripts are compared as expressions, so a stage that changes anything ends with a `simplify`. An unread array
# may be all that keeps a scalar, and through it another array, alive; so those are dropped twice.
_STAGES = (
    (storage.drop_unread, privatise),
    (storage.drop_unread, storage.drop_dead_fills, absorb_operands, inline_producers),
    (rotate_buffers,),
    (storage.forward_copies, merge_loops, forward_values, storage.drop_unread),
    (storage.update_carried_in_place, storage.reuse_buffers, storage.contract),
)


def fuse(program: ir.Program, report: Report) -> ir.Program:
    if not any(map(_comes_from_array_code, walk.statements(program.body))):
        return program
    reasons: dict[ir.Array, str] = {}
    context = Context(program, report, reasons)
    for stage in _STAGES:
        body = program.body
        for step in stage:
            body = step(body, context)
        if body != program.body:
            program = simplify(replace(program, body=body), report)
            context = Context(program, report, reasons)
    for stmt in walk.statements(program.body):
        if isinstance(stmt, ir.Alloc) and stmt.array in reasons:
            report.note(stmt.span, "fusion", f"a temporary array remains: {reasons[stmt.array]}")
    return program


def _comes_from_array_code(stmt: ir.Stmt) -> bool:
    return isinstance(stmt, ir.Alloc) or (isinstance(stmt, ir.For) and stmt.order is ir.Order.TRUSTED)

"""Loop fusion and the removal of temporary arrays, for array statements. Every value is computed as before."""

from dataclasses import replace

from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.report import Report
from offload.passes.fuse import storage
from offload.passes.fuse.compaction import fuse_compactions
from offload.passes.fuse.context import NO_TEMPORARY, Context
from offload.passes.fuse.double_buffering import double_buffer
from offload.passes.fuse.inline import absorb_operands, inline_producers
from offload.passes.fuse.joins import unite_pieces
from offload.passes.fuse.loop_fusion import fuse_loops
from offload.passes.fuse.privatisation import contract, drop_dead_fills, privatise
from offload.passes.fuse.reshapes import undo_reshapes
from offload.passes.fuse.short_loops import sink_short_loops
from offload.passes.simplify.lengths import unify_joined_lengths
from offload.passes.simplify.simplifier import simplify

# Each round takes one link out of a chain of reshapes and joins.
_MOST_ROUNDS = 4


def _inline_further(body: ir.Body, context: Context) -> ir.Body:
    plain = unite_pieces(undo_reshapes(body, context), context)
    return body if plain == body else inline_producers(plain, context)


# Subscripts are compared as expressions, so a stage that changes anything ends with a `simplify`. That also forwards
# values within the fused loops, and drops the arrays that are then unread.
_STAGES = (
    (lambda body, context: unify_joined_lengths(body, context.canonical), privatise),
    (drop_dead_fills, absorb_operands, inline_producers),
    *[(_inline_further,)] * _MOST_ROUNDS,
    (double_buffer,),
    (storage.forward_copies, sink_short_loops, fuse_loops),
    # A nest that filled an array and one that updated it may be a single producer now.
    (inline_producers, fuse_compactions),
    (storage.update_carried_in_place, storage.reuse_buffers, contract),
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
            for alloc in _allocs(body):
                if alloc.array.buffer not in context.survey(program.body).definitions:
                    context.note(alloc.span, NO_TEMPORARY)
    for alloc in _allocs(program.body):
        if alloc.array in reasons:
            text = f"a temporary array remains: {reasons[alloc.array]}"
            report.note(alloc.span, "fusion", text, gist="through a temporary array")
    return program


def _allocs(body: ir.Body) -> list[ir.Alloc]:
    return [stmt for stmt in walk.statements(body) if isinstance(stmt, ir.Alloc)]


def _comes_from_array_code(stmt: ir.Stmt) -> bool:
    return isinstance(stmt, ir.Alloc) or (isinstance(stmt, ir.For) and stmt.order is ir.Order.TRUSTED)

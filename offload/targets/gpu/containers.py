"""Containers live in the CPU's heap. In a call on a device, the CPU runs what touches them, between the kernels."""

from dataclasses import replace

from offload.ir import heap, walk
from offload.ir import nodes as ir
from offload.ir.expr import Expr
from offload.ir.report import Report
from offload.ir.types import Type
from offload.targets.gpu import survey
from offload.targets.gpu.nodes import CPU


def mark_heap(program: ir.Program, report: Report) -> ir.Program:
    """Make the heap's buffers `survey.Address`es."""
    opened = (var for stmt in walk.statements(program.body) if isinstance(stmt, heap.Heap) for var in stmt.results)
    marked: dict[Expr, Expr] = {var: survey.Address(var.name, var.type) for var in opened if var.type is Type.BUFFER}
    change = walk.Substitution(marked)
    return replace(program, body=walk.rewrite(program.body, lambda s: walk.map_exprs(s, change))) if marked else program


def obstacle(program: ir.Program, report: Report, must_split: bool) -> tuple[ir.Stmt, str] | None:
    """Why the CPU runs all of a program with containers. Unless it `must_split`, that may only be quicker."""
    statements = list(walk.statements(mark_heap(program, report).body))
    first = next((stmt for stmt in statements if isinstance(stmt, heap.Heap) and stmt.function != "open"), None)
    for stmt in statements:
        is_plain = isinstance(stmt, ir.Call) or (isinstance(stmt, ir.Access) and stmt.array.packed)
        if not is_plain and any(isinstance(var, survey.Address) for expr in walk.uses(stmt) for var in expr.free):
            return stmt, "an array lies in a container"
    if must_split or not first:
        return None
    for stmt in statements:
        if isinstance(stmt, ir.For | ir.Loop) and survey.cpu_only(stmt) and survey.needs_host(stmt, CPU):
            return stmt, "a loop over containers calls Python"
    if all(survey.cpu_only(stmt) for stmt in statements if survey.is_parallel(stmt)):
        return first, "it has no parallel loop without a container"
    return None

"""Simplifies the body of each outlined helper, once however often it is applied."""

from dataclasses import replace
from functools import cache

from offload.ir import heap, walk
from offload.ir import nodes as ir
from offload.ir.editing import map_program
from offload.ir.report import Report
from offload.ir.types import Type
from offload.passes.simplify.simplifier import simplify


def simplify_outlined(program: ir.Program, report: Report) -> ir.Program:
    @cache
    def simplified(function: ir.Function) -> ir.Function:
        # The caller sees what it leaves in these.
        arrays = heap.everything(var for var in function.parameters if var.type is Type.BUFFER)
        body = simplify(ir.Program(function.name, function.parameters, arrays, function.body), report).body
        # One that never ends has lost its `Return`.
        return replace(function, body=walk.rewrite(body if isinstance(body[-1], ir.Return) else function.body, change))

    def change(stmt: ir.Stmt) -> ir.Stmt:
        if isinstance(stmt, ir.Procedure):
            return replace(stmt, callee=simplified(stmt.callee))
        return replace(stmt, function=simplified(stmt.function)) if isinstance(stmt, ir.Apply) else stmt

    return map_program(program, lambda body: walk.rewrite(body, change))

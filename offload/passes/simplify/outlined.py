"""Simplifies the body of each outlined helper, once however often it is applied."""

from dataclasses import replace
from functools import cache

from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.editing import map_program
from offload.ir.report import Report
from offload.passes.simplify.simplifier import simplify


def simplify_outlined(program: ir.Program, report: Report) -> ir.Program:
    @cache
    def simplified(function: ir.Function) -> ir.Function:
        body = simplify(ir.Program(function.name, function.parameters, (), function.body), report).body
        # One that never ends has lost its `Return`.
        return replace(function, body=walk.rewrite(body if isinstance(body[-1], ir.Return) else function.body, change))

    def change(stmt: ir.Stmt) -> ir.Stmt:
        return replace(stmt, function=simplified(stmt.function)) if isinstance(stmt, ir.Apply) else stmt

    return map_program(program, lambda body: walk.rewrite(body, change))

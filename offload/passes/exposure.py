"""A `@host` function may reach the program's arrays by names of its own, so no access of them may move across it."""

from dataclasses import replace

from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.report import Report
from offload.passes.editing import map_program


def expose_arrays(program: ir.Program, report: Report) -> ir.Program:
    """Follows `check_declarations`, which holds a task only to what its host nodes are given."""

    def visit(stmt: ir.Stmt) -> ir.Stmt:
        return replace(stmt, exposed=program.arrays) if isinstance(stmt, ir.Host) and stmt.routine.source else stmt

    return map_program(program, lambda body: walk.rewrite(body, visit))

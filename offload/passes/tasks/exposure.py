"""A `@host` function may reach arrays that it is not given, so no access of them may move across it.

Those are the program's own arrays, and any new one that a host function gets, as it may keep it.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from offload.analysis.joins import all_statements
from offload.analysis.memory.aliasing import Aliasing
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.editing import map_program
from offload.ir.report import Report


def expose_arrays(program: ir.Program, report: Report) -> ir.Program:
    """Follows `check_declarations`, which holds a task only to what its host nodes are given."""
    hosts = [stmt for stmt in all_statements(program) if isinstance(stmt, ir.Host) and stmt.routine.reach]
    if not hosts:
        return program
    given = Aliasing(program).roots_of(x for stmt in hosts for x in stmt.operands if isinstance(x, ir.Array))

    def exposing(body: ir.Body, arrays: tuple[ir.Array, ...]) -> Iterator[ir.Stmt]:
        for stmt in body:
            if isinstance(stmt, ir.Host) and stmt.routine.reach:
                yield replace(stmt, exposed=(*stmt.exposed, *arrays))
            else:
                yield walk.map_bodies(stmt, partial(exposing, arrays=arrays))
            made = (stmt.array,) if isinstance(stmt, ir.Alloc) else stmt.results if isinstance(stmt, ir.Host) else ()
            arrays += tuple(each for each in made if isinstance(each, ir.Array) and each.buffer in given)

    return map_program(program, lambda body: tuple(exposing(body, program.arrays)))

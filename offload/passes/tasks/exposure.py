"""A `@host` function or a C function may reach arrays that it is not given, so no access may move across it.

Those are the program's own arrays, and any new one that such a function gets, as it may keep it.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TypeGuard

from offload.analysis.joins import all_statements
from offload.analysis.memory.aliasing import Aliasing
from offload.ir import heap, walk
from offload.ir import nodes as ir
from offload.ir.editing import map_program
from offload.ir.report import Report
from offload.ir.types import Type


def _reaches_arrays(stmt: ir.Stmt) -> TypeGuard[ir.Host | ir.Foreign]:
    if isinstance(stmt, ir.Foreign):
        return stmt.reach == "anything"
    return isinstance(stmt, ir.Host) and bool(stmt.routine.reach)


def expose_arrays(program: ir.Program, report: Report) -> ir.Program:
    """Follows `check_declarations`, which holds a task only to what its host nodes are given."""
    hosts = list(filter(_reaches_arrays, all_statements(program)))
    if not hosts:
        return program
    aliasing = Aliasing(program)
    given = aliasing.roots_of(x for stmt in hosts for x in stmt.operands if isinstance(x, ir.Array))
    calls_c = any(isinstance(stmt, ir.Foreign) for stmt in hosts)

    def exposing(body: ir.Body, arrays: tuple[ir.Array, ...]) -> Iterator[ir.Stmt]:
        for stmt in body:
            if _reaches_arrays(stmt):
                yield replace(stmt, exposed=(*stmt.exposed, *arrays))
            else:
                yield walk.map_bodies(stmt, partial(exposing, arrays=arrays))
            made = (stmt.array,) if isinstance(stmt, ir.Alloc) else stmt.results if isinstance(stmt, ir.Host) else ()
            arrays += tuple(each for each in made if isinstance(each, ir.Array) and each.buffer in given)
            if calls_c and not made:
                # An address may have been taken under a name that is out of scope by now.
                buffers = (var for var in walk.defines(stmt) if var.type is Type.BUFFER)
                arrays += heap.everything(var for var in buffers if not given.isdisjoint(aliasing.roots(var)))

    return map_program(program, lambda body: tuple(exposing(body, program.arrays)))

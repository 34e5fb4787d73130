"""Calls of a device's own library in place of the CPU's native functions.

    for i in parallel: y[i] = call scipy.special.j1(x[i])    ->    for i in parallel: y[i] = verbatim j1(x[i])

Legal within the accuracy that docs/reference/maths.md states. Only a loop that can then run on the device is changed.
"""

from collections.abc import Callable, Mapping
from functools import partial

from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.editing import map_program, target_inside
from offload.targets.gpu import survey
from offload.targets.gpu.nodes import CPU, Machine


def call_device_library(program: ir.Program, default_target: str, machines: Callable[[str], Machine]) -> ir.Program:
    def visit(body: ir.Body, target: str) -> ir.Body:
        return tuple(statement(stmt, target) for stmt in body)

    def statement(stmt: ir.Stmt, target: str) -> ir.Stmt:
        if target != CPU and survey.is_parallel(stmt):
            (changed,) = walk.rewrite((stmt,), partial(_translated, machines(target).dialect.library))
            if not survey.needs_host(changed, target):
                return changed
        return walk.map_bodies(stmt, partial(visit, target=target_inside(stmt, target)))

    has_calls = any(isinstance(stmt, ir.Foreign) for stmt in walk.statements(program.body))
    return map_program(program, partial(visit, target=default_target)) if has_calls else program


def _translated(library: Mapping[str, str], stmt: ir.Stmt) -> ir.Body:
    if not (isinstance(stmt, ir.Foreign) and stmt.name in library and len(stmt.results) == 1):
        return (stmt,)
    x, name = stmt.operands[1], stmt.name.rpartition(".")[2]
    assert not isinstance(x, ir.Array)
    return (ir.Verbatim(stmt.results[0], name, ("x",), f"return {library[stmt.name]};", (x,), span=stmt.span),)

"""An array that a vectorised loop allocates gets a last axis of lanes (array expansion), so an element is a vector."""

from dataclasses import replace

from offload.analysis.memory.aliasing import Aliasing
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import map_program
from offload.ir.expr import Const, Expr
from offload.ir.report import Report
from offload.targets.cpu.statements import LaneLoop
from offload.transforms.expand import spread


def private_arrays(loop: ir.For) -> dict[Expr, ir.Array]:
    return {stmt.array.buffer: stmt.array for stmt in walk.statements(loop.body) if isinstance(stmt, ir.Alloc)}


def interleave_private_arrays(program: ir.Program, report: Report) -> ir.Program:
    aliasing = Aliasing(program)
    return map_program(
        program, lambda body: walk.rewrite(body, lambda s: _interleave(s, aliasing) if isinstance(s, LaneLoop) else s)
    )


def _interleave(loop: LaneLoop, aliasing: Aliasing) -> LaneLoop:
    private, width = private_arrays(loop), Const(loop.schedule.width)

    def widen(array: ir.Array) -> ir.Array:
        wide = spread(array, width)
        return replace(wide, dtype=array.type.dtype, shape=(*array.shape, width), strides=(*wide.strides, ops.ONE))

    def visit(stmt: ir.Stmt) -> ir.Stmt:
        if isinstance(stmt, ir.Alloc):
            return replace(stmt, array=widen(stmt.array))
        if isinstance(stmt, ir.Access) and not aliasing.roots(stmt.array.buffer).isdisjoint(private):
            return replace(stmt, array=widen(stmt.array), index=(*stmt.index, loop.lane))
        return stmt

    return replace(loop, body=walk.rewrite(loop.body, visit)) if private else loop

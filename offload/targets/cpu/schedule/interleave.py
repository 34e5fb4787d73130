"""Array expansion: an array that a vectorised loop allocates gets a last axis of lanes, so an element is a vector.

    for i in lanes: t = empty(3); t[k] = x[i]    ->    t = empty((3, width)); t[k, lane] = x[i]

Legal when no access may be to such an array on one path and to another array on the next.
"""

from dataclasses import replace

from offload.analysis.memory.aliasing import Aliasing
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import map_program
from offload.ir.expr import Const, Expr
from offload.ir.report import Report
from offload.targets.cpu.statements import LaneLoop


def private_arrays(loop: ir.For) -> dict[Expr, ir.Array]:
    return {stmt.array.buffer: stmt.array for stmt in walk.statements(loop.body) if isinstance(stmt, ir.Alloc)}


def can_interleave(loop: ir.For, aliasing: Aliasing) -> bool:
    """Each access must be to private arrays alone or to none, and see them in elements of their own size."""
    private = private_arrays(loop)
    for stmt in walk.statements(loop.body) if private else ():
        if isinstance(stmt, ir.Access) and not (roots := aliasing.roots(stmt.array.buffer)).isdisjoint(private):
            sizes = {private[root].unit if root in private else None for root in roots}
            if stmt.array.packed or sizes != {stmt.array.unit}:
                return False
    return True


def interleave_private_arrays(program: ir.Program, report: Report) -> ir.Program:
    aliasing = Aliasing(program)
    return map_program(
        program, lambda body: walk.rewrite(body, lambda s: _interleave(s, aliasing) if isinstance(s, LaneLoop) else s)
    )


def _interleave(loop: LaneLoop, aliasing: Aliasing) -> LaneLoop:
    private, width = private_arrays(loop), Const(loop.schedule.width)

    def widen(array: ir.Array) -> ir.Array:
        strides = (*(poly.mul(stride, width) for stride in array.strides), ops.ONE)
        offset, shape = poly.mul(array.offset, width), (*array.shape, width)
        return replace(array, dtype=array.type.dtype, offset=offset, shape=shape, strides=strides)

    def visit(stmt: ir.Stmt) -> ir.Stmt:
        if isinstance(stmt, ir.Alloc):
            return replace(stmt, array=widen(stmt.array))
        if isinstance(stmt, ir.Access) and not aliasing.roots(stmt.array.buffer).isdisjoint(private):
            return replace(stmt, array=widen(stmt.array), index=(*stmt.index, loop.lane))
        return stmt

    return replace(loop, body=walk.rewrite(loop.body, visit)) if private else loop

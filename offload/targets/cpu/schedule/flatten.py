"""Collapses two loops that walk whole rows of contiguous arrays, so that short rows cost nothing."""

from dataclasses import replace

from offload.analysis.memory.aliasing import Aliasing
from offload.ir import nodes as ir
from offload.ir import poly, walk
from offload.ir.editing import is_independent, map_program
from offload.ir.expr import Expr, Var
from offload.ir.report import Report
from offload.ir.types import MAX_LENGTH, Type
from offload.transforms.collapse import collapse, space_of


def flatten_nests(program: ir.Program, report: Report) -> ir.Program:
    aliasing = Aliasing(program)

    def visit(stmt: ir.Stmt) -> ir.Stmt:
        flat = _flatten(stmt, aliasing) if isinstance(stmt, ir.For) and is_independent(stmt) else None
        if flat is not None:
            report.note(stmt.span, "mapping", "runs as one loop with the loop inside it, as the rows are contiguous")
        return flat or stmt

    return map_program(program, lambda body: walk.rewrite(body, visit))


def _flatten(outer: ir.For, aliasing: Aliasing) -> ir.For | None:
    """Only if nothing is repeated, and no index has to be found by division."""
    if not outer.body or not isinstance(outer.body[0], ir.For) or len((space := space_of(outer, aliasing, 2)).axes) < 2:
        return None
    rows, columns = space.axes
    linear: set[ir.Stmt] = set()

    def linearises(access: ir.Access, step: Expr) -> bool:
        if not access.array.overlaps_itself and all(access.array.geometry != each.geometry for each in outer.shared):
            linear.add(access)
        return access in linear

    index = Var(columns.index.name, Type.I64, 0, MAX_LENGTH - 1)
    flat = collapse(space, index, linearises)
    # An access that always runs shows that the product of the lengths is no more than an array's size.
    if linear.isdisjoint(space.loop.body) or len(flat.body) > len(space.loop.body):
        return None
    return replace(flat, stop=poly.mul(rows.count, columns.count), shared=outer.shared, hints=outer.hints)

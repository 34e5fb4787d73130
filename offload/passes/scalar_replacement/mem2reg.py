"""Scalar replacement of aggregates (mem2reg), for small local arrays.

    v = np.empty(2); v[0] = x; v[1] = y; return v[0] * v[1]      ->      return x * y

Legal when the array has no other name, all its subscripts are constants, and no parallel loop writes it from within.
"""

from offload.analysis.dependence.accesses import Access
from offload.analysis.dependence.survey import Survey
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import is_unordered, map_program
from offload.ir.expr import Const
from offload.ir.report import Report
from offload.passes.scalar_replacement.promotion import Values, promote

_MOST_ELEMENTS = 64


def mem2reg(program: ir.Program, report: Report) -> ir.Program:
    def change(body: ir.Body) -> ir.Body:
        if not any(map(_is_small, walk.statements(body))):
            return body
        survey, chosen = Survey(body), dict[ir.Stmt, Values]()
        for alloc in filter(_is_small, survey.allocs):
            array, depth = alloc.array, len(survey.sites[alloc].around)
            accesses = survey.accesses[array.buffer]
            if survey.is_plain(array) and all(_can_promote(access, depth) for access in accesses):
                chosen[alloc] = {(array, access.index or ()): Const(0, array.type) for access in accesses}
                if array.size is not ops.ONE:
                    report.note(alloc.span, "mapping", "an array that it makes is kept in registers")
        return _promoted(body, chosen)

    return map_program(program, change)


def _is_small(stmt: ir.Stmt) -> bool:
    return isinstance(stmt, ir.Alloc) and stmt.array.size.high <= _MOST_ELEMENTS and not stmt.array.packed


def _can_promote(access: Access, depth: int) -> bool:
    in_parallel = any(map(is_unordered, access.around[depth:]))
    return all(isinstance(part, Const) for part in access.index or ()) and not (access.writes and in_parallel)


def _promoted(body: ir.Body, chosen: dict[ir.Stmt, Values]) -> ir.Body:
    values = {element: zero for stmt in body for element, zero in chosen.get(stmt, {}).items()}
    rest = tuple(walk.map_bodies(stmt, lambda inner: _promoted(inner, chosen)) for stmt in body if stmt not in chosen)
    return promote(rest, values) if values else rest

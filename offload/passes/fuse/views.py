"""A reshape that is a view for some lengths always copies, where nothing can tell. A copy can then be fused away.

    b = view of a if n == 1 else copy of a      ->      b = copy of a

Legal when nothing is written through one name while the other may still be read. Runs before `simplify`, which would
fold the branch's condition into the copy.
"""

from dataclasses import replace

from offload.analysis.dependence.survey import Survey
from offload.analysis.memory.aliasing import Aliasing
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.editing import inlined, map_program
from offload.ir.report import Report
from offload.ir.types import Type
from offload.passes.fuse.context import edited


def prefer_copies(program: ir.Program, report: Report) -> ir.Program:
    def visit(body: ir.Body) -> ir.Body:
        for reshape in reversed([stmt for stmt in walk.statements(body) if isinstance(stmt, ir.Reshape)]):
            plain = ir.If(reshape.condition, reshape.then, reshape.orelse, reshape.results, span=reshape.span)
            copies = _cannot_tell(reshape, Survey(body), Aliasing(replace(program, body=body)))
            body = edited(body, {reshape: inlined(replace(plain, then=plain.orelse)) if copies else (plain,)})
        return body

    return map_program(program, visit)


def _cannot_tell(reshape: ir.Reshape, survey: Survey, aliasing: Aliasing) -> bool:
    view, site = reshape.then[-1], survey.sites[reshape]
    assert isinstance(view, ir.Assign)
    [(result, source)] = [(var, value) for var, value in zip(view.vars, view.values) if var.type is Type.BUFFER]
    is_own = any(isinstance(stmt, ir.Alloc) and stmt.array.buffer is source for stmt in site.siblings)
    is_dead = is_own and all(access.position <= site.end for access in survey.accesses[source])
    if reshape.same_layout and is_dead and survey.escapes[source] == [survey.sites[view].start]:
        return True
    # The result's strides may decide how a later array lies in memory.
    others = (stmt for stmt in survey.statements[site.end + 1 :] if not isinstance(stmt, ir.Access | ir.Host))
    uses = survey.accesses[result]
    if survey.escapes[result] or any(use.writes for use in uses) or any(_names(stmt, reshape) for stmt in others):
        return False
    end = max((survey.sites[(*use.around, use.stmt)[len(site.around)]].end for use in uses), default=0)
    between = (a for accesses in survey.accesses.values() for a in accesses if site.end < a.position <= end)
    return not any(access.writes and aliasing.may_alias(access.array.buffer, source) for access in between)


def _names(stmt: ir.Stmt, reshape: ir.Reshape) -> bool:
    return not walk.variables(walk.uses(stmt)).isdisjoint(reshape.results)

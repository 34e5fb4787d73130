"""Copy propagation for array lengths: those that are equal on every call get one name, so that strides match.

    a[i * a_n1 + j] + b[i * b_n1 + j]      ->      a[i * a_n1 + j] + b[i * a_n1 + j]

Legal because each call checks the program's assumptions.
"""

from offload.analysis import joins
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.editing import keeping, map_program
from offload.ir.expr import Expr, Op, Var, ordered
from offload.ir.report import Report
from offload.ir.types import MAX_LENGTH, Type


def equal_lengths(program: ir.Program) -> dict[Expr, Expr]:
    groups: dict[Expr, set[Var]] = {}
    for assumption in program.assumptions:
        match assumption:
            case Op("eq", (Var() as a, Var() as b)) if a.type is Type.I64:
                group = groups.get(a, {a}) | groups.get(b, {b})
                groups.update(dict.fromkeys(group, group))
    return {var: ordered(group)[0] for var, group in groups.items()}


def unify_lengths(program: ir.Program, report: Report) -> ir.Program:
    rename = walk.Substitution(equal_lengths(program))
    if not rename.mapping:
        return program

    def change(stmt: ir.Stmt) -> ir.Stmt:
        # Python gets the caller's own array only under the program's spelling of it.
        return stmt if isinstance(stmt, ir.Host | ir.Return) else walk.map_exprs(stmt, rename)

    return map_program(program, lambda body: walk.rewrite(body, change))


def unify_joined_lengths(body: ir.Body, canonical: walk.Substitution) -> ir.Body:
    """Optimistic value numbering: arrays that shrink or grow together, in a loop or a branch, keep one length.

    All the lengths that a statement joins are taken to be equal, and are parted until those left have equal inputs.
    """
    statements = list(walk.statements(body))
    inputs = joins.inputs(statements)
    groups = [
        [v for v in walk.joined(s) if v.type is Type.I64 and (v.low, v.high) == (0, MAX_LENGTH)] for s in statements
    ]
    while True:
        leaders = {var: group[0] for group in groups for var in group[1:]}
        rename, parts = walk.Substitution(leaders), dict[object, list[Var]]()
        for group in filter(None, groups):
            for var in group:
                parts.setdefault((group[0], *map(canonical, map(rename, inputs.get(var, [var])))), []).append(var)
        if len(parts) == len(groups):
            break
        groups = list(parts.values())
    if not leaders:
        return body
    return walk.substitute_body(walk.rewrite(body, lambda stmt: keeping(stmt, lambda v: v not in leaders)), leaders)

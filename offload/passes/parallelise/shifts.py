"""Overflow checks on subscripts, which let `analysis.dependence.shifts` tell the iterations of a loop apart."""

from dataclasses import replace

from offload.analysis.dependence.accesses import Accesses
from offload.analysis.dependence.shifts import shift
from offload.ir import nodes as ir
from offload.ir import ops, walk

_TEXT = "this subscript overflows its integer type, so the iterations of a parallel loop may meet; use wider integers"


def with_exact_shifts(accesses: Accesses) -> ir.For | None:
    """The loop with a check before each store whose shift comes from a table and may overflow, if it has any."""
    checks: dict[ir.Stmt, ir.Check] = {}
    for access in accesses.all:
        if access.writes and (found := shift(accesses, access)):
            in_scope = found.exact.free & accesses.inside <= walk.free_vars([access.stmt])
            if in_scope and found.exact is not ops.TRUE and found.exact not in access.context.checked:
                fault = ir.Fault(OverflowError, _TEXT, access.span)
                checks[access.stmt] = ir.Check(found.exact, fault, span=access.span)
    if not checks:
        return None
    body = walk.rewrite(accesses.loop.body, lambda stmt: (checks[stmt], stmt) if stmt in checks else stmt)
    return replace(accesses.loop, body=body)

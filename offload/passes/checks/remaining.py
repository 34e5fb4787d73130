"""Check merging, for the checks that stay in loops. It also tells the user why they stay.

    check -n <= k; check k < n    ->    check unsigned(k if 0 <= k else k + n) < n

Legal for neighbouring checks that raise the same error.
"""

from offload.analysis.memory.effects import computed_in
from offload.ir import nodes as ir
from offload.ir import ops, poly
from offload.ir.editing import hot_bodies, join_neighbours, map_program, updated
from offload.ir.expr import Op, Var
from offload.ir.report import Report
from offload.ir.types import Type


def merge_checks(program: ir.Program, report: Report) -> ir.Program:
    program = map_program(program, lambda body: join_neighbours(body, _as_one))
    for body in (program.body, *(function.body for function in program.functions)):
        _explain(body, None, report)
    return program


def _as_one(first: ir.Stmt, second: ir.Stmt) -> ir.Check | None:
    if not isinstance(first, ir.Check) or not isinstance(second, ir.Check) or _error(first) != _error(second):
        return None
    match first.ok, second.ok:
        case Op("le", (least, k)), Op("lt", (other, n)) if (
            other is k and k.type is Type.I64 and least is poly.sub(0, n)
        ):
            # One unsigned comparison of the wrapped subscript, which the access needs anyway.
            wrapped = ops.select(ops.apply("likely", ops.le(0, k)), k, poly.add(k, n))
            return updated(second, ok=ops.lt(ops.cast(wrapped, Type.U64), ops.cast(ops.maximum(n, 0), Type.U64)))
        case _, ops.FALSE:
            return None
    return updated(second, ok=ops.and_(first.ok, second.ok))


def _error(check: ir.Check) -> tuple[object, ...]:
    fault = check.fault
    return fault.kind, fault.text, fault.span, fault.build, check.values


def _explain(body: ir.Body, data: frozenset[Var] | None, report: Report, is_users: bool = False) -> None:
    """`data` holds the variables of the enclosing nest that are not loop indices; None outside loops."""
    for stmt in body:
        if isinstance(stmt, ir.Check) and data is not None:
            report.note(stmt.fault.span, "checks", *_reason(stmt, data, is_users))
        inside = data
        if data is None and isinstance(stmt, ir.For | ir.Loop):
            inside = computed_in(stmt)
        for inner in hot_bodies(stmt):
            _explain(inner, inside, report, stmt.is_users if isinstance(stmt, ir.For) else is_users)


def _reason(check: ir.Check, data: frozenset[Var], is_users: bool) -> tuple[str, str]:
    stays = f"the check for {check.fault.kind.__name__} stays in the loop"
    if not check.ok.free.isdisjoint(data):
        return f"{stays}: it depends on values that the loop reads or computes", ""
    advice = "keep the range within the array, if you can" * (is_users and check.fault.kind is IndexError)
    return f"{stays}: one test before the loop would not settle it", advice

"""Partial sums, which let a float reduction take a new term before the adder has finished the last."""

from dataclasses import replace

from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.editing import is_independent
from offload.ir.report import Report
from offload.targets.fpga import tuning
from offload.targets.fpga.estimates import FLOAT_ADD
from offload.targets.fpga.nodes import Pipeline, copies, is_innermost, is_rolled, is_unrolled
from offload.targets.gpu.reductions import in_order
from offload.targets.gpu.spaces import flatten
from offload.targets.gpu.survey import is_notice
from offload.transforms.collapse import single
from offload.transforms.split_reduction import interleave, rounds


def serialise(body: ir.Body, report: Report) -> ir.Body:
    """The statements for one work-item."""

    def change(stmt: ir.Stmt) -> ir.Body:
        if not isinstance(stmt, ir.For):
            return () if is_notice(stmt) else (stmt,)
        if is_unrolled(stmt) or not rounds(stmt):
            plan = Pipeline(is_innermost(stmt), True) if is_independent(stmt) and is_rolled(stmt) else stmt.schedule
            return (replace(stmt, order=ir.Order.SEQUENTIAL, reductions=(), shared=(), schedule=plan),)
        whole = flatten(single(stmt))
        if any(map(is_rolled, walk.statements(stmt.body))):
            return in_order(whole, run=tuning.SUM_RUN)
        parts = min(FLOAT_ADD * copies(stmt), tuning.MOST_PARTS)
        report.note(
            stmt.span, "hardware", f"its float reduction goes round a shift register of {parts} partial results"
        )
        return in_order(whole, run=tuning.SUM_RUN, innermost=lambda run: interleave(run, whole, parts))

    return walk.rewrite(body, change)

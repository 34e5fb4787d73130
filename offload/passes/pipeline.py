"""The passes that every target's program goes through, in order."""

from offload.ir.nodes import Program
from offload.ir.report import Pass, Report
from offload.passes.simplify import simplify

COMMON: list[Pass] = [simplify]


def optimise(program: Program, report: Report) -> Program:
    return report.run(COMMON, program)

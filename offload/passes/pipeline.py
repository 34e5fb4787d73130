"""The passes that every target's program goes through, in order."""

from offload.ir.nodes import Program
from offload.ir.report import Pass, Report

COMMON: list[Pass] = []


def optimise(program: Program, report: Report) -> Program:
    return report.run(COMMON, program)

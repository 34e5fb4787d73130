"""The passes that map loops to lanes and threads."""

from offload.ir.nodes import Program
from offload.ir.report import Report
from offload.targets.cpu.machine import Machine


def schedule(program: Program, machine: Machine, report: Report) -> Program:
    return program

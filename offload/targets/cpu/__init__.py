"""The `cpu` target: threads and SIMD, compiled by LLVM. `docs/cpu.md` describes it."""

from offload.ir.nodes import Program
from offload.ir.report import Report
from offload.targets.cpu.executable import CpuCode
from offload.targets.cpu.machine import host_machine


def missing() -> str | None:
    return None


def generate(program: Program, report: Report) -> CpuCode:
    # A warm start imports this package, and has no use for these.
    from offload.targets.cpu.emit.program import emit
    from offload.targets.cpu.schedule import schedule

    machine = host_machine()
    return CpuCode(program.scalars, program.arrays, emit(schedule(program, machine, report), machine))

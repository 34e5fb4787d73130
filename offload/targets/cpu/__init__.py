"""The `cpu` target: threads and SIMD, compiled by LLVM. `docs/cpu.md` describes it."""

from offload.ir.nodes import Program
from offload.ir.report import Report
from offload.targets.base import Executable
from offload.targets.cpu.emit.program import Emitted, emit
from offload.targets.cpu.executable import link
from offload.targets.cpu.machine import host_machine
from offload.targets.cpu.schedule import schedule


def missing() -> str | None:
    return None


def sources(program: Program, report: Report) -> dict[str, str]:
    return {"program.ll": _generate(program, report).source}


def build(program: Program, report: Report) -> Executable:
    return link(program, _generate(program, report))


def _generate(program: Program, report: Report) -> Emitted:
    machine = host_machine()
    return emit(schedule(program, machine, report), machine)

"""The `cpu` target: threads and SIMD, compiled by LLVM. `docs/internals/cpu.md` describes it."""

from collections.abc import Mapping

from offload.ir.expr import Var
from offload.ir.nodes import Program
from offload.ir.report import Report
from offload.targets.cpu.executable import CpuCode
from offload.targets.cpu.machine import host_machine


def missing() -> str | None:
    return None


def generate(program: Program, report: Report, sample: Mapping[Var, int] | None = None) -> CpuCode:
    """With the integers of a `sample` call, the versions that it does not take are built when another needs them."""
    # A warm start imports this package, and has no use for this.
    from offload.targets.cpu.versions import first_build

    return CpuCode(
        program.scalars, program.arrays, first_build(program, host_machine(), report, sample), name=program.name
    )

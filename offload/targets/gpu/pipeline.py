"""From a program to kernels, a host program and an executable."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from offload.errors import TargetUnavailable
from offload.ir.nodes import Program
from offload.ir.report import Report
from offload.targets import cpu, load
from offload.targets.base import Executable
from offload.targets.cfamily.printer import Promises
from offload.targets.gpu import prepare
from offload.targets.gpu.borders import join_borders
from offload.targets.gpu.driver import machine, present_machine
from offload.targets.gpu.executable import DeviceExecutable
from offload.targets.gpu.nodes import WIDE, Machine
from offload.targets.gpu.returns import raise_after_loops
from offload.targets.gpu.schedule import schedule
from offload.targets.gpu.split import Split, split
from offload.targets.gpu.streams import assign_streams


def partition(
    program: Program, report: Report, default_target: str, machines: Callable[[str], Machine] = machine
) -> Split:
    """The kernels and the host program. It needs no device."""
    program = assign_streams(
        report.run((*prepare.PASSES, join_borders, raise_after_loops), program), report, default_target
    )
    program = schedule(program, report, default_target, machines)
    report.record("map_to_threads", replace(program, scalars=(*program.scalars, WIDE)))
    parts = split(program, default_target, machines)
    report.record("host_program", parts.host)
    return parts


def sources(program: Program, report: Report, default_target: str, promises: Promises | None = None) -> dict[str, str]:
    codes = partition(program, report, default_target).codes
    printed = [(code.source(promises or Promises()), code.machine.dialect.suffix) for code in codes]
    return {f"{source.name}.{suffix}": source.text for source, suffix in printed}


def build(program: Program, report: Report, default_target: str) -> Executable:
    parts = partition(program, report, default_target, cache(present_machine))
    for target in dict.fromkeys(code.machine.target for code in parts.codes):
        if reason := load(target).missing():
            raise TargetUnavailable(reason)
    return DeviceExecutable(program, parts, cpu.build(parts.host, report))

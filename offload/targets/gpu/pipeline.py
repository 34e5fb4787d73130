"""From a program to kernels and a host program."""

from dataclasses import replace
from functools import cache

from offload.ir.nodes import Program
from offload.ir.report import Report
from offload.passes.products import call_blas
from offload.targets.gpu import prepare
from offload.targets.gpu.borders import join_borders
from offload.targets.gpu.driver import machine, present_machine
from offload.targets.gpu.executable import DeviceCode, host_code
from offload.targets.gpu.in_place import update_in_place
from offload.targets.gpu.library_calls import call_device_library
from offload.targets.gpu.nodes import CPU, STATE, WIDE
from offload.targets.gpu.returns import name_outcomes, raise_after_loops
from offload.targets.gpu.schedule import schedule
from offload.targets.gpu.split import split
from offload.targets.gpu.step_fusion import fuse_steps
from offload.targets.gpu.streams import assign_streams


def generate(program: Program, report: Report, default_target: str, to_run: bool = False) -> DeviceCode:
    """Tasks run where their hints say, and the rest on `default_target`. Code `to_run` is sized for the device here."""
    signature, machines = replace(program, body=()), cache(present_machine if to_run else machine)
    program = call_device_library(program, default_target, machines)
    program = call_blas(program, report, default_target)
    report.record("call_blas", program)
    program = report.run(prepare.PASSES, program)
    if default_target != CPU and machines(default_target).threaded:
        program = update_in_place(fuse_steps(program, report, machines(default_target)), report)
        report.record("block_steps", program)
    program = assign_streams(report.run((join_borders, raise_after_loops), program), report, default_target)
    program = schedule(program, report, default_target, machines)
    report.record("map_to_threads", replace(program, scalars=(*program.scalars, STATE, WIDE)))
    if default_target != CPU and machines(default_target).threaded:
        program = name_outcomes(program)
    parts = split(program, default_target, machines)
    report.record("host_program", parts.host)
    return DeviceCode(signature, parts, host_code(parts, report, default_target))

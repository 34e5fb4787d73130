"""The `fpga` target: single-work-item kernels for high-level synthesis. `docs/fpga.md` describes it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from offload.errors import TargetUnavailable
from offload.ir.nodes import Program
from offload.ir.report import Report
from offload.memory.resident import Resident
from offload.targets import cpu, load, opencl
from offload.targets.base import Executable
from offload.targets.fpga.dialect import INTEL_OPENCL
from offload.targets.gpu import forking
from offload.targets.gpu.nodes import Machine

if TYPE_CHECKING:
    from offload.targets.gpu.driver import Queue

MACHINE = Machine("fpga", INTEL_OPENCL, warp=None, block=1, largest_block=1, bin_bytes=0, threaded=False)


def missing() -> str | None:
    if reason := forking.why_unusable("the FPGA driver"):
        return reason
    try:
        from offload.targets.fpga.devices import emulator_library
    except ImportError:
        return 'the fpga target needs PyOpenCL: in a checkout, pip install ".[fpga]"'
    if emulator_library() is None and opencl.missing():
        absent = 'there is neither Intel\'s FPGA emulator nor an OpenCL device: in a checkout, pip install ".[fpga]"'
        return forking.why_unusable("OpenCL") or absent
    return None


def runs_on() -> str:
    """What runs the kernels here: "board", "emulator" or "opencl", then a colon and the device's name."""
    if reason := missing():
        raise TargetUnavailable(reason)
    from offload.targets.fpga.devices import runner

    return str(runner())


def sources(program: Program, report: Report, default_target: str = MACHINE.target) -> dict[str, str]:
    """The Intel kernels in one file, after those of any tasks that are hinted to other devices."""
    from offload.targets.fpga.design import Design

    return Design(program, report, default_target).sources


def build(program: Program, report: Report, default_target: str = MACHINE.target) -> Executable:
    """Tasks run where their hints say, and the rest on `default_target`."""
    from offload.targets.fpga.design import Design
    from offload.targets.fpga.devices import runner
    from offload.targets.gpu.executable import DeviceExecutable

    chosen = runner()
    report.note(program.span, "hardware", f"the kernels run on the {chosen}")
    parts = Design(program, report, default_target, channels=chosen.kind != "opencl").parts
    for target in dict.fromkeys(code.machine.target for code in parts.codes):
        if reason := load(target).missing():
            raise TargetUnavailable(reason)
    return DeviceExecutable(program, parts, cpu.build(parts.host, report))


def open_queue(near: Resident | None) -> Queue:
    from offload.targets.fpga.runtime import FPGAQueue

    return FPGAQueue()


def background(arrays: Sequence[Resident]) -> AbstractContextManager[None]:
    return opencl.background(arrays)

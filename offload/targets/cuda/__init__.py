"""The `cuda` target: CUDA C, compiled by NVRTC and run through CuPy."""

from contextlib import AbstractContextManager
from functools import cache

from offload.ir.nodes import Program
from offload.ir.report import Report
from offload.memory.resident import Resident
from offload.targets import device
from offload.targets.base import Executable
from offload.targets.cuda.dialect import CUDA_C
from offload.targets.device.driver import Queue
from offload.targets.device.nodes import Machine

MACHINE = Machine("cuda", CUDA_C, warp=32, block=256, largest_block=512, bin_bytes=1 << 15, arena_bytes=1 << 30)


@cache
def missing() -> str | None:
    try:
        from offload.targets.cuda.runtime import why_no_device
    except ImportError:
        return 'the cuda target needs CuPy: in offload\'s checkout, pip install ".[cuda13]" (or ".[cuda12]")'
    if reason := why_no_device():
        return f'CUDA finds no GPU ({reason}): install NVIDIA\'s driver, and to match it, pip install ".[cuda13]"'
    return None


def sources(program: Program, report: Report) -> dict[str, str]:
    return device.sources(program, report, MACHINE.target)


def build(program: Program, report: Report) -> Executable:
    return device.build_mixed(program, report, MACHINE.target)


def open_queue(near: Resident | None) -> Queue:
    from offload.targets.cuda.runtime import current_queue

    return current_queue()


def background() -> AbstractContextManager[None]:
    from offload.targets.cuda.runtime import side_stream

    return side_stream()

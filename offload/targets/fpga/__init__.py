"""The `fpga` target: single-work-item kernels for high-level synthesis. `docs/guide/fpga.md` describes it.

`design` runs the passes in order. Kernel extraction, the host program, buffers and the C printer are the GPU targets'.
"""

from offload.errors import TargetUnavailable
from offload.memory.resident import Resident
from offload.targets import opencl
from offload.targets.fpga.dialect import INTEL_OPENCL
from offload.targets.gpu import forking
from offload.targets.gpu.driver import Queue
from offload.targets.gpu.nodes import Machine

MACHINE = Machine("fpga", INTEL_OPENCL, warp=None, block=1, largest_block=1, bin_bytes=0, threaded=False)
background = opencl.background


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


def open_queue(near: Resident | None) -> Queue:
    from offload.targets.fpga.runtime import FPGAQueue

    return FPGAQueue()

"""The `opencl` target: OpenCL C through PyOpenCL, on any vendor's GPU or CPU."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache

from offload.memory.resident import Resident
from offload.targets.gpu import forking
from offload.targets.gpu.driver import Queue
from offload.targets.gpu.nodes import Machine
from offload.targets.opencl.dialect import OPENCL_C

MACHINE = Machine("opencl", OPENCL_C, warp=None, block=256, largest_block=256, bin_bytes=1 << 14)


def missing() -> str | None:
    return forking.why_unusable("OpenCL") or _not_installed()


@cache
def _not_installed() -> str | None:
    try:
        from offload.targets.opencl.runtime import usual_device
    except ImportError:
        return 'the opencl target needs PyOpenCL: in offload\'s checkout, pip install ".[opencl]"'
    if usual_device() is None:
        return (
            "OpenCL finds no device: install your GPU's driver, or PoCL for the CPU "
            "(apt install pocl-opencl-icd, or conda install -c conda-forge pocl)"
        )
    return None


def open_queue(near: Resident | None) -> Queue:
    from offload.targets.opencl.runtime import OpenCLQueue

    return OpenCLQueue(near)


def background(arrays: Sequence[Resident]) -> AbstractContextManager[None]:
    """Nothing to do: calls overlap anyway, and each waits for the queues of the arrays that it is given."""
    return nullcontext()

"""The `cuda` target: CUDA C, compiled by NVRTC and run through CuPy."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cache

from offload.memory.resident import Resident
from offload.targets.cuda.barriers import BARRIERS
from offload.targets.cuda.dialect import CUDA_C
from offload.targets.cuda.halves import convert_in_hardware
from offload.targets.gpu import forking
from offload.targets.gpu.driver import Queue
from offload.targets.gpu.nodes import Machine

MACHINE = Machine(
    "cuda",
    CUDA_C,
    warp=32,
    block=256,
    largest_block=512,
    bin_bytes=1 << 15,
    arena_bytes=1 << 30,
    barriers=BARRIERS,
    idioms=convert_in_hardware,
)


def missing() -> str | None:
    return forking.why_unusable("CUDA") or _not_installed()


@cache
def _not_installed() -> str | None:
    try:
        from offload.targets.cuda.runtime import why_no_device
    except ImportError:
        return 'the cuda target needs CuPy: in offload\'s checkout, pip install ".[cuda13]" (or ".[cuda12]")'
    return why_no_device()


def open_queue(near: Resident | None) -> Queue:
    return _current_queue()()


@cache
def _current_queue() -> Callable[[], Queue]:
    """An import takes a microsecond even when it has been done."""
    from offload.targets.cuda.runtime import current_queue

    return current_queue


def background(arrays: Sequence[Resident]) -> AbstractContextManager[None]:
    from offload.targets.cuda.side_streams import side_stream

    # Another library's current stream belongs to this thread, so only here can ours be put after it.
    queue = open_queue(None)
    for array in arrays:
        if 0 not in array.shape:
            queue.adopt(array)
    return side_stream()

"""The streams on which jobs run, and the memory that outlives a job.

When a job's result is dropped, its memory is reused only after the work queued so far on the launcher's CuPy stream and
on the current one. A `@host` job that is given CUDA arrays runs on its launcher's streams, and ends when they have
caught up.
"""

import weakref
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import cupy
from cupy.cuda import runtime

# CuPy keeps a pool of memory for each stream, so streams are worth reusing.
_idle_streams: defaultdict[int, list[Any]] = defaultdict(list)


def so_far(stream: Any) -> Any:
    return stream.record(cupy.cuda.Event(disable_timing=True))


def side_stream() -> AbstractContextManager[None]:
    """For a job's thread to enter. Its work follows the current stream's so far."""
    device, launcher = runtime.getDevice(), cupy.cuda.get_current_stream()
    launched = so_far(launcher)

    @contextmanager
    def entered() -> Iterator[None]:
        runtime.setDevice(device)
        try:
            stream = _idle_streams[device].pop()
        except IndexError:
            stream = cupy.cuda.Stream(non_blocking=True)
        stream.wait_event(launched)
        allocator = _JobAllocator(device, stream, launcher)
        try:
            with stream, cupy.cuda.using_allocator(allocator.allocate):
                yield
        finally:
            allocator.job_ended = True
            _idle_streams[device].append(stream)

    return entered()


class _Owner:
    """Lives as long as any array on a block of memory."""


class _JobAllocator:
    """CuPy reuses a freed block at once on the stream that allocated it, but a job's results are read on the user's.

    So before such a block goes back, the job's stream is made to wait for the user's work so far.
    """

    def __init__(self, device: int, stream: Any, launcher: Any) -> None:
        self._device, self._stream, self._launcher = device, stream, launcher
        self._allocate = cupy.cuda.get_allocator()
        self.job_ended = False

    def allocate(self, nbytes: int) -> Any:
        block, owner = self._allocate(nbytes), _Owner()
        weakref.finalize(owner, self._release, block).atexit = False
        return cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(block.ptr, nbytes, owner, block.device_id), 0)

    def _release(self, block: Any) -> None:
        """The block is freed when this returns."""
        if not self.job_ended:
            return
        with cupy.cuda.Device(self._device):
            for reader in {s.ptr: s for s in (self._launcher, cupy.cuda.get_current_stream())}.values():
                # Waiting for a stream that records a graph would draw ours into that graph.
                if not reader.is_capturing():
                    self._stream.wait_event(so_far(reader))

"""Large copies between NumPy's pageable memory and a GPU: in pieces, through pinned memory, on several threads."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence

import cupy
import numpy as np
from cupy.cuda import runtime

from offload.memory.buffers import Bytes
from offload.targets.cpu import native
from offload.targets.gpu import tuning


class _Lane:
    """One thread's means: while the GPU moves one pinned piece, the CPU copies the other."""

    def __init__(self) -> None:
        self.streams = [cupy.cuda.Stream(non_blocking=True) for _ in range(2)]
        self.pieces = [
            np.frombuffer(cupy.cuda.alloc_pinned_memory(tuning.PINNED_BYTES), np.uint8, tuning.PINNED_BYTES)
            for _ in range(2)
        ]

    def upload(self, address: int, host: Bytes, starts: Sequence[int]) -> None:
        for turn, start in enumerate(starts):
            stream, piece, part = (
                self.streams[turn % 2],
                self.pieces[turn % 2],
                host[start : start + tuning.PINNED_BYTES],
            )
            stream.synchronize()
            piece[: part.size] = part
            runtime.memcpyAsync(address + start, piece.ctypes.data, part.size, runtime.memcpyHostToDevice, stream.ptr)

    def download(self, address: int, host: Bytes, starts: Sequence[int]) -> None:
        def ask(turn: int) -> None:
            size, pinned = min(tuning.PINNED_BYTES, host.size - starts[turn]), self.pieces[turn % 2].ctypes.data
            stream = self.streams[turn % 2].ptr
            runtime.memcpyAsync(pinned, address + starts[turn], size, runtime.memcpyDeviceToHost, stream)

        ask(0)
        for turn, start in enumerate(starts):
            if turn + 1 < len(starts):
                ask(turn + 1)
            self.streams[turn % 2].synchronize()
            part = host[start : start + tuning.PINNED_BYTES]
            part[:] = self.pieces[turn % 2][: part.size]


_idle: defaultdict[int, list[_Lane]] = defaultdict(list)


def upload(device: int, address: int, host: Bytes) -> None:
    _copy(_Lane.upload, device, address, host)


def download(device: int, address: int, host: Bytes) -> None:
    _copy(_Lane.download, device, address, host)


def _copy(move: Callable[[_Lane, int, Bytes, Sequence[int]], None], device: int, address: int, host: Bytes) -> None:
    """The device must be done with the memory beforehand."""
    starts = range(0, host.size, tuning.PINNED_BYTES)
    count = min(native.pool().threads, tuning.COPY_THREADS, len(starts))
    errors: list[Exception] = []

    def work(share: Sequence[int]) -> None:
        try:
            runtime.setDevice(device)
            lane = _take_lane(device)
            move(lane, address, host, share)
            for stream in lane.streams:
                stream.synchronize()
            _idle[device].append(lane)
        except Exception as error:
            errors.append(error)

    # Plain threads, since an executor takes no work once the interpreter starts waiting for jobs at exit.
    threads = [threading.Thread(target=work, args=(starts[k::count],)) for k in range(count)]
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        # After Ctrl-C too, the memory must not be given up while they write to it.
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join()
    if errors:
        raise errors[0]


def _take_lane(device: int) -> _Lane:
    try:
        return _idle[device].pop()
    except IndexError:
        return _Lane()

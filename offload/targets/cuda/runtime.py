"""Memory, kernels and library calls through CuPy. Work goes to CuPy's current stream, on its current device."""

import struct
import threading
import time
from collections.abc import Callable, Hashable, Sequence
from functools import cache, cached_property
from typing import Any

import cupy
import cupyx
import numpy as np
from cupy.cuda import runtime

from offload.errors import TargetUnavailable
from offload.ir.types import Type
from offload.memory.buffers import Bytes, Region, View
from offload.memory.resident import Resident, extent
from offload.memory.tensors import exportable, is_torch, torch_stream
from offload.memory.watching import Moment
from offload.targets.cfamily.printer import Source
from offload.targets.cuda import staging
from offload.targets.cuda.barriers import ARRIVAL
from offload.targets.cuda.dialect import CUDA_C
from offload.targets.cuda.graphs import Launch
from offload.targets.cuda.launcher import Cooperative, Launcher
from offload.targets.cuda.nvrtc import compile_cuda, why_too_old
from offload.targets.cuda.side_streams import so_far
from offload.targets.gpu import forking, tuning
from offload.targets.gpu.driver import Limits, integer_code

# Of every GPU from Volta on: its static shared memory, and its parameters since CUDA 12.1.
_LIMITS = Limits(shared_bytes=48 << 10, parameter_bytes=32_764)
_SINGLE_TO_DOUBLE_RATIO = 87  # cudaDevAttrSingleToDoublePrecisionPerfRatio
_this_thread = threading.local()
# CUDA gives the time between events as a float32, which is too coarse for long spans.
_EPOCH_NS = 10**9
_epochs: dict[int, tuple[Any, int]] = {}


def why_no_device() -> str | None:
    forking.note_started("CUDA")
    try:
        count, reason = runtime.getDeviceCount(), "there is none"
    except runtime.CUDARuntimeError as error:
        count, reason = 0, str(error)
    if not count:
        return f'CUDA finds no GPU ({reason}): install NVIDIA\'s driver, and to match it, pip install ".[cuda13]"'
    return why_too_old(max(map(_capability, range(count))))


def _capability(device: int) -> int:
    return int(cupy.cuda.Device(device).compute_capability)


@cache
def _function(device: int, source: Source) -> Any:
    """Kept for good, since graphs refer to it by address."""
    module = cupy.cuda.function.Module()
    module.load(compile_cuda(source.text, _capability(device)))
    return module.get_function(source.name)


@cache
def _layout(types: tuple[Type, ...]) -> struct.Struct:
    return struct.Struct("".join(map(integer_code, types)))


def _address(region: Region) -> int:
    return int(region.memory.ptr) + region.start


def _epoch(device: int) -> tuple[Any, int]:
    """A recent event, and the host's time when it happened. All streams share it, so that their times agree."""
    if device not in _epochs or time.perf_counter_ns() - _epochs[device][1] > _EPOCH_NS:
        event = cupy.cuda.Stream(non_blocking=True).record()
        event.synchronize()
        _epochs[device] = event, time.perf_counter_ns()
    return _epochs[device]


def current_queue() -> "CudaQueue":
    """A thread keeps its last one, which each call leaves empty."""
    device, stream = runtime.getDevice(), cupy.cuda.get_current_stream()
    last: CudaQueue | None = getattr(_this_thread, "queue", None)
    if last is None or last.context != device or last.stream is not stream:
        last = _this_thread.queue = CudaQueue(device, stream)
    return last


class CudaQueue:
    dialect = CUDA_C
    runs_libraries = True

    def __init__(self, device: int, stream: Any) -> None:
        self.context: Hashable = device
        self._device = device
        # This also gives a new thread the device's context.
        runtime.setDevice(device)
        self.stream = stream
        self._sides: dict[int, CudaQueue] = {}
        self._launcher = Launcher(stream)
        self.launch, self.flush, self.wait = self._launcher.launch, self._launcher.flush, self._launcher.wait
        self.expect_repeat = self._launcher.expect_repeat

    def limits(self) -> Limits:
        count = cupy.cuda.Device(self._device).attributes["MultiProcessorCount"]
        slowness = runtime.deviceGetAttribute(_SINGLE_TO_DOUBLE_RATIO, self._device)
        return _LIMITS._replace(multiprocessors=count, fast_doubles=slowness <= 4)

    def side(self, number: int) -> "CudaQueue":
        if number not in self._sides:
            self._sides[number] = _SideQueue(self._device, cupy.cuda.Stream(non_blocking=True))
        return self._sides[number]

    def follow(self, other: "CudaQueue") -> None:
        other.flush()
        self.stream.wait_event(so_far(other.stream))

    def allocate(self, nbytes: int) -> Region:
        try:
            return Region(cupy.cuda.alloc((nbytes | 15) + 1), 0)
        except (MemoryError, OverflowError):
            free, total = runtime.memGetInfo()
            raise MemoryError(
                f"the GPU is out of memory: {nbytes:,} bytes needed, {free:,} of {total:,} free"
            ) from None

    def adopt(self, array: Resident) -> Region:
        memory = array.original.data if isinstance(array.original, cupy.ndarray) else self._borrow(array)
        if (home := memory.device_id) != self._device:
            fix = f"make the call inside `with cupy.cuda.Device({home}):`"
            raise TargetUnavailable(f"an array lives on GPU {home}, but the current one is {self._device}; {fix}")
        return Region(memory, 0)

    def _borrow(self, array: Resident) -> Any:
        """Another library's memory. Either protocol orders its stream before ours, unless they are one."""
        theirs = array.original
        if is_torch(theirs) and torch_stream(device := theirs.get_device()) == self.stream.ptr:
            low, high = extent(array)
            return cupy.cuda.MemoryPointer(
                cupy.cuda.UnownedMemory(low, high - low, theirs.untyped_storage(), device), 0
            )
        return (cupy.from_dlpack(exportable(theirs)) if hasattr(theirs, "__dlpack__") else cupy.asarray(theirs)).data

    def upload(self, region: Region, source: Bytes) -> None:
        if source.size >= tuning.STAGED_BYTES:
            self.wait()
            staging.upload(self._device, _address(region), source)
        else:
            self._copy(_address(region), source.ctypes.data, source.size, runtime.memcpyHostToDevice)

    def download(self, region: Region, destination: Bytes) -> None:
        if destination.size >= tuning.STAGED_BYTES:
            self.wait()
            staging.download(self._device, _address(region), destination)
        elif destination.size <= tuning.SMALL_COPY_BYTES:
            address, pinned = self._pinned
            self._copy(address, _address(region), destination.size, runtime.memcpyDeviceToHost)
            destination[:] = pinned[: destination.size]
        else:
            self._copy(destination.ctypes.data, _address(region), destination.size, runtime.memcpyDeviceToHost)

    @cached_property
    def _pinned(self) -> tuple[int, Bytes]:
        memory = cupy.cuda.alloc_pinned_memory(tuning.SMALL_COPY_BYTES)
        return memory.ptr, np.frombuffer(memory, np.uint8, tuning.SMALL_COPY_BYTES)

    def _copy(self, destination: int, source: int, nbytes: int, kind: int) -> None:
        self.flush()
        runtime.memcpyAsync(destination, source, nbytes, kind, self.stream.ptr)
        self.wait()

    def clear(self, region: Region, nbytes: int) -> None:
        self.flush()
        runtime.memsetAsync(_address(region), 0, nbytes, self.stream.ptr)

    def load(self, source: Source, threads: int) -> Any:
        # Blocks that wait for each other must all be running, so a multiprocessor gets at most one.
        most = self.limits().multiprocessors if ARRIVAL in source.text else None
        return _function(self._device, source).ptr, threads, most

    def check(self, text: str) -> None:
        compile_cuda(text, _capability(self._device))

    def words(self, values: Sequence[Region | int]) -> tuple[int, ...]:
        return tuple([value if isinstance(value, int) else value.memory.ptr + value.start for value in values])

    def prepare(self, kernel: Any, blocks: int, types: Sequence[Type], values: Sequence[Region | int]) -> Launch:
        function, threads, most = kernel
        parameters = _layout(tuple(types)).pack(*self.words(values))
        if most:
            return Cooperative(function, min(blocks, most), threads, parameters)
        return function, blocks, threads, parameters

    def launch_timed(self, prepared: Launch) -> tuple[int, Moment, Moment]:
        (base, then), stream = _epoch(self._device), self.stream

        def now() -> Moment:
            self.flush()
            event = stream.record()
            return lambda: then + round(cupy.cuda.get_elapsed_time(base, event) * 1e6)

        start = now()
        self.launch(prepared)
        return stream.ptr, start, now()

    def array(self, region: Region, view: View) -> Any:
        if not view.nbytes:
            return cupy.empty(view.shape, view.dtype)
        return cupy.ndarray(view.shape, view.dtype, region.memory + (region.start + view.offset), view.strides)

    def call(self, routine: Callable[..., Sequence[Any]], operands: Sequence[Any]) -> Sequence[Any] | None:
        self.flush()
        try:
            with cupyx.errstate(linalg="raise"):
                results = routine(*operands) or ()
        except (TypeError, NotImplementedError, ValueError, AttributeError):
            # CuPy lacks the function or an option, or the input is bad, in which case NumPy's error is the right one.
            return None
        return [cupy.asarray(value, order="C") if isinstance(value, cupy.ndarray) else value for value in results]


class _SideQueue(CudaQueue):
    """Its stream is never CuPy's current one, so its memory comes from the main queue's pool, and returns there."""

    def allocate(self, nbytes: int) -> Region:
        region = super().allocate(nbytes)
        # The pool hands out blocks that work on its own stream may still be using.
        self.stream.wait_event(so_far(cupy.cuda.get_current_stream()))
        return region

"""Memory, builds and launches through PyOpenCL.

The standard forbids changing a memory object from one command queue while another uses it. So all work of a context
goes to one out-of-order queue, and an `OpenCLQueue` is a chain of commands there, each waiting for the one before.
"""

import os
import struct
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array

from offload.cache import cached
from offload.errors import TargetUnavailable
from offload.ir.types import Type
from offload.memory.buffers import Bytes, Region, View
from offload.memory.resident import Resident
from offload.memory.watching import Moment
from offload.targets.cfamily.printer import Source
from offload.targets.gpu import forking, tuning
from offload.targets.gpu.driver import BuildFailure, Limits, integer_code
from offload.targets.gpu.parameters import SourceWithTable
from offload.targets.gpu.state import WORD
from offload.targets.opencl.dialect import OPENCL_C, POCL_C

_PADDING = 16
# A kernel object holds its arguments from when they are set until it is enqueued.
_arguments_lock = threading.Lock()
_opening_lock = threading.Lock()


@cache
def usual_device() -> Any:
    """The one that `PYOPENCL_CTX` names, else the first GPU, else the first of any kind."""
    forking.note_started("OpenCL")
    try:
        if "PYOPENCL_CTX" in os.environ:
            return cl.choose_devices(interactive=False)[0]
        devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
    except (cl.Error, RuntimeError):
        return None
    return min(devices, key=lambda device: not device.type & cl.device_type.GPU, default=None)


@cache
def _usual_context() -> Any:
    return cl.Context([usual_device()])


@cache
def _queues(context: Any) -> tuple[Any, Any]:
    """Ours, which runs in order where the device has no other kind; and an ordinary one for the user's new arrays."""
    properties = cl.command_queue_properties
    out_of_order = context.devices[0].queue_properties & properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    return cl.CommandQueue(context, properties=properties.PROFILING_ENABLE | out_of_order), cl.CommandQueue(context)


def _place(region: Region, nbytes: int, keyword: str) -> tuple[Any, dict[str, int]]:
    """A region as `enqueue_copy` takes it, which has no offsets for shared virtual memory (SVM)."""
    if isinstance(region.memory, cl.MemoryObjectHolder):
        return region.memory, {keyword: region.start}
    return cl.SVM(np.frombuffer(region.memory.buf, np.uint8, nbytes, region.start)), {}


@contextmanager
def _memory_errors() -> Iterator[None]:
    """Some drivers take the memory only when a command first touches it."""
    try:
        yield
    except cl.MemoryError as error:
        raise MemoryError(f"the OpenCL device is out of memory ({error})") from None


class OpenCLQueue:
    runs_libraries = False

    def __init__(self, near: Resident | None, context: Any = None, side: int | None = None) -> None:
        with _opening_lock:
            self.context = near.original.context if near else context or _usual_context()
            self._queue, spare = _queues(self.context)
        self._users_queue = (near and near.original.queue) or spare
        self._device = self._queue.device
        self.dialect = POCL_C if self._device.platform.name == "Portable Computing Language" else OPENCL_C
        self._side = side
        # The events that the next command waits for.
        self._last: list[Any] = []
        self._launches = 0
        self._milestone: Any = None

    def limits(self) -> Limits:
        limits = Limits(self._device.local_mem_size, self._device.max_parameter_size)
        # A CPU's core is no measure of a multiprocessor.
        is_gpu = self._device.type & cl.device_type.GPU
        return limits._replace(multiprocessors=self._device.max_compute_units) if is_gpu else limits

    def side(self, number: int) -> "OpenCLQueue":
        return OpenCLQueue(None, self.context, number)

    def follow(self, other: "OpenCLQueue") -> None:
        other.flush()
        self._last += other._last

    def _enqueue(self, command: Callable[..., Any], *operands: Any, **options: Any) -> Any:
        with _memory_errors():
            event = command(self._queue, *operands, wait_for=self._last, **options)
        self._last = [event]
        return event

    def allocate(self, nbytes: int) -> Region:
        size = (nbytes // _PADDING + 1) * _PADDING
        if size > (most := self._device.max_mem_alloc_size):
            raise MemoryError(f"{self._device.name} cannot hold an array of {nbytes:,} bytes: its limit is {most:,}")
        with _memory_errors():
            return Region(cl.Buffer(self.context, cl.mem_flags.READ_WRITE, size), 0)

    def adopt(self, array: Resident) -> Region:
        original = array.original
        if original.context != self.context:
            raise TargetUnavailable("the PyOpenCL arrays of one call must belong to one context")
        original.finish()
        if original.queue is not None:
            original.queue.finish()
        return Region(original.base_data, original.offset)

    def upload(self, region: Region, source: Bytes) -> None:
        memory, offset = _place(region, source.size, "dst_offset")
        self._enqueue(cl.enqueue_copy, memory, source, **offset)
        # A blocking write may return once it has read the host's side.
        self.wait()

    def download(self, region: Region, destination: Bytes) -> None:
        memory, offset = _place(region, destination.size, "src_offset")
        self._enqueue(cl.enqueue_copy, destination, memory, **offset)
        self._last = []

    def clear(self, region: Region, nbytes: int) -> None:
        self._enqueue(cl.enqueue_fill_buffer, region.memory, np.uint8(0), region.start, nbytes)

    def load(self, source: Source, threads: int) -> Any:
        return cl.Kernel(self.program(source.text, threads), source.name), threads, isinstance(source, SourceWithTable)

    def program(self, text: str, threads: int) -> Any:
        device = self._device
        if lacking := self._lacks(text, threads):
            raise TargetUnavailable(f"{device.name} lacks {lacking}; PYOPENCL_CTX chooses another OpenCL device")
        # Intel's run-times refuse a binary that was built for another setting of this.
        instructions = os.environ.get("CL_CONFIG_CPU_TARGET_ARCH", "")
        toolchain = device.platform.version, device.name, device.version, device.driver_version, instructions
        binary = cached((text, *self._options, *toolchain), lambda: bytes(self._build(text).binaries[0]))
        return cl.Program(self.context, [device], [binary]).build(self._options, [device])

    @property
    def _options(self) -> list[str]:
        """A device may fail a build that asks for rounding which it lacks."""
        rounds = self._float32 & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT
        return ["-w", "-cl-fp32-correctly-rounded-divide-sqrt"] if rounds else ["-w"]

    @property
    def _float32(self) -> int:
        """What the device's float32 arithmetic can do."""
        return int(self._device.single_fp_config)

    def _lacks(self, text: str, threads: int) -> str | None:
        device = self._device
        if OPENCL_C.enables[Type.F64] in text and not device.double_fp_config:
            return "float64, which this program uses"
        if "atom_" in text and "cl_khr_int64_base_atomics" not in device.extensions:
            return "64-bit atomics, which this program uses"
        exact = cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT | cl.device_fp_config.DENORM
        if "typedef float" in text and self._float32 & exact != exact:
            return "IEEE 754 float32 arithmetic, which this program's results depend on"
        return f"work-groups of {threads}" if threads > device.max_work_group_size else None

    def _build(self, text: str) -> Any:
        try:
            with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
                return cl.Program(self.context, text).build(self._options, [self._device], cache_dir=False)
        except cl.RuntimeError as error:
            raise BuildFailure(str(error)) from None

    def check(self, text: str) -> None:
        self._build(text)

    def words(self, values: Sequence[Region | int]) -> None:
        return None

    def prepare(self, kernel: Any, blocks: int, types: Sequence[Type], values: Sequence[Region | int]) -> Any:
        function, threads, takes_table = kernel
        arguments: list[Any] = []
        for type, value in zip(types, values):
            if isinstance(value, Region):
                arguments += value.memory, struct.pack("q", value.start)
            else:
                arguments.append(struct.pack(integer_code(type), value))
        if takes_table:
            words = b"".join(word.ljust(WORD, b"\0") for word in arguments if isinstance(word, bytes))
            table = cl.Buffer(self.context, cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR, hostbuf=words)
            arguments = [*(value.memory for value in values if isinstance(value, Region)), table]
        return function, arguments, (blocks * threads,), (threads,)

    def expect_repeat(self) -> None:
        pass

    def launch_timed(self, prepared: Any) -> tuple[int, Moment, Moment]:
        now, event = time.perf_counter_ns(), self.launch(prepared)
        times, lane = event.profile, hash((threading.get_ident(), self._side))
        return lane, lambda: now + times.start - times.queued, lambda: now + times.end - times.queued

    def launch(self, prepared: Any) -> Any:
        function, arguments, everyone, group = prepared
        with _arguments_lock:
            for position, argument in enumerate(arguments):
                function.set_arg(position, argument)
            event = self._enqueue(cl.enqueue_nd_range_kernel, function, everyone, group)
        self._launches += 1
        if self._launches % tuning.LAUNCHES_AHEAD == 0:
            earlier, self._milestone = self._milestone, event
            if earlier is not None:
                earlier.wait()
        return event

    def flush(self) -> None:
        self._queue.flush()

    def wait(self) -> None:
        if self._last:
            with _memory_errors():
                cl.wait_for_events(self._last)
            self._last = []

    def array(self, region: Region, view: View) -> Any:
        place = {"data": region.memory, "offset": region.start + view.offset} if view.nbytes else {}
        return pyopencl.array.Array(self._users_queue, view.shape, view.dtype, strides=view.strides, **place)

    def call(self, routine: Callable[..., Sequence[Any]], operands: Sequence[Any]) -> Sequence[Any] | None:
        return None

"""Loads an image, and launches its kernels."""

import struct
import threading
import warnings
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import pyopencl as cl

from offload.errors import TargetUnavailable
from offload.ir.types import Type
from offload.memory.buffers import Region
from offload.targets.cfamily.printer import Source
from offload.targets.fpga import devices
from offload.targets.fpga.intel import Part
from offload.targets.fpga.nodes import Unit
from offload.targets.gpu.driver import integer_code
from offload.targets.opencl.runtime import OpenCLQueue

_ONE_WORK_ITEM = (1,), (1,)
# An image has one of each channel, so it serves one launch at a time.
_channels_lock = threading.Lock()
_opening_lock = threading.Lock()


@cache
def _context(device: Any) -> Any:
    return cl.Context([device])


@cache
def _stage_queue(context: Any, position: int) -> Any:
    """Stages that shared a queue would wait for each other for ever."""
    return cl.CommandQueue(context)


@lru_cache(maxsize=16)
def _built_image(context: Any, paths: tuple[str, ...], mark: str) -> Any:
    for path in paths:
        try:
            program = cl.Program(context, context.devices, [Path(path).read_bytes()]).build()
        except (OSError, cl.Error) as error:
            raise TargetUnavailable(f"{context.devices[0].name} cannot load the image {path}: {error}") from None
        if mark in program.kernel_names.split(";"):
            return program
    raise TargetUnavailable(
        f"no image in {devices.IMAGE_VARIABLE} holds this call's kernels ({mark}): the code, a global or the "
        "arguments' types differ from those it was built for; run `python -m offload.emit` and build it again"
    )


class FPGAQueue(OpenCLQueue):
    def __init__(self) -> None:
        with _opening_lock:
            self._runner = devices.runner()
            super().__init__(None, _context(self._runner.device))

    def load(self, source: Source, threads: int) -> Any:
        assert isinstance(source, Part)
        paths = tuple(devices.images())
        # The emulator has something to say about every build.
        with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
            program = _built_image(self.context, paths, source.mark) if paths else self.program(source.text, threads)
        return [(cl.Kernel(program, unit.name), unit) for unit in source.launch.units]

    def _lacks(self, text: str, threads: int) -> str | None:
        return None if self._runner.kind == "emulator" else super()._lacks(text, threads)

    @property
    def _float32(self) -> int:
        # The emulator rounds float32 division and roots correctly, though it does not advertise that.
        unlisted = cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT if self._runner.kind == "emulator" else 0
        return super()._float32 | int(unlisted)

    def prepare(self, kernel: Any, blocks: int, types: Sequence[Type], values: Sequence[Region | int]) -> Any:
        return [(function, _arguments(unit, values), *_ONE_WORK_ITEM) for function, unit in kernel]

    def launch(self, prepared: Any) -> Any:
        *earlier, last = prepared
        if not earlier:
            return super().launch(last)
        self.wait()
        with _channels_lock:
            queues = [_stage_queue(self.context, position) for position in range(len(earlier))]
            for queue, (function, arguments, *sizes) in zip(queues, earlier):
                for position, argument in enumerate(arguments):
                    function.set_arg(position, argument)
                cl.enqueue_nd_range_kernel(queue, function, *sizes)
                queue.flush()
            event = super().launch(last)
            self.wait()
            for queue in queues:
                queue.finish()
        return event


def _arguments(unit: Unit, values: Sequence[Region | int]) -> list[Any]:
    arguments: list[Any] = []
    for port in unit.ports:
        value = values[port.position]
        if isinstance(value, Region):
            assert port.shifted or not value.start
            arguments += [value.memory, struct.pack("q", value.start)][: 1 + port.shifted]
        else:
            arguments.append(struct.pack(integer_code(port.var.type), value))
    return arguments

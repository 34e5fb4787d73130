"""What the shared pipeline asks of the CUDA and OpenCL run-times."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, cast

from offload.errors import TargetUnavailable
from offload.ir.types import Type
from offload.memory.buffers import Memory, Region, View
from offload.memory.resident import Resident
from offload.memory.watching import Moment
from offload.targets import load
from offload.targets.base import Target
from offload.targets.gpu import tuning

if TYPE_CHECKING:
    from offload.targets.cfamily.dialect import Dialect
    from offload.targets.cfamily.printer import Source
    from offload.targets.gpu.nodes import Machine


class BuildFailure(Exception):
    """The device's compiler rejected a source. The message is its log."""


class Limits(NamedTuple):
    """What a device gives one kernel."""

    shared_bytes: int
    parameter_bytes: int
    multiprocessors: int = tuning.MULTIPROCESSORS
    fast_doubles: bool = False


class Queue(Memory, Protocol):
    """Work on a device, in order. Only one thread uses it."""

    # Kernels that one queue has loaded serve all queues with an equal context.
    context: Hashable
    dialect: Dialect
    runs_libraries: bool

    def limits(self) -> Limits: ...

    def load(self, source: Source, threads: int) -> Any:
        """Compile a kernel, or take it from the disk cache."""

    def check(self, text: str) -> None:
        """Compile a source, only to see whether that raises `BuildFailure`."""

    def words(self, values: Sequence[Region | int]) -> tuple[int, ...] | None:
        """With each region as its address. None if a prepared launch holds on to memory, and not to addresses."""

    def prepare(self, kernel: Any, blocks: int, types: Sequence[Type], values: Sequence[Region | int]) -> Any:
        """A launch that can be made many times. Floats are given as their bits, in unsigned integers."""

    def launch(self, prepared: Any) -> None:
        """It may be held back until `flush`, or any copy. The host never gets far ahead of the device."""

    def expect_repeat(self) -> None:
        """The launches until the next `wait` have been made before, so they are worth sending as one."""

    def launch_timed(self, prepared: Any) -> tuple[int, Moment, Moment]:
        """Launch without waiting. Gives a number for the underlying stream, and the kernel's start and end."""

    def flush(self) -> None:
        """Have the device start on all launches so far."""

    def wait(self) -> None: ...

    def side(self, number: int) -> Queue:
        """Another queue on the same device, whose work may overlap this one's. It runs the same prepared launches."""

    def follow(self, other: Any) -> None:
        """Put this queue's work from now on after the other's so far, which starts. The host does not wait."""

    def clear(self, region: Region, nbytes: int) -> None: ...

    def array(self, region: Region, view: View) -> Any:
        """An array of the device's own library on this memory."""

    def call(self, routine: Callable[..., Sequence[Any]], operands: Sequence[Any]) -> Sequence[Any] | None:
        """Run NumPy code on such arrays, if the library can. Array results are dense, and their own."""


class DeviceTarget(Target, Protocol):
    """The module of a target that this pipeline serves."""

    MACHINE: Machine

    def open_queue(self, near: Resident | None) -> Queue:
        """A queue on the device that holds `near`, or else on the usual one."""

    def background(self, arrays: Sequence[Resident]) -> AbstractContextManager[None]:
        """For another thread to enter. Its calls then follow this thread's work so far, and may overlap the rest.

        That includes the work of the libraries that own `arrays`.
        """


@cache
def _module(target: str) -> DeviceTarget:
    return cast(DeviceTarget, load(target))


def machine(target: str) -> Machine:
    return _module(target).MACHINE


def present_machine(target: str) -> Machine:
    """With the size of the device that is here, if there is one."""
    usual = machine(target)
    if not usual.threaded or _module(target).missing():
        return usual
    limits = open_queue(target).limits()
    return replace(usual, multiprocessors=limits.multiprocessors, fast_doubles=limits.fast_doubles)


def open_queue(target: str, near: Resident | None = None) -> Queue:
    module = _module(target)
    if reason := module.missing():
        raise TargetUnavailable(reason)
    return module.open_queue(near)


def integer_code(type: Type) -> str:
    """The `struct` code for a kernel's scalar parameter."""
    code = {1: "b", 2: "h", 4: "i", 8: "q"}[type.size]
    return code if type.is_signed else code.upper()

"""Finds what runs the kernels: a board with its image, else Intel's emulator, else any OpenCL device."""

import ctypes
import os
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from typing import Any, Literal

import pyopencl as cl

from offload.errors import TargetUnavailable
from offload.targets.cpu import toolchain
from offload.targets.gpu import forking
from offload.targets.opencl.runtime import usual_device

IMAGE_VARIABLE = "OFFLOAD_FPGA_IMAGE"
# The emulator crawls when a channel fills, so unless this says otherwise its channels have no limit.
DEPTH_VARIABLE = "CL_CONFIG_CHANNEL_DEPTH_EMULATION_MODE"


@dataclass(frozen=True)
class Runner:
    kind: Literal["board", "emulator", "opencl"]
    device: Any

    def __str__(self) -> str:
        return f"{self.kind}: {self.device.name}"


def images() -> list[str]:
    return [path for path in os.environ.get(IMAGE_VARIABLE, "").split(os.pathsep) if path]


@cache
def emulator_library() -> str | None:
    try:
        files = metadata.files("intel-opencl-rt") or []
    except metadata.PackageNotFoundError:
        return None
    return next((str(file.locate()) for file in files if file.name == "libintelocl_emu.so"), None)


def _registered(emulated: bool) -> Any:
    """A device on one of Intel's FPGA platforms that the OpenCL loader knows of."""
    try:
        platforms = [p for p in cl.get_platforms() if "FPGA" in p.name and ("Emulation" in p.name) == emulated]
        return next((device for platform in platforms for device in platform.get_devices()), None)
    except cl.Error:
        return None


@cache
def _emulator() -> Any:
    """It is asked for its platform directly, so the OpenCL loader, and with it the `opencl` target, never sees it."""
    library = emulator_library()
    if library is None:
        return _registered(emulated=True)
    os.environ.setdefault(DEPTH_VARIABLE, "ignore-depth")
    if "avx2" in toolchain.processor()[1]:
        # Left to itself, it misjudges processors newer than it is, and its compiler then aborts the process.
        os.environ.setdefault("CL_CONFIG_CPU_TARGET_ARCH", "core-avx2")
    look_up = ctypes.CDLL(library).clGetExtensionFunctionAddress
    look_up.restype = ctypes.c_void_p
    prototype = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_uint, ctypes.c_void_p, ctypes.c_void_p)
    platform = ctypes.c_void_p()
    if status := prototype(look_up(b"clIcdGetPlatformIDsKHR"))(1, ctypes.byref(platform), None):
        raise TargetUnavailable(f"Intel's FPGA emulator ({library}) does not start here: OpenCL error {status}")
    return cl.Platform.from_int_ptr(platform.value).get_devices()[0]


def runner() -> Runner:
    """With images but no board, they are taken to be built for the emulator."""
    forking.note_started("the FPGA driver")
    if images() and (board := _registered(emulated=False)):
        return Runner("board", board)
    if emulator := _emulator():
        return Runner("emulator", emulator)
    if images():
        raise TargetUnavailable(f"{IMAGE_VARIABLE} is set, but OpenCL finds neither an FPGA board nor the emulator")
    return Runner("opencl", usual_device())

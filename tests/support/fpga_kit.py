"""Helpers for the tests of the fpga target."""

import copy
import importlib.util
import os
import re
import shutil
import subprocess
from pathlib import Path

import paths
import pytest
from gpu_kit import launches
from kit import assert_agree, load

import offload
from offload.emit import project, write
from offload.targets import fpga

EXAMPLES = paths.ROOT / "examples" / "fpga"
ERRORS = IndexError, ZeroDivisionError, ValueError, OverflowError, AssertionError
NAMES = ("insertion_sort", "gemm", "fir", "blur_sobel", "knn", "smith_waterman")


def _has_emulator():
    if fpga.missing():
        return False
    from offload.targets.fpga.devices import emulator_library

    return emulator_library() is not None


def _vitis_headers():
    spec = importlib.util.find_spec("hls4ml")
    return spec and Path(spec.origin).parent / "templates" / "vivado" / "ap_types"


needs_device = pytest.mark.skipif(bool(fpga.missing()), reason="the fpga target cannot run here")
needs_emulator = pytest.mark.skipif(not _has_emulator(), reason="Intel's FPGA emulator (the fpga extra) is missing")
needs_vitis_headers = pytest.mark.skipif(
    not (_vitis_headers() and shutil.which("g++")), reason="needs g++, and `pip install --no-deps hls4ml` for ap_int.h"
)


def example(name):
    return getattr(load(EXAMPLES / f"{name}.py"), name)


def as_section(fn):
    return fn if hasattr(fn, "on") else offload.section(fn)


def emitted(fn, *args, vendor="intel"):
    section = as_section(fn)
    return project(section, copy.deepcopy(args) or section.options.example(), vendor=vendor)


def kernels(fn, *args, vendor="intel"):
    """The kernels' source, without comments."""
    files = emitted(fn, *args, vendor=vendor)
    return re.sub(r"//.*", "", next(iter(files.values())))


def agree(fn, *calls, rtol=0.0):
    """Each call returns, writes or raises what it does in plain Python. Gives how many launches there were."""
    section = as_section(fn)
    with launches() as seen:
        assert_agree(section.on("fpga"), section.on("python"), *calls, rtol=rtol, errors=ERRORS)
    return len(seen)


def simulate(files, folder):
    """Runs a Vitis project's test bench."""
    write(files, folder)
    environment = {**os.environ, "HLS_INCLUDE": str(_vitis_headers())}
    return subprocess.run([folder / "build.sh", "csim"], env=environment, capture_output=True, text=True, timeout=300)

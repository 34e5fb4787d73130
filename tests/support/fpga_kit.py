"""Helpers for the tests of the fpga target."""

import copy
import importlib.util
import os
import re
import shutil
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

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


def emitted(fn, *args, vendor="intel", counted=False):
    """Counting the sample call's statements takes a compilation for the CPU, which most tests can do without."""
    section = as_section(fn)
    with nullcontext() if counted else mock.patch.object(sys.modules[project.__module__], "sample", return_value=None):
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


@dataclass
class Simulation:
    """What one design did in C simulation. `moved` counts global bytes, and `strayed` those outside every buffer."""

    log: str

    def __getattr__(self, name):
        return int(re.search(rf"{name}: (\d+)", self.log)[1])

    @property
    def passed(self):
        return "\nPASS\n" in self.log and not self.strayed


def simulate_all(projects, folder):
    """Builds Vitis projects, given by name, as one program, which spares parsing the headers for each."""
    parts = ['#include <assert.h>\n#include <ap_int.h>\n#include <hls_stream.h>\n#include "traffic.h"']
    for name, files in projects.items():
        write(files, folder / name)
        text = f"{next(iter(files.values()))}\nnamespace host {{\n{files['program.h']}}}"
        text = re.sub(r'#include.*|#pragma once|extern "C"', "", text)
        parts.append(f"namespace design_{name} {{\n{text}}}")
    calls = "".join(f'traffic::run("{name}", design_{name}::host::check);' for name in projects)
    (folder / "all.cpp").write_text("\n".join([*parts, f"int main() {{ {calls} }}"]))
    watching = "-fsanitize=thread,bounds -fsanitize-undefined-trap-on-error --param tsan-instrument-func-entry-exit=0"
    headers = f"-isystem{_vitis_headers()}", f"-I{Path(__file__).parent}", f"-I{next(iter(projects))}"
    for command in ([*f"-std=c++14 -w -ffp-contract=off {watching}".split(), *headers, "-c", "all.cpp"], ["all.o"]):
        subprocess.run(["g++", *command, "-pthread"], cwd=folder, check=True)
    output = subprocess.run("./a.out", cwd=folder, capture_output=True, text=True).stdout
    return dict(zip(projects, map(Simulation, re.split(r"^design ", output, flags=re.MULTILINE)[1:])))

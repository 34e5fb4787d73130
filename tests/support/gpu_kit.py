"""Helpers for the tests of the cuda and opencl targets."""

from contextlib import ExitStack, contextmanager
from unittest import mock

import pytest
from kit import assert_agree

import offload
from offload.ir.report import Report
from offload.targets import load
from offload.targets.gpu import pipeline
from offload.targets.gpu.driver import open_queue
from offload.targets.gpu.frame import Frame
from offload.targets.gpu.survey import accesses

on_devices = pytest.mark.parametrize(
    "target",
    [
        pytest.param(name, marks=pytest.mark.skipif(bool(load(name).missing()), reason=f"no {name} device"))
        for name in ("opencl", "cuda")
    ],
)


def compile_without_gpu(program, promises=None):
    """Build each CUDA kernel of a program that has been through the common passes. Gives their sources."""
    nvrtc = pytest.importorskip("offload.targets.cuda.nvrtc")
    files = pipeline.generate(program, Report(), "cuda").sources(promises)
    sources = {name: text for name, text in files.items() if name.endswith(".cu")}
    # Nothing runs these binaries, and without its optimisations NVRTC takes half the time.
    quick = ["--Ofast-compile=max"] if nvrtc.nvrtc.nvrtcVersion()[1:] >= (12, 9) else []
    with mock.patch.object(nvrtc, "_OPTIONS", (*nvrtc._OPTIONS, *quick)):
        for text in sources.values():
            assert nvrtc.compile_cuda(text).startswith(b"\x7fELF")
    return sources


def agree(target, fn, *calls, rtol=0.0):
    """Each call, a tuple of arguments, returns and writes what it does in plain Python."""
    assert_agree(offload.section(fn).on(target), fn, *calls, rtol=rtol)


@contextmanager
def launches():
    """Collects the code of each kernel that is launched."""
    seen, launch = [], Frame.launch

    def record(frame, code, operands):
        seen.append(code)
        launch(frame, code, operands)

    with mock.patch.object(Frame, "launch", record):
        yield seen


@contextmanager
def launched_arrays():
    """Collects, by its end, the names of the arrays that launched kernels touch."""
    names = set()
    with launches() as seen:
        yield names
    names.update(access.array.name for code in seen for access in accesses(code.body))


@contextmanager
def transfers(target, smallest=1000):
    """Collects the direction and size of each copy. The smallest are of error records and scalars."""
    moved, kind = [], type(open_queue(target))

    def recording(name, move):
        def record(queue, region, host):
            moved.extend([(name, host.nbytes)] * (host.nbytes >= smallest))
            move(queue, region, host)

        return record

    with ExitStack() as stack:
        for name in ("upload", "download"):
            stack.enter_context(mock.patch.object(kind, name, recording(name, getattr(kind, name))))
        yield moved

"""Hand-built programs for the tests of the cpu target."""

from contextlib import contextmanager
from unittest import mock

import numpy as np

from offload.ir import nodes as ir
from offload.ir import ops
from offload.ir.expr import Var
from offload.ir.report import Report
from offload.ir.types import MAX_LENGTH, Type
from offload.targets.cpu import machine, native, tuning
from offload.targets.cpu.emit.program import emit
from offload.targets.cpu.executable import CpuCode
from offload.targets.cpu.schedule import schedule

# LLVM lowers vectors of any width, so this processor runs the code for others.
MACHINES = {name: getattr(machine, name) for name in ("SSE", "AVX2", "AVX512")} | {"host": machine.host_machine()}


def length(name="n"):
    return Var(name, Type.I64, 0, MAX_LENGTH)


def array(name, dtype, *shape):
    return ir.Array.fresh(name, np.dtype(dtype), shape)


def parallel(index, stop, *body, **fields):
    return ir.For(index, ops.ZERO, stop, body, order=ir.Order.INDEPENDENT, **fields)


def build(program, on="host", force_lanes=False, report=None):
    with mock.patch.object(tuning, "LANES_GAIN", np.inf if force_lanes else tuning.LANES_GAIN):
        scheduled = schedule(program, MACHINES[on], report or Report())
    return CpuCode(program.scalars, program.arrays, emit(scheduled, MACHINES[on])).link()


@contextmanager
def threads(count):
    """Even more than there are cores."""
    pool = native.pool()
    before, pool.threads = pool.threads, count
    try:
        yield
    finally:
        pool.threads = before

"""Random loops whose lanes part ways, against the same loops run in order."""

import os
from dataclasses import replace

import numpy as np
import pytest
from cpu_kit import MACHINES, array, build, length, parallel
from random_lanes import TABLE, Generator

from offload.errors import NOWHERE
from offload.ir import nodes as ir
from offload.ir import ops
from offload.ir.expr import Var
from offload.ir.report import Report
from offload.ir.types import Type

PROGRAMS = int(os.environ.get("OFFLOAD_FUZZ_LANES", 24))


def results(executable, n):
    rng = np.random.default_rng(n)
    arrays = [np.zeros(n, "i4"), np.zeros(n, "i2"), np.zeros((n, 2), "i4")]
    arrays += [rng.integers(0, 256, 5 * n + TABLE).astype(dtype) for dtype in ("i4", "u1")] + [np.zeros(TABLE, "i4")]
    return executable([n % 7], arrays), [a.tolist() for a in arrays]


@pytest.mark.parametrize("seed", range(PROGRAMS))
def test_lanes_give_what_one_lane_gives(seed):
    program, report = Generator(seed).program(), Report()
    in_order = build(replace(program, body=(replace(program.body[0], order=ir.Order.SEQUENTIAL), program.body[1])))
    in_lanes = build(program, list(MACHINES)[seed % len(MACHINES)], force_lanes=True, report=report)
    assert "runs in SIMD lanes" in [remark.text for remark in report.remarks]
    for n in (0, 1, 37, 64, 5003):
        assert results(in_lanes, n) == results(in_order, n)


@pytest.mark.parametrize("machine", MACHINES)
def test_a_check_reports_an_active_lane(machine):
    n, i, v = length(), length("i"), Var("v", Type.F64)
    source, fault = array("a", "f8", n), ir.Fault(ValueError, "{} at {}", NOWHERE)
    check = ir.If(ops.eq(ops.mod(i, 2), 1), (ir.Check(ops.lt(0.0, v), fault, (v, i)),))
    program = ir.Program("p", (), (source,), (parallel(i, n, ir.Load(v, source, (i,)), check), ir.Return()))
    run, values = build(program, machine, force_lanes=True), np.tile([-1.0, 1.0], 21)
    run([], [values])
    for place in (3, 41):
        with pytest.raises(ValueError, match=f"-2.0 at {place}"):
            run([], [np.where(np.arange(42) == place, -2.0, values)])

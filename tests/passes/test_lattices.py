"""Checkerboards, streaming steps and sums over a grid run in parallel, and keep Python's result."""

import numpy as np
import pytest
from compiling import lower_call, optimise

from offload import parallel_loop, section
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.report import Report
from offload.testing import compare


def strided(s, colour):
    n, m = s.shape
    for i in parallel_loop(n):
        for j in range((i + colour) % 2, m, 2):
            s[i, j] = (s[(i + 1) % n, j] + 2 * s[i - 1, j] + 3 * s[i, (j + 1) % m] + 5 * s[i, j - 1]) % 101


def counted(s, colour):
    n, m = s.shape
    flips = 0
    for i, j in parallel_loop((n, m)):
        up = i - 1 if i > 0 else n - 1
        if (i + j) & 1 == colour and s[up, j] + s[(i + 1) % n, j] > s[i, (j + 1) % m] + s[i, (j - 1) % m]:
            s[i, j] = -s[i, j]
            flips += 1
    return flips


@pytest.mark.filterwarnings("error::offload.PerformanceWarning")
@pytest.mark.parametrize("sweep", [section(strided), section(counted)], ids=lambda sweep: sweep.__name__)
def test_periodic_checkerboards_of_any_parity(sweep, offload_target):
    rng = np.random.default_rng(0)
    for shape in [(0, 3), (1, 1), (2, 2), (3, 2), (5, 7), (40, 70), (41, 71)]:
        for colour in (0, 1):
            compare(sweep, rng.integers(-99, 99, shape), colour, targets=[offload_target])


@section
def residual(u, sums):
    total = 0.0
    for i in parallel_loop(len(u)):
        own = 0.0
        for j in range(u.shape[1]):
            total += u[i, j] ** 2
        for j in range(u.shape[1]):
            own += u[i, j]
        sums[i] = own
    return total


def test_only_the_parallel_loops_own_sum_is_regrouped():
    u, sums = np.random.default_rng(0).standard_normal((9, 300)), np.zeros(9)
    told = residual.explain(u, sums).verbose
    assert "`j` is parallel (sum of `total`)" in " ".join(told.split()) and "sum `own`" in " ".join(told.split())
    assert residual(u, sums) == pytest.approx((u**2).sum(), rel=1e-14)
    np.testing.assert_array_equal(sums, np.cumsum(u, axis=1)[:, -1])


STEPS = np.array([(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1), (7, -9)])


@section
def stream(f, g, steps):
    count, ny, nx = f.shape
    for y in parallel_loop(ny):
        for x in range(nx):
            for q in range(count):
                g[q, (y + steps[q, 1]) % ny, (x - steps[q, 0]) % nx] = f[q, y, x] + f[q, y, min(x + q, nx - 1)]


@pytest.mark.filterwarnings("error::offload.PerformanceWarning")
@pytest.mark.parametrize("dtype", [np.int64, np.int32])
def test_streaming_by_a_table_of_shifts_needs_no_inspection(dtype, offload_target):
    f = np.random.default_rng(0).random((6, 5, 37))
    assert "pass over the indices" not in stream.explain(f, f.copy(), STEPS.astype(dtype)).verbose
    for part in (f, f[:, :1, :3].copy()):
        compare(stream, part, np.zeros_like(part), STEPS.astype(dtype), targets=[offload_target])


def test_a_shift_that_overflows_is_an_error():
    f = np.ones((1, 5, 3))
    with pytest.raises(OverflowError, match="subscript overflows"):
        stream(f, f.copy(), np.array([[0, 2**63 - 2]]))


@pytest.mark.filterwarnings("ignore::offload.PerformanceWarning")
def test_shifts_that_the_other_subscripts_do_not_fix_keep_their_order():
    @section
    def smear(out, shifts, n):
        for i in parallel_loop(n):
            for q in range(len(shifts)):
                out[q // 2, (i + shifts[q]) % out.shape[1]] = i + q

    @section
    def lap(out, shifts, n):
        for i in parallel_loop(n):
            for q in range(len(shifts)):
                out[q, (i + shifts[q]) % out.shape[1]] = i

    for function in (smear, lap):
        compare(function, np.zeros((4, 3000)), np.array([0, 5, -70, 1]), 50_000, targets=["cpu"])


@section
def permute(a, b, order, steps):
    for _ in range(steps):
        for i in parallel_loop(len(a)):
            b[order[i]] = a[i] + i
        a, b = b, a


@section
def permute_and_fold(a, b, order, steps):
    for _ in range(steps):
        for i in parallel_loop(len(a)):
            b[order[i]] = a[i] + i
        order[:] = order // 2


@pytest.mark.filterwarnings("ignore::offload.PerformanceWarning")
@pytest.mark.parametrize(("function", "once"), [(permute, True), (permute_and_fold, False)])
def test_indices_are_inspected_once_unless_steps_change_them(function, once):
    rng = np.random.default_rng(0)
    arguments = rng.random(60_000), rng.random(60_000), rng.permutation(60_000), 3
    program = optimise(lower_call(function, *arguments), Report())
    steps = next(s for s in walk.statements(program.body) if isinstance(s, ir.For) and s.index.name == "_")
    assert any(isinstance(stmt, ir.Alloc) and "owner" in stmt.array.name for stmt in walk.statements([steps])) != once
    compare(function, *arguments, targets=["cpu"])

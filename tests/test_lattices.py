"""Checkerboard updates in place, and sums over a grid: they run in parallel, and keep Python's result."""

import numpy as np
import pytest

from offload import parallel_loop, section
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
    told = str(residual.explain(u, sums))
    assert "`j` is parallel (sum of `total`)" in " ".join(told.split()) and "sum `own`" in " ".join(told.split())
    assert residual(u, sums) == pytest.approx((u**2).sum(), rel=1e-14)
    np.testing.assert_array_equal(sums, np.cumsum(u, axis=1)[:, -1])

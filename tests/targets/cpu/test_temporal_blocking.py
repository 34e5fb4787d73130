"""Several time steps on each row at once, on grids small enough to check against plain Python."""

import math

import numpy as np
import pytest
from compiling import lower_call, optimise
from cpu_kit import threads

from offload import parallel_loop, section
from offload.ir.report import Report
from offload.targets import cpu
from offload.targets.cpu import tuning


def swapped(a, b, steps):
    scale = 1.0
    for t in range(2, steps):
        for i in parallel_loop(1, len(a) - 2):
            for j in range(1, a.shape[1] - 1):
                b[i, j] = 0.3 * (a[i - 1, j] + a[i + 2, j - 1] + a[i, j + 1]) + scale * t
        a, b, scale = b, a, scale / 2
    return a, scale


def own_grids(start, other, steps):
    return swapped(start.copy(), start + other, steps)


def two_sweeps(a, b, steps):
    for _ in range(steps):
        b[1:-1, 1:] = 0.5 * (a[2:, 1:] + a[:-2, :-1])
        a[1:-1, 1:] = 0.5 * (b[2:, 1:] - b[:-2, :-1])


def with_borders(a, b, steps):
    for t in range(steps):
        a[1:-1, 1:] = 0.4 * (a[2:, 1:] + a[:-2, :-1]) + b[1:-1, 1:]
        a[0, :] = a[1, :]
        a[:, 0] = t
        a[-1, :] = a[-2, :]
        a[len(a) // 2, 1] += 1


def with_a_source(a, b, steps):
    for t in range(steps):
        b[1:-1] = 0.5 * (a[2:] + a[:-2])
        for i in parallel_loop(1, len(a) - 1):
            for j in range(a.shape[1]):
                a[i, j] = math.sqrt(b[i, j] + b[i - 1, j])
        a[len(a) // 2, 1] += math.sqrt(30 - t)


def periodic(a, b, steps):
    for _ in range(steps):
        b[1:-1] = 0.5 * (a[2:] + a[:-2])
        a[1:-1] = b[1:-1]
        a[0] = a[-2]


def transposed(a, b, steps):
    for _ in range(steps):
        b[1:] = 0.5 * (a[1:] + a[:-1])
        a[:5, :5] = b[:5, :5].T


def string(a, b, steps):
    heard = np.zeros(steps)
    for t in range(steps):
        b[1:-1] += 0.2 * (a[:-2] - 2 * a[1:-1] + a[2:])
        b[len(b) // 2] += t / 9
        a[1:] += b[1:]
        heard[t] = a[len(a) // 3]
    return heard


def swapped_with_ends(a, b, steps):
    for t in range(steps):
        b[2:-2] = 0.3 * (a[4:] + a[1:-3])
        b[:2] = t
        b[-2:] = 0
        a, b = b, a
    return a


def new_arrays(a, b, steps):
    for _ in range(steps):
        new = np.zeros_like(a)
        new[1:-1] = a[2:] + a[:-2] - b[1:-1]
        a, b = new, a
    return a, b


def keeps_one(a, b, steps):
    for t in range(steps):
        new = np.zeros_like(a)
        new[1:-1] = 0.5 * (a[2:] + a[:-2])
        a, b = new, new if t == 2 else b
    return a, b


@pytest.mark.parametrize(
    ("function", "row", "is_blocked"),
    [(f, (7,), True) for f in (own_grids, two_sweeps, with_borders, with_a_source)]
    + [(f, (), True) for f in (string, swapped_with_ends, new_arrays)]
    + [(periodic, (7,), False), (transposed, (7,), False), (keeps_one, (), False)],
)
def test_blocks_keep_the_result(function, row, is_blocked, monkeypatch):
    small = {"WAVE_BYTES": 12000, "FRONT_BYTES": 400, "TIME_TILE_WORK": 100, "LEAST_TIMED_WORK": 100, "SEAT_WORK": 100}
    for name, value in small.items():
        monkeypatch.setattr(tuning, name, value)
    rng, report, compiled = np.random.default_rng(0), Report(), section(function)
    cpu.generate(optimise(lower_call(function, *rng.random((2, 9, *row)), 3), report), report)
    assert any("several steps" in remark.text for remark in report.remarks) == is_blocked
    for rows, steps, count in [(5, 4, 1), (130, 0, 1), (130, 3, 1), (131, 21, 1), (407, 10, 2), (523, 19, 3)]:
        found = [rng.random((rows, *row)) for _ in range(2)]
        expected = [grid.copy() for grid in found]
        with threads(count):
            result = compiled(*found, steps)
        np.testing.assert_equal(result, function(*expected, steps))
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("far", [10**13, -(10**13), 2**63 - 9])
def test_a_sweep_far_off_the_grid_is_not_walked_to(far):
    def patched(u, v, at, width):
        for _ in range(4):
            v[1:-1] = u[2:] + u[:-2]
            for i in parallel_loop(at - width, at):
                if 0 <= i < len(u):
                    for j in range(u.shape[1]):
                        u[i, j] = 0.5 * v[i, j]

    compiled = section(patched)
    for at, width in ((far, 3), (far, -5), (9, 3)):
        found, expected = np.ones((2, 12, 600)), np.ones((2, 12, 600))
        compiled(*found, at, width)
        patched(*expected, at, width)
        np.testing.assert_array_equal(found, expected)

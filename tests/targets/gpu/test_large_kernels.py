"""The shapes that only large nests get, with their thresholds lowered, against Python."""

import math
from unittest import mock

import numpy as np
import pytest
from gpu_kit import agree, launched_arrays, launches, on_devices
from kit import assert_agree

import offload
from offload import parallel_loop
from offload.ir import walk
from offload.targets.gpu import tuning

rng = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def all_is_large():
    sizes = "SMALL_STEP TINY_STEP WORTH_STAGES ENOUGH_THREADS LARGE_NEST LONG_SIDE BEYOND_CACHE_BYTES"
    with mock.patch.multiple(tuning, **dict.fromkeys(sizes.split(), 0)):
        yield


def variables(seen):
    return {var.name for code in seen for var in walk.defined_in(code.body)}


def clamped_blur(a):
    n, m = a.shape
    out = np.empty((n, m), np.float32)
    for y, x in parallel_loop((n, m)):
        total = np.float32(0)
        for dy in range(-1, 2):
            for dx in range(-1, 2):
                total += np.float32(dy + 2) * a[min(max(y + dy, 0), n - 1), min(max(x + dx, 0), m - 1)]
        out[y, x] = total
    return out


def periodic(a):
    return np.roll(a, 1, -2) + 2 * np.roll(a, -1, -2) - np.roll(a, 2, -1) * a


def zero_padded(a):
    out = 4 * a
    out[1:] -= a[:-1]
    out[:-2] -= a[2:]
    out[:, 1:] -= a[:, :-1]
    return out


@on_devices
@pytest.mark.parametrize("fn", [clamped_blur, periodic, zero_padded])
def test_stencils_in_strips(target, fn):
    with launches() as seen:
        agree(target, fn, *((rng.integers(0, 99, shape, np.uint8),) for shape in [(37, 45), (2, 3), (1, 1), (33, 2)]))
    assert "strip" in variables(seen)


def against_its_transpose(a, b):
    return a - 2 * b.swapaxes(-1, -2)


@on_devices
def test_transposes_in_patches(target):
    with launches() as seen:
        agree(
            target,
            against_its_transpose,
            *((rng.random((2, n, m)), rng.random((2, m, n))) for n, m in [(67, 81), (128, 64)]),
        )
    assert "patch" in variables(seen)


def swapping(old, new, source, steps):
    for _ in range(steps):
        for i in parallel_loop(1, len(old) - 1):
            for j in range(1, old.shape[1] - 1):
                new[i, j] = 0.3 * (old[i - 1, j] + old[i + 1, j] + old[i, j - 1]) - old[i, j + 1] + source[i, j]
        old, new = new, old
    return old


def there_and_back(a, b, source, steps):
    for t in range(2, steps):
        b[2:, 1:-1] = 0.5 * (a[:-2, 2:] + a[2:, :-2]) + t
        a[1:-1, 1:] = b[:-2, :-1] - b[2:, 1:] + a[1:-1, 1:] * source[1:-1, 1:]


def in_slices(u, unused, source, steps):
    for _ in range(steps):
        u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]) + source[1:-1, 1:-1]


@on_devices
@pytest.mark.parametrize("fn", [swapping, there_and_back, in_slices])
def test_two_sweeps_in_one_pass(target, fn):
    compiled = offload.section(fn).on(target)

    def kernels(steps, shape=(21, 18)):
        with launches() as seen:
            assert_agree(compiled, fn, (*(rng.random(shape, np.float32) for _ in range(3)), steps))
        return len(seen)

    assert kernels(0) < min(kernels(11), kernels(12), kernels(13), kernels(12, (3, 3)))
    assert kernels(42) - kernels(22) == (20 if fn is there_and_back else 10)


@on_devices
def test_sweeps_that_write_what_they_read_by_another_name_stay_apart(target):
    a = rng.random((9, 8), np.float32)
    agree(target, swapping, (a, a + 1, a, 12))


def shortest_paths(lengths):
    d, via = lengths * 2, np.zeros(lengths.shape, np.int32)
    for k in range(len(d)):
        detour = d[:, k, None] + d[k]
        via = np.where(detour < d, via[:, k, None] + 1, via)
        d = np.minimum(d, detour)
    return d, via


def closure(edges):
    reaches = edges > 0.9
    for k in range(len(edges)):
        reaches = reaches | (reaches[:, k, None] & reaches[k])
    return reaches


def keeps_the_first(lengths):
    d = first = lengths * 2
    for k in range(len(d)):
        d = np.maximum(d, d[:, k, None] - d[k])
    return d, first


@on_devices
@pytest.mark.parametrize("fn", [shortest_paths, closure, keeps_the_first])
def test_steps_in_place(target, fn):
    spoilt = rng.standard_normal((9, 9))
    spoilt[2, 3], spoilt[5, 1] = np.nan, -0.0
    with launched_arrays() as names:
        agree(target, fn, (rng.random((19, 19)),), (spoilt,), (np.ones((0, 0)),))
    assert ("row" in names) == (fn is not keeps_the_first)


def sparse_rows(starts, stops, columns, values, x):
    y = np.empty(len(starts))
    for row in parallel_loop(len(starts)):
        total, peak = 0.5 * row, -1.0
        for k in range(starts[row], stops[row]):
            total += values[k] * x[columns[k]] * (row + 1)
            peak = max(peak, values[k])
        y[row] = total / (peak + 2)
    return y


def rows_added_to(starts, stops, columns, values, x):
    y = np.ones(len(starts))
    for row in range(len(starts)):
        for k in range(starts[row], stops[row]):
            y[row] += values[k] * x[columns[k]]
    return y


def rows_as_slices(starts, stops, columns, values, x):
    y = np.empty(len(starts))
    for row in parallel_loop(len(starts)):
        total = 0.0
        for column in columns[starts[row] : stops[row]]:
            total = 0.5 * total + x[column]
        y[row] = total
    return y


@on_devices
@pytest.mark.parametrize("fn", [sparse_rows, rows_added_to, rows_as_slices])
def test_rows_that_lie_end_to_end(target, fn):
    lengths = rng.integers(0, 19, 600)
    lengths[[7, 599]] = 1500, 0
    at = np.concatenate([[3], 3 + np.cumsum(lengths)])
    rest = rng.integers(-40, 40, at[-1]), rng.random(at[-1]), rng.random(40)
    gapped, backwards = at[1:] - (np.arange(600) == 300), np.where(np.arange(601) == 20, 1, at)
    calls = (
        (at[:-1], at[1:]),
        (at[:-1], gapped),
        (backwards[:-1], backwards[1:]),
        (at[:1] - 5, at[1:2]),
        (at[:0], at[:0]),
    )
    compiled = offload.section(fn).on(target)
    with launched_arrays() as names:
        assert_agree(compiled, fn, *((starts.copy(), stops.copy(), *rest) for starts, stops in calls))
    assert "apart" in names
    rest[0][900] = 40
    with pytest.raises(IndexError):
        compiled(at[:-1].copy(), at[1:].copy(), *rest)


def potentials(x, soft):
    out = np.empty(len(x))
    for i in parallel_loop(len(x)):
        total = 0.0
        for j in range(1, len(x)):
            if j != i:
                total += 1 / math.sqrt((x[i] - x[j]) * (x[i] - x[j]) + soft)
        out[i] = total
    return out


@on_devices
def test_long_chains_overlap(target):
    compiled = offload.section(potentials).on(target)
    with launches() as seen, mock.patch.object(tuning, "BARRIER_WAIT", 1e9):
        assert_agree(compiled, potentials, *((rng.random(n), 0.0) for n in (0, 1, 4, 5, 38)))
        with pytest.raises(ZeroDivisionError):
            compiled(np.array([*range(20), 6.0]), 0.0)
    assert "next" in variables(seen)

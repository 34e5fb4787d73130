"""A float `min` or `max` into array elements keeps the zero that Python keeps."""

import warnings

import numpy as np
import pytest
from compiling import lower_call, optimise
from gpu_kit import compile_without_gpu

from offload import PerformanceWarning, parallel_loop, section
from offload.ir.report import Report

N, BINS = 40_000, 500


def smallest(keys, values, out):
    for i in parallel_loop(len(values)):
        out[keys[i]] = min(out[keys[i]], values[i])


def largest_of_negated(keys, values, out):
    for i in parallel_loop(len(values), trusted=True):
        out[keys[i]] = max(out[keys[i]], -values[i])


def latest_smallest(keys, values, out):
    for i in parallel_loop(len(values)):
        if values[i] <= out[keys[i]]:
            out[keys[i]] = values[i]


def smallest_in_a_grid(keys, values, out):
    for i, j in parallel_loop((len(values) // 100, 100)):
        out[keys[100 * i + j]] = min(out[keys[100 * i + j]], values[100 * i + j])


def smallest_of_each_half(keys, values, out):
    half = len(values) // 2
    for i in parallel_loop(2):
        mine = np.full(BINS, 9.0)
        for j in parallel_loop(half):
            mine[keys[i * half + j]] = min(mine[keys[i * half + j]], values[i * half + j])
        out[i * BINS : (i + 1) * BINS] = mine


def smallest_after_halving(keys, values, out):
    for i in parallel_loop(len(values)):
        value = values[i]
        while value > 1:
            value /= 2
        out[keys[i]] = min(out[keys[i]], value)


def smallest_by_ufunc(keys, values, out):
    np.minimum.at(out, keys, values)


def smallest_distance(keys, values, out):
    for i in parallel_loop(len(values)):
        value = values[i]
        while value > 1:
            value /= 2
        out[keys[i]] = min(out[keys[i]], abs(value))


def warnings_of(function, target, choices, dtype=np.float64, **options):
    """Holds the bits against plain Python."""
    rng = np.random.default_rng(0)
    keys, values = rng.integers(0, BINS, N), rng.choice(choices, N).astype(dtype)
    want = rng.choice([9.0, -9.0, 0.0, -0.0], 2 * BINS).astype(dtype)
    got = want.copy()
    function(keys, values, want)
    with warnings.catch_warnings(record=True, action="always") as caught:
        section(**options)(function).on(target)(keys, values, got)
    assert got.tobytes() == want.tobytes()
    return [str(warning.message) for warning in caught if warning.category is PerformanceWarning]


each_function = pytest.mark.parametrize(
    "function",
    [smallest, largest_of_negated, latest_smallest, smallest_in_a_grid, smallest_of_each_half, smallest_after_halving],
)


@each_function
def test_nvrtc_takes_the_search_for_zeros(function):
    program = optimise(lower_call(function, np.zeros(N, int), np.zeros(N), np.zeros(2 * BINS)), Report())
    assert bool(compile_without_gpu(program)) == (function is not smallest_after_halving)


@each_function
@pytest.mark.parametrize("choices", [(0.0, -0.0, 3.0), (0.0, 3.0), (2.0, 3.0)])
def test_the_bits_are_pythons(function, choices, offload_target):
    warnings_of(function, offload_target, choices)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_only_a_negative_zero_costs_the_order(dtype):
    assert not warnings_of(smallest, "cpu", (0.0, 3.0, np.nan), dtype)
    (message,) = warnings_of(smallest, "cpu", (0.0, -0.0), dtype)
    assert "-0.0" in message and "fastmath=True" in message


def test_candidates_that_cannot_be_a_negative_zero_need_no_search(offload_target):
    assert not warnings_of(smallest_distance, offload_target, (0.0, -0.0, 3.0))


@pytest.mark.parametrize("choices", [(0.0, -0.0, 3.0), (0.0, 3.0), (2.0, 3.0)])
def test_minimum_at_keeps_numpys_zero(choices, offload_target):
    assert not warnings_of(smallest_by_ufunc, offload_target, choices)


def test_fastmath_stays_parallel():
    assert not warnings_of(smallest, "cpu", (-0.0, 3.0), fastmath=True)

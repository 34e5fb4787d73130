"""Loops of many short steps: persistent kernels on `cuda`, shared scans, and what goes to the CPU."""

import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
from gpu_kit import agree, launched_arrays, launches, on_devices, transfers
from kit import assert_agree

import offload
from offload import driver, parallel_loop
from offload.targets import load
from offload.targets.gpu import tuning

on_cuda = pytest.mark.skipif(bool(load("cuda").missing()), reason="no cuda device")
WIDE = tuning.SMALL_STEP + 237


def wave(x, steps):
    speed = np.zeros_like(x)
    for _ in range(steps):
        speed[1:-1] += 0.2 * (x[:-2] - 2.0 * x[1:-1] + x[2:])
        x[1:-1] += speed[-2:0:-1]


def rebinds(x, steps):
    before = x * 0.5
    for _ in range(steps):
        x, before = x[::-1] * 0.5 + before, x
    return x, before


def until_small(x, steps):
    count = 0
    while True:
        x = np.roll(x, 1) * 0.5
        count += 1
        if np.abs(x).max() < 0.5**steps:
            break
    return count, x


def returns_early(x, steps):
    for k in range(100):
        x[np.argmax(x)] = -1.0
        x *= 0.5
        if k + x[0] > steps:
            return k, x.min()
    return -1, 0.0


def feeds_back(x, steps):
    level = 0.0
    for k in range(steps):
        level += np.dot(x[k:], x[: len(x) - k]) / len(x) - x.mean()
        x[k] += level
        x /= 1.0 + x[k + 1]
    return level


def by_rows(x, steps):
    rows = x[: len(x) // 150 * 150].reshape(-1, 150)
    for k in range(steps):
        pivot = rows[k].copy()
        for i in parallel_loop(len(rows)):
            rows[i] -= 1e-3 * np.dot(rows[i], pivot) * pivot


def counts(x, steps):
    bins = np.zeros(16, np.int64)
    for _ in range(steps):
        for i in parallel_loop(len(x)):
            bins[int(x[i] * 16)] += 1
        x[:] = (x * 3 + bins[3] * 0.125) % 1.0
    return bins


def shrinks_by_data(x, steps):
    for k in range(steps):
        shift = 1 + int(x[k] * 9)
        x[shift:] = np.maximum(x[shift:], x[:-shift] * 0.99)


def thins_out(x, steps):
    who, fate = np.arange(len(x)), np.full(len(x), -1)
    for k in range(steps):
        x = 3.9 * x * (1.0 - x)
        gone = x > 0.97 - 0.008 * k * k
        fate[who[gone]] = k
        who, x = who[~gone], x[~gone]
        if len(who) == 0:
            break
    return fate, x


def walks_off(x, steps):
    at = np.arange(len(x)) - 3
    for _ in range(steps):
        x = x[at] * 0.5
        at[7] += len(x) // 10
    return x


STEPS = [wave, rebinds, until_small, returns_early, feeds_back, by_rows, counts, shrinks_by_data, thins_out, walks_off]


def numbers(n=WIDE):
    return np.random.default_rng(n).random(n)


def persistent(codes):
    return [code for code in codes if code.threads > 1 and any(var.name == "arrivals" for var in code.parameters)]


@pytest.mark.parametrize("fn", [rebinds, returns_early, feeds_back, counts, shrinks_by_data, thins_out])
def test_a_loop_of_steps_gets_a_persistent_kernel(fn):
    assert persistent(driver.start(offload.section(fn), (numbers(), 9), "cuda").generate().parts.codes)


@on_cuda
@pytest.mark.parametrize("fn", STEPS)
def test_persistent_kernels_give_pythons_results(fn):
    # Rounds of four steps, so that the values must cross from one launch to the next.
    with mock.patch.object(tuning, "ROUND_WORK", 4 * WIDE + 9), launches() as seen:
        calls = (numbers(), 9), (numbers(), 13), (numbers(), 0)
        assert_agree(offload.section(fn).on("cuda"), fn, *calls, rtol=1e-12, errors=IndexError)
    assert persistent(seen)


@on_cuda
@pytest.mark.parametrize("fn", [feeds_back, by_rows])
def test_float_sums_keep_the_bits_that_launches_give(fn):
    results = []
    for many in (1, 1 << 30):
        with mock.patch.object(tuning, "MANY_STEPS", many), launches() as seen:
            offload.section(fn).on("cuda")(x := numbers(), 9)
        results.append((x.tobytes(), bool(persistent(seen))))
    assert results == [(results[0][0], True), (results[0][0], False)]


@on_cuda
def test_persistent_kernels_of_several_streams_do_not_wait_for_each_other():
    cupy, compiled = pytest.importorskip("cupy"), offload.section(wave).on("cuda")

    def run(x):
        with cupy.cuda.Stream(non_blocking=True):
            compiled(x, 500)
        return x.tobytes()

    wave(want := numbers(50_000), 500)
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(run, [numbers(50_000) for _ in range(16)])) == {want.tobytes()}


@on_cuda
@pytest.mark.skipif(sys.platform == "win32", reason="needs a timer signal")
def test_ctrl_c_ends_a_persistent_loop():
    compiled = offload.section(wave).on("cuda")
    compiled(numbers(), 9)
    usual, start = signal.signal(signal.SIGALRM, signal.default_int_handler), time.monotonic()
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        with pytest.raises(KeyboardInterrupt):
            compiled(numbers(), 1 << 40)
    finally:
        signal.signal(signal.SIGALRM, usual)
    assert time.monotonic() - start < 60


def string(x, steps):
    speed = np.zeros_like(x)
    for _ in range(steps):
        speed[1:-1] += 0.2 * (x[:-2] - 2.0 * x[1:-1] + x[2:])
        x[1:-1] += speed[1:-1]


def diffuses_with_ends(x, steps):
    source = x[:steps] * 2.0
    for t in range(steps):
        x[2:-2] = 0.25 * (x[:-4] + x[1:-3] + x[3:-1] + x[4:])
        x[0] = source[t]
        x[-1] = x[-2]


def leapfrog(x, steps):
    before = x.copy()
    for _ in range(steps):
        after = np.zeros_like(x)
        after[1:-1] = 0.5 * (x[:-2] + x[2:]) + x[1:-1] - before[1:-1]
        before, x = x, after
    return x, before


def automaton(x, steps):
    cells, spare = (x > 0.5).astype(np.uint8), np.zeros(len(x), np.uint8)
    for _ in range(steps):
        for i in range(1, len(x) - 1):
            spare[i] = cells[i - 1] ^ (cells[i] | cells[i + 1])
        cells, spare = spare, cells
    return cells


@on_devices
@pytest.mark.parametrize("fn", [string, diffuses_with_ends, leapfrog, automaton])
def test_a_stencil_takes_many_steps_in_shared_memory(target, fn):
    if target == "opencl" and fn in (string, automaton):
        pytest.skip("PoCL is slow to compile these, and the other two cover the same code")
    with launched_arrays() as names:
        agree(target, fn, (numbers(1601), 300), (numbers(1030), 17), (numbers(70_001), 70), (numbers(9), 0))
    assert "window" in names


def running_total(a):
    return np.cumsum(a)


def running_least(a):
    return np.minimum.accumulate(a * 0.5)


@on_devices
@pytest.mark.parametrize("fn", [running_total, running_least])
def test_scans(target, fn):
    rng = np.random.default_rng(0)
    agree(target, fn, *((rng.integers(-99, 99, n),) for n in (0, 1, 77, 9001)))


def along_the_diagonal(a):
    total = 0.0
    for i in range(len(a)):
        total += a[i, i] * a[i, i]
    return a + total


def bounces(a, turns):
    a *= 2.0
    i = j = 0
    for k in range(turns):
        i, j = j, int(a[i, j] * 99 + k) % len(a)
    return i


@on_devices
def test_a_sequential_loop_moves_its_array_only_if_that_pays(target):
    a = numbers(1 << 18).reshape(512, 512)
    agree(target, along_the_diagonal, (a,), (a[:0, :0],), (a[:1, :1],))
    for fn, arguments, moves in ((along_the_diagonal, (), False), (bounces, (999,), False), (bounces, (99_999,), True)):
        there = offload.to_device(a, target)
        with transfers(target) as moved:
            offload.section(fn).on(target)(there, *arguments)
        assert bool(moved) == moves


def convolves_in_turn(a):
    for i in range(len(a)):
        for j in range(i):
            a[i, j] -= 1e-3 * (a[i, :j] @ a[j, :j])


@on_devices
def test_many_steps_of_short_sums_go_to_the_cpu(target):
    with launches() as seen:
        agree(target, convolves_in_turn, (numbers(200 * 200).reshape(200, 200),), rtol=1e-12)
    assert not seen

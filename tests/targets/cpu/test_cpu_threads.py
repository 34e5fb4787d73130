"""The thread pool, reductions across threads, and stopping a long call."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cpu_kit import threads

from offload import parallel_loop, section


@section
def total(a):
    s = a.dtype.type(0)
    for i in parallel_loop(len(a)):
        s += a[i]
    return s


@section
def row_totals(a, out):
    for i in parallel_loop(a.shape[0]):
        s = np.float32(0)
        for j in parallel_loop(a.shape[1]):
            s += a[i, j]
        out[i] = s


@section
def energy(a):
    s, best, where = 0.0, np.inf, -1
    for i in parallel_loop(len(a)):
        e = 0.0
        for j in range(i % 50):
            e += a[j] * a[i]
        s += e
        if a[i] < best:
            best, where = a[i], i
    return s, best, where


@section
def histogram(values, counts, highest):
    for i in parallel_loop(len(values)):
        counts[values[i] % len(counts)] += 1
        highest[values[i] % len(highest), 1] = max(highest[values[i] % len(highest), 1], i)


@section
def fill(out):
    for i, j, k in parallel_loop(out.shape):
        out[i, j, k] += i * 1000003 + j * 1009 + k


@section
def gather(a, index, out):
    for i in parallel_loop(len(out)):
        out[i] = a[index[i]]


def for_each_thread_count(function, *args):
    results = []
    for count in (1, 2, 3, 7):
        with threads(count):
            results.append(function(*args))
    return results


@pytest.mark.parametrize("n", [0, 1, 1023, 1025, 70_001, 1_000_003])
def test_sums_have_the_same_bits_for_any_thread_count(n):
    a = np.random.default_rng(n).standard_normal(n).astype(np.float32)
    first, *others = for_each_thread_count(total, a)
    assert others == [first] * 3
    assert abs(first - a.sum(dtype=float)) <= 1e-7 * abs(a).sum()


def test_reductions_with_inner_loops_have_the_same_bits_for_any_thread_count():
    a = np.random.default_rng(0).integers(-50, 50, 3001) / 7
    first, *others = for_each_thread_count(energy, a)
    assert others == [first] * 3
    expected = energy.on("python")(a)
    assert first[1:] == expected[1:] and first[0] == pytest.approx(expected[0], rel=1e-12)


@pytest.mark.parametrize("n", [4_000_000, 10**9])
def test_long_sums_do_not_drift(n):
    tenth = np.float32(0.1)
    assert total(np.broadcast_to(tenth, n)) == pytest.approx(float(tenth) * n, rel=2e-6)


@pytest.mark.parametrize("order", "CF")
def test_inner_sums_do_not_drift(order):
    a, out = np.full((3, 1_000_000), 0.1, np.float32, order), np.empty(3, np.float32)
    row_totals(a, out)
    np.testing.assert_allclose(out, a.sum(axis=1, dtype=float), rtol=2e-6)


@pytest.mark.parametrize("bins", [1, 100, 300_000])
def test_threads_accumulate_into_one_array(bins):
    values = np.random.default_rng(1).integers(0, 10**6, 200_000)
    expected = np.full((5, 2), -1)
    np.maximum.at(expected[:, 1], values % 5, np.arange(len(values)))
    for count in (1, 4):
        counts, highest = np.ones(2 * bins, np.int32)[::-2], np.full((5, 2), -1)
        with threads(count):
            histogram(values, counts, highest)
        np.testing.assert_array_equal(counts, 1 + np.bincount(values % bins, minlength=bins))
        np.testing.assert_array_equal(highest, expected)


@pytest.mark.parametrize("shape", [(1, 1, 300_001), (1, 3, 100_003), (3, 501, 67), (1001, 3, 33), (0, 5, 5), (5, 0, 5)])
def test_parts_cover_a_nest_once(shape):
    out = np.zeros(shape, np.int64)
    with threads(5):
        fill(out)
    i, j, k = np.indices(shape)
    np.testing.assert_array_equal(out, i * 1000003 + j * 1009 + k)


def test_a_workers_error_reaches_the_caller():
    a, index, out = np.arange(10.0), np.zeros(300_000, int), np.empty(300_000)
    index[-5] = 77
    with threads(4), pytest.raises(IndexError, match="77"):
        gather(a, index, out)
    index[-5] = 7
    gather(a, index, out)
    assert out.sum() == 7


def test_concurrent_callers_share_the_workers():
    def call(n):
        return [total(np.ones(200_000 + n)) for _ in range(30)]

    with threads(4), ThreadPoolExecutor(4) as callers:
        assert list(callers.map(call, range(8))) == [[200_000 + n] * 30 for n in range(8)]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_child_of_a_fork_has_a_pool_of_its_own():
    a = np.ones(1_000_000)
    total(a)
    if (child := os.fork()) == 0:
        os._exit(int(total(a) != len(a)))
    assert os.waitpid(child, 0)[1] == 0


def test_a_bad_thread_cap_is_named():
    code = "from offload.targets.cpu import native; native.pool()"
    done = subprocess.run(
        [sys.executable, "-c", code], env={**os.environ, "OFFLOAD_NUM_THREADS": "x"}, capture_output=True
    )
    assert b"OFFLOAD_NUM_THREADS must be a positive integer" in done.stderr


@section
def long_while(n):
    x = 0.5
    while n > 1:
        x = 3.9 * x * (1 - x)
    return x


@section
def long_for(n):
    x = 0.5
    for _ in range(n):
        x = 3.9 * x * (1 - x)
    return x


@section
def long_parallel(n):
    s = 0.0
    for i in parallel_loop(n):
        s += 1 / (i + 1)
    return s


@section
def one_iteration_never_ends(n):
    out = np.zeros(1000)
    for i in parallel_loop(len(out)):
        x = 0.5
        while i == 900 and n > 1:
            x = 3.9 * x * (1 - x)
        out[i] = x
    return out


def branches(n):
    return 1.0 if n < 2 else branches(n - 1) * 0.5 + branches(n - 2)


@section
def long_recursion(n):
    return branches(min(n, 200))


@pytest.mark.parametrize("function", [long_while, long_for, long_parallel, one_iteration_never_ends, long_recursion])
def test_ctrl_c_stops_a_call(function):
    function(1)
    timer = threading.Timer(0.05, signal.raise_signal, [signal.SIGINT])
    with threads(3), pytest.raises(KeyboardInterrupt):
        timer.start()
        function(2**60)
    np.testing.assert_array_equal(function(1), function.on("python")(1))


def chain(n):
    return 0 if n == 0 else chain(n - 1) + 1


@section
def depths(n, out):
    for i in parallel_loop(len(out)):
        out[i] = chain(n if i == len(out) - 1 else 500)


def test_deep_recursion_raises_on_any_thread():
    out = np.zeros(2000, int)
    with threads(3):
        depths(900, out)
        assert out[-2:].tolist() == [500, 900]
        with pytest.raises(RecursionError):
            depths(10**9, out)


@section
def power_steps(a, steps):
    for t in range(steps):
        live = a[: len(a) - 7 * t]
        live[:] = live / np.abs(live).sum() + t % 3
    return a


def test_a_loop_that_times_its_forks_has_the_same_bits_for_any_thread_count():
    start = np.random.default_rng(2).standard_normal(60_001)
    first, *others = for_each_thread_count(lambda: power_steps(start.copy(), 500).tobytes())
    assert others == [first] * 3
    np.testing.assert_allclose(np.frombuffer(first), power_steps.on("python")(start.copy(), 500), rtol=1e-12)
    assert "pace" in power_steps.explain(start, 1).stage("assign_threads")

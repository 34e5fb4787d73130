"""Allocation without reference counts, and arrays on their way to and from Python."""

import tracemalloc
from unittest import mock

import numpy as np
import pytest
from cpu_kit import threads

from offload import host, parallel_loop, section
from offload.targets.cpu.blocks import Blocks


@section
def rotate(start, steps):
    a, b, c = start.copy(), start + 1, start + 2
    for _ in range(steps):
        new = np.empty(len(a))
        for i in parallel_loop(len(a)):
            new[i] = a[i - 1] + b[i] - c[-i]
        a, b, c = b, c, new
    return a, c


@pytest.mark.parametrize("n", [0, 3, 20_000])
def test_a_step_loop_reuses_only_dead_blocks(n):
    start, requests = np.arange(n, dtype=float), []
    for found, expected in zip(rotate(start, 9), rotate.on("python")(start, 9)):
        np.testing.assert_array_equal(found, expected)
    for steps in (10, 100):
        with mock.patch.object(Blocks, "_own", autospec=True, side_effect=Blocks._own) as own:
            rotate(start, steps)
        requests.append(own.call_count)
    assert requests[0] == requests[1] > 0


def test_a_step_loop_stops_asking_for_large_blocks():
    with mock.patch.object(Blocks, "allocate", autospec=True, side_effect=Blocks.allocate) as allocate:
        rotate(np.zeros(20_000), 100)
    assert 0 < allocate.call_count < 10


@section
def changing_sizes(sizes):
    a, b, s = np.ones(20_000), np.ones(20_000), 0.0
    for n in sizes:
        new = np.empty(n)
        for i in parallel_loop(n):
            new[i] = a[i % len(a)] + b[-1 - i % len(b)]
        a, b = b, np.sort(new) if n % 7 == 0 else new
        s += a[0] + b[-1]
    return a, b, s


def test_a_block_that_was_dropped_is_not_used_again():
    sizes = np.random.default_rng(0).choice([20_000, 20_001, 21_000, 30_000, 50], 30)
    np.testing.assert_equal(changing_sizes(sizes), changing_sizes.on("python")(sizes))


@section
def growing(n, steps):
    s = 0.0
    for k in range(steps):
        a = np.empty(n * 2**k)
        a[-1] = a[0] = k
        s += a[k * (len(a) - 1) % len(a) * 0]
    return s


def test_dead_blocks_go_before_new_ones_come():
    growing(1, 1)
    tracemalloc.start()
    assert growing(100_000, 4) == 6
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.1 * 8 * 800_000


@section
def shrinking(n):
    a = np.ones(n)
    while len(a) > 3:
        a = a[::2] + 1
    return a


def test_a_result_pins_no_large_block():
    result = shrinking(1 << 18)
    np.testing.assert_array_equal(result, shrinking.on("python")(1 << 18))
    assert (result if result.base is None else result.base).nbytes <= 8 * result.nbytes


@section
def private_rows(lengths, out):
    for i in parallel_loop(len(out)):
        row = np.ones(lengths[i])
        for _ in range(3):
            row = row[::-1] + np.arange(len(row))
        out[i] = row.sum()


def test_iterations_have_arrays_of_their_own():
    lengths, out, expected = np.arange(600) * 7 % 90, np.zeros(600), np.zeros(600)
    with threads(3):
        private_rows(lengths, out)
    private_rows.on("python")(lengths, expected)
    np.testing.assert_array_equal(out, expected)


def test_too_large_an_array_is_a_memory_error():
    with pytest.raises(MemoryError):
        shrinking(2**46)
    with pytest.raises(MemoryError):
        private_rows(np.array([3, 2**46]), np.zeros(2))


@section
def views(a):
    return a, a[1:, ::-1], (a + 1)[::2]


@pytest.mark.parametrize("dtype", ["u1", "f8", "c8"])
def test_results_are_views_of_their_owners(dtype):
    a = np.arange(60).astype(dtype).reshape(6, 10)[::-1, ::2]
    a.flags.writeable = False
    same, part, made = views(a)
    assert same is a and np.shares_memory(part, a) and not part.flags.writeable and made.flags.writeable
    np.testing.assert_array_equal(part, a[1:, ::-1])
    np.testing.assert_array_equal(made, (a + 1)[::2])


KEPT = []


@host
def keep(a):
    if a[0] < 0:
        raise KeyboardInterrupt("from the host")
    KEPT.append(a)


@section
def snapshots(n, first):
    for k in range(4):
        keep(np.full(n, first + k))


@pytest.mark.parametrize("n", [2, 50_000])
def test_a_host_function_may_keep_its_arrays(n):
    KEPT.clear()
    snapshots(n, 0)
    assert [a[-1] for a in KEPT] == [0, 1, 2, 3]


def test_a_host_functions_exception_is_raised_as_it_is():
    with pytest.raises(KeyboardInterrupt, match="from the host"):
        snapshots(2, -1)


def test_calls_leak_nothing():
    start = np.arange(4.0)
    rotate(start, 2)
    tracemalloc.start()
    for _ in range(5000):
        rotate(start, 2)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 20_000

"""A call that repeats an earlier one's numbers and shapes repeats its launches, on its own arrays."""

import math

import numpy as np
import pytest
from gpu_kit import launches, on_devices

import offload
from offload.targets.gpu.driver import open_queue


def placed(target, array):
    if target == "cuda":
        return pytest.importorskip("cupy").asarray(array)
    import pyopencl as cl
    import pyopencl.array

    return cl.array.to_device(cl.CommandQueue(open_queue(target).context), array)


def scale_and_gather(y, x, at, a):
    y[:] = a * x
    total = y[1:] + y[:-1]
    return y, y[2:], total[at], len(at)


@on_devices
def test_repeated_calls_use_their_own_arrays(target):
    compiled, rng = offload.section(scale_and_gather).on(target), np.random.default_rng(0)
    first, again = [(50, 2.0, False), (51, 3.0, False)] * 2, [(50, 2.0, True), (51, 0.0, True), (51, -0.0, True)]
    calls = [*first, *again, (52, 2.0, False), (50, 2.0, True), (50, 2.0, True)]
    kept = []
    for n, a, is_repeated in calls:
        arrays = np.zeros(n), rng.random(n), rng.integers(0, 40, 7)
        given = [placed(target, array) for array in arrays]
        with launches() as seen:
            got = compiled(*given, a)
        assert bool(seen) != is_repeated and got[0] is given[0]
        kept.append((got, scale_and_gather(*arrays, a)))
    for got, want in kept:
        assert [array.get().tobytes() for array in got[:3]] == [array.tobytes() for array in want[:3]] and got[3] == 7
    with pytest.raises(IndexError, match="99"):
        compiled(*given[:2], placed(target, np.full(7, 99)), 2.0)
    assert compiled(*given, 2.0)[2].get().tolist() == want[2].tolist()


@on_devices
def test_a_number_that_steers_the_host_is_compared_by_its_bits(target):
    def signed(x, a):
        return x * math.copysign(1.0, a) if a < 1 else x + a, a

    compiled, x = offload.section(signed).on(target), np.arange(1.0, 9)
    for a in 0.0, 0.0, 0.0, -0.0, 2.0, 2.0, 2.0, 3.0:
        got, want = compiled(placed(target, x), a), signed(x, a)
        assert got[0].get().tolist() == want[0].tolist() and repr(got[1]) == repr(a)


@on_devices
def test_matrix_products_are_repeated_on_the_new_arrays(target):
    def layer(out, x, w):
        out[:] = x[1:] @ w.T
        return (out + 1) @ w

    compiled, rng = offload.section(layer).on(target), np.random.default_rng(0)
    for call in range(4):
        arrays = [rng.integers(-9, 9, shape).astype(float) for shape in [(99, 80), (100, 70), (80, 70)]]
        given = [placed(target, array) for array in arrays]
        with launches() as seen:
            assert np.array_equal(compiled(*given).get(), layer(*arrays))
        assert np.array_equal(given[0].get(), arrays[0]) and bool(seen) == (call < 2)


@on_devices
def test_numbers_that_are_only_returned_are_read_afresh(target):
    def measures(x):
        return x.max(), x[1:], x.sum(), (x > 1).any(), len(x), x.argmin()

    def prefix(x):
        return x[: x.argmax()], x.min()

    compiled, cut = (offload.section(f).on(target) for f in (measures, prefix))
    for call, x in enumerate(np.array([[1.0, -2, 2], [0, 1, 0], [-4, 3, 0], [0, 0, -1], [6, 8, 0]])):
        with launches() as seen:
            got = compiled(placed(target, x))
        assert got[:1] + got[2:] == measures(x)[:1] + measures(x)[2:] and bool(seen) == (call < 2)
        assert len(cut(placed(target, x))[0]) == x.argmax()


@on_devices
def test_formulas_of_reductions_and_assertions_are_repeated(target):
    def root(out, x):
        if x.min() < 0:
            raise ValueError(f"{x.min()} is negative")
        out += x
        return math.sqrt(x.max()) + len(x)

    def late(out, x):
        out += x
        assert x.min() >= 0
        return x.max()

    for fn, repeats in (root, True), (late, False):
        compiled = offload.section(fn).on(target)
        for call, x in enumerate(np.array([[1.0, 2], [4, 0], [9, 3], [1, -3], [5, 7]])):
            out, want = placed(target, np.ones(2)), np.ones(2)
            try:
                result = fn(want, x)
            except (ValueError, AssertionError) as error:
                with pytest.raises(type(error), match="-3.0" if repeats else None):
                    compiled(out, placed(target, x))
            else:
                with launches() as seen:
                    assert compiled(out, placed(target, x)) == result
                assert bool(seen) == (call < 2 or not repeats)
            assert np.array_equal(out.get(), want)


@on_devices
def test_calls_that_data_steer_are_not_repeated(target):
    def positive(x):
        return x[x > 0], x.max()

    compiled = offload.section(positive).on(target)
    for x in np.array([[1.0, -2, 3], [1, 1, -1], [-1, -2, 5], [4, 2, 3]]):
        kept, largest = compiled(placed(target, x))
        assert kept.get().tolist() == x[x > 0].tolist() and largest == x.max()


@on_devices
def test_overlapping_arguments_are_not_taken_for_distinct_ones(target):
    def shift(y, x):
        y[:] = x + 1

    compiled = offload.section(shift).on(target)
    for first, second in (0, 8), (0, 8), (0, 8), (1, 0), (2, 0), (0, 8):
        host = np.arange(16.0)
        device = placed(target, host)
        compiled(device[first : first + 8], device[second : second + 8])
        shift(host[first : first + 8], host[second : second + 8])
        assert device.get().tolist() == host.tolist()

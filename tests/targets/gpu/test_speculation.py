"""Runs of arithmetic without their branches: rare inputs and failed checks must come out as they do with them."""

import itertools
import math

import numpy as np
import pytest
from gpu_kit import agree, launches, on_devices

import offload
from offload import parallel_loop
from offload.targets.cfamily.printer import Promises


def edge_pairs(dtype):
    info, rng = np.finfo(dtype), np.random.default_rng(0)
    sizes = [0, info.smallest_subnormal, info.tiny, 3 * info.tiny, 1, 2 - info.eps, 12, info.max / 3, info.max, np.inf]
    edges = np.array(list(itertools.product([np.nan, *sizes, *(-dtype(size) for size in sizes)], repeat=2)), dtype).T
    anything = rng.integers(0, 256, (2, 20_000 * info.bits // 8), np.uint8).view(dtype)
    return np.hstack([edges, anything, rng.standard_normal((2, 20_000)).astype(dtype)])


def quotients(a, b):
    return a / b, np.sqrt(a), b / 12


@on_devices
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_divisions_and_roots_keep_every_bit(target, dtype):
    a, b = edge_pairs(dtype)
    with np.errstate(all="ignore"), launches() as seen:
        for got, want in zip(offload.section(quotients).on(target)(a, b), quotients(a, b)):
            assert np.where(got == got, got, 0).tobytes() == np.where(want == want, want, 0).tobytes()
            assert np.array_equal(got != got, want != want)
    assert any("usual" in code.source(Promises()).text for code in seen)


@on_devices
def test_rare_inputs_of_functions_give_the_cpus_bits(target):
    def formula(a, b):
        return np.sin(a) + np.exp(b) * np.log(np.abs(a))

    a, b = edge_pairs(np.float64)
    compiled = offload.section(formula)
    assert np.array_equal(compiled.on(target)(a, b), compiled.on("cpu")(a, b), equal_nan=True)


def looked_up(x, y, table):
    out = np.empty(len(x))
    for i in parallel_loop(len(x)):
        root = math.sqrt(x[i]) / float(y[i])
        out[i] = table[int(root)] / math.sqrt(root + 1)
    return out


@on_devices
def test_a_check_that_is_put_off_still_raises(target):
    def call(x, y):
        return np.array([4.0] * 40 + [x]), np.array([1.0] * 40 + [y]), np.arange(5.0)

    agree(target, looked_up, call(9, 2), call(0, 1), call(1e-320, 1))
    for x, y, error in (-1, 1, ValueError), (4, 0, ZeroDivisionError), (1e30, 1, IndexError), (np.nan, 1, ValueError):
        with pytest.raises(error):
            offload.section(looked_up).on(target)(*call(x, y))

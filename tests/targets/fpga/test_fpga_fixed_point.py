"""Fixed-point code becomes integer logic that gives Python's very bits."""

import itertools
import re

import numpy as np
import pytest
from fpga_kit import agree, kernels, needs_device

from offload import Fixed, Int, UFixed, loop, parallel_loop, section, task

FLOAT_TYPE = re.compile(r"float|double|\bf(32|64)\b")
rng = np.random.default_rng(1)

FORMS = tuple(
    kind(width, fraction, rounding, overflow)
    for (kind, width, fraction), rounding, overflow in itertools.product(
        [(Fixed, 13, 5), (UFixed, 8, 8), (Fixed, 54, 20), (UFixed, 63, 0), (Fixed, 8, -3)],
        ["down", "nearest"],
        ["wrap", "saturate"],
    )
)
Q, WIDE = Fixed(12, 6, rounding="nearest"), Fixed(30, 12)


def casts(out, a):
    for i in parallel_loop(len(a)):
        for k, form in enumerate(FORMS):
            out[i, k] = form(a[i])


def awkward(dtype):
    info = np.finfo(dtype)
    ties = np.concatenate([np.arange(0, 300) / 64, np.arange(0, 40) / 512, 2.0 ** np.arange(-30, 70)]).astype(dtype)
    near = [np.nextafter(ties, towards) for towards in (dtype(0), dtype(np.inf))]
    ends = np.array([info.max, info.tiny, info.smallest_subnormal], dtype)
    values = np.concatenate([ties, *near, ends, (rng.random(200) * 10.0 ** rng.integers(-3, 25, 200)).astype(dtype)])
    return np.concatenate([values, -values])


@pytest.mark.parametrize("target", ["cpu", pytest.param("fpga", marks=needs_device)])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int16])
def test_every_kind_of_cast_on_awkward_values(target, dtype):
    a = awkward(dtype) if dtype is not np.int16 else rng.integers(-(2**15), 2**15, 500).astype(dtype)
    got, want = np.ones((2, len(a), len(FORMS)))
    section(casts).on(target)(got, a)
    casts(want, a)
    assert got.tobytes() == want.tobytes()


@needs_device
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_filter_on_float_arrays_has_no_float_type(dtype):
    def fir(out, x, h):
        line = np.zeros(4)
        for i in range(len(x)):
            for k in loop(3, unroll=3):
                line[3 - k] = line[2 - k]
            line[0] = Q(x[i])
            total = 0.0
            for k in loop(4, unroll=4):
                total += line[k] * Q(h[k])
            out[i] = Q(total)

    x, h = (rng.normal(0, 9, n).astype(dtype) for n in (200, 4))
    assert not FLOAT_TYPE.search(kernels(fir, x, x.copy(), h))
    agree(fir, *[(np.zeros_like(x), np.append(x[1:], dtype(last)), h) for last in (0, np.nan, np.inf)])


@needs_device
def test_sums_under_branches_and_in_nests_are_bounded():
    def sums(out, x):
        for i in parallel_loop(len(x)):
            cast = plain = 0.0
            for j in loop(3, unroll=3):
                for k in loop(40, unroll=4):
                    if i - j - k >= 0:
                        cast = WIDE(cast + Q(x[i - j - k]) * Q(x[i]))
                        plain -= Q(x[i - k])
            out[i] = cast, WIDE(plain)

    x = rng.normal(0, 20, 60)
    assert not FLOAT_TYPE.search(kernels(sums, np.zeros((60, 2)), x))
    assert agree(sums, (np.zeros((60, 2)), x), (np.zeros((60, 2)), np.full(60, -32.0))) == 2


@needs_device
def test_fixed_point_values_cross_a_channel_as_integers():
    def stages(out, x):
        scaled = np.empty(len(x))
        with task():
            for i in parallel_loop(len(x)):
                scaled[i] = Q(x[i] / 16)
        with task():
            for i in range(1, len(x)):
                out[i] = Int(9)(WIDE(scaled[i] * scaled[i - 1]) - 0.75)

    x = rng.integers(-999, 999, 100).astype(np.int16)
    source = kernels(stages, x, x.copy())
    assert "channel i16 scaled_fifo" in source and not FLOAT_TYPE.search(source)
    agree(stages, (np.zeros_like(x), x))


@needs_device
def test_arithmetic_that_rounds_or_gives_minus_zero_stays_float():
    def mixed(out, x):
        total = 0.0
        for i in range(len(x)):
            q = Q(x[i] / 4)
            total += WIDE(q) * WIDE(x[i] * 1234.5) * 4099
            out[i] = q * 0.1, q * -2.0, q / 3, total, np.trunc(q / 8), np.ceil(q), min(q, -q), abs(q) - q

    x = np.append(rng.integers(-120, 120, 100), [0, -1]).astype(np.int8)
    got, want = np.ones((2, len(x), 8))
    section(mixed).on("fpga")(got, x)
    mixed(want, x)
    assert got.tobytes() == want.tobytes()

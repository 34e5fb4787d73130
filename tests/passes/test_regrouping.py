"""Regrouping a float sum, product or scan may change its rounding, and nothing else."""

import copy
import math
import threading
import warnings

import numpy as np
import pytest
from compiling import lower_call, optimise
from gpu_kit import compile_without_gpu

import offload
from offload import host, launch, parallel_loop, section
from offload.explain.compilation import compile_call
from offload.ir.report import Report

TARGETS = [target for target in ("cpu", "opencl", "cuda") if target in offload.available_targets()]
LENGTH = 20_000


def factors(dtype):
    """Ordinary ones, and those that leave the range in Python's order or only in some other."""
    info, rng = np.finfo(dtype), np.random.default_rng(0)
    large, calm = float(info.max) ** 0.6, 1 + rng.standard_normal(LENGTH) / 1e4
    yield calm
    yield np.arange(LENGTH)
    yield np.arange(LENGTH)[::-1]
    yield np.resize([large, 1 / large], LENGTH)
    yield np.r_[large, large, 1 / large, 1 / large, calm[4:]]
    yield np.r_[1 / large, 1 / large, -large, large, calm[4:]]
    yield np.r_[1 / large, calm[3:], large, large]


def terms(dtype):
    large, calm = float(np.finfo(dtype).max) * 0.75, np.random.default_rng(0).integers(-9, 9, LENGTH)
    yield calm
    yield np.resize([large, -large], LENGTH)
    yield np.r_[large, large, -large, -large, calm[4:] * 0]
    yield np.r_[-large, calm[3:] * 0, large, large]
    yield np.r_[calm[2:], np.inf, 1]
    yield np.r_[np.nan, calm[1:]]
    yield np.full(LENGTH, -0.0)


def prod(x):
    return np.prod(x), np.multiply.reduce(x[::-1], initial=2)


def prod_along_axes(x):
    return x.reshape(4, -1).prod(axis=1), x.reshape(-1, 4).prod(axis=0), x.reshape(100, -1).prod()


def product_in_a_loop(x):
    p = x[1]
    for i in parallel_loop(len(x)):
        if x[i] != 7:
            p *= x[i]
    return p


def product_in_an_element(x):
    out = np.ones(2, x.dtype)
    for i in parallel_loop(len(x)):
        out[1] *= x[i]
    return out


def products_in_bins(x):
    bins, at = np.ones(3, x.dtype), np.arange(len(x)) // 8000
    for i in parallel_loop(len(x)):
        bins[at[i]] *= x[i]
    others = np.ones(3, x.dtype)
    np.multiply.at(others, at, x)
    return bins, others


def product_of_what_is_overwritten(x):
    p = x[0] * 0 + 1
    for i in parallel_loop(len(x)):
        p *= x[i]
        x[i] = 1
    return p


def complex_products(x):
    z, p = x * 1j, x[0] * 0 + 1j
    for i in parallel_loop(len(x)):
        p *= z[i]
    return np.abs(p), np.abs(z.prod())


def running_product(x):
    return np.cumprod(x)


def sum_in_a_loop(x):
    s, most = x[0] * 0, 0
    for i in parallel_loop(len(x)):
        s += x[i]
        most = max(most, i)
    return s, most


def trusted_difference(x):
    s, out = x[0] * 0, np.empty_like(x)
    for i in parallel_loop(len(x), trusted=True):
        out[i] = x[i]
        s -= x[i]
    return s, out


def dot_over_a_grid(x):
    a, s = x.reshape(100, -1), x[0] * 0
    weights = np.ones_like(a)
    for i, j in parallel_loop(a.shape):
        s += a[i, j] * weights[i, j]
    return s


def sums_of_rows(x):
    a, out = x.reshape(4, -1), np.zeros(4, x.dtype)
    for i in parallel_loop(4):
        for j in parallel_loop(a.shape[1]):
            out[i] += a[i, j]
    return out


def sum_at_each_step(x):
    out = np.zeros(len(x) // 5000, x.dtype)
    for t in range(1, len(out)):
        s = out[t - 1] * 0
        for i in parallel_loop(len(x)):
            pair = np.zeros(2, x.dtype)
            pair[i % 2] = x[i]
            s += pair[0] + pair[1]
        out[t] = s
    return out


def sums_in_bins(x):
    bins, at = np.zeros(3, x.dtype), np.arange(len(x)) // 8000
    for i in parallel_loop(len(x)):
        bins[at[i]] += x[i]
    others = np.zeros(3, x.dtype)
    np.add.at(others, at, x)
    return bins, others, np.bincount(at, x)


def running_sum(x):
    return np.cumsum(x)


PRODUCTS = (
    *(prod, prod_along_axes, product_in_a_loop, product_in_an_element, products_in_bins),
    *(product_of_what_is_overwritten, complex_products, running_product),
)
SUMS = sum_in_a_loop, trusted_difference, dot_over_a_grid, sums_of_rows, sum_at_each_step, sums_in_bins, running_sum
# Its driver compiles slowly, so it gets the cases that devices treat in ways of their own.
ON_OPENCL = product_in_a_loop, sum_at_each_step, sums_in_bins, running_sum


def agree(function, target, x):
    with warnings.catch_warnings(action="ignore"):
        got, want = section(function).on(target)(copy.copy(x)), function(copy.copy(x))
    for ours, theirs in zip(*((got, want) if isinstance(want, tuple) else ([got], [want])), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=math.sqrt(np.finfo(x.dtype).eps))
        zeros = np.asarray(theirs) == 0
        np.testing.assert_array_equal(np.signbit(ours) & zeros, np.signbit(theirs) & zeros)


@pytest.mark.parametrize(
    ("function", "target"),
    [(function, target) for target in TARGETS for function in (ON_OPENCL if target == "opencl" else PRODUCTS + SUMS)],
)
def test_overflow_and_underflow_are_pythons(function, target):
    for dtype in (np.float64, np.float32)[: 1 + (function in (prod, sum_in_a_loop))]:
        for x in (factors if function in PRODUCTS else terms)(dtype):
            agree(function, target, x.astype(dtype))


def numpys_sums(x):
    return x.sum(), x.mean(), x[: len(x) // 2 * 2].reshape(2, -1).sum(initial=1), x[:4] @ np.ones(4)[: len(x)]


@pytest.mark.parametrize("target", [target for target in TARGETS if target != "opencl"])
def test_a_whole_sum_overflows_where_numpys_does(target):
    rng, compiled = np.random.default_rng(0), section(numpys_sums).on(target)
    for length in (2, 4, 7, 8, 13, 128, 129, 300, 1001, 20_000):
        for _ in range(12):
            x = np.zeros(length)
            x[rng.integers(0, length, 6)] = np.resize([2.0**1023, -(2.0**1023)], 6)
            with warnings.catch_warnings(action="ignore"):
                np.testing.assert_array_equal(compiled(x)[:3], numpys_sums(x)[:3])
    assert compiled(np.resize([1e308, -1e308], 4))[3] == 0


def along_rows(a):
    return a.sum(axis=1), np.nansum(a, axis=1), np.sum(a.T * 1.0, axis=0), a.sum(1, where=a != 1)


def down_columns(a):
    return a.mean(axis=0), a.std(axis=0)


def of_parts(a):
    return a[1:, 1:].sum(), a[a != 1].sum(), np.trace(a), (a * (1 + 0j)).sum()


def of_each_row(a):
    out = np.zeros(len(a))
    for i in parallel_loop(len(a)):
        out[i] = a[i].sum()
    return out


def at_each_step(a):
    for i in range(1, len(a)):
        a[i, 0] = 0.5 * a[i - 1].sum()
    return a


def of_all_pairs(a):
    return (a[:, None, :] * np.ones((5, a.shape[1]))).sum(-1)


def beside_a_sweep(a):
    doubled = 2 * a
    return doubled, a.sum(axis=1)


def huge_terms(shape, rng):
    a = np.zeros(shape)
    a.flat[rng.integers(0, a.size, a.size // 3)] = rng.choice([2.0**1023, -(2.0**1023)], a.size // 3)
    return a


@pytest.mark.parametrize(
    ("function", "target"),
    [(f, "cpu") for f in (down_columns, of_parts, of_each_row, at_each_step, of_all_pairs, beside_a_sweep)]
    + [(along_rows, target) for target in TARGETS],
)
def test_any_sum_overflows_where_numpys_does(function, target):
    rng, compiled = np.random.default_rng(0), section(function).on(target)
    for shape in [(3, 6), (5, 200), (300, 9), (40, 1)] * 4:
        a = huge_terms(shape, rng)
        with warnings.catch_warnings(action="ignore"):
            np.testing.assert_equal(compiled(a.copy()), function(a.copy()))


def test_a_call_that_cannot_start_again_refuses_sums_near_the_largest_float():
    @section
    def centre(a):
        a -= a.mean(axis=1, keepdims=True)

    a = np.array([[1.0, 3.0] * 5, [np.inf, 1e300] * 5])
    centre(a)
    np.testing.assert_equal(a, [[-1, 1] * 5, [np.nan, -np.inf] * 5])
    with pytest.raises(OverflowError, match="their order may decide whether it overflows"):
        centre(np.resize([1e308, -1e308], (2, 10)))


def test_a_job_starts_again_unless_what_it_was_launched_with_has_changed():
    scale, gate = 1.0, threading.Event()
    sums = section(lambda a: (a * scale).sum(axis=1)).on("cpu")
    a = np.resize([1e308, -1e308], (2, 6))
    np.testing.assert_equal(launch(sums, a).result(), [0, 0])

    @host(outs=["a"])
    def hold(a):
        gate.wait(20)

    launch(hold, a)
    late = launch(sums, a)
    scale = 0.5
    gate.set()
    with pytest.raises(OverflowError, match="their order may decide whether it overflows"):
        late.result()


def test_a_sum_that_cannot_be_repeated_refuses_terms_near_the_largest_float():
    @section
    def drain(x):
        s = 0.0
        for i in parallel_loop(len(x)):
            s += x[i]
            x[i] = 0
        return s

    assert drain(np.r_[np.ones(999), np.inf]) == math.inf and drain(np.full(1000, -(2.0**999))) == -1000 * 2.0**999
    with pytest.raises(OverflowError, match="use range to keep the order"):
        drain(np.resize([1e308, -1e308], 1000))


@pytest.mark.parametrize("target", TARGETS)
def test_a_running_sum_moves_as_its_terms_do(target):
    rng = np.random.default_rng(0)
    x = rng.standard_normal(100_001) * (rng.random(100_001) < 0.3)
    compiled = section(running_sum).on(target)
    for values in (x, np.abs(x), -np.abs(x)):
        steps = np.diff(compiled(values))
        assert (steps * np.sign(values[1:]) >= 0).all() and not steps[values[1:] == 0].any()


@pytest.mark.parametrize("function", [sum_at_each_step, sums_in_bins])
def test_the_kernels_compile_for_cuda(function):
    assert compile_without_gpu(optimise(lower_call(function, np.ones(LENGTH), target="cuda"), Report()))


def remarks(function, *args):
    return "\n".join(remark.text for remark in compile_call(section(function), args, {}, "cpu").remarks)


@pytest.mark.parametrize("function", [prod, product_in_a_loop, complex_products, sum_in_a_loop, dot_over_a_grid])
def test_guarded_reductions_stay_parallel(function):
    text = remarks(function, np.ones(LENGTH))
    assert "runs in order" not in text and "SIMD lanes" in text and "fixed tree" in text


def test_a_matrix_product_keeps_its_tiles():
    def product(a, b, c):
        for i, j in parallel_loop(c.shape):
            s = 0.0
            for k in parallel_loop(len(b)):
                s += a[i, k] * b[k, j]
            c[i, j] = s

    assert "which share what they load" in remarks(product, *(np.ones((9, 9)) for _ in range(3)))


def test_a_sum_of_squares_needs_no_guard():
    def squares(x):
        s = 0.0
        for i in parallel_loop(len(x)):
            s += x[i] * x[i]
        return s

    assert "overflows or underflows" in remarks(sum_in_a_loop, np.ones(LENGTH))
    assert "overflows or underflows" not in remarks(squares, np.ones(LENGTH))

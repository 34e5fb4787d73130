"""Nests that are too few, too ragged or too ordered for one thread each: the kernels that they get, against Python."""

import math

import numpy as np
import pytest
from compiling import lower_call, optimise
from gpu_kit import agree, compile_without_gpu, launched_arrays, launches, on_devices

import offload
from offload import driver, parallel_loop, section
from offload.errors import NOWHERE
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Const, Var
from offload.ir.report import Report
from offload.ir.types import Type
from offload.targets.gpu import jam
from offload.targets.gpu.requests import is_fetch
from offload.targets.gpu.survey import accesses

rng = np.random.default_rng(0)


def whole(*shape, dtype=np.float64):
    """Their sums are exact in any order."""
    return rng.integers(-50, 50, shape).astype(dtype)


def centred_columns(a):
    return a * len(a) - a.sum(axis=0), a.argmax(axis=0)


def channel_ranges(a):
    return a.max(axis=(0, 2, 3)) - a.min(axis=(0, 2, 3)), (a * a).sum(axis=(0, 2, 3))


def weighted_means(weights, x):
    return weights.T @ x / np.abs(weights).sum(axis=0)[:, None]


def total_of_row_peaks(a):
    total = 0.0
    for i in parallel_loop(len(a)):
        peak = a[i, 0]
        for j in parallel_loop(1, a.shape[1]):
            peak = max(peak, a[i, j])
        total += peak * i
    return total


def ordered_sums(out, a, x):
    for i in parallel_loop(len(a)):
        total, pull = 0.0, 0.0
        for j in range(3, len(x)):
            total += math.sqrt(abs(a[i, j])) * x[j]
            if j != i:
                gap = x[j] - x[i]
                pull = 0.5 * pull + 1 / (gap * gap + a[i, j - 1] ** 2)
        out[i] = total - pull


def running_values(out, a):
    for i in parallel_loop(len(a)):
        value = 0.0
        for j in range(a.shape[1]):
            value = 0.25 * value + a[i, j] / 3
            out[i, j] = value


def gathered_sums(out, a, at):
    for i in parallel_loop(len(at)):
        total = 0.0
        for j in range(at.shape[1]):
            total += a[at[i, j]]
        out[i] = total


def normalised_rows(a):
    shifted = a - a.min(axis=1, keepdims=True) + 1
    return shifted / shifted.sum(axis=1, keepdims=True)


def rescaled_in_place(a, gain):
    for i in parallel_loop(len(a)):
        peak, total = a[i, 0], 0.0
        for j in parallel_loop(2, a.shape[1]):
            peak = max(peak, a[i, j])
        for j in parallel_loop(2, a.shape[1]):
            gain[i, j] = gain[i, j] * 2 + a[i, j] - peak
            total += gain[i, j]
        for j in parallel_loop(2, a.shape[1]):
            gain[i, j] -= total


def pair_counts(x, bins):
    counts = np.zeros(bins, np.int64)
    for i in parallel_loop(len(x)):
        for j in range(i + 1, len(x)):
            counts[abs(x[i] - x[j]) % bins] += 1
    return counts


def ragged_tables(out, sizes):
    for i in parallel_loop(len(sizes)):
        table = np.ones((sizes[i], sizes[i - 1]), np.int32)
        row, older = np.zeros(sizes[i - 1]), np.zeros(sizes[i - 1])
        for y in range(1, len(table)):
            for x in range(1, len(row)):
                table[y, x] = (table[y - 1, x] + table[y, x - 1] + i) % 101
                row[x] = older[x] + row[x - 1] + table[y, x]
            row, older = older, row
        out[i] = older[-1]


# For each function: an array that its kernels must have, and calls.
CALLS = {
    centred_columns: ("acc", [(whole(9000, 70),), (whole(70_001, 9),)]),
    channel_ranges: ("acc", [(whole(7, 5, 131, 127),)]),
    weighted_means: ("acc", [(whole(50_001, 12), whole(50_001, 3))]),
    total_of_row_peaks: ("peak", [(whole(3, 180_001),)]),
    ordered_sums: ("passed", [(np.zeros(n), rng.random((n, m)), rng.random(m)) for n, m in ((40, 131), (9, 2100))]),
    running_values: ("passed", [(np.zeros((30, 700)), rng.random((30, 700)))]),
    gathered_sums: ("passed", [(np.zeros(20), rng.random(99), rng.integers(-99, 99, (20, 600)))]),
    normalised_rows: ("a_held", [(whole(9, n),) for n in (300, 1024, 2049, 4096)]),
    rescaled_in_place: ("gain_held", [(whole(11, n), whole(11, n)) for n in (514, 515, 1500)]),
    pair_counts: ("counts_bins", [(rng.integers(0, 1000, 700), 37)]),
    ragged_tables: ("table", [(np.zeros(n), rng.integers(1, 14, n)) for n in (1, 5, 33, 300)]),
}
each_function = pytest.mark.parametrize("fn", CALLS, ids=lambda fn: fn.__name__)


@on_devices
@each_function
@pytest.mark.filterwarnings("error::offload.PerformanceWarning")
def test_agrees_with_python(target, fn):
    array, calls = CALLS[fn]
    for call in calls:
        with launched_arrays() as names:
            agree(target, fn, call)
        assert array in names


@each_function
def test_nvrtc_takes_every_version(fn):
    assert compile_without_gpu(optimise(lower_call(fn, *CALLS[fn][1][0]), Report()))


@on_devices
def test_a_check_that_runs_ahead_still_fails(target):
    out, a, at = CALLS[gathered_sums][1][0]
    with pytest.raises(IndexError, match="177"):
        section(gathered_sums).on(target)(out.copy(), a, np.where(np.arange(600) == 590, 177, at))


@on_devices
def test_a_negative_size_from_data_is_pythons_error(target):
    with pytest.raises(ValueError, match="negative"):
        section(ragged_tables).on(target)(np.zeros(40), np.where(np.arange(40) == 30, -2, 5))


@on_devices
def test_array_with_no_bound_runs_on_the_cpu_and_says_so(target):
    def triangles(out, sizes):
        for i in parallel_loop(len(sizes)):
            while sizes[i] > 5:
                sizes[i] //= 2
            steps = np.ones(sizes[i], np.int64)
            for k in range(1, sizes[i]):
                steps[k] += steps[k - 1]
            out[i] = steps[-1]

    with pytest.warns(offload.PerformanceWarning, match="nothing bounds"):
        agree(target, triangles, (np.zeros(50, int), rng.integers(1, 30, 50)))


@on_devices
def test_inner_loop_whose_length_is_loaded_ahead(target):
    def fade(rows, lengths):
        for i in parallel_loop(len(rows)):
            level = 0.0
            for j in range(rows.shape[1]):
                for _ in range(lengths[i, j]):
                    level = level * 0.5 + 1.0
                rows[i, j] = level

    agree(target, fade, (np.zeros((9, 300)), rng.integers(0, 5, (9, 300))))


@on_devices
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_floor_division_of_a_constant_infinity(target):
    def scale(a, b):
        return a * (-math.inf // b[-1])

    agree(target, scale, (np.array([1, 3], np.uint32), np.array([5, 7], np.uint32)))


@on_devices
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounding_of_a_nan_that_the_c_compiler_can_see(target, dtype):
    def rounded(a):
        x = a + math.nan
        return np.floor(x), np.ceil(x), np.trunc(x), np.rint(x), np.sqrt(x), np.exp(x), np.sin(x), x % 3, x**a

    agree(target, rounded, (np.ones(2, dtype),))


def test_reduction_whose_body_always_raises_is_not_jammed():
    index, total, item = Var("i", Type.I64, 0, 99), Var("total", Type.I64), Var("item", Type.I64)
    array, fault = ir.Array.fresh("a", np.dtype(np.int64), [Const(100)]), ir.Fault(OverflowError, "", NOWHERE)
    body = (ir.Load(item, array, (index,)), ir.Check(ops.FALSE, fault))
    loop = jam.Strided(index, ops.ZERO, Const(100), body, (total,), (ops.ZERO,))
    assert jam.loads_first(loop, 4) == (loop,)


def over_pairs(x, scales):
    out = np.empty_like(scales)
    for k in parallel_loop(len(scales)):
        total = 0.0
        for i in range(len(x)):
            total += x[i] * x[i]
            for j in range(i):
                total += scales[k] / np.sqrt(1.0 + x[i] * x[j])
        out[k] = total
    return out


@on_devices
def test_an_ordered_sum_over_pairs_is_split_at_both_levels(target):
    rng = np.random.default_rng(0)
    with launches() as seen:
        agree(target, over_pairs, *((rng.random(n), rng.random(3)) for n in (301, 1, 0)))
    assert len({each.array.buffer for each in accesses(seen[0].body) if each.array.name == "passed"}) == 2 + 1


def standardised(a):
    return (a - a.mean(axis=1, keepdims=True)) / np.sqrt(a.var(axis=1, keepdims=True) + 1e-5)


@on_devices
def test_a_row_in_registers_takes_its_root_once(target):
    with launches() as seen:
        agree(target, standardised, (np.random.default_rng(0).random((2100, 150)),), rtol=1e-12)
    [code] = seen
    copies = [loop for loop in walk.statements(code.body) if isinstance(loop, ir.For) and loop.index.name == "within"]
    inside = {expr.op for expr in walk.operations(walk.statements(copies))}
    assert "div" in inside and "sqrt" not in inside


def totals_by_label(labels, weights):
    totals = np.zeros(4)
    np.add.at(totals, labels, weights)
    return totals


@on_devices
def test_the_device_itself_tests_for_huge_terms(target):
    labels = np.array([0, 1, 1, 3, 1, 0] * 9)
    agree(target, totals_by_label, (labels, np.arange(54.0)), (labels, np.array([1, 1e308, -1e308, 2, 0, 3] * 9)))
    host = driver.start(offload.section(totals_by_label), (labels, np.ones(54)), target).generate().parts.host
    assert not any(map(is_fetch, walk.statements(host.body)))


def kept_gaps(a):
    out = np.zeros(len(a))
    for i in parallel_loop(len(a)):
        kept = a[i][a[i] > 0.5]
        if len(kept) > 1:
            out[i] = np.diff(kept).max()
    return out


@on_devices
def test_a_mask_bounds_the_arrays_that_it_selects(target):
    with launched_arrays() as names:
        agree(target, kept_gaps, (np.random.default_rng(0).random((40, 5)),))
    assert {"a", "out"} <= names


def middles(a):
    return np.median(a, axis=0)


@on_devices
def test_medians_of_many_short_rows_stay_on_the_device(target):
    a = whole(6, 3000)
    a[2, 7], a[:, 9] = np.nan, np.inf
    with launches() as seen:
        agree(target, middles, (a[:, :5].copy(),))
        assert not seen
        agree(target, middles, (a,), (a[:5].repeat(2, axis=1),))
    assert seen

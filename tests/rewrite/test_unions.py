"""A number has Python's value and behaviour on the path that was taken, whatever its type on the others."""

import math
import warnings
from dataclasses import dataclass

import numpy as np
import pytest
from kit import assert_same, outcome
from optimised import Optimised
from snippets import function_of

import offload
from offload import parallel_loop, section
from offload.ir import nodes as ir
from offload.ir.types import Type

FAR = 3e18
STAMPS = "stamps = 1_700_000_000_000_000_001 + np.abs(picks) * 3\n"

# Each gives the text of its result, so that types count as well as values.
PROGRAMS = [
    STAMPS + "best, at = math.inf, -1\nfor i in LOOP(9):\n if stamps[i] < best: best, at = stamps[i], i\nbest, at",
    STAMPS + "best = -math.inf\nfor i in LOOP(9): best = max(best, stamps[i])\nbest",
    STAMPS + "best = 1e18\nfor i in LOOP(9): best = min(best, stamps[i])\nbest",
    STAMPS + "best = 2e18\nfor i in LOOP(9): best = min(best, int(stamps[i]))\nbest",
    STAMPS + "best = None\nfor i in LOOP(9):\n if best is None or stamps[i] >= best: best, at = stamps[i], i\nbest, at",
    "best = -1\nfor i, j in parallel_loop(pixels.shape): best = max(best, pixels[i, j])\nbest, best + 1",
    "best = math.inf\nfor i in LOOP(9):\n if picks[i] > 99 and picks[i] < best: best = picks[i]\nbest",
    "out = np.zeros(7, np.int64)\nfor j in LOOP(7): out[j] = max(pixels[0, j], 200) * 2\nout",
    "out = np.zeros(7)\nfor j in LOOP(7): out[j] = 1 / max(f[0, j], 1e-300) if f[0, j] < 0 else 2\nout",
    "gap = f[0, 0] - f[0, 0]\nif gap == 0: gap = 1e-300\n1 / gap, gap * 2",
    "total = 0.0\nfor v in empty[:, 0]: total += v\ntotal / len(empty)",
    "total = 0.0\nfor v in x:\n if v > 99: total += v\n1 / total",
    "total = 0\nfor v in x:\n if v > 99: total += v\n-total, total // 2, np.array([total, 1]), np.full(2, total)",
    "total = 0\nfor v in x: total += v\ntotal, np.array([total, 1]), np.full(2, total), f * total, picks / total",
    "total = 0.0\nfor v in f[0]: total += 0.1 if v < 9 else v\ntotal",
    "total = 0.0\nfor v in f[0]: total += 0.1 if v < 0 else v\ntotal",
    "total = 0\nfor i in LOOP(9): total += 1 if picks[i] > -9 else 0.5\ntotal",
    "total = 0\nfor i in LOOP(9): total = total + (1 if picks[i] > 0 else 0.5)\ntotal",
    "total = 0\nfor i in LOOP(9):\n if picks[i] > -9: total += 2**58 + 1\n else: total -= 0.5\ntotal",
    "total = 0\nfor i in LOOP(9): total += min(picks[i], 2)\ntotal",
    "total = 0\nfor v in pixels[0]: total += 100 if v < 999 else v\ntotal",
    "total = 0\nfor k in range(7): total += 100 if k < 3 else pixels[0, k]\ntotal",
    "before, runs = -1, 0\nfor v in counts.astype(np.uint32):\n runs += v != before\n before = v\nruns, before",
    "v = 2**53 + 1 if x[0] > 0 else 0.5\nv, v + 2, v % 2, v == 2.0**53, v / 3, -v, abs(v), round(v), divmod(v, 7)",
    "v = 0 if x[0] > 0 else 0.5\n-v, v * -1, math.copysign(1, -v), isinstance(v, int), type(v) is float",
    "v = 3 if x[0] > 0 else 0.5\nx[v], x[:v], np.zeros(v), range(v), v << 1, (1, 2, 3, 4)[v]",
    "v = 3 if x[0] < 0 else 0.5\nx[v]",
    "v = True if x[0] > 0 else x[1] > 0\nv + v, ~v, v is True",
    "v = True if x[0] < 0 else x[1] < 0\nv + v, ~v, v is True",
    "v = 0.1 if x[0] > 0 else x[1]\nf[0] * v, np.where(mask[0], f[0], v), np.clip(f[0], v, 1), f[0, 0] + v",
    "v = 0.1 if x[0] < 0 else x[1]\nf[0] * v, np.where(mask[0], f[0], v), np.clip(f[0], v, 1), f[0, 0] + v",
    "v = 300 if x[0] > 0 else pixels[0, 0]\npixels[0] < v, pixels[0] / v",
    "v = 300 if x[0] > 0 else pixels[0, 0]\npixels[0] + v",
    "v = 300 if x[0] > 0 else pixels[0, 0]\npixels[0, 0] = v",
    "v = 1.5 if x[0] > 0 else w[0, 0]\nv < 2, v.real, math.floor(v)",
    "v = small[0, 0] if x[0] > 0 else f[0, 0]\nv * 100, v // 7, float(v) ** 2, v.dtype",
    "k = 0\nfor _ in range(5): k = counts[k] if k % 2 else k + 1\nk, a[k, k], a[k:, :k], np.zeros((k, 2)), x[[k, 0]]",
    "min(3, 3.0), max(x[0] * 0, 0), min(picks[0], 2.5, f[0, 0]), max(0, n - 5, counts[1])",
    "pair = (0, 0.0)\nfor v in picks[:0]: pair = (v / 2, v)\npair",
    "def half(v): return v // 2 if v % 2 == 0 else v / 2\n[half(int(v)) for v in picks], sum(map(half, (2, 4)))",
    "sum(empty[:, 0]), sum(v for v in f[0] if v > 99), math.prod(pixels[0, :0]), max(x[:0], default=0)",
    "v = 2 if x[0] > 0 else counts[0]\nnp.percentile(x, v), np.add.at(x, counts, v), x, np.stack([np.array([v, 1])])",
    "v = 0\nfor q in x:\n if q > 9: v += q\nnp.eye(3)[[v, 0]], a[v:, v]",
    "v = 0\nfor q in x: v += q\na[v:, 0]",
    "out = np.zeros(6)\nfor k in range(2): out += x[k : k - 1 or None]\nout",
    "x[(None if x[0] > 0 else 2) : (n or None) : (-1 if x[0] < 0 else None)]",
]


def exactly(text):
    """Prints the last line's value inside the section, where a number cannot take a merged type."""
    *steps, last = text.split("\n")
    shown = f"repr(({last}))" if " = " not in last else last
    return "\n".join(["import math", *steps, shown])


@pytest.mark.parametrize(
    "text",
    [text.replace("LOOP", loop) for text in PROGRAMS for loop in ("range", "parallel_loop")[: 1 + ("LOOP" in text)]],
)
def test_each_path_has_pythons_types(text):
    function, arguments = function_of(exactly(text))
    errors = ArithmeticError, IndexError, TypeError
    got = outcome(section(function), arguments, errors, quiet=True)
    assert_same(got, outcome(*function_of(exactly(text)), errors, quiet=True))


def least_from_infinity(t):
    best, where = math.inf, -1
    for i in parallel_loop(len(t)):
        if t[i] < best:
            best, where = t[i], i
    return best, where


def greatest_even_from_a_bar(t):
    best = -1e18
    for i in parallel_loop(len(t)):
        if t[i] % 2 == 0 and t[i] >= best:
            best = t[i]
    return best


def least_from_none(t):
    best = None
    for i in parallel_loop(len(t)):
        if best is None or t[i] < best:
            best = t[i]
    return best


def least_of_a_grid(t):
    best, grid = math.inf, t[: len(t) // 7 * 7].reshape(-1, 7)
    for i, j in parallel_loop(grid.shape):
        best = min(best, int(grid[i, j] // 2))
    return best


def least_under_a_limit(t):
    best = len(t)
    for i in parallel_loop(len(t)):
        best = min(best, t[i])
    return best * 1.0


def mean_of_some(t):
    total, count = 0.0, 0
    for i in parallel_loop(len(t)):
        if t[i] % 4 == 0:
            total += t[i] % 8
            count += 1
    return total / count if count else total


def capped_sum(t):
    total = 0
    for i in parallel_loop(len(t)):
        total += min(np.float32(t[i] % 4), 1.5)
    return total


def scores(t):
    total = 0
    for i in parallel_loop(len(t)):
        if t[i] % 3 == 0:
            total += 1
        elif t[i] % 3 == 1:
            total += 0.5
    return total


def range_of_floats(t):
    low, high, x = FAR, -FAR, (t % 100).astype(np.float32)
    for i in parallel_loop(len(x)):
        low, high = min(low, x[i]), max(x[i], high)
    return float(low), float(high)


def range_of_ints(t):
    low, high = FAR, -FAR
    for i in parallel_loop(len(t)):
        low, high = min(t[i], low), max(t[i], high)
    return low, high


def cheapest_row(t):
    best, at, least, grid = math.inf, -1, math.inf, t[: len(t) // 7 * 7].reshape(-1, 7)
    for i in parallel_loop(len(grid)):
        cost, low = 0, math.inf
        for j in range(grid.shape[1]):
            cost += grid[i, j] // 16
            if grid[i, j] % 2 and grid[i, j] < low:
                low = grid[i, j]
        if cost < best:
            best, at = cost, i
        least = min(least, low)
    return best, at, least


def all_small(t):
    ok = True
    for i in parallel_loop(len(t)):
        ok = ok and t[i] < 100
    return ok


@pytest.mark.parametrize("target", ["cpu", "opencl", "cuda"])
@pytest.mark.parametrize(
    "function",
    [
        *(least_from_infinity, greatest_even_from_a_bar, least_from_none, least_of_a_grid, least_under_a_limit),
        *(mean_of_some, capped_sum, scores, range_of_floats, range_of_ints, cheapest_row, all_small),
    ],
)
def test_reductions_over_several_types_stay_parallel(function, target):
    if target not in offload.available_targets():
        pytest.skip(f"{target} does not run here")
    rng, compiled = np.random.default_rng(0), section(function).on(target)
    stamps = 1_700_000_000_000_000_000 + rng.integers(0, 999, 70_001)
    extremes = np.full(70_001, np.iinfo(np.int64).max)
    samples = [
        stamps,
        -stamps,
        extremes,
        stamps[:0],
        *[rng.integers(0, 200, 70_001).astype(np.uint8)] * (target == "cpu"),
    ]
    for t in samples[: 4 if function is least_under_a_limit else 5]:
        with warnings.catch_warnings(action="error", category=offload.PerformanceWarning):
            got = compiled(t)
        assert np.array_equal(np.array(got, object), np.array(function(t), object))


def row_sums(out, a):
    for i in parallel_loop(len(a)):
        total = 0
        for v in a[i]:
            total += max(v, 0)
        out[i] = total


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64, np.uint8])
def test_a_type_that_cannot_show_costs_nothing(dtype):
    out, a = np.zeros(3, dtype), np.arange(12).reshape(3, 4).astype(dtype)
    optimised = Optimised(row_sums, out, a)
    assert optimised.agrees(out, a) is not None
    assert {var.type for loop in optimised.all(ir.For) for var in loop.carried} == {Type.of(a.dtype)}


def test_array_code_is_made_once_if_the_dtype_is_the_same():
    def centre(a):
        total = 0.0
        for v in a:
            if v > 0:
                total += v
        return np.where(a > total, total, a - total)

    a = np.linspace(-1, 1, 9, dtype=np.float32)
    optimised = Optimised(centre, a)
    assert optimised.agrees(a) is not None
    assert len(optimised.all(ir.Alloc)) == 1 and not optimised.all(ir.If)


@dataclass
class Account:
    balance: object


def test_a_field_of_listed_objects_keeps_each_ones_type():
    def pay(accounts, amounts):
        for i in parallel_loop(len(accounts)):
            if amounts[i] > 0:
                accounts[i].balance += amounts[i]
            accounts[i].balance *= 3

    compiled, amounts = section(pay), np.array([0, 0.5, 0, 1.5], np.float32)
    got, want = ([Account(start) for start in (2**55 + 1, 1, 0.1, 0.1)] for _ in range(2))
    for _ in range(2):
        compiled(got, amounts)
        pay(want, amounts)
        assert repr(got) == repr(want)


@pytest.mark.parametrize("length", [40, 40_000])
def test_an_array_whose_dtype_depends_on_data_in_a_loop_that_may_run_on_the_host(offload_target, length):
    def threshold(a, counts, k, steps):
        limits = [math.inf] * 20
        if counts[k] < limits[0]:
            limits[0] = counts[k]
        for _ in range(steps):
            limits[0] = (a[k] + limits[0]) or limits[0]
            a[...] = a * limits[k % 2] > 1

    def run(function, k):
        return outcome(function, (np.linspace(0.1, 2, length, dtype=np.float32), np.ones(3, int), k, 1))

    for k in (1, 2):
        assert_same(run(section(threshold).on(offload_target), k), run(threshold, k))

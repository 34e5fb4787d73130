"""Each way of mapping loops to threads, at the sizes that select it, against plain Python."""

import math

import numpy as np
import pytest
from compiling import lower_call, optimise
from gpu_kit import agree, compile_without_gpu, launches, on_devices

import offload
from offload import parallel_loop, section
from offload.ir.report import Report
from offload.targets.cfamily.printer import Promises
from offload.targets.gpu import frame

rng = np.random.default_rng(0)


def floats(*shape, dtype=np.float64):
    return rng.standard_normal(shape).astype(dtype)


def ints(high, *shape):
    return rng.integers(0, high, shape)


def three_axes(out, a):
    for i, j, k in parallel_loop((range(1, a.shape[0]), a.shape[1], range(2, a.shape[2]))):
        out[k, j, i] = a[i - 1, j, k] + i * 100 + j * 10 + k


def stencil(out, a):
    for i, j in parallel_loop((range(1, a.shape[0] - 1), a.shape[1])):
        out[i, j] = a[i - 1, j] - 2 * a[i, j - 1] + a[i + 1, j]


def prefix_check(out, a, rows, columns):
    for i in parallel_loop(rows):
        first = a[i]
        for j in range(columns):
            out[i, j] = first + j


def row_statistics(out, a):
    for i in parallel_loop(a.shape[0]):
        best, where, total = -1, -1, 0
        for j in parallel_loop(a.shape[1]):
            total += a[i, j]
            if a[i, j] > best:
                best, where = a[i, j], j
        for j in parallel_loop(a.shape[1]):
            out[i, j] = a[i, a.shape[1] - 1 - j] * total + where


def row_gather(out, a, at):
    for i in parallel_loop(at.shape[0]):
        total = 0
        for j in parallel_loop(at.shape[1]):
            total += a[at[i, j]]
        out[i] = total


def nearest_centre(labels, points, centres):
    for i in parallel_loop(len(points)):
        best = np.inf
        for c in range(len(centres)):
            total = 0.0
            for d in range(points.shape[1]):
                total += (points[i, d] - centres[c, d]) ** 2
            if total < best:
                best, labels[i] = total, c


def summed_products(out, a, b):
    for i in parallel_loop(len(a)):
        folded = 0.0
        for j in range(len(b)):
            total = 0.0
            for k in range(a.shape[1]):
                total += a[i, k] * b[j, k]
            folded = 0.5 * folded + total
        out[i] = folded


def ragged_gather(out, bounds, at, x):
    for i in parallel_loop(len(out)):
        total = 0.0
        for k in range(bounds[i], bounds[i + 1]):
            total += x[at[k]]
        out[i] = total


def one_of_three(a, b, c, which):
    for i in parallel_loop(len(which)):
        (a, b, c)[which[i]][i] += 1


def sum_of_row_maxima(a):
    total = 0
    for i in parallel_loop(a.shape[0]):
        best = 0
        for j in parallel_loop(a.shape[1]):
            best = max(best, a[i, j])
        total += best
    return total


def product(out, a, b):
    for i, j in parallel_loop(out.shape):
        acc = 0.0
        for k in range(a.shape[1]):
            acc += a[i, k] * b[k, j]
        out[i, j] = acc


def eliminate(a):
    n = len(a)
    for k in range(n - 1):
        for i in parallel_loop(k + 1, n):
            a[i, k] /= a[k, k]
        for i, j in parallel_loop((range(k + 1, n), range(k + 1, n))):
            a[i, j] -= a[i, k] * a[k, j]


def smooth_rows(out, a, steps):
    for i in parallel_loop(len(a)):
        row = a[i].copy()
        for _ in range(steps):
            older = row
            row = np.empty(len(older))
            for j in range(len(row)):
                row[j] = older[j] + older[j - 1]
        out[i] = row[0] - row[-1]


def settle(a, limit):
    steps = 0
    while True:
        moved = 0
        for i in parallel_loop(len(a)):
            if a[i] > limit:
                a[i] //= 2
                moved += 1
        steps += 1
        if moved == 0:
            return steps


def first_above(a, limit):
    for i in range(len(a)):
        if a[i] > limit:
            return i
    return -1


def rescale(a, steps):
    carry = 1
    for _ in range(steps):
        top = 0
        for i in parallel_loop(len(a)):
            top = max(top, a[i])
        carry = (carry + top) % 1000
        for i in parallel_loop(len(a)):
            a[i] = (a[i] * 3 + carry) % 10_007
    return carry


def keep_last_after_nan(a):
    best = 0.0
    for i in parallel_loop(len(a)):
        best = max(a[i], best)
    return best


def with_nan(n):
    a = floats(n)
    a[n // 2] = np.nan
    return a


CALLS = {
    three_axes: [(np.zeros((13, 5, 31)), floats(31, 5, 13)), (np.zeros((2, 1, 3)), floats(3, 1, 2))],
    stencil: [(np.zeros((n, 37)), floats(n, 37)) for n in (2, 5, 10, 23)],
    prefix_check: [(np.zeros((9, 300)), floats(9), 9, 300), (np.zeros((9, 3)), floats(9), 9, 0)],
    row_statistics: [
        (ints(1, *shape), ints(50, *shape)) for shape in ((300, 5), (37, 70), (3, 300), (3, 2100), (2, 0))
    ],
    row_gather: [(ints(1, 20), ints(99, 30), ints(30, 20, 100))],
    nearest_centre: [(ints(1, 40), floats(40, 3), floats(19, 3))],
    summed_products: [(np.zeros(40), floats(40, 3), floats(n, 3)) for n in (0, 7, 8, 19)],
    ragged_gather: [(np.zeros(6), np.array([-7, -2, 1, 1, 5, 18, 9]), ints(9, 20) - 9, floats(9))],
    one_of_three: [(floats(40), floats(40), floats(40), ints(3, 40))],
    sum_of_row_maxima: [(ints(10**6, *shape),) for shape in ((700, 3), (50, 90), (1, 1 << 17))],
    product: [(np.zeros((259, 261)), floats(259, 2), floats(2, 261))],
    eliminate: [(floats(n, n) + 9 * np.eye(n),) for n in (4, 30)],
    smooth_rows: [(np.zeros(300), floats(300, 6), 3), (np.zeros(5), floats(5, 90), 2)],
    settle: [(ints(1000, 500), 3)],
    first_above: [(floats(1000), 2.5), (floats(1000), 99.0)],
    rescale: [(ints(100, 200), 5), (ints(100, 20_000), 3)],
    keep_last_after_nan: [(with_nan(3000),), (floats(3000),)],
}
each_function = pytest.mark.parametrize("fn", CALLS, ids=lambda fn: fn.__name__)


@on_devices
@each_function
def test_agrees_with_python(target, fn):
    agree(target, fn, *CALLS[fn])


@each_function
def test_nvrtc_takes_every_version(fn):
    program = optimise(lower_call(fn, *CALLS[fn][0]), Report())
    compile_without_gpu(program)


@on_devices
def test_wide_indices(target, monkeypatch):
    monkeypatch.setattr(frame, "_NARROW", 4)
    agree(target, three_axes, *CALLS[three_axes])
    compile_without_gpu(optimise(lower_call(three_axes, *CALLS[three_axes][0]), Report()), Promises(False, False))


@on_devices
@pytest.mark.parametrize("n, dtype", [(2100, "f4"), (300, "f8")])
def test_tiles(target, n, dtype):
    a, b, out = floats(n, 19, dtype=dtype), floats(n - 7, 19, dtype=dtype).T, np.zeros((n, n - 7), dtype)
    section(product).on(target)(out, a, b)
    np.testing.assert_array_equal(out, sum(a[:, k, None] * b[k] for k in range(19)))


@on_devices
def test_check_before_an_empty_inner_loop_still_fails(target):
    with pytest.raises(IndexError):
        section(prefix_check).on(target)(np.zeros((20, 3)), floats(9), 20, 0)


@on_devices
@pytest.mark.parametrize("columns", [3, 100, 3000])
def test_failure_in_one_thread_of_a_team(target, columns):
    run, at = section(row_gather).on(target), ints(30, 20, columns)
    at[11, -2] = 77
    with pytest.raises(IndexError, match="77"):
        run(ints(1, 20), ints(99, 30), at)
    at[11, -2] = 0
    agree(target, row_gather, (ints(1, 20), ints(99, 30), at))


@on_devices
def test_long_float32_sums_do_not_drift(target):
    def columns(out, a):
        for j in parallel_loop(a.shape[1]):
            total = np.float32(0)
            for i in parallel_loop(a.shape[0]):
                total += a[i, j]
            out[j] = total

    run = section(columns).on(target)
    for shape in ((3_000_000, 1), (100_000, 20)):
        out = np.zeros(shape[1], "f4")
        run(out, np.full(shape, 0.1, "f4"))
        np.testing.assert_allclose(out, shape[0] * 0.1, rtol=3e-6)


@on_devices
def test_integer_sum_that_overflows_only_when_merged(target):
    def total(n, step):
        found = 0
        for i in parallel_loop(n):
            found += step + i % 2
        return found

    agree(target, total, (5000, 1 << 40))
    with pytest.raises(OverflowError):
        section(total).on(target)(5000, 1 << 52)


@on_devices
def test_small_steps_are_one_launch(target):
    with launches() as seen:
        agree(target, eliminate, CALLS[eliminate][1])
    assert len(seen) == 1


@on_devices
def test_long_run_of_launches(target):
    def drift(a, steps):
        old, new = a.copy(), a.copy()
        for _ in range(steps):
            for i in parallel_loop(len(a)):
                new[i] = old[i - 1] + 1
            old, new = new, old
        return old

    a, run = ints(1000, 20_000), section(drift).on(target)
    for steps in (251, 200):
        np.testing.assert_array_equal(run(a, steps), np.roll(a, steps) + steps)


@on_devices
def test_signed_zero_is_a_different_argument(target):
    def signs(out):
        zero = 0.0
        for k in range(len(out)):
            for i in parallel_loop(out.shape[1]):
                out[0, i] += math.copysign(1.0, zero)
            zero = -zero

    agree(target, signs, (np.zeros((4, 20_000)),))


@on_devices
def test_recursion_runs_on_the_cpu(target):
    def depth(n):
        return 0 if n < 1 else 1 + depth(n // 2)

    def fill(out):
        for i in parallel_loop(len(out)):
            out[i] = depth(i)

    section(fill).on(target)(out := np.zeros(20, int))
    assert out.tolist() == [i.bit_length() for i in range(20)]


@on_devices
def test_bad_variant_source_is_the_users_error(target):
    def triple(x):
        return 3 * x

    @offload.variant(of=triple, target=target, source="return 3 * y;")
    def in_c(x):
        return 3 * x

    def run(a):
        for i in parallel_loop(len(a)):
            a[i] = triple(a[i])

    with pytest.raises(offload.CompileError, match="does not compile"):
        section(run).on(target)(ints(9, 20))

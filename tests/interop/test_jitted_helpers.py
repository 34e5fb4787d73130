"""Sections that call what Numba compiles give what they give in Python, where those helpers run as Numba's code."""

import math

import numpy as np
import pytest
from routes import agree, route

from offload import PerformanceWarning, parallel_loop, section

numba = pytest.importorskip("numba")
njit = numba.njit

X, TABLE, BYTES = np.linspace(-3, 3, 7), np.arange(12.0).reshape(3, 4), np.array([200, 100, 3], np.uint8)


def test_numbers_wrap_and_promote_as_in_numba():
    @njit
    def mixed(a):
        return a * a + 1, -a, a * 0.5, a**3, min(a, 2), math.sqrt(a), numba.int8(a)

    agree(lambda a: mixed(a), "source", (2**62,), (np.uint8(200),), (np.float32(-0.1),))


def test_a_signature_casts_arguments_and_the_result():
    @njit("int32(int8, float32, float64[::1])")
    def scaled(a, b, x):
        return a * b / 3 + x[0]

    agree(lambda a, x: scaled(a, 2, x), "source", (300, X), (3.7, X), (1, X[::2]), errors=TypeError)


def test_new_arrays_lie_in_memory_as_in_numba():
    @njit
    def made(a, row):
        return a.copy(), np.copy(a), a * row, a + a

    def marked(a, row):
        for x in (arrays := made(a, row)):
            x.ravel()[0] = -1  # Only by rows is that a view.
        return arrays

    agree(marked, "source", (TABLE.T, X[:3]), (TABLE.T[::2], X[:3]))


def test_a_variable_has_one_type_on_every_path():
    @njit
    def total(x, k=0):
        s = 0
        for i in range(k):
            s += x[i]
        return s

    agree(lambda x: (total(x), total(x, k=3)), "source", (X.astype(np.float32),))


@pytest.mark.parametrize("model", ["python", "numpy"])
def test_division_follows_the_error_model(model):
    divide = njit(error_model=model)(lambda a, b: (a // b, a % b, a / b))
    agree(lambda a, b: divide(a, b), "source", (7, -2), (1, 0), (-(2**63), -1), errors=ZeroDivisionError)


def test_helpers_in_a_parallel_loop_run_on_any_target(offload_target):
    @njit
    def store(out, i, v):
        out[i] += 100 * v

    @njit
    def step(out, x, i):
        store(out, i, abs(x[i]))

    def fill(out, x):
        for i in numba.prange(len(out)):
            step(out, x, i)

    agree(fill, "source", (np.ones(7, np.int16), X), (np.ones(0, np.int16), X), target=offload_target)


def test_a_closure_stays_frozen():
    factor = 3
    times = njit(lambda a: a * factor)
    times(1.0)
    factor = 4
    agree(lambda a: times(a), "native", (1.0,))


def test_machine_code_gives_arrays_and_errors_in_a_parallel_loop():
    def largest(x):
        raise NotImplementedError

    numba.extending.overload(largest)(lambda x: lambda x: x[-1])

    @njit
    def summary(row):
        if row[0] < 0:
            raise KeyError("negative", row[0])
        row[0] += 1
        return row[::-1] * 2, largest(row), True

    def rows(table):
        out = np.empty(len(table))
        for i in parallel_loop(len(table)):
            doubled, last, flag = summary(table[i])
            out[i] = doubled[1] + last + flag
        return out

    agree(rows, "native", (TABLE,))
    assert "is parallel" in section(rows).on("cpu").explain(TABLE.copy()).verbose
    with pytest.raises(KeyError, match="-4"):
        section(rows)(-TABLE[1:2])


def test_python_makes_the_calls_that_machine_code_cannot():
    same, listed = njit(lambda x: x if [x] else x), njit(lambda v: [v, v])
    agree(lambda x: (listed(x[0]), same(x)), "python", (X,))


def test_draws_keep_their_order():
    seed, draw = njit(lambda: np.random.seed(1)), njit(lambda: np.random.random())

    def noise(n):
        seed()
        out = np.empty(n)
        for i in parallel_loop(n):
            out[i] = draw()
        return out

    with pytest.warns(PerformanceWarning, match="random stream"):
        agree(noise, "native", (5,))


def test_vectorize_picks_a_loop_and_broadcasts():
    @numba.vectorize(["float32(float32, float32)", "float64(float64, float64)"])
    def ratio(a, b):
        return a / b if a > 0 else 0

    agree(lambda a, b: ratio(a, b), "source", (TABLE, TABLE[1]), (BYTES, 2), (2.0, 1), (X[:0], 1.0))


def test_guvectorize_loops_over_the_other_axes():
    @numba.guvectorize(["void(float64[:], float64, float64[:], float64[:])"], "(n),()->(n),()")
    def scale(x, k, out, total):
        total[0] = 0
        for i in range(len(x)):
            out[i] = x[i] * k
            total[0] += x[i]

    agree(lambda x, k: scale(x, k), "source", (TABLE, X[:3]), (BYTES, 2), (TABLE, X), errors=ValueError)


def test_numpys_vectorize_takes_its_dtype_from_the_first_element():
    band = np.vectorize(lambda v, width: 0 if abs(v) < width else v * 2)
    calls = (X, 1.0), (X + 3.25, 1.0), (1.5, 1.0), (X[:0], 1.0), (BYTES, 150)
    agree(lambda x, width: band(x, width), "source", *calls, errors=(ValueError, OverflowError))


def test_typed_lists_are_read_on_threads_and_grown_in_order():
    def sums(items, out):
        for i in parallel_loop(len(out)):
            out[i] = items[i] + len(items)

    def grow(items, n):
        for i in parallel_loop(n):
            items.append(0.5 * i)

    items, out = numba.typed.List([1.0]), np.empty(3)
    with pytest.warns(PerformanceWarning, match="runs in order"):
        section(grow)(items, 2)
    section(sums)(items, out)
    assert (list(out), route(sums, items, out)) == ([4.0, 3.0, 3.5], "native")


def test_an_ending_that_cpython_copies_keeps_the_types_of_each_path():
    @njit
    def square(x, wide):
        if wide:  # noqa: SIM108
            y = 0.1
        else:
            y = x
        return y * y

    assert section(lambda x: square(x, False))(np.float32(0.1)) == square(np.float32(0.1), False)

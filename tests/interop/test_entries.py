"""Sections that C and Numba call."""

import ctypes
import math

import numpy as np
import pytest

from offload import CompileError, PerformanceWarning, c_function, parallel_loop, section

DOUBLE, INT, ADDRESS = ctypes.c_double, ctypes.c_int, ctypes.c_void_p
DOUBLES = ctypes.POINTER(DOUBLE)
TABLE = np.arange(12.0).reshape(3, 4)

pytestmark = pytest.mark.filterwarnings("error::offload.PerformanceWarning")


def cause_of(caught):
    """Code that does not look for errors gets a `SystemError` from Python."""
    return caught.value.__cause__ if caught.type is SystemError else caught.value


def test_each_pointer_has_its_own_closure():
    def scaling(k):
        return c_function(lambda v, n: k * v + n, ctypes.c_float, DOUBLE, ctypes.c_int8)

    assert [pointer(0.5, -1) for pointer in (scaling(2.0), scaling(3.0))] == [0.0, 0.5]


def test_quad_with_arguments_and_user_data():
    scipy = pytest.importorskip("scipy")

    def integrand(n, values, data):
        if values[1] < 0:
            raise ValueError(f"bad rate {values[1]}")
        return math.exp(-values[0] * values[1]) * ctypes.cast(data, DOUBLES)[0]

    pointer, scale = c_function(integrand, DOUBLE, INT, DOUBLES, ADDRESS), DOUBLE(2.0)
    callback = scipy.LowLevelCallable(pointer, ctypes.cast(ctypes.pointer(scale), ADDRESS))
    assert scipy.integrate.quad(callback, 0, 1, (3.0,))[0] == pytest.approx(2 * (1 - math.exp(-3)) / 3)
    with pytest.raises((SystemError, ValueError)) as caught:
        scipy.integrate.quad(callback, 0, 1, (-3.0,))
    assert cause_of(caught).args == ("bad rate -3.0",)


def test_generic_filter_and_its_errors():
    scipy = pytest.importorskip("scipy")

    def rule(window):
        return (window * 2).max() + window[int(window[0])]

    def callback(values, size, out, data):
        out[0] = rule(np.ctypeslib.as_array(values, (size,)))
        return 1

    native = scipy.LowLevelCallable(c_function(callback, INT, DOUBLES, ctypes.c_ssize_t, DOUBLES, ADDRESS))
    assert np.array_equal(*(scipy.ndimage.generic_filter(TABLE, each, 3) for each in (native, rule)))
    with pytest.raises(IndexError):
        scipy.ndimage.generic_filter(TABLE * 9, native, 3)


def test_pointers_may_overlap():
    def shift(out, values, n):
        for i in range(n):
            out[i] = values[i] + 1

    x = np.zeros(100)
    c_function(shift, None, DOUBLES, DOUBLES, INT)(x[1:].ctypes.data_as(DOUBLES), x.ctypes.data_as(DOUBLES), 99)
    assert np.array_equal(x, np.arange(100))


def test_a_step_in_python_is_reported(capsys):
    with pytest.warns(PerformanceWarning, match="goes through Python"):
        assert c_function(lambda v: print(v) or v + 1, INT, INT)(2) == 3
    assert capsys.readouterr().out == "2\n"
    with pytest.raises(CompileError, match="cannot take pointers"):
        c_function(lambda p: print(p[0]), None, DOUBLES)
    with pytest.raises(TypeError, match="c_char_p"):
        c_function(lambda text: 0, INT, ctypes.c_char_p)


def test_numba_passes_strided_and_overlapping_arrays():
    numba = pytest.importorskip("numba")

    @section
    def axpy(y, x, k=2):
        for i in parallel_loop(len(y)):
            y[i] += k * x[i]
        return y.sum(), len(y)

    def outer(table):
        return axpy(table[0], table[1]), axpy(table[:, 0], table[:, 1], k=0.5), axpy(table[2], table[2])

    got, want = TABLE.copy(), TABLE.copy()
    assert numba.njit(outer)(got) == outer(want)
    assert np.array_equal(got, want)


def test_errors_reach_numbas_caller_from_any_thread():
    numba = pytest.importorskip("numba")
    pick = section(lambda x, i: x[i] if i else 0)

    @numba.njit(parallel=True)
    def gather(x, first, places):
        total = pick(x, first)
        for i in numba.prange(len(places)):
            total += pick(x, places[i])
        return total

    assert gather(TABLE[1], 0, np.arange(4)) == 18
    with pytest.raises(IndexError, match="index 9"):
        gather(TABLE[1], 9, np.arange(4))
    for places in ([9, 1, 1, 1], [1, 1, 1, 9]):
        with pytest.raises((IndexError, SystemError)) as caught:
            gather(TABLE[1], 0, np.array(places))
        assert isinstance(cause_of(caught), IndexError)


def test_numba_gets_an_array_through_python():
    numba = pytest.importorskip("numba")
    twice = section(lambda x: x * 2)
    with pytest.warns(PerformanceWarning, match="returns an array"):
        assert numba.njit(lambda x: twice(x)[1])(TABLE[1]) == 10

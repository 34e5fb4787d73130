"""Sections that call C through ctypes and cffi."""

import ctypes
import ctypes.util
import sys

import numpy as np
import pytest
from routes import agree

from offload import parallel_loop, section

NAME = "ucrtbase" if sys.platform == "win32" else ctypes.util.find_library("m")
LIBRARY, DOUBLE, ADDRESS = ctypes.CDLL(NAME), ctypes.c_double, ctypes.c_void_p
X, TABLE = np.linspace(0, 9, 40), np.arange(12.0).reshape(3, 4)


def declared(name, restype, *argtypes):
    function = LIBRARY[name]
    function.restype, function.argtypes = restype, argtypes
    return function


frexp = declared("frexp", DOUBLE, DOUBLE, ctypes.POINTER(ctypes.c_int))
modf = declared("modf", DOUBLE, DOUBLE, ctypes.POINTER(DOUBLE))
memcpy = declared("memcpy", None, ADDRESS, ADDRESS, ctypes.c_size_t)
absolute = declared("abs", ctypes.c_int, ctypes.c_int)
srand, rand = declared("srand", None, ctypes.c_uint), declared("rand", ctypes.c_int)


def test_a_parallel_loop_passes_its_own_numbers_by_reference(offload_target):
    def split(x):
        out = np.empty_like(x)
        for i in parallel_loop(len(x)):
            exponent = ctypes.c_int()
            out[i] = frexp(x[i], ctypes.byref(exponent)) + exponent.value
        return out

    agree(split, "native", (X,), (X[:0],), target=offload_target)
    assert "the loop over `i` is parallel" in section(split).on("cpu").explain(X).verbose


def test_unknown_effects_keep_their_order():
    def draws(n):
        srand(1)
        out = np.empty(n)
        for i in range(n):
            out[i] = rand()
        return out

    agree(draws, "native", (100_000,))


def test_integers_wrap_and_floats_are_not_taken_for_them():
    agree(lambda n: absolute(n), "native", (2**32 + 5,), (np.int8(-3),), (1.5,), errors=ctypes.ArgumentError)


def test_c_sees_and_changes_arrays_through_their_addresses():
    def copies(table):
        doubled, out = table * 2, np.zeros(12)
        address = out.ctypes.data
        doubled[0, 0] = 5
        memcpy(address + 8, doubled.ctypes.data, 80)
        seen = out[1]
        modf(7.5, table[1:].ctypes.data_as(ctypes.POINTER(DOUBLE)))
        return out, seen, table[1, 0]

    agree(copies, "native", (TABLE,), (TABLE.T,))


def test_ndpointer_checks_its_array():
    vector = np.ctypeslib.ndpointer(np.float64, flags="C")
    move = declared("memmove", None, vector, vector, ctypes.c_size_t)

    def rows(table):
        out = np.zeros((3, 4))
        for i in parallel_loop(3):
            move(out[i], table[i], 16)
        return out

    agree(rows, "native", (TABLE,), (TABLE.T,), errors=ctypes.ArgumentError)


def test_python_makes_the_data_that_is_used_in_other_ways():
    def whole(v):
        part = DOUBLE()
        modf(v, ctypes.byref(part))
        return part.value, ctypes.sizeof(part)

    agree(whole, "python", (2.5,))


def test_another_function_of_the_same_types_compiles_nothing():
    apply = section(lambda function, v: function(v))
    assert [apply(declared(name, DOUBLE, DOUBLE), 2.5) for name in ("floor", "ceil")] == [2.0, 3.0]
    assert sum(map(len, apply._specialisations.values())) == 1


def test_cffi():
    ffi = pytest.importorskip("cffi").FFI()
    ffi.cdef("double modf(double, double *); int abs(int);")
    library = ffi.dlopen(NAME)

    def parts(x, n):
        whole = np.zeros_like(x)
        for i in parallel_loop(len(x)):
            x[i] = library.modf(x[i], ffi.from_buffer("double[]", whole[i:]))
        return whole, library.abs(n)

    agree(parts, "native", (X, -3))
    with pytest.raises(OverflowError):
        section(parts)(X.copy(), 2**40)


def test_a_second_process_finds_its_own_address_and_imports_no_numba(script):
    start = script(f"""
        import ctypes, sys
        from offload import c_function, section

        floor = ctypes.CDLL({NAME!r}).floor
        floor.restype, floor.argtypes = ctypes.c_double, [ctypes.c_double]

        @section
        def whole(v):
            return floor(v)

        print(whole(2.5), c_function(whole, ctypes.c_double, ctypes.c_double)(3.5), "numba" in sys.modules)
    """)
    assert start().output() == start().output() == "2.0 3.0 False"

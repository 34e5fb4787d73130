"""Calls across the borders with C and Numba, beside Numba alone."""

import ctypes
import math
import timeit
from collections.abc import Callable, Iterator
from typing import Any

import numba
import numpy as np
import scipy
import scipy.integrate
import scipy.ndimage

from offload import c_function, parallel_loop, section

DOUBLE, DOUBLES = ctypes.c_double, ctypes.POINTER(ctypes.c_double)
Race = tuple[str, Callable[[], Any], Callable[[], Any]]


def damped(x: float) -> float:
    return math.exp(-0.01 * x) * math.sin(x) / (1.0 + x)


def rational(x: float) -> float:
    return 1.0 / (1e-6 + (x - 0.3) * (x - 0.3))


def spread(values: Any, size: int, out: Any, data: Any) -> int:
    window = numba.carray(values, (size,))
    out[0] = window.max() - window.min()
    return 1


def norm(row: Any) -> float:
    total = 0.0
    for v in row:
        total += v * v
    return math.sqrt(total)


def norms(helper: Any, loop: Any) -> Any:
    def each(table: Any) -> Any:
        out = np.empty(len(table))
        for i in loop(len(table)):
            out[i] = helper(table[i])
        return out

    return each


def races() -> Iterator[Race]:
    for integrand, end in ((damped, 2000.0), (rational, 1.0)):
        pointers = c_function(integrand, DOUBLE, DOUBLE), numba.cfunc("float64(float64)")(integrand).ctypes
        ours, theirs = (
            lambda f=f, end=end: scipy.integrate.quad(f, 0, end, limit=1000)[0]
            for f in map(scipy.LowLevelCallable, pointers)
        )
        yield f"`quad` of a {integrand.__name__} function", ours, theirs
    image, table = np.random.default_rng(0).random((300, 300)), np.random.default_rng(0).random((100_000, 8))
    kinds, doubles = (ctypes.c_int, DOUBLES, ctypes.c_ssize_t, DOUBLES, ctypes.c_void_p), "CPointer(float64)"
    pointers = c_function(spread, *kinds), numba.cfunc(f"intc({doubles}, intp, {doubles}, voidptr)")(spread).ctypes
    ours, theirs = (
        lambda f=f: scipy.ndimage.generic_filter(image, f, 3) for f in map(scipy.LowLevelCallable, pointers)
    )
    yield "`generic_filter`", ours, theirs
    jitted = numba.njit(norm)
    outer, inner = section(norms(jitted, parallel_loop)), numba.njit(norms(section(norm), range))
    serial, parallel = numba.njit(norms(jitted, range)), numba.njit(parallel=True)(norms(jitted, numba.prange))
    yield "a `parallel_loop` that calls `@njit` on rows of 8", lambda: outer(table), lambda: parallel(table)
    yield "an `@njit` loop that calls a section on rows of 8", lambda: inner(table), lambda: serial(table)


def crossings(rounds: int) -> Iterator[list[str]]:
    yield ["call", "offload µs", "Numba alone, µs", "ratio"]
    for name, ours, theirs in races():
        np.testing.assert_allclose(ours(), theirs(), rtol=1e-9)
        times = [[timeit.timeit(call, number=5) / 5 * 1e6 for call in (ours, theirs)] for _ in range(50 * rounds)]
        a, b = np.min(times, axis=0)
        yield [name, f"{a:.1f}", f"{b:.1f}", f"{a / b:.2f}"]

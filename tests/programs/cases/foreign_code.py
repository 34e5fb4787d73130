"""Code that leans on Numba or C."""

import ctypes
import ctypes.util

import numpy as np
import offload
from kit import case
from offload import parallel_loop, section


def floats(*shape, seed=0, dtype=np.float64):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


@case()
def helper_that_is_still_jitted():
    """A port goes one function at a time, so helpers keep their decorator, two levels deep."""
    import numba

    @numba.njit
    def square(v):
        return v * v

    @numba.njit
    def energy(v):
        return 0.5 * square(v)

    @section
    def energies(speeds):
        out = np.empty_like(speeds)
        for i in parallel_loop(len(speeds)):
            out[i] = energy(speeds[i])
        return out

    return energies(floats(7))


@case()
def vectorized_helper_on_scalars_and_arrays():
    """A branching scalar rule, broadcast by np.vectorize."""

    @np.vectorize
    def dead_band(v, width):
        return 0.0 if abs(v) < width else v

    @section
    def clean(x):
        return dead_band(x, 0.5), float(dead_band(x[0, 0], 0.01))

    return clean(floats(3, 4))


@case(rtol=1e-14)
def c_function_through_ctypes():
    """A C function with declared types is called in a loop."""
    tanh = ctypes.CDLL(ctypes.util.find_library("m") or "ucrtbase").tanh
    tanh.argtypes, tanh.restype = [ctypes.c_double], ctypes.c_double

    @section
    def drum(r):
        out = np.empty_like(r)
        for i in parallel_loop(len(r)):
            out[i] = tanh(r[i])
        return out

    return drum(np.linspace(0, 9, 100))


@case()
def section_called_from_jitted_code():
    """A port may start at the leaves, too."""
    import numba

    def norm(x):
        total = 0.0
        for v in x:
            total += v * v
        return total

    inner = section(norm) if hasattr(offload, "__version__") else numba.njit(norm)

    @numba.njit
    def outer(table):
        return inner(table[0]) - inner(table[1])

    return outer(floats(2, 9))

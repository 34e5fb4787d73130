"""Solvers, sorts and special functions inside parallel loops."""

import warnings

import numpy as np
from kit import case
from offload import parallel_loop, section


def floats(*shape, seed=0, dtype=np.float64):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def with_warnings(call):
    """The result, and how many loops said that they had to run in order."""
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        result = call()
    return result, sum(w.category.__name__ == "PerformanceWarning" for w in seen)


@case(rtol=1e-10)
def small_solves_in_a_parallel_loop():
    """A 3 by 3 system for each item, without the loop falling back to library calls in order."""

    @section
    def fit(normal, right):
        out = np.empty_like(right)
        for i in parallel_loop(len(right)):
            out[i] = np.linalg.solve(normal[i], right[i])
        return out

    return with_warnings(lambda: fit(floats(300, 3, 3) + 5 * np.eye(3), floats(300, 3)))


@case(rtol=1e-12)
def bessel_function_in_a_loop():
    """A scipy.special function with no twin in math is called on each element, and the loop stays parallel."""
    import scipy.special

    @section
    def airy_disc(radius):
        out = np.empty_like(radius)
        for i in parallel_loop(len(radius)):
            out[i] = (2.0 * scipy.special.j1(radius[i]) / radius[i]) ** 2
        return out

    return with_warnings(lambda: airy_disc(np.linspace(0.1, 12.0, 300)))


@case(rtol=1e-12)
def ranks_in_a_parallel_loop():
    """A rank correlation for each row, by argsort of argsort, and the loop stays parallel."""

    @section
    def agreement(a, b):
        out = np.empty(len(a))
        n = a.shape[1]
        for r in parallel_loop(len(a)):
            gap = np.argsort(np.argsort(a[r])) - np.argsort(np.argsort(b[r]))
            out[r] = 1 - 6 * np.sum(gap * gap) / (n * (n * n - 1))
        return out

    return with_warnings(lambda: agreement(floats(20, 31), floats(20, 31, seed=1)))

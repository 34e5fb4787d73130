"""Generators, `try` and warnings."""

import math
import warnings

import numpy as np
from kit import case
from offload import parallel_loop, section


def floats(*shape, seed=0, dtype=np.float64):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


@case()
def enumerate_over_ndindex():
    """A running number beside the index tuple."""

    @section
    def number_cells(a):
        for n, where in enumerate(np.ndindex(a.shape)):
            a[where] = n
        return a

    return number_cells(np.zeros((2, 3), np.int64))


@case()
def generator_helper_consumed_in_a_loop():
    """A helper yields the bounds of each block."""

    def blocks(n, size):
        for start in range(0, n, size):
            yield start, min(start + size, n)

    @section
    def highest_block(x):
        top = -math.inf
        for start, stop in blocks(len(x), 4):
            top = max(top, x[start:stop].min())
        return top

    return highest_block(floats(18))


@case()
def none_until_set_then_stored():
    """A variable starts as None, surely gets a number, and is written to an array."""

    @section
    def row_lows(table):
        out = np.zeros(len(table))
        for i in range(len(table)):
            low = None
            for v in table[i]:
                if low is None or v < low:
                    low = v
            out[i] = low
        return out

    return row_lows(floats(3, 5))


@case()
def try_falls_back_on_a_singular_matrix():
    """A failed solve is caught."""

    @section
    def step(slope, residual):
        try:
            return np.linalg.solve(slope, residual)
        except np.linalg.LinAlgError:
            return residual.copy()

    return step(np.eye(2) * 2, floats(2)), step(np.zeros((2, 2)), floats(2))


@case()
def try_in_a_branch_that_is_never_compiled():
    """The branch is dead for these arguments, so what it holds should not matter."""

    def scale(x, label):
        if label is not None:
            try:
                x.name = label
            except AttributeError:
                pass
        return x * 2

    @section
    def doubled(x):
        return scale(x, None)

    return doubled(floats(3))


@case()
def warning_when_iteration_does_not_settle():
    """warnings.warn on a rare path."""

    @section
    def root(v, tries):
        guess = v
        for _ in range(tries):
            guess = 0.5 * (guess + v / guess)
        if abs(guess * guess - v) > 1e-9:
            warnings.warn("not settled", RuntimeWarning)
        return guess

    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        return root(2.0, 9), root(2.0, 1), [str(w.message) for w in seen]


@case()
def generator_helper():
    """A helper that yields is looped over."""

    def neighbours(r, c, rows, cols):
        for dr, dc in ((-1, 0), (1, 0), (0, -1), (0, 1)):
            if 0 <= r + dr < rows and 0 <= c + dc < cols:
                yield r + dr, c + dc

    @section
    def higher_neighbours(height):
        out = np.zeros(height.shape, np.int64)
        for r, c in parallel_loop(height.shape):
            for nr, nc in neighbours(r, c, height.shape[0], height.shape[1]):
                out[r, c] += height[nr, nc] > height[r, c]
        return out

    return higher_neighbours(floats(12, 15))

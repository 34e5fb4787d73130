"""Many tridiagonal systems at once, each by the Thomas algorithm."""

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 0.0


@section
def main(lower, diagonal, upper, rhs):
    systems, n = rhs.shape
    x = np.empty_like(rhs)
    for s in parallel_loop(systems):
        c = np.empty(n)
        c[0], x[s, 0] = upper[s, 0] / diagonal[s, 0], rhs[s, 0] / diagonal[s, 0]
        for i in range(1, n):
            pivot = diagonal[s, i] - lower[s, i] * c[i - 1]
            c[i] = upper[s, i] / pivot
            x[s, i] = (rhs[s, i] - lower[s, i] * x[s, i - 1]) / pivot
        for i in range(n - 2, -1, -1):
            x[s, i] -= c[i] * x[s, i + 1]
    return x


def inputs(size):
    shape = {"small": (21, 13), "large": (20_000, 300)}[size]
    lower, diagonal, upper, rhs = np.random.default_rng(212).random((4, *shape))
    return lower, diagonal + 3.0, upper, rhs

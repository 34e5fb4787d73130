"""A sparse matrix in compressed rows times a vector, a row at a time."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-14


@section
def main(starts, columns, values, x):
    y = np.empty(len(starts) - 1)
    for i in range(len(y)):
        row = slice(starts[i], starts[i + 1])
        y[i] = values[row] @ x[columns[row]]
    return y


def inputs(size):
    n = {"small": 53, "large": 100_000}[size]
    rng = np.random.default_rng(221)
    starts = np.concatenate([[0], np.cumsum(rng.integers(0, 30, n))])
    return starts, rng.integers(0, n, starts[-1], dtype=np.int32), rng.random(starts[-1]), rng.random(n)

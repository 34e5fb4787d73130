"""A sparse matrix in compressed rows times a vector of at most 4096 elements."""

import numpy as np

from offload import parallel_loop, section

STYLE = "hardware"
RTOL = 1e-6


@section
def main(y, values, columns, starts, x):
    assert len(x) <= 4096
    for row in parallel_loop(len(y)):
        total = np.float32(0)
        for k in range(starts[row], starts[row + 1]):
            total += values[k] * x[columns[k]]
        y[row] = total


def inputs(size):
    n = {"small": 60, "large": 4096}[size]
    rng = np.random.default_rng(3)
    starts = np.concatenate([[0], np.cumsum(rng.integers(0, 12, n))]).astype(np.int32)
    count = int(starts[-1])
    columns = rng.integers(0, n, count, dtype=np.int32)
    return np.zeros(n, np.float32), rng.random(count, np.float32), columns, starts, rng.random(n, np.float32)

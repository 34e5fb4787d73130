"""Levenshtein distance a row at a time, with insertions as a running minimum."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 0.0


@section
def main(a, b):
    columns = np.arange(len(b) + 1)
    row = columns.copy()
    for i in range(len(a)):
        following = np.empty_like(row)
        following[0] = i + 1
        following[1:] = np.minimum(row[1:] + 1, row[:-1] + (b != a[i]))
        row = np.minimum.accumulate(following - columns) + columns
    return row


def inputs(size):
    n, m = {"small": (37, 53), "large": (4000, 6000)}[size]
    rng = np.random.default_rng(209)
    return rng.integers(0, 4, n, dtype=np.uint8), rng.integers(0, 4, m, dtype=np.uint8)

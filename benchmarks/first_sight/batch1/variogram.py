"""Geostatistics: half the mean squared difference of all pairs of boreholes, by their distance."""

import math

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 1e-12


@section
def main(x, y, grade, lag, lags):
    n = len(x)
    total = np.zeros((n, lags))
    pairs = np.zeros((n, lags), dtype=np.int64)
    for i in parallel_loop(n):
        for j in range(i + 1, n):
            h = math.sqrt((x[i] - x[j]) ** 2 + (y[i] - y[j]) ** 2)
            b = int(h / lag)
            if b < lags:
                total[i, b] += (grade[i] - grade[j]) ** 2
                pairs[i, b] += 1
    return 0.5 * total.sum(axis=0) / np.maximum(pairs.sum(axis=0), 1)


def inputs(size):
    x, y, grade = np.random.default_rng(2).random((3, {"small": 57, "large": 5_000}[size]))
    return x, y, grade, 0.025, 20

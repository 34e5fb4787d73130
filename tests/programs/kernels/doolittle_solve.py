"""Doolittle's LU factorisation, then forward and back substitution."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-12


@section
def main(a, b):
    n = len(a)
    for i in range(n):
        for j in range(i):
            a[i, j] = (a[i, j] - a[i, :j] @ a[:j, j]) / a[j, j]
        for j in range(i, n):
            a[i, j] -= a[i, :i] @ a[:i, j]
    y = np.zeros_like(b)
    for i in range(n):
        y[i] = b[i] - a[i, :i] @ y[:i]
    x = np.zeros_like(b)
    for i in range(n - 1, -1, -1):
        x[i] = (y[i] - a[i, i + 1 :] @ x[i + 1 :]) / a[i, i]
    return x


def inputs(size):
    n = {"small": 31, "large": 400}[size]
    rng = np.random.default_rng(203)
    return rng.standard_normal((n, n)) + n * np.eye(n), rng.standard_normal(n)

"""LU factorisation with partial pivoting, by rank-one updates."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 0.0


@section
def main(a):
    n = len(a)
    order = np.arange(n)
    for k in range(n - 1):
        p = k + np.argmax(np.abs(a[k:, k]))
        if p != k:
            a[[k, p]] = a[[p, k]]
            order[k], order[p] = order[p], order[k]
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])
    return np.tril(a, -1) + np.eye(n), np.triu(a), order


def inputs(size):
    n = {"small": 37, "large": 700}[size]
    return (np.random.default_rng(202).standard_normal((n, n)),)

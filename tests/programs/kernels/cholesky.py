"""Cholesky factorisation in place, entry by entry (Cholesky-Banachiewicz)."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-13


@section
def main(a):
    for i in range(len(a)):
        for j in range(i):
            a[i, j] = (a[i, j] - a[i, :j] @ a[j, :j]) / a[j, j]
        a[i, i] = np.sqrt(a[i, i] - np.dot(a[i, :i], a[i, :i]))
    return np.tril(a)


def inputs(size):
    n = {"small": 37, "large": 600}[size]
    root = np.random.default_rng(201).standard_normal((n, n))
    return (root @ root.T + n * np.eye(n),)

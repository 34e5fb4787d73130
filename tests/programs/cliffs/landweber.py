"""Least squares by gradient steps. A matrix and its transpose each meet a vector, and one pass could serve both."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-12


@section
def main(a, b, rate, steps):
    x = np.zeros(a.shape[1])
    for _ in range(steps):
        x -= rate * (a.T @ (a @ x - b))
    return x


def inputs(size):
    m, n = {"small": (83, 41), "large": (12_000, 5_000)}[size]
    rng = np.random.default_rng(202)
    return rng.standard_normal((m, n)), rng.standard_normal(m), 0.2 / m, 4

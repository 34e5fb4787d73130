"""The heat equation by alternating directions: Thomas's algorithm on all lines at once."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 0.0


def half_step(u, r):
    """Implicit along the first axis, explicit along the second."""
    n = len(u)
    right = r * u[:, :-2] + (1 - 2 * r) * u[:, 1:-1] + r * u[:, 2:]
    slope, offset = np.zeros_like(right), np.zeros_like(right)
    offset[0] = u[0, 1:-1]
    for i in range(1, n - 1):
        pivot = 1 + 2 * r - r * slope[i - 1]
        slope[i] = r / pivot
        offset[i] = (right[i] + r * offset[i - 1]) / pivot
    for i in range(n - 2, 0, -1):
        u[i, 1:-1] = slope[i] * u[i + 1, 1:-1] + offset[i]


@section
def main(u, r, steps):
    for _ in range(steps):
        half_step(u, r)
        half_step(u.T, r)


def inputs(size):
    shape, steps = {"small": ((23, 37), 4), "large": ((400, 500), 20)}[size]
    return np.random.default_rng(206).random(shape), 0.4, steps

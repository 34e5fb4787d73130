"""Red-black over-relaxation of a 3-D Poisson problem, with its largest change."""

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 0.0


@section
def main(u, source, omega, sweeps):
    nz, ny, nx = u.shape
    largest = 0.0
    for sweep in range(2 * sweeps):
        largest = 0.0
        for k in parallel_loop(1, nz - 1):
            for j in range(1, ny - 1):
                for i in range(1 + (k + j + sweep) % 2, nx - 1, 2):
                    around = u[k - 1, j, i] + u[k + 1, j, i] + u[k, j - 1, i] + u[k, j + 1, i]
                    change = omega * ((around + u[k, j, i - 1] + u[k, j, i + 1] - source[k, j, i]) / 6.0 - u[k, j, i])
                    u[k, j, i] += change
                    largest = max(largest, abs(change))
    return largest


def inputs(size):
    shape, sweeps = {"small": ((7, 9, 21), 2), "large": ((100, 110, 120), 20)}[size]
    return np.zeros(shape), np.random.default_rng(208).standard_normal(shape), 1.5, sweeps

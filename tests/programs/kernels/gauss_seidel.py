"""Red-black Gauss-Seidel sweeps with over-relaxation for Poisson's equation."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 0.0


def relax(u, f, row, column, omega):
    n, m = u.shape
    here = u[row : n - 1 : 2, column : m - 1 : 2]
    around = (
        u[row - 1 : n - 2 : 2, column : m - 1 : 2]
        + u[row + 1 : n : 2, column : m - 1 : 2]
        + u[row : n - 1 : 2, column - 1 : m - 2 : 2]
        + u[row : n - 1 : 2, column + 1 : m : 2]
    )
    here += omega * (0.25 * (around - f[row : n - 1 : 2, column : m - 1 : 2]) - here)


@section
def main(u, f, omega, sweeps):
    for _ in range(sweeps):
        relax(u, f, 1, 1, omega)
        relax(u, f, 2, 2, omega)
        relax(u, f, 1, 2, omega)
        relax(u, f, 2, 1, omega)


def inputs(size):
    shape, sweeps = {"small": ((23, 38), 5), "large": ((700, 800), 50)}[size]
    return np.zeros(shape), np.random.default_rng(207).standard_normal(shape), 1.7, sweeps

"""Lid-driven cavity flow in stream function and vorticity, run until it stops changing."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 0.0


def neighbours(f):
    return f[1:-1, 2:] + f[1:-1, :-2] + f[2:, 1:-1] + f[:-2, 1:-1]


@section
def main(n, viscosity, dt, tolerance):
    h = 1.0 / (n - 1)
    stream, vorticity = np.zeros((n, n)), np.zeros((n, n))
    change, steps = 1.0, 0
    while change > tolerance:
        for _ in range(10):
            stream[1:-1, 1:-1] = 0.25 * (neighbours(stream) + h**2 * vorticity[1:-1, 1:-1])
        vorticity[0, :] = -2 * stream[1, :] / h**2
        vorticity[-1, :] = -2 * (stream[-2, :] + h) / h**2
        vorticity[:, 0] = -2 * stream[:, 1] / h**2
        vorticity[:, -1] = -2 * stream[:, -2] / h**2
        old = vorticity.copy()
        u = (stream[2:, 1:-1] - stream[:-2, 1:-1]) / (2 * h)
        v = (stream[1:-1, :-2] - stream[1:-1, 2:]) / (2 * h)
        advection = (u * (old[1:-1, 2:] - old[1:-1, :-2]) + v * (old[2:, 1:-1] - old[:-2, 1:-1])) / (2 * h)
        diffusion = viscosity * (neighbours(old) - 4 * old[1:-1, 1:-1]) / h**2
        vorticity[1:-1, 1:-1] += dt * (diffusion - advection)
        change = np.abs(vorticity - old).max() / np.abs(vorticity).max()
        steps += 1
    return stream, vorticity, steps


def inputs(size):
    n, tolerance = {"small": (19, 5e-3), "large": (221, 1e-3)}[size]
    return n, 0.1, 2.0 / (n - 1) ** 2, tolerance

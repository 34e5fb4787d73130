"""A D2Q9 lattice-Boltzmann channel with periodic streaming and bounce-back at obstacles."""

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 0.0

CX = np.array([0, 1, 0, -1, 0, 1, -1, -1, 1])
CY = np.array([0, 0, 1, 0, -1, 1, 1, -1, -1])
WEIGHT = np.array([4 / 9] + [1 / 9] * 4 + [1 / 36] * 4)
OPPOSITE = np.array([0, 3, 4, 1, 2, 7, 8, 5, 6])


@section
def main(f, solid, omega, steps):
    _, ny, nx = f.shape
    g = np.empty_like(f)
    for _ in range(steps):
        for y in parallel_loop(ny):
            for x in range(nx):
                rho = ux = uy = 0.0
                for q in range(9):
                    rho += f[q, y, x]
                    ux += CX[q] * f[q, y, x]
                    uy += CY[q] * f[q, y, x]
                ux /= rho
                uy /= rho
                for q in range(9):
                    cu = 3.0 * (CX[q] * ux + CY[q] * uy)
                    balance = WEIGHT[q] * rho * (1.0 + cu + 0.5 * cu * cu - 1.5 * (ux * ux + uy * uy))
                    if solid[y, x]:
                        g[q, y, x] = f[OPPOSITE[q], y, x]
                    else:
                        g[q, y, x] = f[q, y, x] + omega * (balance - f[q, y, x])
        for y in parallel_loop(ny):
            for x in range(nx):
                for q in range(9):
                    f[q, y, x] = g[q, (y - CY[q]) % ny, (x - CX[q]) % nx]


def inputs(size):
    ny, nx, steps = {"small": (11, 19, 3), "large": (300, 500, 30)}[size]
    rng = np.random.default_rng(201)
    return WEIGHT[:, None, None] * rng.uniform(0.9, 1.1, (9, ny, nx)), rng.random((ny, nx)) < 0.05, 1.2, steps

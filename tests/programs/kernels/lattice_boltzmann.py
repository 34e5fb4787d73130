"""Flow round a cylinder on the D2Q9 lattice, with BGK collisions and bounce-back."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-13

CX = np.array([0, 0, 1, 1, 1, 0, -1, -1, -1])
CY = np.array([0, 1, 1, 0, -1, -1, -1, 0, 1])
WEIGHTS = np.array([16, 4, 1, 4, 1, 4, 1, 4, 1]) / 36
OPPOSITE = np.array([0, 5, 6, 7, 8, 1, 2, 3, 4])


@section
def main(f, solid, tau, steps):
    for _ in range(steps):
        for k in range(9):
            f[k] = np.roll(f[k], (CY[k], CX[k]), axis=(0, 1))
        bounced = f[OPPOSITE]
        density = f.sum(axis=0)
        ux = np.sum(f * CX[:, None, None], axis=0) / density
        uy = np.sum(f * CY[:, None, None], axis=0) / density
        for k in range(9):
            along = CX[k] * ux + CY[k] * uy
            equilibrium = density * WEIGHTS[k] * (1 + 3 * along + 4.5 * along**2 - 1.5 * (ux**2 + uy**2))
            f[k] = np.where(solid, bounced[k], f[k] - (f[k] - equilibrium) / tau)
    return f.sum(axis=0)


def inputs(size):
    ny, nx, steps = {"small": (19, 37, 6), "large": (200, 500, 25)}[size]
    f = WEIGHTS[:, None, None] * (1 + 0.01 * np.random.default_rng(217).standard_normal((9, ny, nx)))
    f[3] *= 1.3
    y, x = np.ogrid[:ny, :nx]
    return f, np.hypot(y - ny / 2, x - nx / 4) < ny / 5, 0.6, steps

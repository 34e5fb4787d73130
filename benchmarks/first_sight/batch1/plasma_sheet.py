"""Plasma physics: particles in one dimension put their charge on a grid, and its field pushes them."""

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 1e-9


@section
def main(x, v, cells, dt, steps):
    density = np.zeros(cells)
    field = np.zeros(cells)
    for _ in range(steps):
        density[:] = 0.0
        for p in range(len(x)):
            i = int(x[p])
            w = x[p] - i
            density[i % cells] += 1.0 - w
            density[(i + 1) % cells] += w
        for i in range(1, cells):
            field[i] = field[i - 1] + 1.0 - 0.5 * (density[i] + density[i - 1]) * cells / len(x)
        field -= field.mean()
        for p in parallel_loop(len(x)):
            i = int(x[p])
            w = x[p] - i
            v[p] -= dt * ((1.0 - w) * field[i % cells] + w * field[(i + 1) % cells])
            x[p] = (x[p] + dt * v[p]) % cells
    return field


def inputs(size):
    n, cells, steps = {"small": (150, 8, 3), "large": (300_000, 256, 12)}[size]
    rng = np.random.default_rng(14)
    return cells * rng.random(n), rng.choice([-3.0, 3.0], n) + rng.normal(0, 0.5, n), cells, 0.1, steps

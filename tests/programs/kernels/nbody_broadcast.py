"""Gravitating bodies by leapfrog steps, with all pairs formed by broadcasting."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-12


def acceleration(position, mass, softening):
    x, y, z = position[:, 0:1], position[:, 1:2], position[:, 2:3]
    dx, dy, dz = x.T - x, y.T - y, z.T - z
    strength = (dx**2 + dy**2 + dz**2 + softening**2) ** -1.5
    return np.stack([(dx * strength) @ mass, (dy * strength) @ mass, (dz * strength) @ mass], axis=1)


@section
def main(position, velocity, mass, dt, steps):
    a = acceleration(position, mass, 0.1)
    for _ in range(steps):
        velocity += 0.5 * dt * a
        position += dt * velocity
        a = acceleration(position, mass, 0.1)
        velocity += 0.5 * dt * a
    return 0.5 * np.sum(mass[:, None] * velocity**2)


def inputs(size):
    n, steps = {"small": (37, 5), "large": (900, 12)}[size]
    rng = np.random.default_rng(218)
    return rng.standard_normal((n, 3)), rng.standard_normal((n, 3)), rng.random(n) / n, 0.01, steps

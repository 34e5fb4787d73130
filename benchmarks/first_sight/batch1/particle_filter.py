"""Tracking: particles move, are weighed against each reading, and are resampled systematically."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-9


@section
def main(particles, readings, noise, offsets):
    n = len(particles)
    track = np.zeros(len(readings))
    for t in range(len(readings)):
        particles = 0.5 * particles + 25 * particles / (1 + particles**2) + 8 * np.cos(1.2 * t) + noise[t]
        weights = np.exp(-0.5 * (readings[t] - particles**2 / 20) ** 2) + 1e-300
        weights /= weights.sum()
        track[t] = np.dot(weights, particles)
        chosen = np.searchsorted(np.cumsum(weights), (np.arange(n) + offsets[t]) / n)
        particles = particles[np.minimum(chosen, n - 1)]
    return track


def inputs(size):
    n, steps = {"small": (70, 4), "large": (30_000, 40)}[size]
    rng = np.random.default_rng(18)
    return rng.normal(0, 2, n), rng.uniform(0, 10, steps), rng.normal(0, 3, (steps, n)), rng.random(steps)

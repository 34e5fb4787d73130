"""Optimisation: a particle swarm looks for the lowest point of Rastrigin's function."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-9


def rastrigin(x):
    return 10 * x.shape[1] + np.sum(x**2 - 10 * np.cos(2 * np.pi * x), axis=1)


@section
def main(x, pulls):
    v, best_x, best = np.zeros_like(x), x.copy(), rastrigin(x)
    for own, social in pulls:
        leader = best_x[np.argmin(best)]
        v = 0.7 * v + 1.5 * own[:, None] * (best_x - x) + 1.5 * social[:, None] * (leader - x)
        x = np.clip(x + v, -5.12, 5.12)
        found = rastrigin(x)
        better = found < best
        best_x[better] = x[better]
        best[better] = found[better]
    return best.min(), best_x[best.argmin()]


def inputs(size):
    n, d, steps = {"small": (15, 4, 4), "large": (2_000, 30, 50)}[size]
    rng = np.random.default_rng(59)
    return rng.uniform(-5, 5, (n, d)), rng.random((steps, 2, n))

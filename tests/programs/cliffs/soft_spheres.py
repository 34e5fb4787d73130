"""Many time steps of a few hundred particles, with masked updates, joins and small products in each step."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-9


def push(place, weight):
    dx, dy = place[:, :1] - place[:, :1].T, place[:, 1:] - place[:, 1:].T
    gap = dx * dx + dy * dy
    gap[gap > 0] = (gap[gap > 0] + 0.5) ** -2.0
    return np.hstack(((dx * gap) @ weight, (dy * gap) @ weight))


@section
def main(place, speed, weight, steps):
    spread = np.empty(steps)
    for t in range(steps):
        speed += 1e-3 * push(place, weight)
        place += 1e-3 * speed
        spread[t] = np.sum(np.triu(place @ place.T, 1))
    return spread


def inputs(size):
    n, steps = {"small": (17, 5), "large": (150, 600)}[size]
    rng = np.random.default_rng(209)
    return rng.random((n, 2)), np.zeros((n, 2)), rng.random((n, 1)) / n, steps

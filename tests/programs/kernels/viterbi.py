"""The most likely path through a hidden Markov model."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 0.0


@section
def main(start, transition, emission, observed):
    steps = len(observed)
    came_from = np.zeros((steps, len(start)), dtype=np.int32)
    score = start + emission[:, observed[0]]
    for t in range(1, steps):
        candidates = score[:, None] + transition
        came_from[t] = candidates.argmax(axis=0)
        score = candidates.max(axis=0) + emission[:, observed[t]]
    path = np.empty(steps, dtype=np.int32)
    path[-1] = score.argmax()
    for t in range(steps - 1, 0, -1):
        path[t - 1] = came_from[t, path[t]]
    return path, score.max()


def inputs(size):
    states, steps = {"small": (7, 41), "large": (200, 2500)}[size]
    rng = np.random.default_rng(210)
    tables = (np.log(rng.dirichlet(np.ones(n), rows)) for n, rows in ((states, None), (states, states), (12, states)))
    return *tables, rng.integers(0, 12, steps)

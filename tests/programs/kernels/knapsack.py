"""The 0/1 knapsack problem by dynamic programming, with the items that the best packing takes."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 0.0


@section
def main(weights, values, capacity):
    best = np.zeros(capacity + 1, dtype=np.int64)
    taken = np.zeros((len(weights), capacity + 1), dtype=bool)
    for item, (weight, value) in enumerate(zip(weights, values)):
        candidate = best[:-weight] + value
        taken[item, weight:] = candidate > best[weight:]
        best[weight:] = np.maximum(best[weight:], candidate)
    chosen = np.zeros(len(weights), dtype=bool)
    room = capacity
    for item in range(len(weights) - 1, -1, -1):
        if taken[item, room]:
            chosen[item] = True
            room -= weights[item]
    return best[-1], np.flatnonzero(chosen)


def inputs(size):
    items, capacity = {"small": (23, 301), "large": (1500, 80_000)}[size]
    rng = np.random.default_rng(208)
    return rng.integers(1, 200, items), rng.integers(1, 1000, items), capacity

"""PageRank on an edge list, by power iteration."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-13


@section
def main(sources, targets, nodes, damping, steps):
    degree = np.bincount(sources, minlength=nodes)
    rank = np.full(nodes, 1.0 / nodes)
    for _ in range(steps):
        share = rank / np.maximum(degree, 1)
        received = np.bincount(targets, weights=share[sources], minlength=nodes)
        rank = (1 - damping) / nodes + damping * (received + rank[degree == 0].sum() / nodes)
    return rank


def inputs(size):
    nodes, edges, steps = {"small": (53, 150, 7), "large": (200_000, 1_000_000, 25)}[size]
    rng = np.random.default_rng(220)
    return rng.integers(0, nodes, edges), rng.integers(0, nodes, edges), nodes, 0.85, steps

"""PageRank by pulling along incoming edges, until the ranks settle."""

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 1e-13


@section
def main(indptr, sources, degree, damping, tolerance):
    n = len(degree)
    rank, share = np.full(n, 1.0 / n), np.empty(n)
    change, rounds = 1.0, 0
    while change > tolerance and rounds < 12:
        for u in parallel_loop(n):
            share[u] = rank[u] / degree[u] if degree[u] else 0.0
        change = 0.0
        for u in parallel_loop(n):
            pulled = 0.0
            for e in range(indptr[u], indptr[u + 1]):
                pulled += share[sources[e]]
            new = (1.0 - damping) / n + damping * pulled
            change += abs(new - rank[u])
            rank[u] = new
        rounds += 1
    return rank, rounds


def inputs(size):
    n = {"small": 97, "large": 400_000}[size]
    rng = np.random.default_rng(204)
    indptr = np.concatenate([[0], np.cumsum(rng.geometric(1 / 12, n))])
    sources = rng.integers(0, n, indptr[-1], np.int32)
    return indptr, sources, np.bincount(sources, minlength=n), 0.85, 1e-9

"""Social networks: the share of each person's friends who know each other, by merging sorted lists."""

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 0.0


def common(a, b):
    i = j = count = 0
    while i < len(a) and j < len(b):
        if a[i] < b[j]:
            i += 1
        elif a[i] > b[j]:
            j += 1
        else:
            count += 1
            i += 1
            j += 1
    return count


@section
def main(indptr, indices):
    coefficient = np.zeros(len(indptr) - 1)
    for u in parallel_loop(len(indptr) - 1):
        friends = indices[indptr[u] : indptr[u + 1]]
        degree = len(friends)
        if degree < 2:
            continue
        links = 0
        for v in friends:
            links += common(friends, indices[indptr[v] : indptr[v + 1]])
        coefficient[u] = links / (degree * (degree - 1))
    return coefficient


def inputs(size):
    n, rng = {"small": 40, "large": 20_000}[size], np.random.default_rng(12)
    u, v = (n * rng.random((2, 10 * n)) ** 1.5).astype(np.int64)
    edges = np.unique(np.concatenate([u * n + v, v * n + u])[np.tile(u != v, 2)])
    return np.searchsorted(edges // n, np.arange(n + 1)), (edges % n).astype(np.int32)

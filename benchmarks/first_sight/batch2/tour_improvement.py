"""Logistics: the best 2-opt move from each stop of a delivery route."""

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 0.0


@section
def main(tour, distance):
    n = tour.shape[0]
    gain = np.zeros(n, dtype=distance.dtype)
    partner = np.full(n, -1)
    for i in parallel_loop(n - 2):
        a, b = tour[i], tour[i + 1]
        for j in range(i + 2, n):
            c, d = tour[j], tour[(j + 1) % n]
            saved = distance[a, b] + distance[c, d] - distance[a, c] - distance[b, d]
            if saved > gain[i]:
                gain[i] = saved
                partner[i] = j
    best = gain.argmax()
    return best, partner[best], gain[best]


def inputs(size):
    n, rng = {"small": 31, "large": 3_000}[size], np.random.default_rng(34)
    x, y = rng.random((2, n), np.float32)
    return rng.permutation(n), np.hypot(x[:, None] - x, y[:, None] - y)

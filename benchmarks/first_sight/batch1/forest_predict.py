"""Machine learning: each sample walks down every tree of a boosted forest."""

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 1e-6


@section
def main(samples, feature, threshold, left, right, value):
    score = np.zeros(len(samples))
    for i in parallel_loop(len(samples)):
        row = samples[i]
        margin = 0.0
        for t in range(feature.shape[0]):
            node = 0
            while left[t, node] != -1:
                if row[feature[t, node]] <= threshold[t, node]:
                    node = left[t, node]
                else:
                    node = right[t, node]
            margin += value[t, node]
        score[i] = 1.0 / (1.0 + np.exp(-margin))
    return score


def inputs(size):
    n, trees = {"small": (29, 5), "large": (25_000, 100)}[size]
    rng, node = np.random.default_rng(9), np.arange(255, dtype=np.int32)
    shape = trees, 255
    leaf = (node >= 127) | ((node > 6) & (rng.random(shape) < 0.15))
    links = np.where(leaf, -1, 2 * node + 1), np.where(leaf, -1, 2 * node + 2)
    splits = rng.integers(0, 28, shape, np.int32), rng.random(shape, np.float32)
    return rng.random((n, 28), np.float32), *splits, *links, rng.normal(0, 0.1, shape)

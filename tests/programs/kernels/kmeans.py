"""Lloyd's algorithm for k-means clustering."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-13


@section
def main(points, k, steps):
    centres = points[:k].copy()
    labels = np.zeros(len(points), dtype=np.int64)
    for _ in range(steps):
        labels = ((points[:, None, :] - centres[None, :, :]) ** 2).sum(axis=2).argmin(axis=1)
        totals = np.zeros_like(centres)
        np.add.at(totals, labels, points)
        centres = totals / np.maximum(np.bincount(labels, minlength=k), 1)[:, None]
    return centres, labels


def inputs(size):
    shape, k, steps = {"small": ((211, 3), 5, 4), "large": ((30_000, 8), 16, 8)}[size]
    return np.random.default_rng(219).standard_normal(shape), k, steps

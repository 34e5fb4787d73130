"""Autonomous driving: a point cloud is cropped and binned into a map of heights and densities seen from above."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-6


@section
def main(points, reach, cells):
    keep = np.all(np.abs(points[:, :2]) < reach, axis=1) & (points[:, 2] > -2)
    near = points[keep]
    ij = np.floor((near[:, :2] + reach) / (2 * reach) * cells).astype(np.int64).clip(0, cells - 1)
    flat = ij[:, 0] * cells + ij[:, 1]
    top = np.full(cells * cells, -2, dtype=np.float32)
    np.maximum.at(top, flat, near[:, 2])
    density = np.minimum(1.0, np.log1p(np.bincount(flat, minlength=cells * cells)) / np.log(64))
    return top.reshape(cells, cells), density.reshape(cells, cells)


def inputs(size):
    n, cells = {"small": (120, 8), "large": (1_000_000, 512)}[size]
    return np.random.default_rng(51).normal(0, [25, 25, 1.5, 1], (n, 4)).astype(np.float32), 40.0, cells

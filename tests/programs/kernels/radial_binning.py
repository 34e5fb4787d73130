"""The mean of a detector image over rings, by masks and by histograms."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-13


@section
def main(image, rings):
    y, x = np.mgrid[0 : image.shape[0], 0 : image.shape[1]]
    radius = np.sqrt((y - image.shape[0] / 2) ** 2 + (x - image.shape[1] / 2) ** 2)
    step = radius.max() / rings
    by_mask = np.empty(rings)
    for ring in range(rings):
        by_mask[ring] = image[np.logical_and(ring * step <= radius, radius < (ring + 1) * step)].mean()
    counts, edges = np.histogram(radius, rings)
    sums = np.histogram(radius, rings, weights=image)[0]
    return by_mask, sums / counts, edges


def inputs(size):
    shape, rings = {"small": ((37, 53), 9), "large": ((900, 1100), 150)}[size]
    return np.random.default_rng(215).random(shape), rings

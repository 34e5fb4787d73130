"""Local means from a summed-area table, and the pixels that stand out from them."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 0.0


@section
def main(image, size):
    table = np.zeros((image.shape[0] + 1, image.shape[1] + 1), dtype=np.int64)
    table[1:, 1:] = image.cumsum(axis=0).cumsum(axis=1)
    means = (table[size:, size:] - table[:-size, size:] - table[size:, :-size] + table[:-size, :-size]) / size**2
    rows, columns = np.nonzero(image[size - 1 :, size - 1 :] > 1.9 * means)
    return means, rows, columns


def inputs(size):
    shape = {"small": (37, 53), "large": (2500, 3000)}[size]
    return np.random.default_rng(226).integers(0, 256, shape, dtype=np.uint8), 7

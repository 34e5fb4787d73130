"""Image coding: 8 by 8 blocks are transformed, quantised and brought back, and the error is measured."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-12


@section
def main(image, quantiser):
    k = np.arange(8)
    basis = np.cos(np.pi * np.outer(k, 2 * k + 1) / 16) / 2
    basis[0] /= np.sqrt(2)
    h, w = image.shape
    blocks = (image - 128.0).reshape(h // 8, 8, w // 8, 8).swapaxes(1, 2)
    levels = np.round(basis @ blocks @ basis.T / quantiser)
    restored = (basis.T @ (levels * quantiser) @ basis).swapaxes(1, 2).reshape(h, w) + 128
    return np.count_nonzero(levels), 10 * np.log10(255**2 / np.mean((np.clip(restored, 0, 255) - image) ** 2))


def inputs(size):
    shape, rng = {"small": (16, 24), "large": (1_440, 1_920)}[size], np.random.default_rng(49)
    return rng.integers(0, 256, shape, np.uint8), 10 + 7 * np.add.outer(np.arange(8), np.arange(8)) + rng.random((8, 8))

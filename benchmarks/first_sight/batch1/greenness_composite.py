"""Remote sensing: a season's vegetation index from 16-bit bands, with cloudy pixels left out."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-5


@section
def main(red, infrared, quality):
    r, nir = red.astype(np.float32) / 10000, infrared.astype(np.float32) / 10000
    ndvi = (nir - r) / (nir + r + 1e-6)
    cloudy = ((quality >> 3) & 1).astype(bool) | ((quality & 0b10000) != 0)
    ndvi[cloudy] = np.nan
    clear = (~cloudy).sum(axis=0)
    return np.nansum(ndvi, axis=0) / np.maximum(clear, 1), np.argmax(np.where(cloudy, -1, ndvi), axis=0)


def inputs(size):
    shape, rng = {"small": (5, 9, 11), "large": (16, 500, 500)}[size], np.random.default_rng(19)
    flags = rng.choice(np.array([0, 2, 8, 16], np.uint8), shape, p=[0.6, 0.2, 0.15, 0.05])
    return rng.integers(200, 3000, shape, np.uint16), rng.integers(1000, 6000, shape, np.uint16), flags

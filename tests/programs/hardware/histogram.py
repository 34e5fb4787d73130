"""A 256-bin histogram of bytes."""

import numpy as np

from offload import section

STYLE = "hardware"
RTOL = 0.0


@section
def main(pixels):
    counts = np.zeros(256, np.uint32)
    for pixel in pixels:
        counts[pixel] += 1
    return counts


def inputs(size):
    return (np.random.default_rng(16).integers(0, 256, {"small": 3000, "large": 1 << 24}[size], dtype=np.uint8),)

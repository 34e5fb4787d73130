"""A 3x3 median filter, by an insertion sort of each window."""

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 0.0


@section
def main(image):
    height, width = image.shape
    out = image.copy()
    for y in parallel_loop(1, height - 1):
        window = np.empty(9, image.dtype)
        for x in range(1, width - 1):
            count = 0
            for dy in range(-1, 2):
                for dx in range(-1, 2):
                    value, slot = image[y + dy, x + dx], count
                    while slot > 0 and window[slot - 1] > value:
                        window[slot] = window[slot - 1]
                        slot -= 1
                    window[slot] = value
                    count += 1
            out[y, x] = window[4]
    return out


def inputs(size):
    shape = {"small": (13, 21), "large": (1200, 1500)}[size]
    return (np.random.default_rng(210).random(shape, np.float32),)

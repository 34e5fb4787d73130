"""An edge-preserving blur of a colour image, with the window cut at the borders."""

import math

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 1e-14


@section
def main(image, radius, spatial, tonal):
    height, width, _ = image.shape
    out = np.empty_like(image)
    for y in parallel_loop(height):
        for x in range(width):
            total = r = g = b = 0.0
            for yy in range(max(y - radius, 0), min(y + radius + 1, height)):
                for xx in range(max(x - radius, 0), min(x + radius + 1, width)):
                    difference = 0.0
                    for c in range(3):
                        difference += (image[yy, xx, c] - image[y, x, c]) ** 2
                    weight = math.exp(-((yy - y) ** 2 + (xx - x) ** 2) * spatial - difference * tonal)
                    total += weight
                    r += weight * image[yy, xx, 0]
                    g += weight * image[yy, xx, 1]
                    b += weight * image[yy, xx, 2]
            out[y, x, 0], out[y, x, 1], out[y, x, 2] = r / total, g / total, b / total
    return out


def inputs(size):
    shape = {"small": (13, 21, 3), "large": (600, 800, 3)}[size]
    return np.random.default_rng(205).random(shape), 3, 0.1, 4.0

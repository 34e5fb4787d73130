"""Tomographic back-projection with linear interpolation along each view."""

import math

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 1e-14


@section
def main(sinogram, angles, size):
    cosines, sines, bins = np.cos(angles), np.sin(angles), sinogram.shape[1]
    image = np.zeros((size, size))
    for y in parallel_loop(size):
        for x in range(size):
            total = 0.0
            for view in range(len(angles)):
                place = (x - size / 2) * cosines[view] + (y - size / 2) * sines[view] + bins / 2
                left = math.floor(place)
                if 0 <= left < bins - 1:
                    part = place - left
                    total += (1.0 - part) * sinogram[view, left] + part * sinogram[view, left + 1]
            image[y, x] = total
    return image


def inputs(size):
    views, n = {"small": (9, 21), "large": (180, 600)}[size]
    return np.random.default_rng(211).random((views, n)), np.linspace(0.1, 3.0, views), n

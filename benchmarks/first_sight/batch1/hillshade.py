"""Terrain: the brightness of each cell of an elevation model under a low sun."""

import math

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 1e-6


@section
def main(dem, cell, azimuth, altitude):
    rows, cols = dem.shape
    shade = np.zeros((rows, cols), np.float32)
    zenith, bearing = math.radians(90.0 - altitude), math.radians(450.0 - azimuth)
    for r in parallel_loop(1, rows - 1):
        for c in range(1, cols - 1):
            east = dem[r - 1, c + 1] + 2 * dem[r, c + 1] + dem[r + 1, c + 1]
            west = dem[r - 1, c - 1] + 2 * dem[r, c - 1] + dem[r + 1, c - 1]
            south = dem[r + 1, c - 1] + 2 * dem[r + 1, c] + dem[r + 1, c + 1]
            north = dem[r - 1, c - 1] + 2 * dem[r - 1, c] + dem[r - 1, c + 1]
            dx, dy = (east - west) / (8 * cell), (south - north) / (8 * cell)
            slope, aspect = math.atan(math.hypot(dx, dy)), math.atan2(dy, -dx)
            light = math.cos(zenith) * math.cos(slope) + math.sin(zenith) * math.sin(slope) * math.cos(bearing - aspect)
            shade[r, c] = 255 * light if light > 0 else 0
    return shade


def inputs(size):
    shape = {"small": (17, 23), "large": (1_100, 1_200)}[size]
    return np.random.default_rng(5).normal(0, 3, shape).cumsum(axis=0), 30.0, 315.0, 45.0

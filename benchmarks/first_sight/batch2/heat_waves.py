"""Climate: for each cell of a map, the number of hot spells, the longest, and their degree-days."""

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 1e-12


@section
def main(tmax, threshold, least):
    days, lats, lons = tmax.shape
    count = np.zeros((lats, lons), np.int16)
    longest = np.zeros((lats, lons), np.int16)
    excess = np.zeros((lats, lons))
    for i in parallel_loop(lats):
        for j in range(lons):
            run = 0
            for t in range(days):
                if tmax[t, i, j] > threshold[i, j]:
                    run += 1
                    excess[i, j] += tmax[t, i, j] - threshold[i, j]
                    if run == least:
                        count[i, j] += 1
                    if run > longest[i, j]:
                        longest[i, j] = run
                else:
                    run = 0
    return count, longest, excess


def inputs(size):
    shape, rng = {"small": (30, 5, 19), "large": (730, 90, 180)}[size], np.random.default_rng(39)
    return 20 + 15 * rng.random(shape, np.float32), 30 + rng.random(shape[1:], np.float32), 3

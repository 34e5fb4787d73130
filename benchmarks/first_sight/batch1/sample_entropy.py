"""Physiology: how often stretches of a heartbeat series that match for m beats also match for one more."""

import math

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 1e-14


@section
def main(beats, m, tolerance):
    n = len(beats)
    shorter = 0
    longer = 0
    for i in parallel_loop(n - m):
        for j in range(i + 1, n - m):
            match = True
            for k in range(m):
                if abs(beats[i + k] - beats[j + k]) > tolerance:
                    match = False
                    break
            if match:
                shorter += 1
                if abs(beats[i + m] - beats[j + m]) <= tolerance:
                    longer += 1
    return -math.log(longer / shorter)


def inputs(size):
    return np.random.default_rng(8).normal(0.8, 0.05, {"small": 120, "large": 7_000}[size]), 2, 0.01

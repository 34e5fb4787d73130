"""Navigation: a constant-velocity Kalman filter for each of many tracks, with gaps in the readings."""

import math

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 1e-12


@section
def main(readings, dt, q, r):
    filtered = np.empty_like(readings)
    likelihood = 0.0
    for k in parallel_loop(readings.shape[0]):
        x, v = 0.0, 0.0
        pxx, pxv, pvv = 100.0, 0.0, 100.0
        for t in range(readings.shape[1]):
            x += dt * v
            pxx, pxv, pvv = pxx + dt * (2 * pxv + dt * pvv), pxv + dt * pvv, pvv + q
            z = readings[k, t]
            if not math.isnan(z):
                s = pxx + r
                innovation, kx, kv = z - x, pxx / s, pxv / s
                x, v = x + kx * innovation, v + kv * innovation
                pxx, pxv, pvv = (1 - kx) * pxx, (1 - kx) * pxv, pvv - kv * pxv
                likelihood += -0.5 * (math.log(s) + innovation**2 / s)
            filtered[k, t] = x
    return filtered, likelihood


def inputs(size):
    shape, rng = {"small": (11, 30), "large": (4_000, 1_000)}[size], np.random.default_rng(44)
    return np.where(rng.random(shape) < 0.05, np.nan, rng.normal(size=shape).cumsum(axis=1)), 0.1, 0.05, 1.0

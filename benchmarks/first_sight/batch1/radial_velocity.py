"""Astronomy: the misfit of trial orbits to a star's velocities, with Kepler's equation solved by Newton's method."""

import math

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 1e-12


def eccentric_anomaly(mean, e):
    anomaly = mean + e * math.sin(mean)
    for _ in range(30):
        step = (anomaly - e * math.sin(anomaly) - mean) / (1.0 - e * math.cos(anomaly))
        anomaly -= step
        if abs(step) < 1e-10:
            break
    return anomaly


@section
def main(times, observed, orbits):
    chi2 = np.zeros(orbits.shape[0])
    for k in parallel_loop(orbits.shape[0]):
        period, e, omega, amplitude = orbits[k]
        for i in range(times.size):
            anomaly = eccentric_anomaly(2 * math.pi * (times[i] / period % 1.0), e)
            true = 2 * math.atan2(math.sqrt(1 + e) * math.sin(anomaly / 2), math.sqrt(1 - e) * math.cos(anomaly / 2))
            model = amplitude * (math.cos(true + omega) + e * math.cos(omega))
            chi2[k] += (observed[i] - model) ** 2
    return chi2


def inputs(size):
    n, trials = {"small": (19, 23), "large": (200, 3_000)}[size]
    rng = np.random.default_rng(1)
    return 900 * rng.random(n), rng.normal(0, 9, n), rng.uniform([2, 0, 0, 1], [300, 0.8, 6.28, 20], (trials, 4))

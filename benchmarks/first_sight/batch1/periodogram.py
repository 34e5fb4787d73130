"""Astronomy: the Lomb-Scargle power of a light curve with uneven times, one frequency after another."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-10


@section
def main(t, flux, frequencies):
    y = flux - flux.mean()
    power = np.empty_like(frequencies)
    for k, f in enumerate(frequencies):
        w = 2 * np.pi * f
        tau = np.arctan2(np.sin(2 * w * t).sum(), np.cos(2 * w * t).sum()) / (2 * w)
        c, s = np.cos(w * (t - tau)), np.sin(w * (t - tau))
        power[k] = np.sum(y * c) ** 2 / np.sum(c**2) + np.sum(y * s) ** 2 / np.sum(s**2)
    return power / (2 * y.var())


def inputs(size):
    n, m = {"small": (41, 13), "large": (1_000, 1_000)}[size]
    rng = np.random.default_rng(15)
    t = np.sort(100 * rng.random(n))
    return t, np.sin(3 * t) + rng.normal(0, 1, n), np.linspace(0.01, 2, m)

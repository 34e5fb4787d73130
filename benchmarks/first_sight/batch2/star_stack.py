"""Astrophotography: exposures are calibrated and averaged, leaving out values far from each pixel's median."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-5


@section
def main(frames, dark, flat, kappa):
    light = (frames - dark) / (flat / flat.mean())
    centre = np.median(light, axis=0)
    good = np.abs(light - centre) <= kappa * light.std(axis=0)
    return np.where(good, light, 0).sum(axis=0) / good.sum(axis=0)


def inputs(size):
    shape, rng = {"small": (5, 7, 9), "large": (15, 400, 500)}[size], np.random.default_rng(60)
    frames = (rng.poisson(900, shape) + 20_000 * (rng.random(shape) < 0.002)).astype(np.uint16)
    return frames, 90 + 20 * rng.random(shape[1:], np.float32), 1 + rng.random(shape[1:], np.float32), 2.5

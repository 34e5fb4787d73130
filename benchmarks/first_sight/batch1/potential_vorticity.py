"""Meteorology: Ertel's potential vorticity on pressure levels, from gradients of wind and potential temperature."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-11


@section
def main(u, v, temperature, pressure, latitude, dx, dp):
    theta = temperature * (1e5 / pressure[:, None, None]) ** 0.286
    coriolis = 2 * 7.292e-5 * np.sin(np.deg2rad(latitude))[None, :, None]
    vorticity = np.gradient(v, dx, axis=2) - np.gradient(u, dx, axis=1)
    tilt = np.gradient(u, dp, axis=0) * np.gradient(theta, dx, axis=1)
    tilt -= np.gradient(v, dp, axis=0) * np.gradient(theta, dx, axis=2)
    return -9.81e6 * ((vorticity + coriolis) * np.gradient(theta, dp, axis=0) + tilt)


def inputs(size):
    shape, rng = {"small": (4, 7, 9), "large": (37, 181, 360)}[size], np.random.default_rng(21)
    pressure, latitude = np.linspace(1e4, 1e5, shape[0]), np.linspace(-90, 90, shape[1])
    return rng.normal(10, 5, shape), rng.normal(0, 5, shape), rng.normal(260, 3, shape), pressure, latitude, 1e5, 2.5e3

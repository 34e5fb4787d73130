"""Optics: a coating's reflectance at each wavelength and angle, layer by layer."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-11


@section
def main(index, thickness, wavelength, angle):
    kz = 2 * np.pi / wavelength[:, None] * np.sqrt(index[-1] ** 2 - np.sin(angle) ** 2)
    r = np.zeros(kz.shape, dtype=np.complex128)
    for layer in range(len(index) - 2, -1, -1):
        above = 2 * np.pi / wavelength[:, None] * np.sqrt(index[layer] ** 2 - np.sin(angle) ** 2)
        fresnel = (above - kz) / (above + kz)
        r = r * np.exp(2j * kz * thickness[layer + 1])
        r = (fresnel + r) / (1 + fresnel * r)
        kz = above
    return np.abs(r) ** 2


def inputs(size):
    layers, waves, angles = {"small": (4, 9, 5), "large": (24, 600, 90)}[size]
    index = np.where(np.arange(layers) % 2, 2.3 + 0.002j, 1.38 + 0j)
    index[0] = 1
    thickness = np.random.default_rng(47).uniform(50, 120, layers)
    return index, thickness, np.linspace(400, 800, waves), np.linspace(0, 1.4, angles)

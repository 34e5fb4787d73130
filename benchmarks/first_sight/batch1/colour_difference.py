"""Printing: two photographs go from sRGB to CIELAB, and their distance is measured at each pixel."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-11

TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
WHITE = np.array([0.95047, 1.0, 1.08883])


def lab(image):
    c = image / 255.0
    linear = np.where(c > 0.04045, ((c + 0.055) / 1.055) ** 2.4, c / 12.92)
    xyz = linear @ TO_XYZ.T / WHITE
    f = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116)
    return np.stack([116 * f[..., 1] - 16, 500 * (f[..., 0] - f[..., 1]), 200 * (f[..., 1] - f[..., 2])], axis=-1)


@section
def main(proof, printed):
    return np.sqrt(np.sum((lab(proof) - lab(printed)) ** 2, axis=-1))


def inputs(size):
    shape = {"small": (9, 13), "large": (600, 800)}[size]
    return tuple(np.random.default_rng(26).integers(0, 256, (2, *shape, 3), np.uint8))

"""Each pixel's spectrum times one matrix: a batch of one-row products that is a single matrix product."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-13


@section
def main(cube, basis):
    return (cube[:, :, None, :] @ basis)[:, :, 0, :]


def rewritten(cube, basis):
    return (cube.reshape(-1, len(basis)) @ basis).reshape(*cube.shape[:2], -1)


def inputs(size):
    side, bands = {"small": (9, 13), "large": (200, 256)}[size]
    rng = np.random.default_rng(205)
    return rng.random((side, side, bands)), rng.standard_normal((bands, bands))

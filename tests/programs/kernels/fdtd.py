"""Maxwell's equations in two dimensions on Yee's grid."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 0.0


@section
def main(ez, hx, hy, pulse):
    n, m = ez.shape
    for t in range(len(pulse)):
        hx[:, :-1] -= 0.5 * (ez[:, 1:] - ez[:, :-1])
        hy[:-1, :] += 0.5 * np.diff(ez, axis=0)
        ez[1:, 1:] += 0.5 * (hy[1:, 1:] - hy[:-1, 1:] - hx[1:, 1:] + hx[1:, :-1])
        ez[n // 2, m // 2] += pulse[t]


def inputs(size):
    shape, steps = {"small": ((23, 37), 20), "large": ((500, 600), 80)}[size]
    fields = 1e-3 * np.random.default_rng(222).standard_normal((3, *shape))
    return *(field.copy() for field in fields), np.exp(-(((np.arange(steps) - 8) / 4) ** 2))

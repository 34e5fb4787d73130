"""Inner products of all pairs of channels, a channel at a time: a loop of vector products that is a matrix product."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-13


@section
def main(samples):
    n = samples.shape[1]
    overlap = np.zeros((n, n))
    for c in range(n):
        overlap[c, : c + 1] = samples[:, : c + 1].T @ samples[:, c]
    return overlap


def rewritten(samples):
    return np.tril(samples.T @ samples)


def inputs(size):
    return (np.random.default_rng(203).standard_normal({"small": (67, 29), "large": (2_500, 1_200)}[size]),)

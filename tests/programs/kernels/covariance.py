"""Covariance and correlation of the columns of a table, a row of the triangle at a time."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-13


@section
def main(data):
    samples, features = data.shape
    centred = data - data.mean(axis=0)
    covariance = np.empty((features, features))
    for i in range(features):
        covariance[i, i:] = centred[:, i] @ centred[:, i:] / (samples - 1)
        covariance[i:, i] = covariance[i, i:]
    spread = data.std(axis=0, ddof=1)
    spread[spread < 1e-9] = 1.0
    return covariance, covariance / np.outer(spread, spread)


def inputs(size):
    shape = {"small": (53, 19), "large": (1500, 900)}[size]
    return (np.random.default_rng(205).standard_normal(shape) + 3.0,)

"""The Levinson-Durbin recursion for an autoregressive model."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-12


@section
def main(correlation):
    order = len(correlation) - 1
    a = np.zeros(order)
    error = correlation[0]
    for k in range(order):
        reflection = (correlation[k + 1] - np.dot(a[:k], np.flip(correlation[1 : k + 1]))) / error
        a[:k] -= reflection * np.flip(a[:k])
        a[k] = reflection
        error *= 1 - reflection**2
    return a, error


def inputs(size):
    lags = np.arange({"small": 37, "large": 12_000}[size])
    return (1 / (1 + lags) ** 1.5,)

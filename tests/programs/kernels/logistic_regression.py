"""Logistic regression by gradient descent."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-12


@section
def main(x, y, rate, steps):
    w, b = np.zeros(x.shape[1]), 0.0
    losses = np.empty(steps)
    for step in range(steps):
        p = 1 / (1 + np.exp(-(x @ w + b)))
        losses[step] = -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p))
        w -= rate * (x.T @ (p - y)) / len(y)
        b -= rate * np.mean(p - y)
    return w, b, losses


def inputs(size):
    shape, steps = {"small": ((101, 7), 6), "large": ((50_000, 100), 30)}[size]
    rng = np.random.default_rng(224)
    x = rng.standard_normal(shape)
    return x, (x[:, 0] + rng.standard_normal(len(x)) > 0).astype(float), 0.5, steps

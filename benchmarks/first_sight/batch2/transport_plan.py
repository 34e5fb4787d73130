"""Optimal transport: Sinkhorn's iterations in the log domain, between two clouds of points."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-10


def logsumexp(a, axis):
    top = a.max(axis=axis, keepdims=True)
    return np.log(np.exp(a - top).sum(axis=axis)) + top.squeeze(axis)


@section
def main(x, y, epsilon, iterations):
    cost = ((x[:, None, :] - y[None, :, :]) ** 2).sum(-1)
    f, g = np.zeros(len(x)), np.zeros(len(y))
    for _ in range(iterations):
        f = -epsilon * (logsumexp((g[None, :] - cost) / epsilon, 1) - np.log(len(y)))
        g = -epsilon * (logsumexp((f[:, None] - cost) / epsilon, 0) - np.log(len(x)))
    return np.mean(np.exp((f[:, None] + g[None, :] - cost) / epsilon) * cost)


def inputs(size):
    n, m, iterations = {"small": (13, 17, 3), "large": (400, 500, 25)}[size]
    rng = np.random.default_rng(58)
    return rng.random((n, 2)), rng.random((m, 2)), 0.05, iterations

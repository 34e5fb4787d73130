"""Statistics: expectation-maximisation for a mixture of Gaussians on a line."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-10


@section
def main(x, mu, sigma, weight, iterations):
    for _ in range(iterations):
        log_p = np.log(weight) - np.log(sigma) - 0.5 * ((x[:, np.newaxis] - mu) / sigma) ** 2
        p = np.exp(log_p - np.max(log_p, axis=1)[:, np.newaxis])
        share = p / np.sum(p, axis=1)[:, np.newaxis]
        mass = np.sum(share, axis=0)
        mu = np.sum(share * x[:, np.newaxis], axis=0) / mass
        sigma = np.sqrt(np.sum(share * (x[:, np.newaxis] - mu) ** 2, axis=0) / mass)
        weight = mass / len(x)
    return mu, sigma, weight


def inputs(size):
    n, rng = {"small": 90, "large": 40_000}[size], np.random.default_rng(24)
    return rng.normal(3.0 * rng.integers(0, 5, n), 1), np.linspace(1, 11, 5), np.full(5, 2.0), np.full(5, 0.2), 10

"""Retail: how far each purchase lies from its customer's mean, by a group-by on customer numbers."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-11


@section
def main(customer, amount):
    ids, group = np.unique(customer, return_inverse=True)
    count = np.bincount(group)
    mean = np.bincount(group, weights=amount) / count
    deviation = amount - mean[group]
    std = np.sqrt(np.bincount(group, weights=deviation**2) / np.maximum(count - 1, 1))
    return ids, deviation / (std[group] + 1e-9)


def inputs(size):
    n, rng = {"small": 150, "large": 600_000}[size], np.random.default_rng(17)
    return rng.choice(rng.integers(10**6, 10**9, n // 25), n), rng.gamma(2, 30, n)

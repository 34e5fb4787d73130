"""Economics: the Gini coefficient and the top tenth's share, from a weighted survey."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-11


@section
def main(income, weight):
    order = np.argsort(income)
    x, w = income[order], weight[order]
    people = np.cumsum(w) / w.sum()
    wealth = np.cumsum(x * w) / np.sum(x * w)
    gini = np.sum(wealth[1:] * people[:-1] - wealth[:-1] * people[1:])
    return gini, 1 - wealth[np.searchsorted(people, 0.9)]


def inputs(size):
    n, rng = {"small": 101, "large": 500_000}[size], np.random.default_rng(16)
    return rng.lognormal(10, 0.8, n), rng.uniform(50, 500, n)

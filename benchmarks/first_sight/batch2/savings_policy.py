"""Macroeconomics: value iteration for a household that chooses its savings under random income."""

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 1e-13


@section
def main(assets, income, transition, beta, rate, sweeps):
    value = np.zeros((len(income), len(assets)))
    policy = np.zeros(value.shape, dtype=np.int64)
    for _ in range(sweeps):
        expected = np.zeros_like(value)
        for z in range(len(income)):
            for later in range(len(income)):
                expected[z] += transition[z, later] * value[later]
        for a in parallel_loop(len(assets)):
            for z in range(len(income)):
                best = -1e30
                for choice in range(len(assets)):
                    consumption = (1 + rate) * assets[a] + income[z] - assets[choice]
                    if consumption <= 0:
                        break
                    candidate = np.log(consumption) + beta * expected[z, choice]
                    if candidate > best:
                        best = candidate
                        policy[z, a] = choice
                value[z, a] = best
    return value, policy


def inputs(size):
    n, sweeps = {"small": (17, 3), "large": (400, 25)}[size]
    transition = np.random.default_rng(41).dirichlet(np.ones(5), 5)
    return np.linspace(0, 20, n), np.linspace(0.3, 2, 5), transition, 0.96, 0.03, sweeps

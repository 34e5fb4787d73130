"""Epidemiology: an SEIR model under many guesses of its rates, by Runge-Kutta steps."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-12


def rates(state, beta, sigma, gamma):
    s, e, i = state[0], state[1], state[2]
    infections = beta * s * i
    return np.array([-infections, infections - sigma * e, sigma * e - gamma * i, gamma * i])


@section
def main(state, beta, sigma, gamma, dt, steps):
    peak = np.zeros(len(beta))
    for _ in range(steps):
        k1 = rates(state, beta, sigma, gamma)
        k2 = rates(state + dt / 2 * k1, beta, sigma, gamma)
        k3 = rates(state + dt / 2 * k2, beta, sigma, gamma)
        k4 = rates(state + dt * k3, beta, sigma, gamma)
        state = state + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        peak = np.maximum(peak, state[2])
    return state, peak


def inputs(size):
    n, steps = {"small": (21, 6), "large": (5_000, 240)}[size]
    rng = np.random.default_rng(27)
    state = np.repeat([[0.999], [0.0], [0.001], [0.0]], n, axis=1)
    return state, rng.uniform(0.2, 0.8, n), rng.uniform(0.2, 0.4, n), rng.uniform(0.1, 0.2, n), 0.5, steps

"""Particle physics: in each collision, the mass of the pair of opposite muons that is nearest the Z boson's."""

import math

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 1e-9


@section
def main(offsets, pt, eta, phi, charge):
    masses = np.zeros(len(offsets) - 1)
    for event in parallel_loop(len(offsets) - 1):
        best = 0.0
        for i in range(offsets[event], offsets[event + 1]):
            if pt[i] < 10 or abs(eta[i]) > 2.4:
                continue
            for j in range(i + 1, offsets[event + 1]):
                if charge[i] * charge[j] < 0 and pt[j] >= 10:
                    mass = math.sqrt(2 * pt[i] * pt[j] * (math.cosh(eta[i] - eta[j]) - math.cos(phi[i] - phi[j])))
                    if abs(mass - 91.19) < abs(best - 91.19):
                        best = mass
        masses[event] = best
    return masses


def inputs(size):
    rng = np.random.default_rng(42)
    offsets = np.concatenate([[0], rng.poisson(3, {"small": 45, "large": 800_000}[size]).cumsum()])
    n = offsets[-1]
    return offsets, rng.exponential(30, n), rng.normal(0, 1.5, n), rng.uniform(-3.14, 3.14, n), rng.choice([-1, 1], n)

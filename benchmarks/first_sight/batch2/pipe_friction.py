"""Hydraulics: the head lost in each pipe, with Colebrook's equation solved by fixed-point steps."""

import math

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 1e-12


def friction_factor(reynolds, roughness):
    if reynolds < 2300:
        return 64 / reynolds
    f, previous = 0.02, 1.0
    while abs(f - previous) > 1e-9:
        previous = f
        f = (-2 * math.log10(roughness / 3.7 + 2.51 / (reynolds * math.sqrt(f)))) ** -2
    return f


@section
def main(flow, diameter, length, roughness):
    loss = np.empty(flow.shape)
    for i in parallel_loop(flow.size):
        speed = flow[i] / (math.pi * diameter[i] ** 2 / 4)
        f = friction_factor(abs(speed) * diameter[i] / 1e-6, roughness[i] / diameter[i])
        loss[i] = f * length[i] / diameter[i] * speed * abs(speed) / (2 * 9.81)
    return loss


def inputs(size):
    n, rng = {"small": 67, "large": 400_000}[size], np.random.default_rng(32)
    return rng.normal(0, 0.02, n), rng.uniform(0.05, 0.6, n), rng.uniform(10, 500, n), rng.uniform(1e-6, 1e-3, n)

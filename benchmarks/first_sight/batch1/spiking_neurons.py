"""Neuroscience: Izhikevich neurons driven by one stimulus, with their spike counts and first spike times."""

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 0.0


@section
def main(a, b, c, d, gain, stimulus, dt):
    spikes = np.zeros(a.size, np.int32)
    first = np.full(a.size, -1.0)
    for n in parallel_loop(a.size):
        v = -65.0
        u = b[n] * v
        for t, current in enumerate(stimulus):
            v += dt * (0.04 * v * v + 5 * v + 140 - u + gain[n] * current)
            u += dt * a[n] * (b[n] * v - u)
            if v >= 30:
                if spikes[n] == 0:
                    first[n] = t * dt
                spikes[n] += 1
                v = c[n]
                u += d[n]
    return spikes, first


def inputs(size):
    n, steps = {"small": (19, 90), "large": (3_000, 4_000)}[size]
    rng = np.random.default_rng(7)
    r = rng.random(n)
    return (
        0.02 + 0.08 * r,
        0.25 - 0.05 * r,
        -65 + 15 * r * r,
        8 - 6 * r * r,
        rng.uniform(1, 3, n),
        rng.normal(5, 2, steps),
        0.25,
    )

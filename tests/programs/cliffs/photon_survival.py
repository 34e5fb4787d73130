"""Photons walk until they leave or fade, and the arrays shrink to those that are left: data decide every size."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 0.0


@section
def main(depth, heading, rounds):
    who, fate = np.arange(len(depth)), np.full(len(depth), -1)
    for k in range(rounds):
        heading = 3.9 * heading * (1.0 - heading)
        depth = depth + (heading - 0.6) * 0.3
        gone = (depth < 0.0) | (depth > 1.0)
        fate[who[gone]] = k
        who, depth, heading = who[~gone], depth[~gone], heading[~gone]
        if len(who) == 0:
            break
    return fate


def inputs(size):
    depth, heading = np.random.default_rng(208).random((2, {"small": 300, "large": 1_000_000}[size]))
    return depth, heading, 120

"""Traffic: cars on ring roads speed up, brake for the car ahead and dawdle, by the Nagel-Schreckenberg rules."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 0.0


@section
def main(position, speed, dawdle, length, limit):
    flow = np.zeros(len(dawdle))
    for t in range(len(dawdle)):
        gap = (np.roll(position, -1, axis=1) - position - 1) % length
        speed = np.minimum(np.minimum(speed + 1, limit), gap)
        speed = np.maximum(speed - dawdle[t], 0)
        position = (position + speed) % length
        flow[t] = speed.sum() / (length * len(position))
    return position, flow


def inputs(size):
    roads, cars, steps = {"small": (3, 11, 5), "large": (40, 500, 250)}[size]
    rng = np.random.default_rng(53)
    position = rng.integers(1, 6, (roads, cars)).cumsum(axis=1)
    return position, np.zeros_like(position), rng.random((steps, roads, cars)) < 0.3, 5 * cars + 1, 5

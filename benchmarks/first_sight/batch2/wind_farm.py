"""Wind energy: a farm's yearly yield, with each turbine slowed by the wakes of those upwind."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-12


@section
def main(x, y, directions, speeds, frequency, curve_speed, curve_power):
    energy = 0.0
    for d, theta in enumerate(np.radians(directions)):
        along, across = x * np.cos(theta) + y * np.sin(theta), y * np.cos(theta) - x * np.sin(theta)
        downwind, offset = np.subtract.outer(along, along), np.subtract.outer(across, across)
        width = 0.04 * np.abs(downwind) + 40.0
        deficit = (downwind > 0) * (1 - np.sqrt(1 - 1200 / width**2)) * np.exp(-0.5 * (offset / width) ** 2)
        felt = np.outer(1 - np.sqrt(np.square(deficit).sum(axis=1)), speeds)
        energy += np.interp(felt, curve_speed, curve_power).sum(axis=0) @ frequency[d]
    return 8760 * energy


def inputs(size):
    n, sectors = {"small": (9, 4), "large": (160, 180)}[size]
    rng, curve = np.random.default_rng(46), np.arange(26.0)
    wind = np.linspace(0, 360, sectors, endpoint=False), np.arange(3.5, 25), rng.random((sectors, 22)) / (11 * sectors)
    return *rng.uniform(0, 12_000, (2, n)), *wind, curve, np.clip((curve / 12) ** 3, 0, 1)

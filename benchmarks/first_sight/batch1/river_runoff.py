"""Hydrology: a snow, soil and groundwater model, scored against a gauge for many sets of parameters."""

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 1e-11


def simulate(p, rain, temperature, flow):
    snow, soil, upper, lower = 0.0, 50.0, 0.0, 0.0
    for t in range(len(rain)):
        if temperature[t] < p[0]:
            snow += rain[t]
            water = 0.0
        else:
            melt = min(snow, p[1] * (temperature[t] - p[0]))
            snow -= melt
            water = rain[t] + melt
        recharge = water * (soil / p[2]) ** p[3]
        soil += water - recharge
        soil = max(soil - 0.15 * max(temperature[t], 0.0) * min(soil / p[2], 1.0), 0.0)
        seepage = min(upper + recharge, 1.5)
        upper += recharge - seepage
        lower += seepage
        flow[t] = p[4] * upper + 0.02 * lower
        upper *= 1 - p[4]
        lower *= 0.98


@section
def main(parameters, rain, temperature, gauge):
    efficiency = np.empty(len(parameters))
    spread = np.sum((gauge - gauge.mean()) ** 2)
    for k in parallel_loop(len(parameters)):
        flow = np.empty(len(rain))
        simulate(parameters[k], rain, temperature, flow)
        efficiency[k] = 1 - np.sum((flow - gauge) ** 2) / spread
    return efficiency


def inputs(size):
    sets, days = {"small": (11, 70), "large": (1_000, 3_650)}[size]
    rng = np.random.default_rng(10)
    parameters = rng.uniform([-2, 1, 100, 1, 0.05], [2, 5, 400, 4, 0.4], (sets, 5))
    return parameters, rng.gamma(0.4, 7, days), 7 + 12 * np.sin(np.arange(days) / 58.1), rng.gamma(2, 1, days)

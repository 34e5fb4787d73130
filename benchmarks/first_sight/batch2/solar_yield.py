"""Solar energy: the monthly yield of tilted panels at many sites, from the sun's hourly place."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-11


@section
def main(latitude, tilt, clearness):
    hour = np.arange(clearness.shape[1])
    declination = np.radians(23.45) * np.sin(2 * np.pi * (284 + hour // 24) / 365)
    omega = np.radians(15.0 * (hour % 24 - 12))
    phi, facing = np.radians(latitude).reshape(-1, 1), np.radians(latitude - tilt).reshape(-1, 1)
    up = np.sin(phi) * np.sin(declination) + np.cos(phi) * np.cos(declination) * np.cos(omega)
    onto = np.sin(facing) * np.sin(declination) + np.cos(facing) * np.cos(declination) * np.cos(omega)
    day = up > 0.05
    beam = np.zeros_like(up)
    beam[day] = 1353 * 0.7 ** ((1 / up[day]) ** 0.678)
    power = clearness * beam * (np.maximum(onto, 0) + 0.1)
    return power.reshape(len(latitude), 12, -1).sum(axis=2)


def inputs(size):
    sites, hours = {"small": (5, 48), "large": (250, 8_760)}[size]
    rng = np.random.default_rng(55)
    return rng.uniform(20, 60, sites), rng.uniform(10, 45, sites), rng.random((sites, hours))

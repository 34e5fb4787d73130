"""Lennard-Jones forces on 256 atoms from a list of 16 neighbours each, in single precision."""

import numpy as np

from offload import parallel_loop, section

STYLE = "hardware"
RTOL = 1e-5

ATOMS = 256
NEIGHBOURS = 16


@section
def main(force, position, neighbours):
    assert position.shape == (ATOMS, 3)
    for i in parallel_loop(ATOMS):
        fx = fy = fz = np.float32(0)
        for n in range(NEIGHBOURS):
            j = neighbours[i, n]
            dx = position[i, 0] - position[j, 0]
            dy = position[i, 1] - position[j, 1]
            dz = position[i, 2] - position[j, 2]
            r2 = 1.0 / (dx * dx + dy * dy + dz * dz)
            r6 = r2 * r2 * r2
            pull = r2 * r6 * (1.5 * r6 - 2.0)
            fx += dx * pull
            fy += dy * pull
            fz += dz * pull
        force[i, 0], force[i, 1], force[i, 2] = fx, fy, fz


def inputs(size):
    rng = np.random.default_rng(10)
    neighbours = (np.arange(ATOMS)[:, None] + rng.integers(1, ATOMS, (ATOMS, NEIGHBOURS))) % ATOMS
    return np.zeros((ATOMS, 3), np.float32), 20 * rng.random((ATOMS, 3), np.float32), neighbours.astype(np.int32)

"""Lennard-Jones forces and energy in a periodic box, with a cut-off."""

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 1e-12


@section
def main(positions, box, cutoff):
    n = len(positions)
    forces, energy = np.zeros_like(positions), 0.0
    for i in parallel_loop(n):
        for j in range(n):
            if i != j:
                dx = positions[i, 0] - positions[j, 0]
                dy = positions[i, 1] - positions[j, 1]
                dz = positions[i, 2] - positions[j, 2]
                dx -= box * round(dx / box)
                dy -= box * round(dy / box)
                dz -= box * round(dz / box)
                r2 = dx * dx + dy * dy + dz * dz
                if r2 < cutoff * cutoff:
                    inverse6 = 1.0 / (r2 * r2 * r2)
                    push = 24.0 * inverse6 * (2.0 * inverse6 - 1.0) / r2
                    forces[i, 0] += push * dx
                    forces[i, 1] += push * dy
                    forces[i, 2] += push * dz
                    energy += 2.0 * inverse6 * (inverse6 - 1.0)
    return forces, energy


def inputs(size):
    side = {"small": 4, "large": 18}[size]
    grid = np.indices((side,) * 3).reshape(3, -1).T * 1.1
    return np.ascontiguousarray(grid + np.random.default_rng(207).normal(0, 0.05, grid.shape)), 1.1 * side, 2.1

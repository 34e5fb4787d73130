"""Structures: the stiffness matrix of each triangle of a mesh in plane stress."""

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 1e-12


@section
def main(nodes, elements, material):
    stiffness = np.zeros((len(elements), 6, 6))
    for e in parallel_loop(len(elements)):
        x, y = nodes[elements[e], 0], nodes[elements[e], 1]
        twice_area = (x[1] - x[0]) * (y[2] - y[0]) - (x[2] - x[0]) * (y[1] - y[0])
        strain = np.zeros((3, 6))
        for a in range(3):
            b, c = (a + 1) % 3, (a + 2) % 3
            strain[0, 2 * a] = strain[2, 2 * a + 1] = (y[b] - y[c]) / twice_area
            strain[1, 2 * a + 1] = strain[2, 2 * a] = (x[c] - x[b]) / twice_area
        for i in range(6):
            for j in range(6):
                for k in range(3):
                    for m in range(3):
                        stiffness[e, i, j] += 0.5 * twice_area * strain[k, i] * material[k, m] * strain[m, j]
    return stiffness


def inputs(size):
    n = {"small": 5, "large": 300}[size]
    y, x = np.divmod(np.arange(n * n), n)
    v = np.flatnonzero((x < n - 1) & (y < n - 1))
    elements = np.vstack([np.column_stack([v, v + 1, v + n]), np.column_stack([v + 1, v + n + 1, v + n])])
    nodes = np.column_stack([x, y]) + np.random.default_rng(37).uniform(-0.2, 0.2, (n * n, 2))
    return nodes, elements, np.array([[1.0, 0.3, 0.0], [0.3, 1.0, 0.0], [0.0, 0.0, 0.35]])

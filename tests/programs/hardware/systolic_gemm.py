"""An int8 matrix product on a 4 by 4 output-stationary systolic array."""

import numpy as np

from offload import loop, parallel_loop, section

STYLE = "hardware"
RTOL = 0.0

P = 4


@section
def main(c, a, b):
    depth = a.shape[1]
    for ti, tj in parallel_loop((c.shape[0] // P, c.shape[1] // P)):
        east = np.zeros((P, P), np.int8)
        south = np.zeros((P, P), np.int8)
        sums = np.zeros((P, P), np.int32)
        for t in loop(depth + 2 * P - 2, pipeline=1):
            for i in loop(P - 1, -1, -1, unroll=P):
                for j in loop(P - 1, -1, -1, unroll=P):
                    if j > 0:
                        east[i, j] = east[i, j - 1]
                    else:
                        east[i, j] = a[ti * P + i, t - i] if 0 <= t - i < depth else 0
                    if i > 0:
                        south[i, j] = south[i - 1, j]
                    else:
                        south[i, j] = b[t - j, tj * P + j] if 0 <= t - j < depth else 0
                    sums[i, j] += np.int32(east[i, j]) * np.int32(south[i, j])
        for i in range(P):
            for j in range(P):
                c[ti * P + i, tj * P + j] = sums[i, j]


def inputs(size):
    n = {"small": 12, "large": 512}[size]
    a, b = np.random.default_rng(11).integers(-128, 128, (2, n, n), dtype=np.int8)
    return np.zeros((n, n), np.int32), a.copy(), b.copy()

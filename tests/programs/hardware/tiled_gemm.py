"""A float product in 16 by 16 tiles: load both tiles, then 16 multiply-adds a cycle."""

import numpy as np

from offload import loop, parallel_loop, section

STYLE = "hardware"
RTOL = 1e-6

T = 16


@section
def main(c, a, b):
    for ti, tj in parallel_loop((c.shape[0] // T, c.shape[1] // T)):
        sums = np.zeros((T, T), np.float32)
        for tk in range(a.shape[1] // T):
            left = a[ti * T : ti * T + T, tk * T : tk * T + T].copy()
            right = b[tk * T : tk * T + T, tj * T : tj * T + T].copy()
            for k in range(T):
                for i in loop(T, pipeline=1):
                    for j in loop(T, unroll=T):
                        sums[i, j] += left[i, k] * right[k, j]
        c[ti * T : ti * T + T, tj * T : tj * T + T] = sums


def inputs(size):
    n = {"small": 32, "large": 1024}[size]
    a, b = np.random.default_rng(12).random((2, n, n), np.float32)
    return np.zeros((n, n), np.float32), a.copy(), b.copy()

"""A matrix product in on-chip strips. The unrolled loop feeds on banked memory, and each sum keeps Python's order."""

import numpy as np

from offload import loop, parallel_loop, section

STRIP = 64
LANES = 8


def operands():
    rng = np.random.default_rng(2)
    a, b = rng.random((9, 20), np.float32), rng.random((20, 70), np.float32)
    return np.zeros((9, 70), np.float32), a, b


@section(example=operands)
def gemm(c, a, b):
    rows, columns = c.shape
    for i, strip in parallel_loop((rows, (columns + STRIP - 1) // STRIP), trusted=True):
        first = strip * STRIP
        width = min(STRIP, columns - first)
        sums = np.zeros(STRIP, np.float32)
        for k in range(a.shape[1]):
            factor = a[i, k]
            for j in loop(width, unroll=LANES, pipeline=1):
                sums[j] += factor * b[k, first + j]
        for j in range(width):
            c[i, first + j] = sums[j]

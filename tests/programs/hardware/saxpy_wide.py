"""A streaming a*x + y, sixteen floats a cycle, to fill a 512-bit memory port."""

import numpy as np

from offload import parallel_loop, section

STYLE = "hardware"
RTOL = 0.0


@section
def main(out, x, y, a):
    assert len(out) % 16 == 0
    for i in parallel_loop(len(out), unroll=16, pipeline=1):
        out[i] = a * x[i] + y[i]


def inputs(size):
    x, y = np.random.default_rng(19).random((2, {"small": 160, "large": 1 << 24}[size]), np.float32)
    return np.zeros_like(x), x.copy(), y.copy(), np.float32(1.5)

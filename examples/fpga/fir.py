"""A fixed-point FIR filter on 16-bit samples. The casts give the widths, and the kernel has no floating point."""

import numpy as np

from offload import Fixed, loop, parallel_loop, section

TAPS = 8
Sample = Fixed(16, 15, rounding="nearest", overflow="saturate")
Sum = Fixed(36, 30)
ONE = 32768


def signal():
    rng = np.random.default_rng(3)
    samples = rng.integers(-ONE, ONE, 200, dtype=np.int16)
    return np.zeros(len(samples) - TAPS + 1, np.int16), samples, (np.hanning(TAPS) * 0.6 * ONE).astype(np.int16)


@section(example=signal)
def fir(filtered, samples, weights):
    for i in parallel_loop(len(filtered)):
        total = 0.0
        for k in loop(TAPS, unroll=TAPS):
            total = Sum(total + Sample(samples[i + k] / ONE) * Sample(weights[k] / ONE))
        filtered[i] = int(Sample(total) * ONE)

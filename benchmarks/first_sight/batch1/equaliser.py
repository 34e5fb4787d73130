"""Audio: each channel passes through a cascade of biquad filters."""

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 0.0


@section
def main(audio, sos):
    out = np.empty_like(audio)
    for ch in parallel_loop(audio.shape[0]):
        z = np.zeros((sos.shape[0], 2))
        for n in range(audio.shape[1]):
            x = audio[ch, n]
            for s in range(sos.shape[0]):
                y = sos[s, 0] * x + z[s, 0]
                z[s, 0] = sos[s, 1] * x - sos[s, 4] * y + z[s, 1]
                z[s, 1] = sos[s, 2] * x - sos[s, 5] * y
                x = y
            out[ch, n] = x
    return out


def inputs(size):
    shape, rng = {"small": (5, 61), "large": (32, 144_000)}[size], np.random.default_rng(11)
    return rng.normal(0, 0.2, shape), np.array([1.0, -1.2, 0.6, 1.0, -1.1, 0.5]) + rng.normal(0, 0.02, (6, 6))

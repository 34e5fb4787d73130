"""Radio: the log-likelihood ratio of each bit of each received symbol, from the nearest constellation points."""

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 0.0


@section
def main(received, constellation, bits, noise):
    llr = np.empty((len(received), bits))
    for n in parallel_loop(len(received)):
        for b in range(bits):
            zero, one = np.inf, np.inf
            for label in range(len(constellation)):
                error = received[n] - constellation[label]
                d = error.real * error.real + error.imag * error.imag
                if (label >> b) & 1:
                    one = min(one, d)
                else:
                    zero = min(zero, d)
            llr[n, b] = (one - zero) / noise
    return llr


def inputs(size):
    n, rng = {"small": 21, "large": 200_000}[size], np.random.default_rng(40)
    levels = np.arange(-7.0, 8, 2)
    points = (levels[:, None] + 1j * levels).ravel()
    return rng.choice(points, n) + rng.normal(0, 0.4, n) + 1j * rng.normal(0, 0.4, n), points, 6, 0.32

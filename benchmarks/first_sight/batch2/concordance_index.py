"""Clinical trials: the share of comparable pairs of patients whose order of death a risk score gets right."""

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 0.0


@section
def main(time, died, risk):
    right = 0.0
    pairs = 0
    for i in parallel_loop(len(time)):
        if not died[i]:
            continue
        for j in range(len(time)):
            if time[j] > time[i] or (time[j] == time[i] and not died[j]):
                pairs += 1
                if risk[i] > risk[j]:
                    right += 1.0
                elif risk[i] == risk[j]:
                    right += 0.5
    return right / pairs


def inputs(size):
    n, rng = {"small": 59, "large": 7_000}[size], np.random.default_rng(36)
    return rng.integers(1, 2_000, n), rng.random(n) < 0.6, rng.normal(size=n).round(2)

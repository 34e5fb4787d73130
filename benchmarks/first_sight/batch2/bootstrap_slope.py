"""Statistics: a confidence interval for a regression's slope, from resampled rows."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-10


@section
def main(x, y, picks):
    xs, ys = x[picks], y[picks]
    xs -= xs.mean(axis=1)[:, None]
    slopes = (xs * ys).sum(axis=1) / (xs * xs).sum(axis=1)
    return np.percentile(slopes, [2.5, 97.5]), slopes.std(ddof=1)


def inputs(size):
    n, rounds = {"small": (23, 15), "large": (1_000, 4_000)}[size]
    rng = np.random.default_rng(50)
    x = rng.normal(size=n)
    return x, 2 * x + rng.normal(size=n), rng.integers(0, n, (rounds, n))

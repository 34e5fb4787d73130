"""Banking: a loan book's losses in simulated years, and their mean beyond the 99th percentile."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-11


@section
def main(exposure, recovery, barrier, sector, factors, shocks, rho):
    worth = np.sqrt(rho) * factors[:, sector] + np.sqrt(1 - rho) * shocks
    losses = ((worth < barrier) * exposure * (1 - recovery)).sum(axis=1)
    at_risk = np.sort(losses)[int(0.99 * len(losses))]
    tail = losses >= at_risk
    return at_risk, losses[tail].mean(), (worth[tail] < barrier).mean(axis=0) * exposure


def inputs(size):
    years, loans = {"small": (40, 13), "large": (10_000, 600)}[size]
    rng = np.random.default_rng(57)
    book = rng.lognormal(12, 1, loans), rng.random(loans), rng.uniform(-2.8, -1.2, loans), rng.integers(0, 10, loans)
    return *book, rng.normal(size=(years, 10)), rng.normal(size=(years, loans)), 0.2

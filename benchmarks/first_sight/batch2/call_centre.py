"""Queueing: the mean wait in a day's calls, each of which goes to the agent who is free first."""

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 1e-12


@section
def main(gaps, durations, agents):
    days, calls = gaps.shape
    mean_wait = np.zeros(days)
    late = 0
    for d in parallel_loop(days):
        free_at = np.zeros(agents)
        clock = 0.0
        for c in range(calls):
            clock += gaps[d, c]
            agent = np.argmin(free_at)
            wait = max(0.0, free_at[agent] - clock)
            free_at[agent] = clock + wait + durations[d, c]
            mean_wait[d] += wait / calls
            if wait > 20.0:
                late += 1
    return mean_wait, late


def inputs(size):
    shape, rng = {"small": (9, 40), "large": (1_000, 3_000)}[size], np.random.default_rng(33)
    return rng.exponential(16, shape), rng.exponential(180, shape), 12

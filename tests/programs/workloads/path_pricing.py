"""Monte Carlo prices of an Asian option, each path with its own congruential generator."""

import math

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 1e-13


def advance(state):
    return (1103515245 * state + 12345) % 2147483648


@section
def main(paths, steps, spot, strike, drift, shock):
    payoff = 0.0
    for p in parallel_loop(paths):
        state, price, average = advance(p * 7919 % 2147483648), spot, 0.0
        for _ in range(steps):
            state = advance(state)
            radius = math.sqrt(-2.0 * math.log((state + 1) / 2147483649))
            state = advance(state)
            price *= math.exp(drift + shock * radius * math.cos(2.0 * math.pi * state / 2147483648))
            average += price
        payoff += max(average / steps - strike, 0.0)
    return payoff / paths


def inputs(size):
    return *{"small": (101, 9), "large": (100_000, 64)}[size], 100.0, 95.0, 1e-4, 0.02

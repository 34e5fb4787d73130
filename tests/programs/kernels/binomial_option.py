"""American puts on a binomial tree, one for each strike."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-12


@section
def main(spot, strikes, rate, volatility, years, steps):
    dt = years / steps
    up = np.exp(volatility * np.sqrt(dt))
    discount = np.exp(-rate * dt)
    p = (1 / discount - 1 / up) / (up - 1 / up)
    prices = np.empty_like(strikes)
    for k, strike in enumerate(strikes):
        stock = spot * up ** np.arange(-steps, steps + 1, 2)
        value = np.maximum(strike - stock, 0.0)
        for _ in range(steps):
            stock = stock[:-1] * up
            value = np.maximum(discount * (p * value[1:] + (1 - p) * value[:-1]), strike - stock)
        prices[k] = value[0]
    return prices


def inputs(size):
    options, steps = {"small": (5, 23), "large": (40, 800)}[size]
    return 100.0, np.linspace(80.0, 120.0, options), 0.03, 0.25, 1.0, steps

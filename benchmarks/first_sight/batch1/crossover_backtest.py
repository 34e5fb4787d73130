"""Trading: the final equity and worst drawdown of a moving-average rule, for each ticker of a table of days."""

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 1e-12


@section
def main(close, fast, slow, fee):
    days, tickers = close.shape
    report = np.empty((tickers, 3))
    for s in parallel_loop(tickers):
        quick = lazy = close[0, s]
        equity, peak, worst = 1.0, 1.0, 0.0
        position, trades = 0, 0
        for t in range(1, days):
            price = close[t, s]
            if np.isnan(price):
                continue
            if position == 1 and not np.isnan(close[t - 1, s]):
                equity *= price / close[t - 1, s]
            quick += (price - quick) * 2.0 / (fast + 1)
            lazy += (price - lazy) * 2.0 / (slow + 1)
            signal = 1 if quick > lazy else 0
            if signal != position:
                equity *= 1 - fee
                trades += 1
                position = signal
            peak = max(peak, equity)
            worst = min(worst, equity / peak - 1)
        report[s, 0] = equity
        report[s, 1] = worst
        report[s, 2] = trades
    return report


def inputs(size):
    shape, rng = {"small": (60, 21), "large": (2_520, 3_000)}[size], np.random.default_rng(4)
    close = 50 * np.exp(np.cumsum(rng.normal(0, 0.02, shape), axis=0))
    close[1:][rng.random(close[1:].shape) < 0.01] = np.nan
    return close, 12, 26, 0.001

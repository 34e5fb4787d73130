"""Data loading: decimal numbers are read from the lines of a file's bytes."""

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 0.0


def parse(text, start, stop):
    sign, digits, scale = 1, 0, 0
    for k in range(start, stop):
        ch = int(text[k])
        if ch == 45:
            sign = -1
        elif ch == 46:
            scale = 1
        elif 48 <= ch <= 57:
            digits = digits * 10 + (ch - 48)
            scale *= 10
        else:
            return np.nan
    return sign * digits / max(scale, 1)


@section
def main(text, starts):
    values = np.empty(len(starts) - 1)
    for line in parallel_loop(len(values)):
        values[line] = parse(text, starts[line], starts[line + 1] - 1)
    return values


def inputs(size):
    n, rng = {"small": 50, "large": 20_000}[size], np.random.default_rng(38)
    lines = "".join(f"{x:.{k}f}\n" if k < 5 else "NA\n" for x, k in zip(rng.normal(0, 900, n), rng.integers(0, 6, n)))
    text = np.tile(np.frombuffer(lines.encode(), np.uint8), n // 150 + 1)
    return text, np.concatenate([[0], np.flatnonzero(text == 10) + 1])

"""The Mandelbrot set, iterating only the points that have not yet escaped."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 0.0


@section
def main(width, height, limit):
    cx = np.linspace(-2.0, 0.6, width)[None, :] + np.zeros((height, 1))
    cy = np.linspace(-1.2, 1.2, height)[:, None] + np.zeros(width)
    x, y = np.zeros_like(cx), np.zeros_like(cy)
    counts = np.zeros(cx.shape, dtype=np.int32)
    for _ in range(limit):
        inside = x * x + y * y < 4.0
        counts[inside] += 1
        real = x[inside] ** 2 - y[inside] ** 2 + cx[inside]
        y[inside] = 2 * x[inside] * y[inside] + cy[inside]
        x[inside] = real
    return counts


def inputs(size):
    return {"small": (53, 37, 25), "large": (700, 600, 60)}[size]

"""Games: a height map from several octaves of gradient noise."""

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 0.0


def fade(t):
    return t * t * t * (t * (t * 6 - 15) + 10)


def gradient(h, x, y):
    return (x if h & 1 else -x) + (y if h & 2 else -y)


def noise(table, x, y):
    xi, yi = int(x) & 255, int(y) & 255
    x, y = x - int(x), y - int(y)
    u, v = fade(x), fade(y)
    a, b = table[xi] + yi, table[xi + 1] + yi
    low = (1 - u) * gradient(table[a], x, y) + u * gradient(table[b], x - 1, y)
    high = (1 - u) * gradient(table[a + 1], x, y - 1) + u * gradient(table[b + 1], x - 1, y - 1)
    return low + v * (high - low)


@section
def main(table, side, octaves):
    height = np.zeros((side, side))
    for i in parallel_loop(side):
        for j in range(side):
            frequency, amplitude = 1 / 97, 1.0
            for _ in range(octaves):
                height[i, j] += amplitude * noise(table, j * frequency, i * frequency)
                frequency *= 2
                amplitude *= 0.5
    return height


def inputs(size):
    return np.tile(np.random.default_rng(43).permutation(256), 2), {"small": 19, "large": 1_200}[size], 6

"""A quantised layer: a 3 by 3 convolution from 4 channels to 8, requantised with ReLU, then 2 by 2 max pooling."""

import numpy as np

from offload import parallel_loop, section, task

STYLE = "hardware"
RTOL = 0.0

IN, OUT, SIDE = 4, 8, 18


@task
def convolve(features, image, weights, bias):
    for o, y, x in parallel_loop((OUT, SIDE - 2, SIDE - 2)):
        total = int(bias[o])
        for c in range(IN):
            for dy in range(3):
                for dx in range(3):
                    total += int(image[c, y + dy, x + dx]) * int(weights[o, c, dy, dx])
        features[o, y, x] = min(max((total * 77 + (1 << 15)) >> 16, 0), 127)


@task
def pool(pooled, features):
    for o, y, x in parallel_loop(pooled.shape):
        upper = max(features[o, 2 * y, 2 * x], features[o, 2 * y, 2 * x + 1])
        lower = max(features[o, 2 * y + 1, 2 * x], features[o, 2 * y + 1, 2 * x + 1])
        pooled[o, y, x] = max(upper, lower)


@section
def main(image, weights, bias):
    assert image.shape == (IN, SIDE, SIDE) and weights.shape == (OUT, IN, 3, 3) and len(bias) == OUT
    features = np.empty((OUT, SIDE - 2, SIDE - 2), np.int8)
    pooled = np.empty((OUT, SIDE // 2 - 1, SIDE // 2 - 1), np.int8)
    convolve(features, image, weights, bias)
    pool(pooled, features)
    return pooled


def inputs(size):
    rng = np.random.default_rng(13)
    image, weights = (rng.integers(-128, 128, shape, dtype=np.int8) for shape in ((IN, SIDE, SIDE), (OUT, IN, 3, 3)))
    return image, weights, rng.integers(-5000, 5000, OUT, dtype=np.int32)

"""A convolution layer with bias, ReLU and 2 x 2 max pooling, in single precision."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 2e-6


@section
def main(images, weights, bias):
    batch, height, width, _ = images.shape
    size, channels = weights.shape[0], weights.shape[3]
    rows, columns = height - size + 1, width - size + 1
    out = np.empty((batch, rows, columns, channels), dtype=np.float32)
    for i in range(rows):
        for j in range(columns):
            window = images[:, i : i + size, j : j + size, :, np.newaxis]
            out[:, i, j, :] = np.sum(window * weights[np.newaxis], axis=(1, 2, 3))
    out = np.maximum(out + bias, 0)
    return out.reshape(batch, rows // 2, 2, columns // 2, 2, channels).max(axis=(2, 4))


def inputs(size):
    shape, channels = {"small": ((3, 10, 12, 3), 5), "large": ((8, 50, 50, 16), 32)}[size]
    rng = np.random.default_rng(211)
    shapes = shape, (3, 3, shape[3], channels), channels
    return tuple(rng.standard_normal(shape, dtype=np.float32) for shape in shapes)

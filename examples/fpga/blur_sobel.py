"""Blur, then Sobel: two kernels with line buffers, joined by a channel. The blurred image is never in memory."""

import numpy as np

from offload import parallel_loop, section, task


@task
def blur(blurred, image):
    for y, x in parallel_loop(blurred.shape):
        total = 0
        for dy in range(3):
            for dx in range(3):
                total += int(image[y + dy, x + dx])
        blurred[y, x] = total // 9


@task
def sobel(edges, blurred):
    for y, x in parallel_loop(edges.shape):
        across = down = 0
        for k in range(3):
            weight = 2 if k == 1 else 1
            across += weight * (int(blurred[y + k, x + 2]) - int(blurred[y + k, x]))
            down += weight * (int(blurred[y + 2, x + k]) - int(blurred[y, x + k]))
        edges[y, x] = min(abs(across) + abs(down), 255)


@section(example=lambda: (np.random.default_rng(4).integers(0, 256, (18, 25), dtype=np.uint8),))
def blur_sobel(image):
    height, width = image.shape
    blurred = np.empty((height - 2, width - 2), np.uint8)
    edges = np.empty((height - 4, width - 4), np.uint8)
    blur(blurred, image)
    sobel(edges, blurred)
    return edges

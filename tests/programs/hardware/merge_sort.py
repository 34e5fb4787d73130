"""Bottom-up merge sort of 2048 words between two on-chip buffers."""

import numpy as np

from offload import loop, section

STYLE = "hardware"
RTOL = 0.0

LEVELS = 11
N = 1 << LEVELS


@section
def main(data):
    source = np.empty(N, np.int32)
    merged = np.empty(N, np.int32)
    for i in range(N):
        source[i] = data[i]
    for level in range(LEVELS):
        width = 1 << level
        for first in range(0, N, 2 * width):
            left, right = first, first + width
            for k in loop(first, first + 2 * width, pipeline=2):
                if left < first + width and (right >= first + 2 * width or source[left] <= source[right]):
                    merged[k] = source[left]
                    left += 1
                else:
                    merged[k] = source[right]
                    right += 1
        source, merged = merged, source
    for i in range(N):
        data[i] = source[i]


def inputs(size):
    return (np.random.default_rng(4).integers(-(1 << 31), 1 << 31, N, dtype=np.int32),)

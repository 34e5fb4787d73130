"""Video coding: for each block of a frame, the shift into the last frame with the least absolute difference."""

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 0.0


@section
def main(frame, last, block, reach):
    height, width = frame.shape
    vectors = np.zeros((height // block, width // block, 2), np.int8)
    for by in parallel_loop(height // block):
        for bx in range(width // block):
            top, left = by * block, bx * block
            best = 1 << 30
            for dy in range(-reach, reach + 1):
                for dx in range(-reach, reach + 1):
                    if top + dy < 0 or left + dx < 0 or top + dy + block > height or left + dx + block > width:
                        continue
                    sad = 0
                    for y in range(top, top + block):
                        for x in range(left, left + block):
                            sad += abs(np.int32(frame[y, x]) - np.int32(last[y + dy, x + dx]))
                    if sad < best:
                        best = sad
                        vectors[by, bx, 0] = dy
                        vectors[by, bx, 1] = dx
    return vectors


def inputs(size):
    shape, block, reach = {"small": ((12, 20), 4, 2), "large": ((480, 848), 16, 7)}[size]
    last = np.random.default_rng(13).integers(0, 256, shape, np.uint8)
    return np.roll(last, (1, -2), (0, 1)), last, block, reach

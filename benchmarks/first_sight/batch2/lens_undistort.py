"""Photography: each output pixel is read from where a barrel lens put it, between four pixels of a colour image."""

import math

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 0.0


@section
def main(image, k1, k2):
    h, w, channels = image.shape
    out = np.zeros_like(image)
    cx, cy = (w - 1) / 2, (h - 1) / 2
    for y in parallel_loop(h):
        for x in range(w):
            u, v = (x - cx) / cx, (y - cy) / cx
            r2 = u * u + v * v
            scale = 1 + k1 * r2 + k2 * r2 * r2
            sx, sy = cx + cx * u * scale, cy + cx * v * scale
            x0, y0 = math.floor(sx), math.floor(sy)
            if 0 <= x0 < w - 1 and 0 <= y0 < h - 1:
                fx, fy = sx - x0, sy - y0
                for c in range(channels):
                    top = image[y0, x0, c] * (1 - fx) + image[y0, x0 + 1, c] * fx
                    bottom = image[y0 + 1, x0, c] * (1 - fx) + image[y0 + 1, x0 + 1, c] * fx
                    out[y, x, c] = int(top * (1 - fy) + bottom * fy + 0.5)
    return out


def inputs(size):
    shape = {"small": (13, 19), "large": (2_000, 3_000)}[size]
    return np.random.default_rng(35).integers(0, 256, (*shape, 3), np.uint8), -0.12, 0.03

"""Floyd-Steinberg dithering as a wavefront.

A pixel needs the errors of its left neighbour and of the three above it. So each row can run two pixels behind the row
above, and the pixels with equal `x + 2 * y` are independent. Each gathers its errors in the order in which the usual
algorithm would have pushed them, which gives the same bits.

    python examples/dither.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

from offload import parallel_loop, section


def in_reading_order(grey):
    """The usual algorithm, in plain Python."""
    height, width = grey.shape
    levels, white = grey.copy(), np.zeros(grey.shape, bool)
    for y in range(height):
        for x in range(width):
            white[y, x] = levels[y, x] >= 0.5
            error = levels[y, x] - white[y, x]
            for dy, dx, sixteenths in ((0, 1, 7), (1, -1, 3), (1, 0, 5), (1, 1, 1)):
                if y + dy < height and 0 <= x + dx < width:
                    levels[y + dy, x + dx] += error * (sixteenths / 16)
    return white


@section
def as_wavefront(grey):
    height, width = grey.shape
    white = np.empty(grey.shape, np.bool_)
    # Row y's errors on the last three fronts are at [y + 1], and 0 where the front missed the picture.
    new, last, second, third = np.zeros(height + 1), np.zeros(height + 1), np.zeros(height + 1), np.zeros(height + 1)
    for front in range(width + 2 * (height - 1)):
        for y in parallel_loop(height):
            x, error = front - 2 * y, 0.0
            if 0 <= x < width:
                level = grey[y, x] + third[y] * (1 / 16) + second[y] * (5 / 16) + last[y] * (3 / 16)
                level += last[y + 1] * (7 / 16)
                white[y, x] = level >= 0.5
                error = level - 1.0 if level >= 0.5 else level
            new[y + 1] = error
        new, last, second, third = third, new, last, second
    return white


def lit_ball(height, width):
    y, x = np.ogrid[-1 : 1 : height * 1j, -width / height : width / height : width * 1j]
    z = np.sqrt(np.maximum(0.64 - x * x - y * y, 0))
    return np.where(z > 0, np.clip(0.8 * z - 0.6 * x - 0.6 * y, 0.03, 1), 0.45 + 0.2 * x)


def main(folder="."):
    grey = lit_ball(240, 360)
    white = as_wavefront(grey)
    np.testing.assert_array_equal(white, in_reading_order(grey))
    Image.fromarray(white).save(Path(folder, "dither.png"))
    print("the wavefront gives the same picture as the usual algorithm in plain Python")


if __name__ == "__main__":
    main(*sys.argv[1:])

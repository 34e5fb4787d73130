"""The Mandelbrot set: one function, in plain Python and on every target here. Saves mandelbrot.png."""

import argparse
import time
from pathlib import Path

import numpy as np
from PIL import Image

import offload
from offload import parallel_loop, section


def escape_time(cr, ci, limit):
    zr = zi = 0.0
    for step in range(limit):
        if zr * zr + zi * zi > 4.0:
            return step
        zr, zi = zr * zr - zi * zi + cr, 2.0 * zr * zi + ci
    return limit


@section(example=lambda: (60, 90, 50))
def mandelbrot(height, width, limit):
    counts = np.empty((height, width), np.int32)
    for row, column in parallel_loop((height, width)):
        counts[row, column] = escape_time(3.0 * column / width - 2.1, 2.0 * row / height - 1.0, limit)
    return counts


def timed(target):
    start = time.perf_counter()
    counts = mandelbrot.on(target)(600, 900, 200)
    return counts, time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path())
    picture = parser.parse_args().folder / "mandelbrot.png"

    expected, plain = timed("python")
    print(f"{'python':8}{plain * 1e3:9.1f} ms")
    for target in [name for name in ("cpu", "cuda", "opencl") if name in offload.available_targets()]:
        (_, first), (counts, warm) = timed(target), timed(target)
        assert np.array_equal(counts, expected)
        print(f"{target:8}{warm * 1e3:9.1f} ms {plain / warm:7.0f}x, the same result (first call {first:.2f} s)")
    Image.fromarray((255 * np.sqrt(expected % 200 / 200)).astype(np.uint8)).save(picture)
    print(f"saved {picture}")


if __name__ == "__main__":
    main()

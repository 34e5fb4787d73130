"""Edge detection across the CPU and a device, launched once for each frame of a film.

The filters run on the device. Following faint edges out from strong ones is sequential, so the CPU does that.
Frames share no array that is written, so one frame's transfers overlap another's kernels.

    python examples/edge_pipeline.py [FOLDER]
"""

import math
import sys
from pathlib import Path

import numpy as np

import offload
from offload import launch, parallel_loop, section, task

DEVICE = next(target for target in ("cuda", "opencl", "cpu") if target in offload.available_targets())
WEIGHTS = (0.25, 0.5, 0.25)
NONE, FAINT, STRONG = 0, 1, 255


def at(image, y, x):
    return image[min(max(y, 0), image.shape[0] - 1), min(max(x, 0), image.shape[1] - 1)]


@task(target=DEVICE)
def smoothed(frame):
    smooth = np.empty(frame.shape, np.float32)
    for y, x in parallel_loop(frame.shape):
        total = 0.0
        for dy in range(3):
            for dx in range(3):
                total += WEIGHTS[dy] * WEIGHTS[dx] * float(at(frame, y + dy - 1, x + dx - 1))
        smooth[y, x] = total
    return smooth


@task(target=DEVICE)
def curvature_of(smooth):
    curvature = np.empty_like(smooth)
    for y, x in parallel_loop(smooth.shape):
        around = at(smooth, y - 1, x) + at(smooth, y + 1, x) + at(smooth, y, x - 1) + at(smooth, y, x + 1)
        curvature[y, x] = around - 4 * smooth[y, x]
    return curvature


@task(target=DEVICE)
def slope_of(smooth):
    slope, steepest = np.empty_like(smooth), np.float32(0)
    for y, x in parallel_loop(smooth.shape):
        across, down = at(smooth, y, x + 1) - at(smooth, y, x - 1), at(smooth, y + 1, x) - at(smooth, y - 1, x)
        length = np.float32(math.sqrt(across * across + down * down))
        slope[y, x] = length
        steepest = max(steepest, length)
    return slope, steepest


@task(ins=["curvature", "slope"], outs=["edges"], target=DEVICE)
def classify(edges, curvature, slope, steepest):
    for y, x in parallel_loop(edges.shape):
        here = curvature[y, x]
        crosses = here * at(curvature, y, x + 1) < 0 or here * at(curvature, y + 1, x) < 0
        grade = STRONG if slope[y, x] > 0.6 * steepest else FAINT if slope[y, x] > 0.25 * steepest else NONE
        edges[y, x] = grade if crosses else NONE


@task(outs=["edges"], target="cpu")
def follow(edges):
    for y in range(edges.shape[0]):
        for x in range(edges.shape[1]):
            if edges[y, x] == FAINT:
                before = max(at(edges, y, x - 1), at(edges, y - 1, x - 1), at(edges, y - 1, x), at(edges, y - 1, x + 1))
                edges[y, x] = STRONG if before == STRONG else NONE


@section
def detect(edges, frame):
    smooth = smoothed(frame)
    curvature = curvature_of(smooth)
    slope, steepest = slope_of(smooth)
    classify(edges, curvature, slope, steepest)
    follow(edges)


def film(frames, height, width):
    """A bright disc that crosses a chequered wall, with noise."""
    time, y, x = np.ogrid[:frames, :height, :width]
    wall = 70 + 50 * ((y * 4 // height + x * 6 // width) % 2)
    disc = np.hypot(y - height / 2, x - width * (time + 1) / (frames + 1)) < height / 4
    noise = np.random.default_rng(0).normal(0, 3, disc.shape)
    return (np.where(disc, 210, wall) + noise).astype(np.uint8)


def main(folder="."):
    from PIL import Image

    frames = film(3, 96, 144)
    edges, expected = np.empty_like(frames), np.empty_like(frames)
    with offload.profile():
        detect(edges[0], frames[0])  # The first call compiles.
    with offload.profile() as profile:
        for job in [launch(detect, out, frame) for out, frame in zip(edges, frames)]:
            job.wait()

    for out, frame in zip(expected, frames):
        detect.on("python")(out, frame)
    np.testing.assert_array_equal(edges, expected)
    print(profile)
    profile.save(Path(folder, "edge_pipeline.json"))
    Image.fromarray(np.vstack([np.hstack(frames), np.hstack(edges)])).save(Path(folder, "edge_pipeline.png"))


if __name__ == "__main__":
    main(*sys.argv[1:])

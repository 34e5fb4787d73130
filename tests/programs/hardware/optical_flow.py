"""Lucas-Kanade optical flow as three stages: gradients, a 3 by 3 structure tensor, and the solve."""

import numpy as np

from offload import parallel_loop, section, task

STYLE = "hardware"
RTOL = 1e-5


@task
def gradients(gx, gy, gt, before, after):
    for y, x in parallel_loop(gx.shape):
        gx[y, x] = int(before[y + 1, x + 2]) - int(before[y + 1, x])
        gy[y, x] = int(before[y + 2, x + 1]) - int(before[y, x + 1])
        gt[y, x] = int(after[y + 1, x + 1]) - int(before[y + 1, x + 1])


@task
def tensor(sums, gx, gy, gt):
    for y, x in parallel_loop(sums.shape[:2]):
        xx = xy = yy = xt = yt = 0
        for dy in range(3):
            for dx in range(3):
                u, v, w = int(gx[y + dy, x + dx]), int(gy[y + dy, x + dx]), int(gt[y + dy, x + dx])
                xx, xy, yy, xt, yt = xx + u * u, xy + u * v, yy + v * v, xt + u * w, yt + v * w
        sums[y, x, 0], sums[y, x, 1], sums[y, x, 2], sums[y, x, 3], sums[y, x, 4] = xx, xy, yy, xt, yt


@task
def solve(u, v, sums):
    for y, x in parallel_loop(u.shape):
        xx, xy, yy, xt, yt = sums[y, x]
        determinant = xx * yy - xy * xy
        u[y, x] = (xy * yt - yy * xt) / determinant if determinant != 0 else 0
        v[y, x] = (xy * xt - xx * yt) / determinant if determinant != 0 else 0


@section
def main(before, after):
    height, width = before.shape
    assert width <= 1024
    gx = np.empty((height - 2, width - 2), np.int16)
    gy = np.empty((height - 2, width - 2), np.int16)
    gt = np.empty((height - 2, width - 2), np.int16)
    sums = np.empty((height - 4, width - 4, 5), np.float32)
    u = np.empty((height - 4, width - 4), np.float32)
    v = np.empty((height - 4, width - 4), np.float32)
    gradients(gx, gy, gt, before, after)
    tensor(sums, gx, gy, gt)
    solve(u, v, sums)
    return u, v


def inputs(size):
    before = np.random.default_rng(14).integers(0, 256, {"small": (14, 20), "large": (436, 1024)}[size], dtype=np.uint8)
    return before, np.roll(before, 1, axis=1)

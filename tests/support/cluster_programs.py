"""Programs for a cluster, in loops and in NumPy's style. Each has a function that makes its arguments.

The arguments in a `Chunked` become Dask arrays.
"""

import math
from typing import NamedTuple

import numpy as np

import offload
from offload import host, parallel_loop, section, task

PROGRAMS = {}
N = 23


class Chunked(NamedTuple):
    array: np.ndarray


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).random(shape)


def chunked(*shape, seed=0):
    return Chunked(noise(*shape, seed=seed))


def labels(n, kinds):
    return (noise(n, seed=7) * kinds).astype(np.int64)


def program(make, rtol=0):
    def register(function):
        PROGRAMS[function.__name__] = section(function), make, rtol
        return PROGRAMS[function.__name__][0]

    return register


@program(lambda: (chunked(N, 7), chunked(N, 7, seed=1), 9))
def heat(initial, heating, steps):
    old, new = initial.copy(), initial.copy()
    for _ in range(steps):
        for i in parallel_loop(1, len(old) - 1):
            for j in range(1, old.shape[1] - 1):
                around = old[i - 1, j] + old[i + 1, j] + old[i, j - 1] + old[i, j + 1]
                new[i, j] = 0.25 * around + heating[i, j]
        old, new = new, old
    return old


@program(lambda: (chunked(N), 7))
def rod(u, steps):
    for step in range(steps):
        u[2:-2] = (u[:-4] + u[1:-3] + u[3:-1] + u[4:]) / 4
        u[0] = step
        u[-1] = u[-2]
    return u


@program(lambda: (chunked(N, 5), 6))
def rolled(u, steps):
    for _ in range(steps):
        u = u + 0.1 * (np.roll(u, 1, 0) + np.roll(u, -2, 0) + np.roll(u, 1, 1) - 3 * u)
    return u


@program(lambda: (chunked(N), chunked(N, seed=1), 5))
def ring(u, v, steps):
    n = len(u)
    for _ in range(steps):
        for i in range(n):
            v[i] = u[(i + 1) % n] - u[i - 1]
        u, v = v, u


@program(lambda: (chunked(N), noise(7)))
def ring_filter(u, weights):
    out = np.zeros_like(u)
    for i in parallel_loop(len(u)):
        for k in range(len(weights)):
            out[i] += weights[k] * u[(i + k - 3) % len(u)]
    return out


@program(lambda: (chunked(N, 6), 0.02))
def jacobi(u, enough):
    steps, change = 0, np.inf
    while change > enough:
        old = u.copy()
        u[1:-1, 1:-1] = 0.25 * (old[2:, 1:-1] + old[:-2, 1:-1] + old[1:-1, 2:] + old[1:-1, :-2])
        u[0], u[-1] = 0.0, u[-2]
        change = np.abs(u - old).max()
        steps += 1
    return steps, change


@program(lambda: (chunked(N, 6), 0.2))
def jacobi_in_loops(u, enough):
    new, history = u.copy(), []
    for _ in range(100):
        residual = 0.0
        for i in range(1, len(u) - 1):
            for j in range(1, u.shape[1] - 1):
                new[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])
                residual += (new[i, j] - u[i, j]) * (new[i, j] - u[i, j])
        u, new = new, u
        history.append(residual)
        if math.sqrt(residual) < enough:
            break
    return u, history


@program(lambda: (chunked(N, 6), 3))
def red_black(u, sweeps):
    for _ in range(sweeps):
        for colour in range(2):
            for i in range(1, len(u) - 1):
                for j in range(1 + (i + colour) % 2, u.shape[1] - 1, 2):
                    u[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])


@program(lambda: (chunked(N, 5), 4))
def ghost_rows(u, steps):
    for _ in range(steps):
        u[0], u[-1] = u[-2], u[1]
        new = u.copy()
        new[1:-1] = 0.5 * (u[2:] + u[:-2])
        u = new
    return u[1:-1]


@program(lambda: (chunked(N), chunked(N + 1), 6))
def staggered(pressure, velocity, steps):
    for _ in range(steps):
        velocity[1:-1] -= 0.3 * (pressure[1:] - pressure[:-1])
        pressure -= 0.3 * np.diff(velocity)


@program(lambda: (chunked(N, 5, 6), noise(5), (11, 2, 3)))
def wave(speed, wavelet, source):
    previous, current = np.zeros_like(speed), np.zeros_like(speed)
    traces = np.zeros((len(wavelet), speed.shape[2]))
    for step, amplitude in enumerate(wavelet):
        around = current[2:, 1:-1] + current[:-2, 1:-1] + current[1:-1, 2:] + current[1:-1, :-2]
        previous[1:-1, 1:-1] = speed[1:-1, 1:-1] * around - previous[1:-1, 1:-1]
        previous[source] += amplitude
        previous, current = current, previous
        traces[step] = current[9, 2]
    return current, traces


def pixel(image, y, x):
    if y < 0:
        return image[-y, x]
    return image[min(y, len(image) - 1), x]


@task
def blur(image, out):
    for y, x in parallel_loop(image.shape):
        out[y, x] = 0
        for dy in range(-3, 4):
            out[y, x] += pixel(image, y + dy, x)


@program(lambda: (chunked(N, 5), np.zeros((N, 5))))
def blur_twice(image, out):
    middle = np.empty(image.shape)
    blur(image, middle)
    blur(middle, out)
    return out


@program(lambda: (chunked(N), Chunked(labels(N, 9) - 4), np.array([-2, 0, 1])))
def displaced(x, shifts, offsets):
    n, out = len(x), np.zeros(len(x))
    for i in parallel_loop(2, n - 2):
        out[i] = x[i + max(-2, min(shifts[i], 2))]
        for offset in offsets:
            out[i] += x[i + offset]
    return out


@program(lambda: (chunked(2 * N, 3),))
def coarse_and_fine(x):
    coarse = 0.5 * (x[::2] + x[1::2])
    fine = np.empty_like(x)
    for i in range(len(x)):
        fine[i] = coarse[i // 2] - x[len(x) - 1 - i]
    return coarse, fine[::-1].T


@program(lambda: (chunked(N, 6),), 1e-14)
def softmax(x):
    e = np.exp(x - x.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


@program(lambda: (chunked(N, 6), noise(6, 5)), 1e-13)
def least_squares_step(x, w):
    y = x @ w
    return y, w - 0.1 * (x.T @ y)


@program(lambda: (chunked(N, 6),), 1e-12)
def standardise(x):
    mean = x.mean(axis=0)
    return (x - mean) / x.std(axis=0), np.abs(mean).max()


@program(lambda: (chunked(N, 6),))
def standardise_in_loops(x):
    n, m = x.shape
    for j in range(m):
        total = 0.0
        for i in range(n):
            total += x[i, j]
        for i in range(n):
            x[i, j] -= total / n


@program(lambda: (chunked(N, 5), noise(3, 5), np.zeros(N, np.int32)), 1e-13)
def k_means(points, centres, nearest):
    for _ in range(3):
        nearest[:] = ((points[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
        sums, counts = np.zeros_like(centres), np.zeros(len(centres), np.int64)
        for i in parallel_loop(len(points)):
            sums[nearest[i]] += points[i]
            counts[nearest[i]] += 1
        centres[:] = sums / np.maximum(counts, 1)[:, None]
    return counts


@program(lambda: (chunked(7 * N, 5), Chunked(labels(7 * N, 3))), 1e-13)
def class_means(points, classes):
    means = np.zeros((4, points.shape[1]))
    for k in range(4):
        members = points[classes == k]
        if len(members):
            means[k] = members.mean(axis=0)
    return means, np.bincount(classes), points[points > 0.5].max()


@program(lambda: (chunked(N, 5), noise(6, 5)), 1e-14)
def distances_by_centre(points, centres):
    out = np.empty((len(centres), len(points)))
    for c in range(len(centres)):
        for i in range(len(points)):
            out[c, i] = np.linalg.norm(points[i] - centres[c])
    return out


@program(lambda: (chunked(N, 5),))
def histograms(x):
    counts, edges = np.histogram(x, bins=6)
    return counts, edges, np.bincount((x.ravel() * 9).astype(np.int64))


@program(lambda: (Chunked(labels(N, 8).astype(np.uint8)), chunked(N)))
def equalise(levels, weights):
    counts, mass = np.zeros(8, np.uint32), np.zeros(8)
    for level in levels:
        counts[level] += 1
    for level, weight in zip(levels, weights):
        mass[level] += weight
    return np.cumsum(counts)[levels], mass


@program(lambda: (chunked(N, 3),), 1e-13)
def summary(x):
    return x.sum(), x.var(), x.argmax(), x.min(axis=0), x.argmin(axis=0), (x > 0.5).any(), x[3, 1], x[-1].copy()


@program(lambda: (chunked(N), 0.8))
def first_above(x, level):
    total = 0.0
    for i in range(1, len(x)):
        x[i] += 0.1 * x[i - 1]
        total += x[i]
        if i > 8 and x[i] > level:
            return i, total
    return -1, total


@program(lambda: (chunked(N),), 1e-14)
def running(x):
    return np.cumsum(x)


@program(lambda: (chunked(N, 4), chunked(N, 4, seed=1)), 1e-10)
def conjugate_gradient(rhs, extra):
    x, r = np.zeros_like(rhs), rhs.copy()
    p, rr = r.copy(), np.sum(r * r)
    for _ in range(3):
        ap = (4 + extra) * p
        ap[1:] -= p[:-1]
        ap[:-1] -= p[1:]
        alpha = rr / np.sum(p * ap)
        x += alpha * p
        r -= alpha * ap
        rr, before = np.sum(r * r), rr
        p = r + rr / before * p
    return x, np.linalg.norm(r)


@program(lambda: (chunked(N, N), noise(N)), 1e-12)
def power_iteration(matrix, v):
    for _ in range(3):
        v = matrix @ v
        v /= np.abs(v).max()
    return v


@host
def halved(value) -> float:
    return value / 2


@program(lambda: (Chunked(noise(N, 2) + 1j), N), 1e-14)
def odds_and_ends(z, n):
    out = np.zeros(n, np.float32)
    scale = halved(np.abs(z).max())
    for i in range(n):
        out[i] = scale * z[i, 0].real + offload.random.uniform(1, i)
    return out, z * z.sum(), z[2:9:3, 1], z.reshape(-1)

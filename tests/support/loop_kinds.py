"""Kinds of loop whose checks should cost nothing, each with arguments for any size."""

import math

import numpy as np

from offload import parallel_loop

CX, CY = np.array([0, 1, 0, -1, 0]), np.array([0, 0, 1, 0, -1])
KINDS = {}


def kind(arguments):
    def register(function):
        KINDS[function.__name__] = function, arguments
        return function

    return register


def floats(*shape):
    return np.random.default_rng(sum(shape)).random(shape) + 0.5


def integers(high, *shape, dtype=np.int64):
    return np.random.default_rng(sum(shape)).integers(0, high, shape).astype(dtype)


@kind(lambda n: (2.0, floats(n), floats(n)))
def saxpy(a, x, y):
    for i in parallel_loop(len(x)):
        y[i] += a * x[i]


@kind(lambda n: (floats(n, n + 1), floats(n, n + 1)))
def periodic(u, out):
    n, m = u.shape
    for i, j in parallel_loop((n, m)):
        out[i, j] = u[(i + 1) % n, j] + u[i - 1, j] + u[i, (j + 1) % m] + u[i, (j - 1 + m) % m] + u[i, j - 1]


@kind(lambda n: (floats(5, n, n), floats(5, n, n)))
def streaming(f, out):
    _, ny, nx = f.shape
    for y, x in parallel_loop((ny, nx)):
        local = np.empty(5)
        for q in range(5):
            local[q] = f[q, (y - CY[q]) % ny, (x - CX[q]) % nx]
        density = 0.0
        for q in range(5):
            density += local[q]
        for q in range(5):
            out[q, y, x] = local[q] - 0.5 * (local[q] - density / 4)


@kind(lambda n: (integers(4, n), integers(4, n + 1)))
def alignment(a, b):
    score = np.zeros((len(a) + 1, len(b) + 1), dtype=np.int64)
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            match = 2 if a[i - 1] == b[j - 1] else -1
            score[i, j] = max(0, score[i - 1, j - 1] + match, score[i - 1, j] - 1, score[i, j - 1] - 1)
    return score


@kind(lambda n: (integers(4, n), integers(4, n + 1), np.zeros((n + 1, n + 2), np.int64)))
def wavefront(a, b, score):
    n, m = len(a), len(b)
    for d in range(2, n + m + 1):
        for i in parallel_loop(max(1, d - m), min(n, d - 1) + 1):
            j = d - i
            score[i, j] = max(score[i - 1, j - 1] + (a[i - 1] == b[j - 1]), score[i - 1, j], score[i, j - 1])


@kind(lambda n: (floats(n, n), floats(n, n)))
def borders(u, out):
    n, m = u.shape
    for i, j in parallel_loop((n, m)):
        total = 0.0
        if i > 0:
            total += u[i - 1, j]
        if j > 0 and u[i, j - 1] > 1.0:
            total += u[i, j - 1]
        if j != m - 1:
            total += u[i, j + 1]
        out[i, j] = total


@kind(lambda n: (floats(n * n), floats(n * n), n, n))
def flat(u, out, rows, columns):
    for i in parallel_loop(1, rows - 1):
        for j in range(1, columns - 1):
            k = i * columns + j
            out[k] = u[k - columns] + u[k + columns] + u[k - 1] + u[k + 1]


@kind(lambda n: (floats(n, n), floats(3, 3), floats(n, n)))
def padded_convolution(image, weights, out):
    h, w = image.shape
    r = len(weights) // 2
    for y, x in parallel_loop((h, w)):
        total = 0.0
        for dy in range(-r, r + 1):
            for dx in range(-r, r + 1):
                if 0 <= y + dy < h and 0 <= x + dx < w:
                    total += weights[dy + r, dx + r] * image[y + dy, x + dx]
        out[y, x] = total


@kind(lambda n: (floats(n + 2, n + 2), floats(3, 3), floats(n, n)))
def valid_convolution(image, weights, out):
    for y, x in parallel_loop(out.shape):
        for dy in range(weights.shape[0]):
            for dx in range(weights.shape[1]):
                out[y, x] += weights[dy, dx] * image[y + dy, x + dx]


@kind(lambda n: (floats(n, n) + n * np.eye(n),))
def factorisation(a):
    for i in range(len(a)):
        for j in range(i):
            a[i, j] = (a[i, j] - (a[i, :j] * a[j, :j]).min() if j else a[i, j]) / a[j, j]
        for j in range(i + 1, len(a)):
            a[j, i:] -= a[i, i:] / 8


@kind(lambda n: (floats(n, 3), floats(n, 3), floats(n, 3), floats(n, 3)))
def causal_attention(q, k, v, out):
    n, width = q.shape
    for i in parallel_loop(n):
        scores = np.empty(n)
        for j in range(i + 1):
            scores[j] = 0.0
            for d in range(width):
                scores[j] += q[i, d] * k[j, d]
        for j in range(i + 1):
            for d in range(width):
                out[i, d] += scores[j] * v[j, d]


@kind(lambda n: (floats(n, n), floats(n // 2, n // 2)))
def restriction(fine, coarse):
    for i, j in parallel_loop(coarse.shape):
        coarse[i, j] = fine[2 * i, 2 * j] + fine[2 * i + 1, 2 * j + 1]
    for i, j in parallel_loop((2 * coarse.shape[0], 2 * coarse.shape[1])):
        fine[i, j] += coarse[i // 2, j // 2]


@kind(lambda n: (floats(n),))
def insertion_sort(a):
    swaps = 0
    for i in range(1, len(a)):
        j = i
        while j > 0 and a[j - 1] > a[j]:
            a[j - 1], a[j] = a[j], a[j - 1]
            j -= 1
            swaps += 1
    return swaps


@kind(lambda n: (integers(256, n, dtype=np.uint8), floats(256), floats(n)))
def look_up(pixels, table, out):
    for i in parallel_loop(len(pixels)):
        out[i] = table[pixels[i]]


@kind(lambda n: (floats(n), floats(n), floats(n)))
def masked(mask, x, out):
    for i in parallel_loop(len(mask)):
        if mask[i] > 1.0:
            out[i] = math.sqrt(x[i] * x[i] + 1.0)


@kind(lambda n: (floats(n), floats(n), 1, n - 1, 2))
def strided(a, b, first, last, step):
    for i in range(first, last, step):
        b[i] = a[i + 1] - a[i - 1]


@kind(lambda n: (floats(n, n), floats(n, n), 2))
def tiled(a, out, tile):
    n = len(a)
    for block in parallel_loop((n + tile - 1) // tile):
        for i in range(block * tile, min(block * tile + tile, n)):
            for j in range(n):
                out[i, j] = a[j, i]


@kind(lambda n: (floats(n, n), floats(n * n)))
def running_subscript(a, out):
    k = 0
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            out[k] = a[j, i]
            k += 1
    return k

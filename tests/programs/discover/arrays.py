"""Model-labelled loops over NumPy arrays. The comment on a loop is its verdict; the argument scales the input."""

import math
import sys

import numpy as np

N = 200 * int(sys.argv[1] if len(sys.argv) > 1 else 1)


def maps(a, b, out):
    for i in range(N):  # parallel
        out[i] = 2.0 * a[i] + b[i]
    for i in range(N):  # parallel
        t = math.sqrt(a[i])
        out[i] = t * t + t
    for i in range(N):  # parallel
        out[i] += a[i]
    for i in range(1, N - 1):  # parallel
        out[i] = a[i - 1] + a[i] + a[i + 1]
    for i in range(N // 2):  # parallel
        out[2 * i] = out[2 * i + 1]
    for i in range(N // 2):  # parallel
        out[i], out[-1 - i] = out[-1 - i], out[i]
    for i in reversed(range(N)):  # parallel
        if a[i] < 0.5:
            continue
        out[i] = 0.0
    for i, x in enumerate(out):  # parallel
        out[i] = x + 1
    for i, (x, y) in enumerate(zip(a, b)):  # parallel
        out[i] = x * y


def recurrences(a, out):
    for i in range(1, N):  # sequential
        out[i] = out[i - 1] + a[i]
    for i in range(N - 1):  # sequential
        out[i] = out[i + 1] * 0.5
    for i in range(N):  # sequential
        out[0] = a[i]
    for i in range(N):  # sequential
        out[i // 2] = a[i]
    for i in range(N):  # sequential
        out[i] = out[-1 - i]
    for i in range(N):  # sequential
        out[i] = out[0] if i == N - 1 else a[i]
    for i, x in enumerate(out[:-1]):  # sequential
        out[i + 1] = x * 0.5
    for i in range(N):  # sequential
        out[i] = out.mean() if i % (N // 4) == 0 else 0.0


def views(a, m):
    shifted, evens, odds = a[1:], a[::2], a[1::2]
    for i in range(N - 1):  # sequential
        shifted[i] = a[i] * 0.5
    for i in range(N // 2):  # parallel
        evens[i] = odds[N // 2 - 1 - i]
    square = m[:20]
    flipped = square.T
    for i in range(20):  # sequential
        for j in range(20):  # parallel
            square[i, j] = flipped[i, j] + 1
    flat = m.reshape(-1)
    for i in range(1, len(m)):  # sequential
        m[i, 0] = flat[20 * i - 20]
    raw = a.view(np.uint8)
    for i in range(1, N):  # sequential
        a[i] = raw[8 * i - 3] / 256


def rows(m, out):
    for i in range(len(m)):  # parallel
        out[i] = m[i] * 2 + 1
    for i in range(1, len(m)):  # sequential
        out[i, :] = out[i - 1, :] * 0.5
    for i in range(1, len(m)):  # sequential
        out[i, 3] = out[i - 1].max()
    for i in range(1, len(m)):  # sequential
        out[i] = out[i - 1, 3]
    for row in out:  # parallel
        row /= 2
    for j in range(20):  # parallel
        out[:, j] = np.cumsum(out[:, j])
    for i in range(1, len(m)):  # sequential
        np.add(out[i - 1], 1, out=out[i])
    for i in range(len(m)):  # parallel
        for j in range(1, 20):  # sequential
            out[i][j] = out[i][j - 1] + m[i][j]


def temporaries(m, sums):
    for i in range(len(m)):  # parallel
        scratch = np.empty(3)
        for k in range(3):  # parallel
            scratch[k] = m[i, k]
        sums[i] = scratch.sum()
    shared = np.empty(20)
    for i in range(len(m)):  # sequential
        shared[:] = m[i]
        sums[i] = shared.sum()


def indirect(a, out, order, bins):
    for i in range(N):  # parallel
        out[order[i]] = a[i]
    for i in range(N):  # sequential
        out[bins[i]] = a[i]
    for i in range(0, N, 4):  # parallel
        out[order[i : i + 4]] = 1.0
    for i in range(0, N - 4, 4):  # sequential
        out[order[i : i + 5]] = i


def product(a, b, out):
    for i in range(len(a)):  # parallel
        for j in range(4):  # parallel
            acc = 0.0
            for k in range(20):  # reduction
                acc += a[i, k] * b[k, j]
            out[i, j] = acc


def diffuse(old, new):
    for _ in range(4):  # sequential
        for i in range(1, N - 1):  # parallel
            new[i] = 0.5 * (old[i - 1] + old[i + 1])
        old, new = new, old


rng = np.random.default_rng(1)
a, b, out, m = rng.random(N), rng.random(N), np.zeros(N), rng.random((N // 4, 20))
maps(a, b, out)
recurrences(a, out)
views(b, m)
rows(m, m.copy())
temporaries(m, out)
indirect(a, out, rng.permutation(N), rng.integers(0, 8, N))
product(m, m[:20].copy(), m.copy())
diffuse(a, b)
print(a.sum(), b.sum(), out.sum(), m.sum())

"""Model-labelled reductions, true and false. The comment on a loop is its verdict; the argument scales the input."""

import sys

import numpy as np

N = 200 * int(sys.argv[1] if len(sys.argv) > 1 else 1)


def scalars(a):
    total, count, low, scale, found, ok = 0.0, 0, 1.0, 1.0, False, True
    for i in range(N):  # reduction
        total += a[i]
    for x in a:  # reduction
        total = total + x * x - 1
    for x in a:  # reduction
        if x > 0.5:
            count += 1
        else:
            total -= x
    for x in a:  # reduction
        low = min(low, x)
    for x in a:  # reduction
        scale *= 1 + x / N
    best, where = 2.0, -1
    for i in range(N):  # reduction
        if a[i] < best:
            best, where = a[i], i
    for x in a:  # reduction
        if x > 0.9:
            found = True
    for x in a:  # reduction
        ok = ok and x < 2
    return total, count, low, scale, where, found, ok


def false_scalars(a, out):
    s, k, previous, last, best, text = 0.0, 0, 0.0, -1, 0.0, ""
    for i in range(N):  # sequential
        s += a[i]
        out[i] = s
    for x in a:  # sequential
        s = s * 0.5 + x
    for x in a:  # sequential
        s = x - s
    for x in a:  # sequential
        s += x
        s *= 0.5
    for x in a:  # sequential
        s += s * x / N
    for x in a:  # sequential
        if s < 10:
            s += x
    for x in a:  # sequential
        if x > 0.5:
            out[k] = x
            k += 1
    for i in range(N):  # sequential
        out[i] = a[i] - previous
        previous = a[i]
    for i in range(N):  # sequential
        if a[i] > 0.5:
            last = i
    for x in a:  # sequential
        if x > best:
            best = x
            k += 1
    for x in a:  # sequential
        text += "ab"[int(x > 0.5)]
    return s, k, last, len(text)


def into_arrays(a, bins, m):
    h, column, cell = np.zeros(8), np.zeros(20), np.zeros(2)
    for i in range(N):  # reduction
        h[bins[i]] += 1
    for i in range(N):  # reduction
        cell[0] = cell[0] + a[i]
    for i in range(N):  # reduction
        h[bins[i]] = max(h[bins[i]], a[i])
    for row in m:  # reduction
        column += row
    for i in range(len(m)):  # reduction
        for j in range(20):  # parallel
            column[j] += m[i, j]
    return h.sum(), column.sum(), cell[0]


def false_arrays(a, bins, out):
    h = np.ones(8)
    for i in range(N):  # sequential
        h[bins[i]] += 1
        out[i] = h[bins[i]]
    for i in range(N):  # sequential
        h[0] += a[i]
        h[0] *= 0.5
    for i in range(N):  # sequential
        if i % 2:
            h[1] += a[i]
        else:
            h[1] *= a[i]
    for i in range(1, N):  # sequential
        out[i] += out[i - 1]
    for i in range(N):  # sequential
        h[2] += h[2] / N
    whole = np.zeros(1, int)
    for i in range(N):  # sequential
        whole[0] += 4 * a[i] - 2
    return h.sum(), whole[0]


def early(a):
    for i in range(N):  # sequential
        if i > N // 2 and a[i] > 0.9:
            break
    n, steps = 27, 0
    while n != 1:  # sequential
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return i, steps


rng = np.random.default_rng(2)
a, bins, out = rng.random(N), rng.integers(0, 8, N), np.zeros(N)
print(scalars(a), false_scalars(a, out), into_arrays(a, bins, rng.random((N // 4, 20))), false_arrays(a, bins, out))
print(early(a), out.sum())

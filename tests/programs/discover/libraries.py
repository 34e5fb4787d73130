"""Model-labelled loops that reach their data through library calls. The comment on a loop is its verdict."""

import array
import itertools
import sys

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

N = 200 * int(sys.argv[1] if len(sys.argv) > 1 else 1)
ROWS = N // 4


class Samples(list):
    pass


def iterators(m, out, values):
    for i, j in itertools.product(range(ROWS), range(4)):  # parallel
        out[i, j] = m[i, j] * 2.0
    for (i, j), v in np.ndenumerate(out):  # parallel
        out[i, j] = v + 1.0
    for (i, j), v in np.ndenumerate(out):  # sequential
        out[(i + 1) % ROWS, j] = v * 0.5
    for k, v in enumerate(out.flat):  # sequential
        out.flat[(k + 1) % N] = v * 0.5
    for i, v in enumerate(map(abs, values)):  # parallel
        values[i] = v + 1.0
    for i, v in enumerate(map(abs, values)):  # sequential
        values[(i + 1) % N] = v * 0.5
    for i, (v, w) in enumerate(itertools.pairwise(values)):  # sequential
        values[(i + 2) % N] = (v + w) * 0.5
    for i, v in enumerate(itertools.islice(values, 1, None)):  # sequential
        values[(i + 2) % N] = v * 0.5
    packed, samples = array.array("d", values), Samples(values[:20])
    for i, v in enumerate(packed):  # sequential
        packed[(i + 1) % N] = v * 0.5
    for i, v in enumerate(samples):  # sequential
        samples[(i + 1) % 20] = v * 0.5


def displays(out, table):
    for i in range(1, ROWS):  # sequential
        out[i, 0] = len([k for k in range(2) if out[i - k : i - k + 1, 0]])
    for key in "abc":  # sequential
        table[key] = {**table}["a"] + 1
    for key in "abc":  # sequential
        table[key] = (lambda a, b, c: a + 1)(**table)


def views(m, out):
    for k in range(N):  # parallel
        out.flat[k] = k / N
    for k in range(ROWS):  # parallel
        out.ravel()[4 * k] = np.asarray(out)[k, 1]
    for k in range(8):  # sequential
        out[k, 0] = out.T.ravel()[k]
    windows = sliding_window_view(m[:, 0], 3)
    for i in range(len(windows)):  # parallel
        out[i, 0] = windows[i].mean()
    for i in range(len(windows)):  # sequential
        m[i + 1, 0] = windows[i].mean()


def frames(signal, window):
    count = (N - 32) // 8
    spectra, rebuilt = np.empty((count, 17), complex), np.zeros(N)
    for f in range(count):  # parallel
        spectra[f] = np.fft.rfft(signal[8 * f : 8 * f + 32] * window)
    for f in range(count):  # reduction
        rebuilt[8 * f : 8 * f + 32] += np.fft.irfft(spectra[f])
    return rebuilt.sum()


def records(p):
    for i in range(len(p)):  # parallel
        p[i]["x"] += p[i]["v"]
    for q in p:  # parallel
        q["v"] = q["v"] * 0.5
    for i in range(1, len(p)):  # sequential
        p[i]["x"] = p[i - 1]["x"] + 1.0
    return p["x"].sum()


rng = np.random.default_rng(5)
m, out, values = rng.random((ROWS, 4)), np.zeros((ROWS, 4)), rng.random(N).tolist()
iterators(m, out, values)
displays(out, dict.fromkeys("abc", 0))
views(m, out)
print(out.sum(), sum(values), frames(rng.random(N), np.hanning(32)), records(np.ones(ROWS, [("x", "f8"), ("v", "f8")])))

"""Causal attention, one query at a time, in single precision."""

import math

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 3e-6


@section
def main(q, k, v):
    heads, n, d = q.shape
    out = np.zeros_like(q)
    scale = np.float32(1 / math.sqrt(d))
    for h in parallel_loop(heads):
        for i in range(n):
            scores = np.empty(i + 1, np.float32)
            peak = np.float32(-np.inf)
            for j in range(i + 1):
                dot = np.float32(0.0)
                for c in range(d):
                    dot += q[h, i, c] * k[h, j, c]
                scores[j] = dot * scale
                peak = max(peak, scores[j])
            total = np.float32(0.0)
            for j in range(i + 1):
                scores[j] = np.exp(scores[j] - peak)
                total += scores[j]
            for j in range(i + 1):
                for c in range(d):
                    out[h, i, c] += scores[j] / total * v[h, j, c]
    return out


def inputs(size):
    shape = {"small": (3, 13, 10), "large": (16, 512, 64)}[size]
    return tuple(np.random.default_rng(203).standard_normal((3, *shape), np.float32))

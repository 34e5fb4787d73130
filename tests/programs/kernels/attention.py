"""Causal multi-head self-attention in single precision."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 3e-6


def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


@section
def main(x, wq, wk, wv, heads):
    batch, tokens, width = x.shape
    depth = width // heads

    def split(w):
        return (x @ w).reshape(batch, tokens, heads, depth).transpose(0, 2, 1, 3)

    scores = split(wq) @ split(wk).swapaxes(-1, -2) / depth**0.5
    visible = np.tril(np.ones((tokens, tokens), dtype=bool))
    mixed = softmax(np.where(visible, scores, -np.inf)) @ split(wv)
    return mixed.transpose(0, 2, 1, 3).reshape(batch, tokens, width)


def inputs(size):
    batch, tokens, width, heads = {"small": (2, 19, 21, 3), "medium": (4, 99, 75, 5), "large": (8, 512, 256, 8)}[size]
    rng = np.random.default_rng(216)
    weights = (rng.standard_normal((width, width), dtype=np.float32) / width**0.5 for _ in range(3))
    return rng.standard_normal((batch, tokens, width), dtype=np.float32), *weights, heads

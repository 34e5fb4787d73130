"""Language models: steps of skip-gram training with negative samples, on rows of two embedding tables."""

import numpy as np

from offload import section

STYLE = "numpy"
RTOL = 1e-4


@section
def main(words, contexts, centre, targets, rate):
    losses = np.zeros(len(centre))
    for step in range(len(centre)):
        v, u = words[centre[step]], contexts[targets[step]]
        p = 1 / (1 + np.exp(-np.einsum("bd,bkd->bk", v, u)))
        losses[step] = -np.log(p[:, 0]).mean() - np.log(1 - p[:, 1:]).sum(axis=1).mean()
        p[:, 0] -= 1
        words[centre[step]] -= rate * np.einsum("bk,bkd->bd", p, u)
    return losses


def inputs(size):
    vocabulary, width, steps, batch = {"small": (30, 10, 3, 7), "large": (20_000, 100, 100, 512)}[size]
    rng = np.random.default_rng(52)
    centre = np.array([rng.choice(vocabulary, batch, replace=False) for _ in range(steps)])
    tables = rng.normal(0, 0.1, (2, vocabulary, width)).astype(np.float32)
    return *tables, centre, rng.integers(0, vocabulary, (steps, batch, 6)), 0.025

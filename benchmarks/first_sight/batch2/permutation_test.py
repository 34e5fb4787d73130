"""Bioinformatics: a permutation test of each gene's difference between two groups of samples."""

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 0.0


def difference(values, labels):
    sums = np.zeros(2)
    counts = np.zeros(2)
    for value, label in zip(values, labels):
        sums[label] += value
        counts[label] += 1
    return abs(sums[0] / counts[0] - sums[1] / counts[1])


@section
def main(expression, labels, shuffles):
    p = np.ones(expression.shape[0])
    for g in parallel_loop(expression.shape[0]):
        observed = difference(expression[g], labels)
        extreme = 0
        for shuffled in shuffles:
            extreme += difference(expression[g], shuffled) >= observed
        p[g] = (extreme + 1) / (len(shuffles) + 1)
    return p


def inputs(size):
    genes, samples, rounds = {"small": (9, 12, 7), "large": (1_500, 60, 250)}[size]
    rng, labels = np.random.default_rng(45), np.arange(samples) % 2
    return rng.normal(size=(genes, samples)), labels, rng.permuted(np.tile(labels, (rounds, 1)), axis=1)

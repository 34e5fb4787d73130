"""Local alignment scores of many pairs of reads, each with two rolling rows."""

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 0.0


@section
def main(reads, references, match, mismatch, gap):
    scores = np.zeros(len(reads), np.int32)
    for p in parallel_loop(len(reads)):
        previous = np.zeros(references.shape[1] + 1, np.int32)
        current = np.zeros(references.shape[1] + 1, np.int32)
        best = 0
        for i in range(reads.shape[1]):
            for j in range(1, references.shape[1] + 1):
                bonus = match if reads[p, i] == references[p, j - 1] else mismatch
                current[j] = max(0, previous[j - 1] + bonus, previous[j] - gap, current[j - 1] - gap)
                best = max(best, current[j])
            previous, current = current, previous
        scores[p] = best
    return scores


def inputs(size):
    pairs, n, m = {"small": (21, 13, 17), "large": (4000, 120, 150)}[size]
    rng = np.random.default_rng(202)
    return rng.integers(0, 4, (pairs, n), np.uint8), rng.integers(0, 4, (pairs, m), np.uint8), 2, -1, 1

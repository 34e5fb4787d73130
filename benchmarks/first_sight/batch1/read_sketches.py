"""Genomics: the least hash of each read's k-mers under several seeds, skipping bases that were not called."""

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 0.0


@section
def main(reads, seeds, k):
    mask = (1 << (2 * k)) - 1
    sketch = np.full((reads.shape[0], len(seeds)), 1 << 40, dtype=np.int64)
    for r in parallel_loop(reads.shape[0]):
        forward = 0
        backward = 0
        run = 0
        for letter in reads[r]:
            base = np.int64(letter)
            if base > 3:
                run = 0
                continue
            forward = ((forward << 2) | base) & mask
            backward = (backward >> 2) | ((3 - base) << (2 * (k - 1)))
            run += 1
            if run >= k:
                kmer = min(forward, backward)
                for s in range(len(seeds)):
                    h = ((kmer ^ seeds[s]) * 2654435761) & 0xFFFFFFFF
                    if h < sketch[r, s]:
                        sketch[r, s] = h
    return sketch


def inputs(size):
    n, rng = {"small": 13, "large": 30_000}[size], np.random.default_rng(6)
    return rng.choice(5, (n, 150), p=[0.249] * 4 + [0.004]).astype(np.uint8), rng.integers(0, 1 << 30, 16), 15

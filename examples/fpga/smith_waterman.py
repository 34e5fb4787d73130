"""The best local alignment score of a query against each sequence, with one row of scores on the chip."""

import numpy as np

from offload import Int, parallel_loop, section

LONGEST_QUERY = 128
MATCH, MISMATCH, GAP = 2, -1, -1
Score = Int(16)


def sequences():
    rng = np.random.default_rng(6)
    return np.zeros(5, np.int16), rng.integers(0, 4, 30, dtype=np.uint8), rng.integers(0, 4, (5, 40), dtype=np.uint8)


@section(example=sequences)
def smith_waterman(scores, query, database):
    assert len(query) <= LONGEST_QUERY
    for s in parallel_loop(len(database)):
        row = np.zeros(LONGEST_QUERY, np.int16)
        best = 0
        for base in database[s]:
            diagonal = left = 0
            for j in range(len(query)):
                above = int(row[j])
                aligned = diagonal + (MATCH if query[j] == base else MISMATCH)
                left = Score(max(0, aligned, above + GAP, left + GAP))
                row[j], diagonal = left, above
                best = max(best, left)
        scores[s] = best

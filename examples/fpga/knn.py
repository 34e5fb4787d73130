"""The nearest 49-bit glyphs by Hamming distance, kept sorted in a row of registers."""

import numpy as np

from offload import UInt, bits, loop, parallel_loop, section

GLYPH_BITS = 49
NEIGHBOURS = 3


def hamming(a, b):
    different = UInt(GLYPH_BITS)(a ^ b)
    count = 0
    for k in loop(GLYPH_BITS, unroll=GLYPH_BITS):
        count += bits(different)[k]
    return UInt(6)(count)


def glyphs():
    rng = np.random.default_rng(5)
    return rng.integers(0, 1 << GLYPH_BITS, 60), rng.integers(0, 1 << GLYPH_BITS, 7)


@section(example=glyphs)
def knn(known, queries):
    distances = np.empty((len(queries), NEIGHBOURS), np.uint8)
    for q in parallel_loop(len(queries)):
        nearest = np.full(NEIGHBOURS, GLYPH_BITS + 1, np.uint8)
        for glyph in known:
            distance = np.uint8(hamming(glyph, queries[q]))
            for slot in loop(NEIGHBOURS, unroll=NEIGHBOURS):
                nearest[slot], distance = min(nearest[slot], distance), max(nearest[slot], distance)
        distances[q] = nearest
    return distances

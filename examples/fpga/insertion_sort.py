"""Insertion sort: a loop whose iterations depend on each other, so it gets no `ivdep`."""

import numpy as np

from offload import section


@section(example=lambda: (np.random.default_rng(1).integers(0, 50, 24, dtype=np.int32),))
def insertion_sort(values):
    for i in range(1, len(values)):
        key = values[i]
        j = i - 1
        while j >= 0 and key < values[j]:
            values[j + 1] = values[j]
            j -= 1
        values[j + 1] = key

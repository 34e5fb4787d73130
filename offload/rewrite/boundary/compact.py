"""Copies that keep an array's layout: the order of its axes, and a gap of one element wherever it has a gap."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

NDArray = np.ndarray[Any, Any]


def layout(array: NDArray) -> tuple[list[int], int]:
    """The strides of such a copy, and the memory that it spans, in elements."""
    steps, span, expected = [1] * array.ndim, 1, array.itemsize
    for axis in sorted(reversed(range(array.ndim)), key=lambda axis: abs(array.strides[axis])):
        if (length := array.shape[axis]) > 1:
            steps[axis] = span + (array.strides[axis] != expected)
            span, expected = steps[axis] * length, array.strides[axis] * length
    return steps, span if array.size else 0


def view(memory: NDArray, shape: Sequence[int], steps: Sequence[int]) -> NDArray:
    return as_strided(memory, shape, [step * memory.itemsize for step in steps])

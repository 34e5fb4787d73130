"""Specialisation on very short axes: the three coordinates of a point, a 2 x 2 matrix, a batch of one row.

Schedules take an unknown length to be long, and would spread a loop of two iterations over lanes and threads. So in a
call that is large enough to matter, these lengths are constants. Small calls share one compilation.
"""

import math
from functools import lru_cache

import numpy as np

from offload.rewrite.core.binding import Binding

Shape = tuple[int, ...]

# A few hundred elements make a long call if they meet in pairs, or take many time steps.
_SHORT, _LARGE = 4, 256


def is_large(shape: Shape) -> bool:
    return math.prod(shape) >= _LARGE


def short_axes(shape: Shape) -> dict[int, int]:
    return {axis: n for axis, n in enumerate(shape) if 0 < n <= _SHORT and len(shape) > 1}


@lru_cache(maxsize=256)
def _constants(*shapes: Shape) -> list[dict[int, int]]:
    found = list(map(short_axes, shapes))
    return found if any(found) and any(map(is_large, shapes)) else []


def guard(binding: Binding) -> None:
    """Take only calls that have the same constants, so that no result depends on which call came first."""
    refs = binding.arrays
    if all(len(ref.value.shape) < 2 for ref in refs):
        return
    expected, slots = _constants(*(ref.value.shape for ref in refs)), [f"{{{k + 3}}}" for k in range(len(refs))]
    test = "{0}(" + ", ".join(f"{slot}.shape" for slot in slots) + ") == {1}"
    if not expected and all(isinstance(ref.value, np.ndarray) for ref in refs):
        test = " + ".join(f"{slot}.size" for slot in slots) + " < {2} or " + test
    binding.guard(test, _constants, expected, _LARGE, *refs)

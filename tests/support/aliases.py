"""Outcomes of calls in a form that shows values, types and aliasing."""

import copy
from collections import deque

import numpy as np


def shape_of(value, seen):
    """`seen` has the containers and arrays that came before. The order of a set or dict counts."""
    if isinstance(value, list | deque | set | dict | np.ndarray):
        if id(value) in seen:
            return list(seen).index(id(value))
        seen[id(value)] = value
    if isinstance(value, np.ndarray):
        shared = [np.shares_memory(value, other) for other in seen.values() if isinstance(other, np.ndarray)]
        return value.dtype, value.shape, value.tobytes(), shared
    if isinstance(value, list | tuple | deque | set | dict):
        items = value.items() if isinstance(value, dict) else value
        return type(value), getattr(value, "maxlen", None), [shape_of(item, seen) for item in items]
    return type(value), repr(value)


def outcome(function, arguments):
    arguments = copy.deepcopy(arguments)
    try:
        return shape_of((function(*arguments), arguments), {})
    except (LookupError, ValueError, MemoryError, OverflowError, RuntimeError) as error:
        return type(error)

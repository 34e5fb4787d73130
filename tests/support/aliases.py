"""Outcomes of calls in a form that shows values, types and aliasing."""

import copy
from collections import deque

import numpy as np


def shape_of(value, seen):
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, list | deque):
        if id(value) in seen:
            return seen[id(value)]
        seen[id(value)] = len(seen)
    if isinstance(value, list | tuple | deque):
        return type(value), getattr(value, "maxlen", None), [shape_of(item, seen) for item in value]
    return type(value), repr(value)


def outcome(function, arguments):
    arguments = copy.deepcopy(arguments)
    try:
        return shape_of((function(*arguments), arguments), {})
    except (IndexError, ValueError, MemoryError, OverflowError, RuntimeError) as error:
        return type(error)

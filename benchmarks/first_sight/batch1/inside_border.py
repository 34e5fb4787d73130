"""Mapping: which points lie inside a polygon, by counting the edges that a ray crosses."""

import numpy as np

from offload import parallel_loop, section

STYLE = "loops"
RTOL = 0.0


def contains(polygon, x, y):
    inside = False
    j = len(polygon) - 1
    for i in range(len(polygon)):
        xi, yi = polygon[i, 0], polygon[i, 1]
        xj, yj = polygon[j, 0], polygon[j, 1]
        if (yi > y) != (yj > y) and x < (xj - xi) * (y - yi) / (yj - yi) + xi:
            inside = not inside
        j = i
    return inside


@section
def main(points, polygon):
    result = np.empty(len(points), dtype=np.bool_)
    for p in parallel_loop(len(points)):
        result[p] = contains(polygon, points[p, 0], points[p, 1])
    return result


def inputs(size):
    n, corners = {"small": (83, 11), "large": (200_000, 300)}[size]
    rng = np.random.default_rng(3)
    angle, radius = np.linspace(0, 2 * np.pi, corners, endpoint=False), rng.uniform(0.6, 1, corners)
    return rng.uniform(-1, 1, (n, 2)), np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])

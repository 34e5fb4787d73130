"""Unroll-and-jam against plain Python, for every factor and remainder."""

from dataclasses import replace

import numpy as np
import pytest
from optimised import Optimised

from offload import parallel_loop
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import counter
from offload.ir.verify import verify
from offload.transforms.nest import Illegal
from offload.transforms.unroll_and_jam import unroll_and_jam, unroll_and_jam_padded


def product(a, x, out):
    for i in range(len(out)):
        total = 0.0
        for k in range(len(x)):
            total += a[i, k] * x[k]
        out[i] += total


def cosine(a, x, out):
    for i in range(len(out)):
        dot = norm = best = where = 0
        for k in range(len(x)):
            dot += int(a[i, k] * x[k])
            norm += int(x[k] * x[k])
            if a[i, k] > best:
                best, where = a[i, k], k
        out[i] = out[i] * norm + dot + where


def branches(a, x, out):
    for i in range(len(out)):
        for k in range(len(x)):
            if a[i, k] < -3:
                continue
            if a[i, k] > x[k]:
                a[i, k] += 1
        out[i] = 2 * out[i] + a[i, 0]


def histogram(a, x, out):
    for i in parallel_loop(len(a)):
        x[int(a[i, 0]) % 3] += 1
        x[3] += 1


def triangle(a, x, out):
    for i in range(len(out)):
        for k in range(min(i, len(x))):
            a[i, k] = 2 * a[i, k] + x[k]


def private(a, x, out):
    for i in range(len(out)):
        seen = np.zeros(len(x))
        for k in range(len(x)):
            seen[int(a[i, k]) % len(x)] += 1
        out[i] = seen[0] - seen[1]


def recurrence(a, x, out):
    for i in range(1, len(out)):
        for k in range(len(x) - 1):
            a[i, k] = a[i - 1, k + 1] + 1


def carries(a, x, out):
    total = 0
    for i in range(len(out)):
        total += int(a[i, 0])
    return total


def arguments(rows):
    rng = np.random.default_rng(rows)
    return tuple(rng.integers(-9, 9, shape).astype(float) for shape in ((rows, 5), 5, rows))


def jammed(function, factor, padded):
    """With each version of its loop over `i` transformed."""
    compiled = Optimised(function, *arguments(40))

    def change(loop):
        if not (isinstance(loop, ir.For) and loop.is_users and loop.index.name == "i"):
            return loop
        count = ops.ceiling(loop.trips, factor)
        group = counter("group", count)
        first = ops.add(loop.start, ops.mul(group, factor))
        if padded:
            return ir.For(group, ops.ZERO, count, unroll_and_jam_padded(loop, first, factor))
        indices = [ops.add(first, k) for k in range(factor)]
        return ir.For(group, ops.ZERO, count, (unroll_and_jam(replace(loop, start=first), indices),))

    compiled.program = replace(compiled.program, body=walk.rewrite(compiled.program.body, change))
    verify(compiled.program)
    assert compiled.all(ir.For)[0].index.name == "group"
    return compiled


@pytest.mark.parametrize("factor", [2, 3])
@pytest.mark.parametrize(
    ("function", "padded"),
    [(f, padded) for f in (product, cosine, branches, histogram) for padded in (False, True)]
    + [(triangle, False), (private, False)],
)
def test_results_stay(function, padded, factor):
    compiled = jammed(function, factor, padded)
    for rows in range(2, 8):
        assert compiled.agrees(*arguments(rows)) is not None


@pytest.mark.parametrize(
    ("function", "padded"),
    [(recurrence, False), (recurrence, True), (carries, False), (carries, True), (triangle, True), (private, True)],
)
def test_illegal_ones_are_refused(function, padded):
    with pytest.raises(Illegal):
        jammed(function, 2, padded)


def test_what_all_iterations_have_in_common_is_done_once():
    group = jammed(cosine, 3, padded=True).all(ir.For)[0]
    inside = list(walk.statements(group.body))
    [inner] = [stmt for stmt in inside if isinstance(stmt, ir.For)]
    assert [stmt.array.name for stmt in inside if isinstance(stmt, ir.Load)].count("x") == 1
    names = [var.name for var in inner.carried]
    assert (names.count("norm"), names.count("dot")) == (1, 3)

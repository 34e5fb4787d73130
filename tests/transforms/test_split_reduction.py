"""Each way of splitting a reduction against plain Python, for every length of part. The floats are whole numbers."""

from dataclasses import replace

import numpy as np
import pytest
from optimised import Optimised

from offload import parallel_loop
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import counter, lets
from offload.ir.expr import Const
from offload.ir.verify import verify
from offload.transforms import split_reduction as split
from offload.transforms.nest import Illegal


def sums(a):
    total, count = 0.5, 7
    for i in parallel_loop(len(a)):
        total += a[i]
        count += int(a[i] > 0)
    return total, count


def first_largest(a):
    best, where = -5.0, -1
    for i in range(len(a)):
        if a[i] > best:
            best, where = a[i], i
    return best, where


def large(a):
    total = 0
    for i in parallel_loop(len(a)):
        total += abs(int(a[i])) * 2**58
    return total


def horner(a):
    value = 0.0
    for i in range(len(a)):
        value = value * 2 + a[i]
    return value


def in_two_loops(loop, length):
    code, count = [], ops.ceiling(loop.trips, length)
    number, partials = counter("part", count), split.Partials(code, loop, count)
    own = split.part(loop, number, Const(length))
    return *code, ir.For(number, ops.ZERO, count, (own, *partials.stores(own.carried, number))), partials.merging(count)


def in_a_tree(loop, length):
    def leaf(code, number):
        code.append(split.part(loop, number, Const(length)))
        return code[-1].carried

    code = []
    totals = split.in_tree(code, loop, ops.ceiling(loop.trips, length), leaf)
    merged = split.merge_checked(code, loop, loop.initial, totals)
    return *code, *lets(loop.carried, merged)


def interleaved(loop, length):
    return split.interleave(replace(loop, order=ir.Order.SEQUENTIAL, reductions=()), loop, length)


def transformed(function, way, length):
    compiled = Optimised(function, np.zeros(40))
    loop = next(loop for loop in compiled.all(ir.For) if loop.carried)
    body = walk.rewrite(compiled.program.body, lambda stmt: way(stmt, length) if stmt is loop else stmt)
    compiled.program = replace(compiled.program, body=body)
    verify(compiled.program)
    return compiled


@pytest.mark.parametrize("length", [1, 2, 3])
@pytest.mark.parametrize("way", [in_two_loops, in_a_tree, interleaved])
@pytest.mark.parametrize("function", [sums, first_largest])
def test_results_stay(function, way, length):
    compiled = transformed(function, way, length)
    for size in (2, 3, 4, 7, 13):
        assert compiled.agrees(np.random.default_rng(size).integers(-3, 3, size).astype(float)) is not None


@pytest.mark.parametrize("way", [in_two_loops, in_a_tree])
def test_merging_checks_for_overflow(way):
    compiled = transformed(large, way, 2)
    assert compiled.run(np.full(6, 5.0)) == 30 * 2**58
    with pytest.raises(OverflowError):
        compiled.run(np.full(6, 6.0))


@pytest.mark.parametrize("way", [in_two_loops, in_a_tree])
def test_a_recurrence_is_refused(way):
    with pytest.raises(Illegal):
        transformed(horner, way, 2)


def test_parts_that_must_keep_their_order_do_not_interleave():
    loop = next(loop for loop in Optimised(sums, np.zeros(40)).all(ir.For) if loop.reductions)
    ordered = replace(loop, reductions=tuple(replace(r, commutative=False) for r in loop.reductions))
    assert split.from_seeds(ordered).initial == loop.seeds
    with pytest.raises(Illegal):
        split.from_seeds(ordered, interleaved=True)


def test_only_an_array_that_is_known_before_the_loop_is_privatised():
    def histogram(a, bins):
        for i in parallel_loop(len(a)):
            bins[a[i] % len(bins)] += 1

    loop = next(loop for loop in Optimised(histogram, np.arange(40), np.arange(30)).all(ir.For) if loop.shared)
    [bins] = split.array_reductions(loop)
    assert bins.op == "add" and bins.can_privatise(loop)
    moving = replace(bins.array, offset=loop.index)
    loop = replace(loop, body=bins.redirect(loop.body, lambda update: replace(update, array=moving)), shared=(moving,))
    assert [each.can_privatise(loop) for each in split.array_reductions(loop)] == [False]

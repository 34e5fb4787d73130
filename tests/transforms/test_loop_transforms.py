"""Loop transformations and distance vectors, held against running every iteration of random nests."""

import itertools
import random
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pytest
from shuffler import Shuffler

from offload.analysis.dependence.vectors import vectors
from offload.analysis.dependence.verdicts import Distance
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.aliasing import Aliasing
from offload.errors import NOWHERE
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.expr import Const, Var
from offload.ir.types import Type
from offload.ir.verify import verify
from offload.transforms.collapse import collapse, space_of
from offload.transforms.interchange import interchange
from offload.transforms.nest import Illegal, nest_of
from offload.transforms.peel import isolate, peel
from offload.transforms.skew import skew
from offload.transforms.split import split
from offload.transforms.tile import tile

n, m = (Var(name, Type.I64, 0, 1000) for name in "nm")
i, j, k = (Var(name, Type.I64, -5000, 5000) for name in "ijk")
SIDE, MIDDLE = 80, 40
GRID, OTHER = (ir.Array.fresh(name, np.dtype(np.int64), [Const(SIDE)] * 2) for name in "ab")
START = np.random.default_rng(0).integers(0, 1000, (2, SIDE, SIDE))
SIZES = (4, 5), (0, 3), (3, 0)
PARALLEL = ir.Order.INDEPENDENT


def program(*body):
    return ir.Program("p", (n, m), (GRID, OTHER), (*body, ir.Return()))


def nest(loop):
    return nest_of(loop, Aliasing(program(loop)), Facts())


def run(*body, sizes=SIZES):
    """Independent loops run in a random order, and fail if their iterations conflict."""
    verify(program(*body))
    results = [START.copy() for _ in sizes]
    for size, arrays in zip(sizes, results):
        Shuffler(program(*body), size, arrays, set(), set()).run()
    return np.array(results)


def at(*subscripts):
    return tuple(poly.add(x, MIDDLE) for x in subscripts)


def update(target, *sources, extra=(), array=GRID):
    """Its result depends on the order of its runs."""
    values = [Var("v", Type.I64, 0, 1008) for _ in sources]
    mixed = poly.total(1, *extra, *(poly.mul(value, 3 + weight) for weight, value in enumerate(values)))
    return *(ir.Load(v, GRID, x) for v, x in zip(values, sources)), ir.Store(array, target, ops.mod(mixed, 1009))


def over(index, start, stop, *body, **fields):
    return ir.For(index, poly.add(start, 0), poly.add(stop, 0), body, **fields)


def stencil(*offsets):
    sources = (at(poly.add(i, down), poly.add(j, right)) for down, right in offsets)
    return over(i, 0, n, over(j, 0, m, *update(at(i, j), *sources)))


def random_nest(rng):
    indices = [i, j, k][: rng.choice([2, 2, 3])]

    def element(indices):
        usual = indices[-2:] if rng.random() < 0.8 else rng.choices([*indices, poly.total(*indices), 0], k=2)
        return at(*(poly.add(x, rng.choice([-1, 0, 0, 1])) for x in (usual * 2)[:2]))

    before = ir.Load(Var("x", Type.I64, 0, 1008), rng.choice([GRID, OTHER]), element([i]))
    prologue = [before] * (rng.random() < 0.3)
    sources = [element(indices) for _ in range(rng.randint(1, 2))]
    body = update(element(indices), *sources, extra=[load.var for load in prologue])
    for depth, index in reversed(list(enumerate(indices))):
        outer = rng.choice(indices[:depth] or [0])
        start = rng.choice([0, 0, 0, 1, outer, poly.mul(outer, -2)])
        stop = rng.choice([n, m, m, 3, poly.add(outer, 2), poly.sub(m, outer)])
        body = (over(index, start, stop, *(prologue if depth == 0 else ()), *body),)
    return body[0]


def iterations(loops, values):
    if not loops:
        yield values
        return
    for index in range(walk.evaluate(loops[0].start, values), walk.evaluate(loops[0].stop, values)):
        yield from iterations(loops[1:], {**values, loops[0].index: index})


def true_distances(loops):
    touches = defaultdict(list)
    for values in iterations(loops, dict(zip((n, m), SIZES[0]))):
        for stmt in loops[-1].body:
            place = stmt.array, *(walk.evaluate(x, values) for x in stmt.index)
            touches[place].append(([values[loop.index] for loop in loops], isinstance(stmt, ir.Store)))
    pairs = (pair for visits in touches.values() for pair in itertools.combinations(visits, 2))
    return {tuple(np.subtract(b, a)) for (a, x), (b, y) in pairs if (x or y) and a != b}


def marked(found):
    """The perfect nest, in which each loop that carries no dependence is independent."""
    known = list(vectors(found.loops, found.facts, found.aliasing))
    carrying = {next(axis for axis, d in enumerate(vector) if d.high) for vector in known}
    loops = (x if axis in carrying else replace(x, order=PARALLEL) for axis, x in enumerate(found.loops))
    return found.with_loops(*loops)


def test_vectors_cover_every_dependence():
    for seed in range(60):
        found = nest(random_nest(random.Random(seed)))
        if not found.prologue:
            known = list(vectors(found.loops, found.facts, found.aliasing))
            for distance in true_distances(found.loops):
                assert any(all(d.low <= x <= d.high for d, x in zip(vector, distance)) for vector in known), seed


def test_constant_distances_are_exact():
    found = nest(stencil((-1, 2), (0, 3)))
    expected = {(Distance(1, 1), Distance(-2, -2)), (Distance(0, 0), Distance(3, 3))}
    assert set(vectors(found.loops, found.facts, found.aliasing)) == expected


def random_step(rng, found):
    axis = rng.randrange(len(found.loops) - 1)
    return rng.choice(
        [
            (interchange, axis),
            (tile, [rng.randint(1, 3) for _ in found.loops]),
            (skew, axis + 1, rng.randint(0, axis), rng.choice([-1, 1, 2])),
            (split, axis + rng.randrange(2), Const(rng.randint(1, 3))),
        ]
    )


def test_any_series_of_transformations_keeps_the_result(seeds=range(70)):
    outcomes = Counter()
    for seed in seeds:
        rng = random.Random(seed)
        found = nest(random_nest(rng))
        expected = run(found.loops[0])
        found = found if found.prologue or seed % 2 else marked(found)
        for _ in range(3):
            transform, *arguments = random_step(rng, found)
            try:
                found = transform(found, *arguments)
                outcomes[transform, "done"] += 1
            except Illegal:
                outcomes[transform, "refused"] += 1
        assert (run(found.loops[0]) == expected).all(), seed
    assert all(outcomes[transform, "done"] > 5 for transform in (interchange, tile, skew, split))
    assert all(outcomes[transform, "refused"] > 5 for transform in (interchange, tile))


@pytest.mark.parametrize("transform", [interchange, lambda found: tile(found, [2, 3])])
@pytest.mark.parametrize("offset", list(itertools.product([-1, 0, 1], repeat=2)))
def test_just_the_illegal_stencils_are_refused(offset, transform):
    loop = stencil(offset)
    if offset[0] * offset[1] < 0:
        with pytest.raises(Illegal, match="before one that it depends on"):
            transform(nest(loop))
    else:
        assert (run(transform(nest(loop)).loops[0]) == run(loop)).all()


def test_a_wavefront_is_parallel_and_a_skewed_nest_can_be_tiled():
    loop = stencil((-1, 1), (0, -1), (1, 0))
    wavefront = marked(interchange(skew(nest(loop), axis=1, by=0, factor=2)))
    assert [each.order is PARALLEL for each in wavefront.loops] == [False, True]
    for changed in (wavefront, tile(skew(nest(loop), axis=1, by=0), [2, 3])):
        assert (run(changed.loops[0]) == run(loop)).all()


def summing(index, start, stop, initial, *work):
    total = Var("total", Type.I64, 0, 1008)
    step = ir.Assign((total,), (ops.mod(poly.add(poly.mul(total, 3), index), 1009),))
    return over(index, start, stop, *work, step, carried=(total,), initial=(initial,))


def test_what_is_not_memory_keeps_a_nest_in_order():
    inner = summing(j, 0, m, total := Var("total", Type.I64, 0, 1008))
    carrying = over(i, 0, n, inner, ir.Assign((total,), inner.carried), carried=(total,), initial=(ops.ZERO,))
    stopping = over(i, 0, n, over(j, 0, m, ir.If(ops.eq(i, j), (ir.Return(),))))
    checking = over(i, 0, n, ir.Check(ops.lt(i, 3), ir.Fault(ValueError, "", NOWHERE)), over(j, 0, m))
    printing = over(i, 0, n, over(j, 0, m, ir.Host(ir.Routine("print", "host", print), (i, j))))
    for loop, why in (carrying, "one result"), (stopping, "stop early"), (checking, "check"), (printing, "Python"):
        for transform in (interchange, lambda found: tile(found, [2, 2])):
            with pytest.raises(Illegal, match=why):
                transform(nest(loop))


def test_bounds_that_cannot_be_rewritten_are_refused():
    huge = Var("huge", Type.I64)
    with pytest.raises(Illegal, match="overflow"):
        skew(nest(over(i, 0, n, over(j, 0, huge))), axis=1, by=0)
    with pytest.raises(Illegal, match="linear"):
        interchange(nest(over(i, 0, n, over(j, 0, poly.mul(i, i)))))
    with pytest.raises(Illegal, match="empty"):
        split(nest(over(i, 0, n)), 0, m)


@pytest.mark.parametrize(("low", "high"), [(-3, 9), (1, 3), (3, 1), (7, 9), (0, 0)])
def test_a_range_may_be_split_anywhere(low, high):
    plain = stencil((-1, 1))
    assert (run(isolate(plain, Const(low))) == run(plain)).all()
    loop = summing(i, 0, n, ops.ONE, *plain.body)
    keep = ir.Store(OTHER, at(0, 0), loop.carried[0])
    peeled = peel(loop, [Const(low)], [Const(high)], ops.lt(0, m), lambda part: part, lambda part: (part,))
    for changed in (peeled, split(nest(loop), 0, Const(abs(low) + 1)).loops[:1]):
        assert (run(*changed, keep) == run(loop, keep)).all()


def test_only_independent_rectangles_collapse():
    depths = Counter()
    for seed in range(60):
        found = nest(random_nest(random.Random(seed)))
        loop = found.loops[0] if found.prologue else marked(found).loops[0]
        space = space_of(loop, found.aliasing)
        depths[len(space.axes)] += 1
        flat = collapse(space, Var("item", Type.I64, 0), lambda access, step: True)
        assert (run(flat) == run(found.loops[0])).all(), seed
    assert depths[1] and depths[2]


def test_whole_rows_collapse_without_a_division():
    body = update((i, j), (i, j), array=OTHER)
    loop = over(i, 1, n, over(j, 0, SIDE, *body, order=PARALLEL), order=PARALLEL)
    flat = collapse(space_of(loop, nest(loop).aliasing), Var("item", Type.I64, 0), lambda access, step: True)
    assert len(flat.body) == len(body) and (run(flat) == run(loop)).all()

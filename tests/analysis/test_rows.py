"""The bands of random subscripts, against brute force."""

import random

import pytest

from offload.analysis.memory.rows import Bands, Definitions, united
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Const, Var
from offload.ir.types import Type

ROW, INNER, LENGTH = (Var(name, Type.I64, -99, 99) for name in "ijn")


def bands_of(subscript, inner=(Const(-1), Const(2))):
    loop = ir.For(ROW, ops.ZERO, LENGTH, (ir.For(INNER, *inner, ()),))
    return Bands(Definitions((loop,)), loop, {LENGTH: Const(12)}, {}).of(subscript)


def random_subscript(rng, depth):
    if not depth:
        return rng.choice([ROW, ROW, INNER, LENGTH, Const(rng.randint(-3, 5))])
    a, b, c = (random_subscript(rng, rng.randrange(depth)) for _ in range(3))
    test = ops.apply(rng.choice(["lt", "le", "eq", "ne"]), c, rng.choice([a, Const(4)]))
    return rng.choice(
        [
            *(ops.apply(op, a, b) for op in ("add", "sub", "mul", "min", "max")),
            *(ops.apply(op, a, rng.choice([LENGTH, Const(3), Const(7)])) for op in ("mod", "floordiv", "and")),
            ops.apply("abs", a),
            ops.select(rng.choice([test, ops.and_(test, ops.lt(b, 6)), ops.or_(test, ops.eq(b, 2))]), a, b),
        ]
    )


@pytest.mark.parametrize("moves", [False, True])
def test_no_value_is_left_out(moves):
    rng = random.Random(moves)
    for _ in range(150):
        subscript = random_subscript(rng, 3)
        inner = (ops.maximum(ops.sub(ROW, 1), 0), ops.add(ROW, 2)) if moves else (Const(-1), Const(2))
        bands = bands_of(subscript, inner)
        for i in range(12):
            for j in range(*(walk.evaluate(end, {ROW: i}) for end in inner)):
                value = walk.evaluate(subscript, {ROW: i, INNER: j, LENGTH: 12})
                assert any(value in range(*band.image(i, i + 1)) for band in bands), (subscript, i, j)
                assert any(i in range(*band.preimage(value, value + 1)) for band in bands), (subscript, i, j)


def test_a_periodic_subscript_reaches_only_both_ends():
    bands = bands_of(ops.mod(ops.add(ROW, 1), LENGTH))
    assert united(band.image(9, 12) for band in bands) == [(0, 1), (10, 12)]

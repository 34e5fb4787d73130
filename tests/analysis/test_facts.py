"""The prover and symbolic bounds, against brute force."""

import itertools
import random

import pytest

from offload.analysis.integers.bounds import computable, lower, upper
from offload.analysis.integers.facts import Facts
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.expr import Const, Var
from offload.ir.types import MAX_LENGTH, Type

n, m, size = (Var(name, Type.I64, 0, MAX_LENGTH) for name in ("n", "m", "size"))
i, j, k = (Var(name, Type.I64) for name in "ijk")
GRID = Facts().within(ir.For(i, ops.ZERO, m, ())).within(ir.For(j, ops.ZERO, n, ()))
FLAT = poly.add(poly.mul(i, n), j)


def inside(value, length):
    return ops.and_(ops.le(0, value), ops.lt(value, length))


@pytest.mark.parametrize(
    "premises, conclusion",
    [
        ([], inside(FLAT, poly.mul(m, n))),
        ([ops.le(poly.mul(m, n), size)], inside(FLAT, size)),
        ([], inside(ops.minimum(ops.maximum(poly.add(j, k), 0), poly.sub(n, 1)), n)),
        ([], inside(ops.mod(poly.add(j, k), n), n)),
        ([], inside(ops.floordiv(j, 2), ops.floordiv(poly.add(n, 1), 2))),
        ([inside(k, poly.mul(m, n))], inside(ops.floordiv(k, n), m)),
        ([ops.ne(j, 0)], inside(poly.sub(j, 1), n)),
        ([ops.not_(ops.or_(ops.eq(j, 0), ops.eq(j, poly.sub(n, 1))))], inside(poly.add(j, 1), n)),
        ([ops.eq(m, n)], ops.lt(i, n)),
        ([], inside(ops.select(ops.lt(poly.add(j, 1), n), poly.add(j, 1), 0), n)),
        ([], inside(ops.apply("and", k, poly.sub(n, 1)), n)),
        ([ops.lt(ops.cast(k, Type.U64), ops.cast(n, Type.U64))], inside(k, n)),
        ([ops.lt(k, j)], ops.apply("add_fits", k, 1)),
        ([], ops.lt(ops.add(j, 1), poly.add(n, 1))),
        ([ops.le(n, m)], inside(ops.apply("abs", poly.sub(i, j)), m)),
    ],
)
def test_proves(premises, conclusion):
    assert GRID.assume(*premises).proves(conclusion)


def test_wrapping_arithmetic_is_not_taken_for_exact():
    assert not Facts().proves(ops.lt(k, ops.add(k, 1)))
    assert not Facts().proves(ops.le(0, ops.apply("abs", k)))


def test_bounds_of_a_nest():
    assert upper(GRID, FLAT, {i, j}) is poly.sub(poly.mul(m, n), 1)
    assert lower(GRID, FLAT, {i, j}) is ops.ZERO
    assert upper(GRID, FLAT, {j}) is poly.sub(poly.mul(poly.add(i, 1), n), 1)
    triangle = GRID.within(ir.For(k, ops.ZERO, j, ()))
    assert upper(triangle, poly.sub(j, k), {j, k}) is poly.sub(n, 1)
    assert lower(triangle, poly.sub(j, k), {j, k}) is ops.ONE


def test_computable_rules_out_overflow():
    condition = computable(poly.add(poly.mul(i, j), k))
    assert walk.evaluate(condition, {i: 10**9, j: -(10**9), k: 5})
    assert not walk.evaluate(condition, {i: 2**32, j: 2**31, k: 0})
    assert computable(poly.add(n, m)) is ops.TRUE


SMALL = [Var("x", Type.I64, -3, 3), Var("y", Type.I64, 0, 4), Var("z", Type.I8, -2, 3)]
POINTS = [
    walk.Substitution({var: Const(value, var.type) for var, value in zip(SMALL, values)})
    for values in itertools.product(*(range(var.low, var.high + 1) for var in SMALL))
]


def random_value(rng, depth):
    if depth == 0 or rng.random() < 0.2:
        return ops.cast(rng.choice([*SMALL, *SMALL, Const(rng.randint(-3, 4))]), Type.I64)
    a, b = random_value(rng, depth - 1), random_value(rng, depth - 1)
    op = rng.choice(["add", "add", "sub", "sub", "mul", "min", "max", "floordiv", "mod", "and", "select", "i8", "abs"])
    if op == "select":
        return ops.select(random_condition(rng, depth - 1), a, b)
    if op == "i8":
        return ops.cast(ops.mul(ops.cast(a, Type.I8), rng.choice([2, 50])), Type.I64)
    return ops.apply(op, a) if op == "abs" else ops.apply(op, a, b)


def random_condition(rng, depth):
    if depth and rng.random() < 0.2:
        parts = random_condition(rng, depth - 1), random_condition(rng, depth - 1)
        return ops.not_(ops.apply(rng.choice(["and", "or"]), *parts))
    return ops.apply(rng.choice(["lt", "le", "lt", "le", "eq", "ne"]), *(random_value(rng, depth) for _ in "ab"))


@pytest.mark.parametrize("seed", range(4))
def test_nothing_false_is_proven(seed):
    rng, proven = random.Random(seed), 0
    for _ in range(25):
        premises = [random_condition(rng, 1) for _ in range(3)]
        facts = Facts().assume(*premises)
        points = [at for at in POINTS if all(at(premise).value for premise in premises)]
        for _ in range(6):
            condition, value = random_condition(rng, 2), random_value(rng, 2)
            if facts.proves(condition):
                proven += not isinstance(condition, Const)
                assert all(at(condition).value for at in points), (premises, condition)
            without = set(rng.sample(SMALL, 2))
            low, high = lower(facts, value, without), upper(facts, value, without)
            assert without.isdisjoint(low.free | high.free)
            assert all(at(low).value <= at(value).value <= at(high).value for at in points), (premises, value)
    assert proven

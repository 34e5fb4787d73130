"""Dependence verdicts, held against enumerating every iteration."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from offload.analysis.dependence.accesses import Accesses
from offload.analysis.dependence.verdicts import Dependences, Dependent, Distance, Independent, Unknown, dependence
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.aliasing import Aliasing
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.expr import Const, Var
from offload.ir.types import MAX_LENGTH, Type

n, m = (Var(name, Type.I64, 0, MAX_LENGTH) for name in "nm")
k = Var("k", Type.I64, -(2**40), 2**40)
i, j = (Var(name, Type.I64, -(2**50), 2**50) for name in "ij")
LINE = ir.Array.fresh("a", np.dtype(float), [n])
GRID = ir.Array.fresh("g", np.dtype(float), [n, m])


def linear(constant=0, **factors):
    return poly.total(constant, *(poly.mul(globals()[name], factor) for name, factor in factors.items()))


def wrapped(index, length=n):
    return ops.select(ops.apply("likely", ops.le(0, index)), index, poly.add(index, length))


def copy(target, source, array=LINE, other=None):
    """`array[target] = other[source]`"""
    value = Var("v", Type.F64)
    target, source = (x if isinstance(x, tuple) else (x,) for x in (target, source))
    return ir.Load(value, other or array, source), ir.Store(array, target, value)


def over(index, start, stop, body):
    return ir.For(index, *(Const(x) if isinstance(x, int) else x for x in (start, stop)), tuple(body))


def judged(loop, *known, arrays=(LINE, GRID)):
    program = ir.Program("p", (n, m, k), arrays, (loop, ir.Return()))
    return dependence(loop, Facts().assume(*known), Aliasing(program))


def touches(body, values):
    """The byte that each access starts at, and whether it writes."""
    for stmt in body:
        match stmt:
            case ir.Load() | ir.Store():
                index = [walk.evaluate(x, values) for x in stmt.index]
                alone = stmt.array.offset is ops.ZERO
                place = index if alone else [walk.evaluate(stmt.array.position(stmt.index), values)]
                yield tuple(place), isinstance(stmt, ir.Store)
            case ir.If():
                yield from touches(stmt.then if walk.evaluate(stmt.condition, values) else stmt.orelse, values)
            case ir.For():
                for value in range(walk.evaluate(stmt.start, values), walk.evaluate(stmt.stop, values)):
                    yield from touches(stmt.body, {**values, stmt.index: value})


def conflicts(loop, values):
    seen, written = {}, set()
    for value in range(walk.evaluate(loop.start, values), walk.evaluate(loop.stop, values)):
        for place, writes in touches(loop.body, {**values, loop.index: value}):
            seen.setdefault(place, set()).add(value)
            written.update([place] * writes)
        if any(len(seen[place]) > 1 for place in written):
            return True
    return False


def passes(verdict, values):
    return all(walk.evaluate(guard, values) for guard in verdict.guards)


half = ops.floordiv(n, 2)
colour = ops.mod(linear(i=1, k=1), 2)
stepped = poly.total(colour, linear(1, j=2))
INDEPENDENT = {
    "even from odd": over(i, 0, n, copy(linear(i=2), linear(1, i=2))),
    "halves": over(i, 0, half, copy(i, poly.add(i, half))),
    "mirror": over(i, 0, half, copy(i, linear(-1, n=1, i=-1))),
    "from the first": over(i, 1, n, copy(i, ops.ZERO)),
    "flattened": over(i, 0, n, [over(j, 0, m, copy(*[poly.add(poly.mul(i, m), j)] * 2))]),
    "padded rows": over(
        i,
        0,
        n,
        [over(j, 0, m, copy(poly.add(poly.mul(i, linear(1, m=1)), j), poly.add(poly.mul(i, linear(1, m=1)), m)))],
    ),
    "blocks": over(i, 0, n, [over(j, linear(i=4), ops.minimum(linear(4, i=4), m), copy(j, j))]),
    "elimination step": over(i, linear(1, k=1), n, [over(j, k, m, copy((i, j), (k, j), GRID))]),
    "symmetrise": over(i, 0, n, [over(j, 0, i, copy((i, j), (j, i), GRID))]),
    "red-black": over(i, 1, n, [over(j, 0, m, copy((i, stepped), (linear(-1, i=1), stepped), GRID))]),
    "red-black by test": over(
        i,
        1,
        n,
        [over(j, 0, m, [ir.If(ops.eq(ops.mod(linear(i=1, j=1), 2), 0), copy((i, j), (linear(-1, i=1), j), GRID))])],
    ),
    "only the first": over(i, 0, n, [ir.If(ops.eq(i, 0), copy(ops.ZERO, ops.ZERO))]),
    "rotation": over(i, 0, n, copy(*[ops.mod(linear(i=1, k=1), n)] * 2)),
    "unflattened": over(i, 0, n, copy(*[(ops.floordiv(i, linear(1, m=1)), ops.mod(i, linear(1, m=1)))] * 2, GRID)),
    "negated": over(i, 0, n, copy(*[wrapped(linear(i=-1))] * 2)),
}
DEPENDENT = {
    "previous": over(i, 1, n, copy(i, linear(-1, i=1))),
    "previous, wrapping": over(i, 0, n, copy(i, wrapped(linear(-1, i=1)))),
    "previous, tested": over(i, 0, n, [ir.If(ops.lt(0, i), copy(i, linear(-1, i=1)))]),
    "next": over(i, 0, linear(-1, n=1), copy(i, linear(1, i=1))),
    "one cell": over(i, 0, n, copy(ops.ZERO, i)),
    "reversal": over(i, 0, n, copy(i, linear(-1, n=1, i=-1))),
    "doubling": over(i, 0, half, copy(linear(i=2), i)),
    "halving": over(i, 0, n, copy(*[ops.floordiv(i, 2)] * 2)),
    "transposition": over(i, 0, n, [over(j, 0, m, copy((i, j), (j, i), GRID))]),
    "diagonal": over(i, 1, n, [over(j, 0, linear(-2, m=1), copy((i, j), (linear(-1, i=1), linear(2, j=1)), GRID))]),
    "sliding": over(i, 0, n, [over(j, 0, m, copy(*[linear(i=1, j=1)] * 2))]),
    "row above, flattened": over(
        i, 1, n, [over(j, 0, m, copy(poly.add(poly.mul(i, m), j), poly.add(poly.mul(linear(-1, i=1), m), j)))]
    ),
}
# With values of (n, m, k) for which the guard should hold, and should not.
GUARDED = {
    "shift": (over(i, 0, n, copy(i, linear(i=1, k=1))), [(9, 0, 0), (9, 0, 9), (9, 0, -9)], [(9, 0, 8), (9, 0, -1)]),
    "step": (over(i, 0, n, copy(*[poly.mul(i, k)] * 2)), [(9, 0, 1), (9, 0, -3)], [(9, 0, 0)]),
    "parity": (over(i, 0, n, copy(linear(i=2), linear(i=2, k=1))), [(9, 0, 3), (9, 0, 0)], [(9, 0, 2)]),
    "pitch": (over(i, 0, n, [over(j, 0, m, copy(*[poly.add(poly.mul(i, k), j)] * 2))]), [(9, 4, 4)], [(9, 4, 3)]),
    "short rows": (over(i, 0, n, [over(j, 0, m, copy(*[linear(i=4, j=1)] * 2))]), [(9, 4, 0)], [(9, 5, 0)]),
    "negative start": (over(i, k, m, copy(*[wrapped(i)] * 2)), [(9, 9, 0), (9, 4, -5)], [(9, 9, -1)]),
    "odd inputs only": (over(i, k, n, [over(j, i, 1, copy(j, j))]), [(9, 0, 0)], [(9, 0, -1)]),
    "pivot": (over(i, 0, m, copy(i, k)), [(9, 4, 4)], [(9, 4, 3)]),
}


@pytest.mark.parametrize("name", INDEPENDENT)
def test_independent(name):
    assert judged(INDEPENDENT[name]) == Independent()


@pytest.mark.parametrize("name", DEPENDENT)
def test_dependent(name):
    assert isinstance(judged(DEPENDENT[name]), Dependent)


@pytest.mark.parametrize("name", GUARDED)
def test_guarded(name):
    loop, good, bad = GUARDED[name]
    verdict = judged(loop)
    assert [passes(verdict, dict(zip((n, m, k), values))) for values in good + bad] == [x in good for x in good + bad]


def test_facts_from_outside_remove_a_guard():
    assert judged(GUARDED["shift"][0], ops.le(n, k)) == Independent()
    assert judged(GUARDED["step"][0], ops.ne(k, 0)) == Independent()


def test_loaded_subscripts_are_unknown():
    table, p = ir.Array.fresh("table", np.dtype(np.int64), [n]), Var("p", Type.I64)
    scatter = over(i, 0, n, (ir.Load(p, table, (i,)), *copy(p, p)))
    assert isinstance(judged(scatter, arrays=(LINE, table)), Unknown)
    shifted = over(i, 0, n, (ir.Load(p, table, (k,)), *copy(*[ops.add(p, i)] * 2)))
    assert judged(shifted, arrays=(LINE, table)) == Independent()


def test_wrapping_arithmetic_is_not_taken_for_exact():
    step = Var("step", Type.I64)
    verdict = judged(over(i, 0, n, copy(*[ops.mul(i, step)] * 2)))
    assert passes(verdict, {n: 9, step: 3}) and not passes(verdict, {n: 9, step: 2**62})


def test_distance():
    loop = over(i, 4, n, copy(i, linear(-4, i=1)))
    dependences = Dependences(Accesses(loop, Aliasing(ir.Program("p", (), (LINE,), (loop,)))), Facts())
    load, store = dependences.accesses.all
    assert (dependences.distance(store, load, i), dependences.distance(load, store, i)) == (Distance(4, 4), None)


def test_overlapping_arguments():
    first, second, step = (Var(name, Type.I64, 0, MAX_LENGTH) for name in ("first", "second", "step"))
    a, b = (replace(LINE, offset=offset, strides=(step,)) for offset in (first, second))
    loop = over(i, 0, n, copy(i, i, a, b))
    verdict = judged(loop, arrays=(a, b))
    for values in itertools.product((5,), range(3), range(3), range(1, 4)):
        values = dict(zip((n, first, second, step), values))
        assert passes(verdict, values) != conflicts(loop, values)


small = st.integers(-2, 2)
plain = st.builds(
    linear, small, i=small, j=st.integers(-1, 1), k=st.sampled_from([0, 0, 1, -1]), n=st.sampled_from([0, 0, 0, 1])
)
subscripts = st.one_of(
    plain,
    plain,
    st.builds(poly.add, plain, st.sampled_from([poly.mul(i, m), poly.mul(i, k), poly.mul(j, n)])),
    st.builds(wrapped, plain),
    st.builds(ops.apply, st.sampled_from(["mod", "floordiv"]), plain, st.sampled_from([Const(2), Const(3), m, k])),
    st.builds(ops.apply, st.sampled_from(["min", "max"]), plain, plain),
)
tests = st.builds(ops.apply, st.sampled_from(["lt", "eq", "ne"]), subscripts, small)


@st.composite
def loops(draw):
    array = draw(st.sampled_from([LINE, GRID]))
    target = tuple(draw(subscripts) for _ in array.shape)
    nearby = tuple(walk.substitute(x, {i: linear(draw(small), i=1), j: linear(draw(small), j=1)}) for x in target)
    body = copy(target, draw(st.sampled_from([target, nearby, tuple(draw(subscripts) for _ in target)])), array)
    if draw(st.booleans()):
        body = (*body, ir.Store(array, tuple(poly.add(x, draw(small)) for x in target), body[0].var))
    if draw(st.booleans()):
        body = (ir.If(draw(tests), body),)
    inner = over(j, draw(st.sampled_from([0, i])), draw(st.sampled_from([1, 2, m, i, linear(1, i=1)])), body)
    return over(i, draw(st.sampled_from([0, 1, k])), n, [inner])


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(loops(), st.lists(st.tuples(st.integers(2, 6), st.integers(0, 4), st.integers(-4, 4)), min_size=6, max_size=6))
def test_verdicts_against_brute_force(loop, inputs):
    verdict = judged(loop)
    if isinstance(verdict, Independent):
        for values in (dict(zip((n, m, k), values)) for values in inputs):
            assert not (passes(verdict, values) and conflicts(loop, values))
    elif isinstance(verdict, Dependent):
        assert conflicts(loop, {n: 140, m: 16, k: inputs[0][2]})

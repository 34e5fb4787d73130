"""Each operation of the IR, in scalar code and in lanes, against the constant folder."""

import itertools
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from cpu_kit import build
from operations_kit import assert_as_folded, elementwise, expressions, samples

from offload import section
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Var
from offload.ir.types import Type


def run(exprs, variables, columns, lanes):
    program = elementwise(exprs, variables)
    loop, end = program.body
    loop = loop if lanes else ir.For(loop.index, loop.start, loop.stop, loop.body)
    results = [np.empty(len(columns[0]), expr.type.dtype) for expr in exprs]
    build(replace(program, body=(loop, end)), force_lanes=True)([], [*columns, *results])
    return results


@pytest.mark.parametrize("lanes", [False, True])
@pytest.mark.parametrize(
    "type", [Type.BOOL, Type.I8, Type.U16, Type.I32, Type.I64, Type.U64, Type.F32, Type.F64], ids=str
)
def test_exact_operations(type, lanes):
    a, b = Var("a", type), Var("b", type)
    assert_as_folded(partial(run, lanes=lanes), expressions(a, b), a, b)


def test_int64_operations_that_fit_32_bits():
    a, b = Var("a", Type.I16), Var("b", Type.I16)
    x, y = ops.cast(a, Type.I64), ops.cast(b, Type.I64)
    exprs = [*expressions(x, y), ops.add(ops.mul(ops.mul(x, y), 3), y), ops.apply("shr", x, ops.apply("and", y, 31))]
    pairs = list(itertools.product(samples(Type.I16), repeat=2))
    for expr, found in zip(exprs, run(exprs, (a, b), [np.array(c, np.int16) for c in zip(*pairs)], lanes=True)):
        assert found.tolist() == [walk.evaluate(expr, {a: p, b: q}) for p, q in pairs], expr


@pytest.mark.parametrize("lanes", [False, True])
def test_conversions_of_64_bit_integers(lanes):
    rng, n = np.random.default_rng(0), 5000
    integers = rng.integers(-(2**63), 2**63, n) >> rng.integers(0, 64, n)
    floats = np.append(integers[3:] * rng.random(n - 3), [-(2.0**63), 2.0**63 - 1024, -0.5])
    a, x = Var("a", Type.I64), Var("x", Type.F64)
    exprs = [ops.cast(a, Type.F64), ops.cast(a, Type.F32), ops.cast(x, Type.I64)]
    expected = integers.astype("f8"), integers.astype("f4"), floats.astype("i8")
    np.testing.assert_equal(run(exprs, (a, x), [integers, floats], lanes), expected)


def test_any_byte_but_zero_is_true():
    a = Var("a", Type.BOOL)
    column = np.arange(256, dtype=np.uint8).view(bool)
    for lanes in (False, True):
        (found,) = run([ops.cast(a, Type.U8)], (a,), [column], lanes)
        assert found.tolist() == [0] + [1] * 255


def test_the_remainder_of_a_nan_that_is_never_infinite_is_nan():
    @section
    def remainders(counts, x):
        return 0 / counts[0] % 3, 0.0 * x[0] % 3

    assert np.isnan(remainders(np.zeros(1, np.int16), np.array([np.inf]))).all()

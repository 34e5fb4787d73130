"""Each operation of the IR, in scalar code and in lanes, against the constant folder."""

import itertools
import math

import numpy as np
import pytest
from cpu_kit import array, build, length, parallel

from offload import section
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Var
from offload.ir.types import Type

NUMBERS = [type for type in Type if type.is_int or type.is_float]
FLOATS = [0.0, -0.0, 1.0, -1.5, 2.5, 3.5, 1e-40, -1e30, 7e9, math.inf, -math.inf, math.nan]


def samples(type):
    if type.is_float:
        return FLOATS
    values = (type.low, type.low + 1, -7, -1, 0, 1, 2, 5, 100, type.high - 1, type.high)
    return sorted({value for value in values if type.low <= value <= type.high})


def run(exprs, variables, columns, lanes):
    n, i = length(), length("i")
    inputs = [array(var.name, var.type.dtype, n) for var in variables]
    outputs = [array("out", expr.type.dtype, n) for expr in exprs]
    body = [ir.Load(var, source, (i,)) for var, source in zip(variables, inputs)]
    body += [ir.Store(out, (i,), expr) for out, expr in zip(outputs, exprs)]
    loop = parallel(i, n, *body) if lanes else ir.For(i, ops.ZERO, n, tuple(body))
    results = [np.empty(len(columns[0]), out.dtype) for out in outputs]
    build(ir.Program("p", (), (*inputs, *outputs), (loop, ir.Return())), force_lanes=True)([], [*columns, *results])
    return results


def expressions(a, b):
    type, names = a.type, [*sorted(ops.COMPARISONS)]
    if type is Type.BOOL:
        return [ops.apply(name, a, b) for name in (*names, "and", "or", "xor")] + [ops.cast(a, t) for t in NUMBERS]
    names += ["add", "sub", "mul", "min", "max"]
    exprs = [ops.apply("neg", a), ops.apply("abs", a), ops.select(ops.lt(a, b), a, b)]
    if type.is_float:
        names += ["div", "copysign", "fmod", "nextafter"]
        exprs += [ops.apply(name, a) for name in ("sqrt", "floor", "ceil", "trunc", "rint")]
        exprs += [ops.cast(a, other) for other in (Type.F32, Type.F64, Type.BOOL)]
    else:
        names += ["floordiv", "mod", "and", "or", "xor", *(sorted(ops.FITS) if type is Type.I64 else ())]
        exprs += [ops.apply(name, a) for name in ("not", "popcount", "clz")]
        exprs += [ops.apply(name, a, ops.apply("and", b, type.bits - 1)) for name in ("shl", "shr")]
        exprs += [ops.apply(name, a, divisor) for name in ("floordiv", "mod") for divisor in (4, 7, -3, -1)]
        exprs += [ops.cast(a, other) for other in NUMBERS]
        exprs += [ops.cast(ops.apply("shr", a, type.bits // 4), other) for other in (Type.F32, Type.F64)]
    return exprs + [ops.apply(name, a, b) for name in names]


@pytest.mark.parametrize("lanes", [False, True])
@pytest.mark.parametrize(
    "type", [Type.BOOL, Type.I8, Type.U16, Type.I32, Type.I64, Type.U64, Type.F32, Type.F64], ids=str
)
def test_exact_operations(type, lanes):
    a, b = Var("a", type), Var("b", type)
    exprs = expressions(a, b)
    pairs = list(itertools.product(samples(type), repeat=2))
    columns = [np.array(column, type.dtype) for column in zip(*pairs)]
    for expr, found in zip(exprs, run(exprs, (a, b), columns, lanes)):
        expected = np.array([walk.evaluate(expr, {a: x, b: y}) for x, y in pairs], expr.type.dtype)
        np.testing.assert_array_equal(found, expected, err_msg=repr(expr))
        if expr.type.is_float and getattr(expr, "op", "") not in ("min", "max"):
            np.testing.assert_array_equal(np.signbit(found[found == 0]), np.signbit(expected[found == 0]), repr(expr))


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

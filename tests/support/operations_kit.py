"""The operations of the IR, sample operands, and programs that apply the one to the other."""

import itertools
import math

import numpy as np
from cpu_kit import array, length, parallel

from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.operations import OPERATIONS
from offload.ir.report import Report
from offload.ir.types import Type
from offload.targets.gpu.pipeline import generate

NUMBERS = [type for type in Type if type.is_int or type.is_float]
FLOATS = [0.0, -0.0, 1.0, -1.5, 2.5, 3.5, 1e-40, -1e30, 7e9, math.inf, -math.inf, math.nan]


def samples(type):
    if type.is_float:
        return FLOATS
    values = (type.low, type.low + 1, -7, -1, 0, 1, 2, 5, 100, type.high - 1, type.high)
    return sorted({value for value in values if type.low <= value <= type.high})


def expressions(a, b):
    """Each exact operation of the table that takes this type, and some special forms."""
    type, kind = a.type, a.type.dtype.kind
    apart = {"select", "shl", "shr", "likely", *(ops.FITS if type is not Type.I64 else ())}
    apart |= {"min", "max"} if type is Type.BOOL else set()
    rows = [row for row in OPERATIONS.values() if row.evaluate and kind in row.kinds and row.name not in apart]
    exprs = [ops.apply(row.name, *(a, b, a)[: row.arity]) for row in rows]
    if type is Type.BOOL:
        return exprs + [ops.cast(a, other) for other in NUMBERS]
    exprs += [ops.select(ops.lt(a, b), a, b)]
    if type.is_float:
        return exprs + [ops.cast(a, other) for other in (Type.F32, Type.F64, Type.BOOL)]
    exprs += [ops.apply(name, a, ops.apply("and", b, type.bits - 1)) for name in ("shl", "shr")]
    exprs += [ops.apply(name, a, divisor) for name in ("floordiv", "mod") for divisor in (4, 7, -3, -1)]
    exprs += [ops.cast(a, other) for other in NUMBERS]
    return exprs + [ops.cast(ops.apply("shr", a, type.bits // 4), other) for other in (Type.F32, Type.F64)]


def elementwise(exprs, variables, span=None):
    n, i = length(), length("i")
    inputs = [array(var.name, var.type.dtype, n) for var in variables]
    outputs = [array("out", expr.type.dtype, n) for expr in exprs]
    body = [ir.Load(var, source, (i,)) for var, source in zip(variables, inputs)]
    body += [ir.Store(out, (i,), expr) for out, expr in zip(outputs, exprs)]
    loop = parallel(i, n, *body, **({"span": span} if span else {}))
    return ir.Program("p", (), (*inputs, *outputs), (loop, ir.Return()))


def run_on(target, exprs, variables, columns, span=None):
    results = [np.empty(len(columns[0]), expr.type.dtype) for expr in exprs]
    generate(elementwise(exprs, variables, span), Report(), target).link()([], [*columns, *results])
    return results


def assert_as_folded(run, exprs, a, b):
    """`run` gives, for all pairs of samples, what the constant folder does."""
    pairs = list(itertools.product(samples(a.type), repeat=2))
    columns = [np.array(column, a.type.dtype) for column in zip(*pairs)]
    for expr, found in zip(exprs, run(exprs, (a, b), columns)):
        expected = np.array([walk.evaluate(expr, {a: x, b: y}) for x, y in pairs], expr.type.dtype)
        np.testing.assert_array_equal(found, expected, err_msg=repr(expr))
        if expr.type.is_float:
            np.testing.assert_array_equal(np.signbit(found[found == 0]), np.signbit(expected[found == 0]), repr(expr))

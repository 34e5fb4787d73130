"""Each operation of the IR as C, against the constant folder."""

from functools import partial, reduce

import numpy as np
import pytest
from cpu_kit import array, length, parallel
from gpu_kit import compile_without_gpu, on_devices
from operations_kit import assert_as_folded, elementwise, expressions, run_on, samples

from offload.errors import Span
from offload.ir import nodes as ir
from offload.ir import ops
from offload.ir.expr import Const, Var
from offload.ir.operations import OPERATIONS
from offload.ir.report import Report
from offload.ir.types import Type
from offload.targets.gpu.pipeline import generate

TYPES = [Type.BOOL, Type.I8, Type.U16, Type.I32, Type.I64, Type.U64, Type.F32, Type.F64]


def with_constants(a, b):
    return expressions(a, b) + [ops.select(ops.eq(a, b), Const(value, a.type), b) for value in samples(a.type)]


@on_devices
@pytest.mark.parametrize("type", TYPES, ids=str)
def test_exact_operations(target, type):
    a, b = Var("a", type), Var("b", type)
    assert_as_folded(partial(run_on, target), with_constants(a, b), a, b)


@pytest.mark.parametrize("type", TYPES, ids=str)
def test_nvrtc_takes_every_operation(type):
    a, b = Var("a", type), Var("b", type)
    maths = [ops.apply(op, *[a] * OPERATIONS[op].arity) for op in sorted(ops.MATH) if type.is_float]
    assert compile_without_gpu(elementwise(with_constants(a, b) + maths, (a, b)))


@on_devices
def test_multiply_and_add_round_separately(target):
    a, b = Var("a", Type.F32), Var("b", Type.F32)
    x = np.random.default_rng(0).standard_normal(1000, np.float32)
    [found] = run_on(target, [ops.add(ops.mul(a, a), b)], (a, b), [x, -(x * x)])
    assert not found.any()


@on_devices
def test_any_name_and_any_line_stay_text(target, tmp_path):
    source = tmp_path / "odd.py"
    source.write_text("x = 1  # */ é ??/ \\\n", encoding="utf-8")
    names = ["kernel", "float4", "M_PI", "α", "_", "exp", "i64", "ol_min_i64", "threadIdx", "size_t", "9", "t", "t"]
    variables = [Var(name, Type.I64) for name in names]
    exprs = [reduce(ops.minimum, variables)]
    columns = [np.arange(5) + k for k in range(len(names), 0, -1)]
    assert run_on(target, exprs, variables, columns, Span(str(source), 1))[0].tolist() == [1, 2, 3, 4, 5]
    assert compile_without_gpu(elementwise(exprs, variables, Span(str(source), 1)))


def histogram(type, op, bins):
    n, i, at, value = length(), length("i"), Var("at", Type.U16), Var("value", type)
    where, values, table = array("where", "u2", n), array("values", type.dtype, n), array("table", type.dtype, bins)
    update = ir.Update(table, (ops.cast(at, Type.I64),), op, value)
    loop = parallel(i, n, ir.Load(at, where, (i,)), ir.Load(value, values, (i,)), update, shared=(table,))
    return ir.Program("p", (), (where, values, table), (loop, ir.Return()))


UPDATES = [
    ("?", "or"),
    ("i1", "min"),
    ("u2", "add"),
    ("i4", "mul"),
    ("i8", "max"),
    ("u8", "and"),
    ("f4", "add"),
    ("f8", "min"),
]
UFUNCS = {
    "or": np.bitwise_or,
    "and": np.bitwise_and,
    "add": np.add,
    "mul": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
}


@on_devices
@pytest.mark.parametrize("dtype, op", UPDATES)
def test_shared_updates_in_bins_and_in_place(target, dtype, op):
    program, rng = histogram(Type.of(np.dtype(dtype)), op, length("bins")), np.random.default_rng(0)
    executable = generate(program, Report(), target).link()
    for bins in (7, 20_001):
        where = rng.integers(0, bins, 30_000).astype("u2")
        values = (rng.integers(-50, 50, where.size) * 2 + 1).astype(dtype)
        if dtype == "f4":
            values *= np.float32(2.0**-149)
        found = (rng.integers(0, 2, bins) * (dtype != "f4")).astype(dtype)
        expected = found.copy()
        UFUNCS[op].at(expected, where, values)
        executable([], [where, values, found])
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("dtype, op", UPDATES)
def test_nvrtc_takes_shared_updates(dtype, op):
    assert len(compile_without_gpu(histogram(Type.of(np.dtype(dtype)), op, length("bins")))) == 2

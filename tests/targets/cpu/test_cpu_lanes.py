"""Random loops whose lanes part ways, against the same loops run in order."""

import os
import random
from dataclasses import replace

import numpy as np
import pytest
from cpu_kit import MACHINES, array, build, length, parallel

from offload.errors import NOWHERE
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.expr import Const, Var
from offload.ir.report import Report
from offload.ir.types import Type

PROGRAMS = int(os.environ.get("OFFLOAD_FUZZ_LANES", 24))
TABLE, PRIVATE = 16, 4


class Generator:
    """Values are int32. Each iteration writes its own elements, and adds to a histogram and to a sum."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.n, self.i, self.uniform = length(), length("i"), Var("u", Type.I32)
        padded = poly.add(poly.mul(self.n, 5), TABLE)
        self.inputs = [array("words", "i4", padded), array("bytes", "u1", padded)]
        self.outputs = [
            array("row", "i4", self.n),
            array("small", "i2", self.n),
            array("pairs", "i4", self.n, Const(2)),
        ]
        self.histogram, self.private = array("histogram", "i4", Const(TABLE)), array("private", "i4", Const(PRIVATE))

    def value(self, scope, depth=2):
        pick = self.random
        if not depth or pick.random() < 0.3:
            return ops.cast(pick.choice([*scope[-4:], *scope, self.uniform, Const(pick.randrange(9))]), Type.I32)
        op = pick.choice(["add", "sub", "mul", "xor", "min", "floordiv"])
        return ops.apply(op, self.value(scope, depth - 1), self.value(scope, depth - 1))

    def below(self, scope, limit):
        return ops.cast(ops.apply("and", self.value(scope, 1), limit - 1), Type.I64)

    def condition(self, scope):
        return ops.lt(self.below(scope, 4), self.random.randrange(1, 4))

    def subscript(self, scope):
        i, small = self.i, self.below(scope, 8)
        linear = [i, poly.sub(self.n, i), *(poly.mul(i, step) for step in (2, 3, 5)), poly.add(i, small), small]
        return self.random.choice(linear)

    def body(self, scope, blocks, depth, results=(), may_exit=False):
        scope, code = list(scope), []
        for _ in range(self.random.randrange(1, 4)):
            code.append(self.statement(scope, blocks, depth))
            scope += (var for var in walk.defines(code[-1]) if var.type is Type.I32)
        if may_exit and blocks and self.random.random() < 0.5:
            label, results = self.random.choice(blocks)
            return (*code, ir.Assign(results, (self.value(scope),)), ir.Exit(label))
        return (*code, ir.Assign(results, (self.value(scope),))) if results else tuple(code)

    def statement(self, scope, blocks, depth):
        pick, var = self.random, Var("v", Type.I32)
        match pick.randrange(11 if depth else 6):
            case 0 | 1:
                source = pick.choice(self.inputs)
                loaded = Var("loaded", source.type)
                load = ir.Load(loaded, source, (self.subscript(scope),))
                return ir.Block(ir.Label(), (load, ir.Assign((var,), (ops.cast(loaded, Type.I32),))), (var,))
            case 2:
                out = pick.choice(self.outputs)
                own = poly.sub(poly.sub(self.n, 1), self.i) if out.name == "small" else self.i
                index = (own, self.below(scope, 2))[: len(out.shape)]
                return ir.Store(out, index, ops.cast(self.value(scope), out.type))
            case 3:
                return ir.Update(self.histogram, (self.below(scope, TABLE),), "add", self.value(scope))
            case 4:
                return ir.Store(self.private, (self.below(scope, PRIVATE),), self.value(scope))
            case 5:
                return ir.Load(var, self.private, (self.below(scope, PRIVATE),))
            case 6 | 7:
                then = self.body(scope, blocks, depth - 1, (var,), may_exit=True)
                return ir.If(self.condition(scope), then, self.body(scope, blocks, depth - 1, (var,)), (var,))
            case 8:
                label = ir.Label()
                return ir.Block(label, self.body(scope, [*blocks, (label, (var,))], depth - 1, (var,)), (var,))
            case 9:
                k, shift = Var("k", Type.I64), pick.choice([ops.ZERO, self.i])
                start, stop = (poly.add(shift, self.below(scope, limit)) for limit in (2, 8))
                body = self.body([*scope, k, var], blocks, depth - 1, (var,))
                return ir.For(k, start, stop, body, (var,), (self.value(scope),))
        label, left = ir.Label(), Var("left", Type.I64)
        leave = ir.If(ops.le(left, 0), (ir.Assign((var,), (self.value(scope),)), ir.Exit(label)))
        body = self.body([*scope, left], [*blocks, (label, (var,))], depth - 1)
        again = ir.Assign((left,), (ops.sub(left, 1),))
        return ir.Block(label, (ir.Loop((leave, *body, again), (left,), (self.below(scope, 4),)),), (var,))

    def program(self):
        total, other, term, label = Var("total", Type.I32), Var("other", Type.I32), Var("term", Type.I32), ir.Label()
        clear = [ir.Store(self.private, (Const(k),), Const(k, Type.I32)) for k in range(PRIVATE)]
        block = ir.Block(label, self.body([self.i], [(label, (term,))], 3, (term,)), (term,))
        loop = parallel(
            self.i,
            self.n,
            *(ir.Alloc(self.private), *clear, block, ir.Assign((total,), (ops.add(total, term),))),
            carried=(total,),
            initial=(self.uniform,),
            reductions=(ir.Reduction((total,), (Const(0, Type.I32),), (other,), (ops.add(total, other),)),),
            shared=(self.histogram,),
        )
        arrays = (*self.outputs, *self.inputs, self.histogram)
        return ir.Program("p", (self.uniform,), arrays, (loop, ir.Return((total,))))


def outcome(executable, n):
    rng = np.random.default_rng(n)
    arrays = [np.zeros(n, "i4"), np.zeros(n, "i2"), np.zeros((n, 2), "i4")]
    arrays += [rng.integers(0, 256, 5 * n + TABLE).astype(dtype) for dtype in ("i4", "u1")] + [np.zeros(TABLE, "i4")]
    return executable([n % 7], arrays), [a.tolist() for a in arrays]


@pytest.mark.parametrize("seed", range(PROGRAMS))
def test_lanes_give_what_one_lane_gives(seed):
    program, report = Generator(seed).program(), Report()
    in_order = build(replace(program, body=(replace(program.body[0], order=ir.Order.SEQUENTIAL), program.body[1])))
    in_lanes = build(program, list(MACHINES)[seed % len(MACHINES)], force_lanes=True, report=report)
    assert "runs in SIMD lanes" in [remark.text for remark in report.remarks]
    for n in (0, 1, 37, 64, 5003):
        assert outcome(in_lanes, n) == outcome(in_order, n)


@pytest.mark.parametrize("machine", MACHINES)
def test_a_check_reports_an_active_lane(machine):
    n, i, v = length(), length("i"), Var("v", Type.F64)
    source, fault = array("a", "f8", n), ir.Fault(ValueError, "{} at {}", NOWHERE)
    check = ir.If(ops.eq(ops.mod(i, 2), 1), (ir.Check(ops.lt(0.0, v), fault, (v, i)),))
    program = ir.Program("p", (), (source,), (parallel(i, n, ir.Load(v, source, (i,)), check), ir.Return()))
    run, values = build(program, machine, force_lanes=True), np.tile([-1.0, 1.0], 21)
    run([], [values])
    for place in (3, 41):
        with pytest.raises(ValueError, match=f"-2.0 at {place}"):
            run([], [np.where(np.arange(42) == place, -2.0, values)])

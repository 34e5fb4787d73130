"""Random parallel loops, as IR, whose lanes part ways."""

import random

from cpu_kit import array, length, parallel

from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.expr import Const, Var
from offload.ir.types import Type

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

"""Reductions in pieces, joined in a tree whose shape depends on the loop's length alone.

The leaves are runs of `2 ** run_log2` iterations, and each node joins two aligned halves. So any aligned piece whose
length is a power of two is a subtree, and the result is the same however the loop is cut into such pieces.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import bind, counter
from offload.ir.expr import Const, Expr, Var
from offload.targets.cpu import tuning
from offload.targets.cpu.schedule.loops import bit_length, piece, pieces
from offload.targets.cpu.statements import Lanes

Values = tuple[Expr, ...]
# Appends the code for a piece with this number, and gives its results.
Leaf = Callable[[list[ir.Stmt], Expr], Values]


def strip_log2(loop: ir.For) -> int:
    return loop.schedule.width.bit_length() - 1 if isinstance(loop.schedule, Lanes) else 0


class Reducer:
    """For one independent loop, which need not carry anything. Values are in the order of its `carried`."""

    def __init__(self, code: list[ir.Stmt], loop: ir.For) -> None:
        self._loop = loop
        self.seeds = loop.seeds
        self.rounds = any(reduction.rounds for reduction in loop.reductions)
        self.run_log2: Expr = Const(strip_log2(loop))
        if self.rounds:
            length: Expr = Const(tuning.RUN_LOG2)
            if effects(loop.body).loops:
                spare = ops.sub(bit_length(loop.trips), strip_log2(loop) + tuning.HEAVY_RUNS_LOG2)
                length = ops.minimum(ops.maximum(spare, 0), length)
            self.run_log2 = bind(code, "run", ops.add(self.run_log2, length))

    def total(self, code: list[ir.Stmt], loop: ir.For) -> Values:
        """Run the loop, or a piece of it, from the seeds."""

        def run(inner: list[ir.Stmt], number: Expr) -> Values:
            return self._from_seeds(inner, piece(inner, loop, number, self.run_log2))

        if not self.rounds or loop.trips.high <= 1 << self.run_log2.low:
            return self._from_seeds(code, loop)
        return self.tree(code, bind(code, "runs", pieces(loop.trips, self.run_log2), 0), run)

    def _from_seeds(self, code: list[ir.Stmt], loop: ir.For) -> Values:
        fresh = self.variables()
        loop = replace(loop, initial=self.seeds)
        code += walk.substitute_body((loop,), dict(zip(loop.carried, fresh))) if fresh else (loop,)
        return fresh

    def variables(self) -> tuple[Var, ...]:
        return tuple(Var(var.name, var.type) for var in self._loop.carried)

    def merge(self, code: list[ir.Stmt], earlier: Sequence[Expr], later: Sequence[Expr]) -> Values:
        loop = self._loop
        second = dict(zip(loop.carried, later))
        others = {other: second[var] for r in loop.reductions for var, other in zip(r.vars, r.others)}
        change = walk.Substitution({**dict(zip(loop.carried, earlier)), **others})
        code += (ir.Check(change(r.fits), r.overflow, span=loop.span) for r in loop.reductions if r.overflow)
        merged = {var: change(value) for r in loop.reductions for var, value in zip(r.vars, r.merged)}
        return tuple(merged[var] for var in loop.carried)

    def table(self, code: list[ir.Stmt], length: Expr) -> "Table":
        arrays = tuple(ir.Array.fresh(var.name, var.type.dtype, [length]) for var in self._loop.carried)
        code += (ir.Alloc(array, span=self._loop.span) for array in arrays)
        return Table(arrays)

    def join(self, code: list[ir.Stmt], count: Expr, leaf: Leaf) -> Values:
        """The results of consecutive pieces, merged."""
        if self.rounds:
            return self.tree(code, count, leaf)
        number, totals, body = counter("piece", count), self.variables(), list[ir.Stmt]()
        merged = self.merge(body, totals, leaf(body, number))
        code.append(ir.For(number, ops.ZERO, count, (*body, ir.Assign(totals, merged)), totals, self.seeds))
        return totals

    def tree(self, code: list[ir.Stmt], count: Expr, leaf: Leaf) -> Values:
        """A stack holds a finished subtree for each set bit in the number of leaves so far."""
        stack = self.table(code, Const(count.high.bit_length() + 1))
        number, totals, body = counter("leaf", count), self.variables(), list[ir.Stmt]()
        values = leaf(body, number)
        height, done = ops.apply("popcount", number), ops.add(number, 1)
        kept = bind(body, "kept", ops.select(ops.lt(done, count), ops.sub(ops.apply("popcount", done), 1), 0), 0)

        level, joined, popping = Var("level", number.type, 0, 63), self.variables(), list[ir.Stmt]()
        merged = self.merge(popping, stack.load(popping, ops.sub(ops.sub(height, 1), level)), joined)
        popping.append(ir.Assign(joined, merged))
        body.append(ir.For(level, ops.ZERO, ops.sub(height, kept), tuple(popping), joined, values))
        stack.store(body, kept, joined)
        code.append(ir.For(number, ops.ZERO, count, (*body, ir.Assign(totals, joined)), totals, self.seeds))
        return totals


class Table:
    """An array for each carried variable."""

    def __init__(self, arrays: tuple[ir.Array, ...]) -> None:
        self._arrays = arrays

    def load(self, code: list[ir.Stmt], row: Expr) -> Values:
        loads = [ir.Load(Var(array.name, array.type), array, (row,)) for array in self._arrays]
        code += loads
        return tuple(load.var for load in loads)

    def store(self, code: list[ir.Stmt], row: Expr, values: Sequence[Expr]) -> None:
        code += (ir.Store(array, (row,), value) for array, value in zip(self._arrays, values))

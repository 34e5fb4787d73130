"""How values and control flow differ between the lanes of a loop."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from offload.analysis import joins
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.expr import Expr, Op, Poly, Var
from offload.ir.types import Type
from offload.targets.cpu.statements import LaneLoop


class Variance:
    """A value is uniform if all active lanes agree on it, linear if it has a `step`, and varies otherwise.

    A statement is `divergent` if lanes that enter it together may reach its end apart, or from different places.
    An `Assign` is `partial` if lanes that skip it keep their values.
    """

    def __init__(self, loop: ir.For | None = None) -> None:
        self.varying: set[Var] = set()
        # The buffers of which each lane has its own.
        self.private: set[Var] = set()
        self.divergent: set[ir.Stmt] = set()
        self.divergent_labels: set[ir.Label] = set()
        self.partial: set[ir.Assign] = set()
        self._steps: dict[Expr, Expr | None] = {}
        self._usual_steps: dict[Expr, Expr | None] = {}
        if loop is None:
            return
        counters = (loop.index, loop.lane) if isinstance(loop, LaneLoop) else (loop.index,)
        self.varying.update(counters, loop.carried)
        size = -1
        while size != (size := len(self.varying) + len(self.divergent) + len(self.private)):
            self._steps, self._usual_steps = dict.fromkeys(counters, ops.ONE), {}
            self._scan(loop.body, [])

    def varies(self, *exprs: Expr) -> bool:
        return any(not self.varying.isdisjoint(expr.free) for expr in exprs)

    def step(self, expr: Expr) -> Expr | None:
        """What a lane adds to the value in the lane before it, if that is the same for all."""
        if self.varying.isdisjoint(expr.free):
            return ops.ZERO
        if expr not in self._steps and isinstance(expr, Poly):
            self._steps[expr] = self._polynomial_step(expr, self.step)
        return self._steps.get(expr)

    def usual_step(self, expr: Expr) -> Expr | None:
        """The step in most strips: those in which nothing wraps round, overflows or is clamped."""
        if (step := self.step(expr)) is None and expr not in self._usual_steps:
            self._usual_steps[expr] = self._step_between_jumps(expr)
        return self._usual_steps[expr] if step is None else step

    def _step_between_jumps(self, expr: Expr) -> Expr | None:
        match expr:
            case Poly():
                return self._polynomial_step(expr, self.usual_step)
            case Op("select", (_, a, b)) if self.usual_step(a) is self.usual_step(b) is not ops.ZERO:
                return self.usual_step(a)
            case Op("cast" | "mod" | "sub", (a, *rest)) if (
                expr.type.is_int and a.type.is_int and not self.varies(*rest)
            ):
                return self.usual_step(a)
            case Op("add" | "min" | "max", (a, b)) if expr.type.is_int and not (self.varies(a) and self.varies(b)):
                return self.usual_step(a if self.varies(a) else b)
        return None

    def _polynomial_step(self, expr: Poly, step_of: Callable[[Expr], Expr | None]) -> Expr | None:
        total: Expr = ops.ZERO
        for monomial, coefficient in expr.terms:
            moving = [atom for atom in monomial if self.varies(atom)]
            if moving:
                step = step_of(moving[0])
                if step is None or len(moving) > 1:
                    return None
                total = poly.add(total, poly.product(coefficient, step, *(a for a in monomial if a is not moving[0])))
        return total

    def loses_lanes(self, code: ir.Stmt | Sequence[ir.Stmt]) -> bool:
        return not self.divergent_labels.isdisjoint(effects(code).exits)

    def is_private(self, buffer: Expr) -> bool:
        return not self.private.isdisjoint(buffer.free)

    def _load(self, load: ir.Load) -> None:
        array = load.array
        if self.is_private(array.buffer) or self.varies(*load.index, array.buffer, array.offset, *array.strides):
            self.varying.add(load.var)

    def _follow(self, var: Var, value: Expr) -> None:
        if self.varies(value):
            self.varying.add(var)
            self._steps[var], self._usual_steps[var] = self.step(value), self.usual_step(value)

    def _scan(self, body: ir.Body, around: list[ir.Stmt]) -> None:
        for stmt in body:
            match stmt:
                case ir.Let():
                    self._follow(stmt.var, stmt.value)
                case ir.Alloc():
                    self.private |= stmt.array.buffer.free
                case ir.Load():
                    self._load(stmt)
                case ir.Apply() if self.varies(*stmt.args):
                    self.varying.update(stmt.results)
                case ir.Foreign() if self.varies(*walk.parts(stmt.operands)):
                    self.varying.update(stmt.results)
                case ir.Assign():
                    self._assign(stmt, around)
                case ir.Exit():
                    self._exit(stmt.label, around)
                case ir.If() if self.varies(stmt.condition):
                    self.divergent.add(stmt)
                case ir.For() | ir.Loop():
                    self._enter_loop(stmt)
            for var, value in joins.assignments(stmt):
                if var.type is Type.BUFFER and self.is_private(value):
                    self.private.add(var)
            for inner in walk.bodies(stmt):
                self._scan(inner, [*around, stmt])

    def _enter_loop(self, loop: ir.For | ir.Loop) -> None:
        self.varying.update(var for var, value in zip(loop.carried, loop.initial) if self.varies(value))
        if isinstance(loop, ir.For):
            self._follow(loop.index, loop.start)
            step = self.step(loop.start)
            if step is None or step is not self.step(loop.stop):
                self.divergent.add(loop)

    def _assign(self, stmt: ir.Assign, around: Sequence[ir.Stmt]) -> None:
        for var, value in zip(stmt.vars, stmt.values):
            owners = (k for k, s in enumerate(around) if var in walk.joined(s))
            between = around[next(owners, 0) :]
            is_apart = not self.divergent.isdisjoint(between)
            # The first arm of an `If` may set its results in all lanes, as the second then sets its own.
            if is_apart and not (len(between) == 1 and getattr(between[0], "then", ())[-1:] == (stmt,)):
                self.partial.add(stmt)
            if is_apart or self.varies(value):
                self.varying.add(var)

    def _exit(self, label: ir.Label, around: Sequence[ir.Stmt]) -> None:
        depth = next(k for k, stmt in enumerate(around) if isinstance(stmt, ir.Block) and stmt.label is label)
        if not self.divergent.isdisjoint(around[depth:]):
            self.divergent.add(around[depth])
            self.divergent_labels.add(label)


def step_along(loop: ir.For, expr: Expr) -> Expr | None:
    """What the next iteration adds to an expression, if its other variables stay as they are."""
    return Variance(replace(loop, body=(), carried=(), initial=())).step(expr)


def is_usually_a_run(variance: Variance, array: ir.Array, position: Expr) -> bool:
    """Whether the lanes are neighbours in most strips, though only a test can tell in which."""
    plain = not array.packed and not variance.is_private(array.buffer)
    return plain and variance.step(position) is None and variance.usual_step(position) is ops.ONE

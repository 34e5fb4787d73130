"""The work in loops, as an expression that is cheap to compute just before they run."""

from dataclasses import dataclass

from offload.analysis.cost.code import CALL, own_cost, own_statements
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import has_fallback, hot_bodies
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type


@dataclass(frozen=True)
class Work:
    """`value` is a float64, and never more than `most`."""

    value: Expr
    most: float

    @staticmethod
    def of(amount: float) -> "Work":
        return Work(Const(amount, Type.F64), amount)

    def __add__(self, other: "Work") -> "Work":
        return Work(ops.add(self.value, other.value), self.most + other.most)

    def __mul__(self, other: "Work") -> "Work":
        return Work(ops.mul(self.value, other.value), self.most * other.most)


def one_version(stmt: ir.Stmt) -> list[ir.Body]:
    """The bodies that count. Of a loop's versions, that is the plain one: the lengths in a tiled one are not known."""
    match stmt:
        case ir.If(orelse=[ir.For() as loop, *_]) if loop.span == stmt.span and not has_fallback(stmt):
            return [stmt.orelse]
    return hot_bodies(stmt)


def estimate(loop: ir.For, unknown_trips: int) -> Work:
    return Estimate((loop,), unknown_trips).loop(loop, 1.0)


class Estimate:
    """A loop whose length is not known before `body` starts is taken to have `unknown_trips`."""

    def __init__(self, body: ir.Body, unknown_trips: int) -> None:
        self._whole, self._unknown = body, unknown_trips
        self._local = walk.defined_in(body)
        self._typical = walk.Substitution()

    def total(self) -> Work:
        return self._body(self._whole, 1.0)

    def include(self, body: ir.Body) -> None:
        """Code that a transformation would add, whose variables are not known beforehand either."""
        self._local |= walk.defined_in(body)

    def centre(self, index: Var, start: Expr, count: Expr) -> None:
        """Take the index to be in the middle of its range."""
        self._typical.mapping[index] = ops.add(start, ops.apply("shr", count, 1))

    def trips(self, loop: ir.For | ir.Loop) -> Work:
        """Ask about a loop before those inside it."""
        if isinstance(loop, ir.Loop):
            return Work.of(self._unknown)
        start = self._typical(loop.start)
        count = ops.trips(start, self._typical(loop.stop))
        if not self._local.isdisjoint(count.free):
            return Work.of(min(self._unknown, count.high))
        self.centre(loop.index, start, count)
        return Work(ops.cast(count, Type.F64), count.high)

    def loop(self, loop: ir.For, scale: float) -> Work:
        """A target's schedule may say by how much it speeds up the loop."""
        return self.trips(loop) * self._body(loop.body, scale / getattr(loop.schedule, "speedup", 1))

    def _body(self, body: ir.Body, scale: float) -> Work:
        total = Work.of(own_cost(body) * scale)
        for stmt in own_statements(body, one_version):
            match stmt:
                case ir.Let() if stmt.var.type is Type.I64:
                    self._typical.mapping[stmt.var] = self._typical(stmt.value)
                case ir.For():
                    total += self.loop(stmt, scale)
                case ir.Loop():
                    total += self.trips(stmt) * self._body(stmt.body, scale)
                case ir.Call():
                    total += Work.of(self._unknown * CALL)
        return total

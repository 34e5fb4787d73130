"""An estimate of a loop's cost that is cheap to compute just before it runs."""

import math
from dataclasses import dataclass

from offload.analysis.cost.code import CALL
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import has_fallback
from offload.ir.expr import Const, Expr
from offload.ir.types import Type
from offload.targets.cpu.cost import own_cost
from offload.targets.cpu.statements import Lanes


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


def estimate(loop: ir.For, unknown_trips: int) -> Work:
    return Estimate(loop, unknown_trips).loop(loop, 1.0)


class Estimate:
    def __init__(self, loop: ir.For, unknown_trips: int) -> None:
        self._unknown = Work.of(unknown_trips)
        self._local = walk.defined_in((loop,))
        # Takes each loop's index to the middle of its range.
        self._typical = walk.Substitution()

    def loop(self, loop: ir.For, scale: float) -> Work:
        start, stop = self._typical(loop.start), self._typical(loop.stop)
        count = ops.trips(start, stop)
        if self._local.isdisjoint(count.free):
            times = Work(ops.cast(count, Type.F64), count.high)
            self._typical.mapping[loop.index] = ops.add(start, ops.apply("shr", count, 1))
        else:
            times = Work.of(min(self._unknown.most, count.high))
        if isinstance(loop.schedule, Lanes):
            # Lanes seldom gain their full width.
            scale /= math.sqrt(2 * loop.schedule.width)
        return times * self._body(loop.body, scale)

    def _body(self, body: ir.Body, scale: float) -> Work:
        return sum(self._loops(body, scale), Work.of(own_cost(body) * scale))

    def _loops(self, body: ir.Body, scale: float) -> list[Work]:
        found: list[Work] = []
        for stmt in body:
            match stmt:
                case ir.Let() if stmt.var.type is Type.I64:
                    self._typical.mapping[stmt.var] = self._typical(stmt.value)
                case ir.For():
                    found.append(self.loop(stmt, scale))
                case ir.Loop():
                    found.append(self._unknown * self._body(stmt.body, scale))
                case ir.Call():
                    found.append(self._unknown * Work.of(CALL))
                case ir.If() if has_fallback(stmt):
                    found += self._loops(stmt.then, scale)
                case _:
                    found += (work for inner in walk.bodies(stmt) for work in self._loops(inner, scale))
        return found

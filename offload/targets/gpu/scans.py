"""Parallel prefix sums (scans): a team shares a loop that carries nothing but a running total.

    for i in range(n):              for lane in team: totals[lane] = the sum of its part of `a`
        total += a[i]       ->      scan `totals`, in log2(team) steps (Hillis and Steele)
        out[i] = total              for lane in team: run the loop over its part, from the totals before that

Legal if the operation is exactly associative, no term depends on the total, and no two iterations meet in memory.
"""

from dataclasses import dataclass, replace

from offload.analysis.dependence.verdicts import Independent, dependence
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.aliasing import Aliasing
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import bind, counter, without_assignment
from offload.ir.expr import Const, Expr, Op, Poly
from offload.targets.gpu import tuning
from offload.transforms.split_reduction import like

# With these, a term may count twice, so each part can start from the loop's first value.
_IDEMPOTENT = ("min", "max", "and", "or")


@dataclass(frozen=True)
class Scan:
    """Each iteration of `loop` combines its total with `term` by `op`. The term needs only the `loads`."""

    loop: ir.For
    op: str
    term: Expr
    loads: ir.Body

    def shared(self, size: int, array: ir.Array, team: Expr) -> ir.Body:
        """For `size` threads, a power of two. Row `team` of the array has two halves, which the steps use in turn."""
        loop, [total], [initial], out = self.loop, self.loop.carried, self.loop.initial, list[ir.Stmt]()
        length, steps = bind(out, "length", ops.ceiling(loop.trips, size)), Const(size.bit_length() - 1)
        seed = initial if self.op in _IDEMPOTENT else Const(0, total.type)
        lane, step = counter("lane", Const(size)), counter("step", steps)

        def place(step: Expr, lane: Expr) -> tuple[Expr, Expr]:
            return team, ops.add(ops.maximum(lane, 0), ops.mul(ops.mod(step, 2), size))

        def after(body: list[ir.Stmt], step: Expr, lane: Expr, value: Expr) -> Expr:
            """What a step has left for the lane, if there is such a lane, combined with the value."""
            [other] = like([total])
            body.append(ir.Load(other, array, place(step, lane)))
            return ops.apply(self.op, ops.select(ops.ge(lane, 0), other, seed), value)

        def in_lanes(*body: ir.Stmt) -> ir.For:
            each = ir.For(lane, ops.ZERO, Const(size), body, order=ir.Order.INDEPENDENT, span=loop.span)
            return walk.copy_of(each)[0]

        start, stop = (ops.add(loop.start, ops.minimum(ops.mul(ops.add(lane, k), length), loop.trips)) for k in (0, 1))
        [own], merging, last = like([total]), list[ir.Stmt](), list[ir.Stmt]()
        [part] = walk.substitute_body([replace(loop, start=start, stop=stop)], {total: own})
        assert isinstance(part, ir.For)
        adding = replace(part, body=(*self.loads, ir.Assign((own,), (ops.apply(self.op, own, self.term),))))
        out.append(in_lanes(replace(adding, initial=(seed,)), ir.Store(array, place(ops.ZERO, lane), own)))
        merged = after(merging, step, ops.sub(lane, ops.apply("shl", ops.ONE, step)), after(merging, step, lane, seed))
        doubling = in_lanes(*merging, ir.Store(array, place(ops.add(step, 1), lane), merged))
        out.append(ir.For(step, ops.ZERO, steps, (doubling,)))
        first = after(last, steps, ops.sub(lane, 1), initial)
        out.append(in_lanes(*last, replace(part, initial=(first,))))
        result = after(out, steps, Const(size - 1), initial)
        return *out, ir.Let(total, result)


def scan_of(loop: ir.Stmt, aliasing: Aliasing) -> Scan | None:
    if type(loop) is not ir.For or loop.order is not ir.Order.SEQUENTIAL or loop.trips.high < tuning.SHORTEST_FISSION:
        return None
    body, values = without_assignment(loop.body)
    kinds = [type(stmt) for stmt in body if type(stmt) is not ir.Let]
    loads_first = kinds == [ir.Load] * kinds.count(ir.Load) + [ir.Store] * kinds.count(ir.Store)
    if len(values) != 1 or not loads_first or loop.hints.unroll:
        return None
    named = walk.Substitution()
    for stmt in body:
        if isinstance(stmt, ir.Let):
            named.mapping[stmt.var] = named(stmt.value)
    [total], value = loop.carried, named(values[0])
    loads = walk.substitute_body([stmt for stmt in body if isinstance(stmt, ir.Load)], named.mapping)
    if isinstance(value, Poly):
        op, term = "add", poly.sub(value, total)
    elif isinstance(value, Op) and value.op in ("add", "xor", *_IDEMPOTENT) and total in value.args:
        op, term = value.op, value.args[value.args[0] is total]
    else:
        return None
    if (op == "add" and total.type.is_float) or total in term.free | walk.free_vars(loads):
        return None
    return Scan(loop, op, term, loads) if dependence(loop, Facts(), aliasing) == Independent() else None

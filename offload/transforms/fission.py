"""Loop fission: what a sequential loop does without its earlier iterations becomes a parallel loop, a chunk at a time.

    for j in range(n):                  for each chunk of the range:
        total += exp(a[i, j])    ->         for j in parallel: passed[j] = exp(a[i, j])
                                            for j in order: total += passed[j]

A statement may go in the parallel loop if it writes nothing, reads nothing that the loop carries or may have written
by then, and overtakes no check.
"""

from collections.abc import Sequence
from dataclasses import replace

from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects, variables_of
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import with_assignment
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type
from offload.records import record
from offload.search import reachable
from offload.transforms.split_reduction import like


@record
class Fission:
    """`parallel` computes the values in `passed`, which `serial` knows as the variables there."""

    parallel: ir.Body
    passed: dict[Expr, Var]
    serial: ir.Body


def parts_of(loop: ir.Stmt, aliasing: Aliasing) -> Fission | None:
    if type(loop) is not ir.For or loop.order is not ir.Order.SEQUENTIAL or loop.hints.unroll:
        return None
    done = effects(loop)
    if done.leaves or done.allocates:
        return None
    found = _Splitter([x for x in done.writes if not _is_swept(x, loop, aliasing)], aliasing).split(
        loop.body, set(loop.carried)
    )
    return found if found.passed and all(value.type is not Type.BUFFER for value in found.passed) else None


def _is_swept(array: ir.Array, loop: ir.For, aliasing: Aliasing) -> bool:
    """Whether each iteration touches one element of the array, which is its own."""
    inside = list(walk.statements(loop.body))
    places = {
        (s.array, s.index) for s in inside if isinstance(s, ir.Access) and aliasing.may_touch(array.buffer, [s.array])
    }
    own = len(places) == 1 and all(loop.index in index for _, index in places) and not array.overlaps_itself
    fixed = variables_of(loop).isdisjoint(walk.variables(array.exprs))
    return own and fixed and not (effects(loop).host or effects(loop).recurses)


def in_chunks(
    loop: ir.For, parts: Fission, arrays: Sequence[ir.Array], *row: Expr, unroll: int | None = None
) -> ir.For:
    """`arrays[k][row]` holds the `k`th passed value for one chunk. Each chunk ends in the two loops."""
    length, total = arrays[0].shape[-1].high, loop.trips
    chunk, count = Var("chunk", Type.I64, 0, total.high // length), Var("count", Type.I64, 1, length)
    first = ops.add(loop.start, ops.mul(chunk, length))
    slot, turn = Var("slot", Type.I64, 0, length - 1), Var("turn", Type.I64, 0, length - 1)
    stores = (ir.Store(array, (*row, slot), value) for array, value in zip(arrays, parts.passed))
    parallel, _ = walk.clone((ir.Let(loop.index, ops.add(first, slot)), *parts.parallel, *stores))
    loads = (ir.Load(var, array, (*row, turn)) for array, var in zip(arrays, parts.passed.values()))
    carried = like(loop.carried)
    serial = (ir.Let(loop.index, ops.add(first, turn)), *loads, *parts.serial)
    serial = walk.substitute_body(serial, dict(zip(loop.carried, carried)))
    body = (
        ir.Let(count, ops.minimum(ops.sub(loop.stop, first), length)),
        ir.For(slot, ops.ZERO, count, parallel, order=ir.Order.INDEPENDENT, span=loop.span),
        ir.For(turn, ops.ZERO, count, serial, carried, loop.carried, hints=ir.Hints(unroll=unroll), span=loop.span),
    )
    body_with_results = with_assignment(body, loop.carried, carried)
    return replace(loop, index=chunk, start=ops.ZERO, stop=ops.ceiling(total, length), body=body_with_results)


class _Splitter:
    def __init__(self, written: Sequence[ir.Array], aliasing: Aliasing) -> None:
        self._written, self._aliasing = [*written], aliasing
        # Nothing overtakes a check, which may be what makes it safe.
        self._may_overtake = True

    def split(self, body: ir.Body, late: set[Var]) -> Fission:
        """`late` are the variables of the serial part, to which it adds."""
        parallel: list[ir.Stmt] = []
        serial: list[ir.Stmt] = []
        for stmt in body:
            if self._is_early(stmt, late):
                parallel.append(stmt)
            elif self._may_overtake and isinstance(stmt, ir.If) and late.isdisjoint(stmt.condition.free):
                first, second = self._branch(stmt, late)
                parallel.append(first)
                serial.append(second)
            else:
                serial.append(stmt)
                self._written += effects(stmt).writes
                self._may_overtake &= not (effects(stmt).checks or effects(stmt).leaves or effects(stmt).may_not_end)
            late |= walk.defined_in(serial[-1:])
        passed = _passed(serial, walk.defined_in(parallel), late)
        return Fission(tuple(parallel), passed, walk.substitute_body(serial, passed))

    def _is_early(self, stmt: ir.Stmt, late: set[Var]) -> bool:
        done = effects(stmt)
        if not self._may_overtake or isinstance(stmt, ir.Assign) or replace(done, checks=False).observable:
            return False
        changes = any(self._aliasing.may_touch(array.buffer, self._written) for array in done.reads)
        return not changes and late.isdisjoint(walk.free_vars([stmt]))

    def _branch(self, branch: ir.If, late: set[Var]) -> tuple[ir.If, ir.If]:
        sides = [self.split(body, late) for body in walk.bodies(branch)]
        handed = tuple(var for side in sides for var in side.passed.values())
        arms = []
        for side in sides:
            own = {var: value for value, var in side.passed.items()}
            arms.append(with_assignment(side.parallel, handed, (own.get(var, Const(0, var.type)) for var in handed)))
        late.difference_update(handed)
        first = ir.If(branch.condition, arms[0], arms[1], handed, span=branch.span)
        return first, replace(branch, then=sides[0].serial, orelse=sides[1].serial)


def _passed(serial: Sequence[ir.Stmt], early: set[Var], late: set[Var]) -> dict[Expr, Var]:
    """The largest parts of the serial part's expressions that the parallel part can compute, and must."""
    used = (expr for stmt in walk.statements(serial) for expr in walk.uses(stmt))
    parts = reachable(used, lambda expr: () if expr.free.isdisjoint(late) else expr.args)
    return {expr: Var("passed", expr.type) for expr in parts if expr.free & early and expr.free.isdisjoint(late)}

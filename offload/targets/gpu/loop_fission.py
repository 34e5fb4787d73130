"""Loop fission: a team shares out what a sequential loop does without its earlier iterations, a chunk at a time.

    for j in range(n):                  for each chunk of the range:
        total += exp(a[i, j])    ->         for j in parallel: passed[j] = exp(a[i, j])
                                            for j in order: total += passed[j]

A statement may go in the parallel loop if it writes nothing, reads nothing that the loop writes or carries, and
overtakes no check.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import map_hot_bodies, with_assignment
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type
from offload.search import reachable
from offload.targets.cfamily import nodes as c
from offload.targets.gpu import tuning
from offload.targets.gpu.cooperative_groups import shared_keys
from offload.targets.gpu.scans import scan_of
from offload.targets.gpu.survey import is_parallel
from offload.transforms.split_reduction import Values, like


@dataclass(frozen=True)
class Fission:
    """`parallel` computes the values in `passed`, which `serial` knows as the variables there."""

    parallel: ir.Body
    passed: dict[Expr, Var]
    serial: ir.Body


def fission(loop: ir.Stmt, aliasing: Aliasing) -> Fission | None:
    if type(loop) is not ir.For or loop.order is not ir.Order.SEQUENTIAL or loop.hints.unroll:
        return None
    done = effects(loop)
    if done.leaves or done.allocates or loop.trips.high < tuning.SHORTEST_FISSION:
        return None
    found = _Splitter(done.writes, aliasing).split(loop.body, set(loop.carried))
    types = [value.type for value in found.passed]
    fits = Type.BUFFER not in types and sum(type.size for type in types) <= tuning.MOST_PASSED_BYTES
    return found if found.passed and fits else None


class _Splitter:
    def __init__(self, written: Sequence[ir.Array], aliasing: Aliasing) -> None:
        self._written, self._aliasing = written, aliasing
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


class Chunks:
    """Rewrites the code of a team of `size` threads in a block of `threads`. `declared` goes to the kernel's top."""

    def __init__(self, size: int, threads: int, aliasing: Aliasing) -> None:
        self._size, self._threads, self._aliasing = size, threads, aliasing
        self._thread = Var("thread", Type.I64, 0, threads - 1)
        self._shared: dict[tuple[int, Type, int], ir.Array] = {}

    @property
    def declared(self) -> ir.Body:
        arrays = tuple(c.Declare(array, "shared") for array in self._shared.values())
        return (*arrays, c.Position(self._thread, "thread")) if arrays else ()

    def body(self, body: ir.Body) -> ir.Body:
        return tuple(new for stmt in body for new in self._statement(stmt))

    def _statement(self, stmt: ir.Stmt) -> ir.Body:
        if is_parallel(stmt):
            return (stmt,)
        if (scan := scan_of(stmt, self._aliasing)) and (arrays := self._arrays(scan.loop.carried, 2 * self._size)):
            return scan.shared(self._size, arrays[0], ops.floordiv(self._thread, self._size))
        if isinstance(stmt, ir.For) and (parts := fission(stmt, self._aliasing)):
            size = self._threads * sum(value.type.size for value in parts.passed)
            length = self._size * min(max(tuning.CHUNK_BYTES // size, 1), tuning.CHUNK_ITEMS)
            if arrays := self._arrays(tuple(parts.passed), length):
                return (self._in_chunks(stmt, parts, arrays, length),)
        return (map_hot_bodies(stmt, self.body),)

    def _arrays(self, values: Values, length: int) -> list[ir.Array]:
        """Loops run one after another, so they use the same ones. None if there is no room."""
        shared, keys = dict(self._shared), shared_keys(values, length)
        for key, value in zip(keys, values):
            shape = [Const(self._threads // self._size), Const(length)]
            shared.setdefault(key, ir.Array.fresh("passed", value.type.dtype, shape))
        if sum(array.size.high * array.unit for array in shared.values()) > tuning.MOST_CHUNK_BYTES:
            return []
        self._shared = shared
        return [shared[key] for key in keys]

    def _in_chunks(self, loop: ir.For, parts: Fission, arrays: list[ir.Array], length: int) -> ir.For:
        team, total = ops.floordiv(self._thread, self._size), loop.trips
        chunk, count = Var("chunk", Type.I64, 0, total.high // length), Var("count", Type.I64, 1, length)
        first = ops.add(loop.start, ops.mul(chunk, length))
        slot, turn = Var("slot", Type.I64, 0, length - 1), Var("turn", Type.I64, 0, length - 1)
        stores = (ir.Store(array, (team, slot), value) for array, value in zip(arrays, parts.passed))
        parallel, _ = walk.clone((ir.Let(loop.index, ops.add(first, slot)), *parts.parallel, *stores))
        loads = (ir.Load(var, array, (team, turn)) for array, var in zip(arrays, parts.passed.values()))
        carried = like(loop.carried)
        serial = (ir.Let(loop.index, ops.add(first, turn)), *loads, *parts.serial)
        serial = walk.substitute_body(serial, dict(zip(loop.carried, carried)))
        body = (
            ir.Let(count, ops.minimum(ops.sub(loop.stop, first), length)),
            ir.For(slot, ops.ZERO, count, parallel, order=ir.Order.INDEPENDENT, span=loop.span),
            ir.For(turn, ops.ZERO, count, serial, carried, loop.carried, hints=ir.Hints(unroll=8), span=loop.span),
        )
        body_with_results = with_assignment(body, loop.carried, carried)
        return replace(loop, index=chunk, start=ops.ZERO, stop=ops.ceiling(total, length), body=body_with_results)

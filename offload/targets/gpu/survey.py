"""Questions about statements that decide where and how they run."""

from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import replace
from functools import reduce

from offload.analysis.integers import bounds, flow
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import hot_bodies
from offload.ir.expr import Const, Expr, Op, Var
from offload.ir.heap import Heap
from offload.ir.types import Type
from offload.targets.gpu import tuning
from offload.targets.gpu.nodes import CPU, Chain, Circuit, Kernel, Scratch
from offload.transforms.split_reduction import rounds

# Estimates stop growing here, so that their products fit 64 bits.
VAST = 1 << 31


def is_parallel(stmt: ir.Stmt) -> bool:
    """Whether this is a loop that is worth dealing out to threads."""
    if not isinstance(stmt, ir.For) or stmt.order is not ir.Order.INDEPENDENT:
        return False
    return stmt.trips.high > tuning.TOO_SHORT_TO_SHARE or effects(stmt.body).loops


def has_parallel(body: Iterable[ir.Stmt]) -> bool:
    return any(map(is_parallel, walk.statements(body)))


def regroups(stmt: ir.Stmt, only_users: bool = False) -> bool:
    """Whether the bits of a result depend on where and how the statement runs. `only_users` leaves out NumPy's sums."""
    loops = (loop for loop in walk.statements([stmt]) if isinstance(loop, ir.For))
    return any(rounds(loop) and (loop.is_users or not only_users) for loop in loops)


def accesses(body: Iterable[ir.Stmt]) -> Iterator[ir.Access]:
    return (stmt for stmt in walk.statements(body) if isinstance(stmt, ir.Access))


def outlives(stmt: ir.Stmt) -> list[Var]:
    """The variables that the statement defines for those after it."""
    return list(stmt.carried) if isinstance(stmt, ir.For) else [] if isinstance(stmt, ir.Loop) else walk.defines(stmt)


def last_uses(body: ir.Body) -> dict[Var, int]:
    return {var: position for position, stmt in enumerate(body) for var in walk.free_vars([stmt])}


def used_from(position: int, body: ir.Body, last_use: dict[Var, int]) -> tuple[Var, ...]:
    """The variables that the statements leave behind, and that are still needed at this position of their list."""
    return tuple(var for stmt in body for var in outlives(stmt) if last_use.get(var, -1) >= position)


def as_fallback(stmt: ir.Stmt) -> ir.Stmt:
    """A rare loop with no usual branch beside it, in the form that `has_fallback` knows."""
    match stmt:
        case ir.If(Op("not", [Op("likely") as usual]), [ir.For()] as rare, ()):
            return replace(stmt, condition=usual, then=(), orelse=rare)
    return stmt


def is_notice(stmt: ir.Stmt) -> bool:
    return isinstance(stmt, ir.Host) and stmt.routine.kind == "notice"


def forks(stmt: ir.Stmt) -> bool:
    """Whether this is a task with chains, under no loop or branch."""
    return isinstance(stmt, Chain) or (isinstance(stmt, ir.Task) and any(map(forks, stmt.body)))


class Address(Var):
    """A buffer that is the CPU's own memory, and never moves."""

    __slots__ = ()


def cpu_only(stmt: ir.Stmt) -> str | None:
    """What the statement does, at any depth, that the CPU can and no device can."""
    for inner in walk.statements([stmt]):
        if isinstance(inner, Heap) or (isinstance(inner, ir.Access) and isinstance(inner.array.buffer, Address)):
            return "uses a container"
        if isinstance(inner, ir.Foreign):
            return "draws from a random stream" if inner.reach == "stream" else f"calls the native `{inner.name}`"
        if isinstance(inner, ir.Call):
            return "calls a recursive function"
    return None


def needs_host(stmt: ir.Stmt, target: str) -> bool:
    """Whether the statement holds a step that only the host program can take, if the rest runs on `target`."""
    return bool(target != CPU and cpu_only(stmt)) or any(
        isinstance(inner, Kernel | Circuit)
        or (isinstance(inner, ir.Host) and not is_notice(inner))
        or (isinstance(inner, ir.Task) and inner.target not in (None, target))
        for inner in walk.statements([stmt])
    )


def self_contained(stmt: ir.Stmt, target: str, live: Iterable[Var]) -> bool:
    """Whether the statement can run on `target` from start to end, and hand nothing but scalars to `live`."""
    gives_buffer = any(var.type is Type.BUFFER for var in live)
    return not (gives_buffer or effects(stmt).leaves or needs_host(stmt, target))


def free_allocation(stmt: ir.Stmt) -> ir.Alloc | None:
    """The first whose size has no bound from before the statement."""
    return next((s for s in walk.statements([stmt]) if isinstance(s, ir.Alloc) and not isinstance(s, Scratch)), None)


def measurers(loop: ir.Stmt) -> list[ir.Stmt]:
    """The statements in the loop that find, from data, the size of an array that it makes."""
    inside = list(walk.statements([loop]))[1:]
    lengths = walk.variables(length for stmt in inside if isinstance(stmt, ir.Alloc) for length in stmt.array.shape)
    return [stmt for stmt in inside if not lengths.isdisjoint(outlives(stmt)) and effects(stmt).reads]


def can_fall_back(body: Iterable[ir.Stmt]) -> bool:
    """Whether the CPU can run the statements in the device's place."""
    return not any(isinstance(stmt, ir.Verbatim) for stmt in walk.statements(body))


def passed_around(body: ir.Body) -> set[Var]:
    """The variables that are used other than as the buffer of an access."""
    found: set[Var] = set()
    for stmt in walk.statements(body):
        own = stmt.array.buffer if isinstance(stmt, ir.Access) and isinstance(stmt.array.buffer, Var) else None
        found.update(var for expr in walk.uses(stmt) if expr is not own for var in expr.free)
    return found


def sweeps_its_arrays(stmt: ir.Stmt) -> bool:
    """Whether long loops nest as deep as the arrays have long axes, so that the work outweighs moving them."""

    def depth(stmt: ir.Stmt) -> int:
        long = isinstance(stmt, ir.Loop) or (isinstance(stmt, ir.For) and stmt.trips.high > tuning.SHORT_AXIS)
        return long + max((depth(inner) for body in walk.bodies(stmt) for inner in body), default=0)

    ranks = (sum(length.high > tuning.SHORT_AXIS for length in access.array.shape) for access in accesses([stmt]))
    return depth(stmt) >= max([1, *ranks])


def bytes_touched(stmt: ir.Stmt) -> Expr:
    """The size of the arrays from before the statement that it touches."""
    inside = walk.defined_in([stmt])
    arrays = {a.array.buffer: a.array for a in accesses([stmt]) if inside.isdisjoint(walk.variables(a.array.shape))}
    return reduce(ops.add, [ops.ZERO, *(ops.mul(array.size, array.unit) for array in arrays.values())])


def limit(facts: Facts, value: Expr, inside: Set[Var]) -> Expr | None:
    """An upper bound that does not mention the variables `inside`, if there is a useful one."""
    found = bounds.upper(facts, value, inside)
    if found is value:
        return value
    if isinstance(found, Const) and found.low >= Type.I32.high // 2:
        return None
    return ops.select(bounds.computable(found), found, Type.I64.high)


def loose_limit(facts: Facts, value: Expr, inside: Set[Var]) -> Expr | None:
    """Where `limit` gives up on nested choices, it takes the largest bound of any side."""
    found = limit(facts, value, inside)
    if found is not None or not isinstance(value, Op) or value.op not in ("select", "min", "max"):
        return found
    sides = [loose_limit(facts, side, inside) for side in value.args[-2:]]
    known = [side for side in sides if side is not None and side.low < VAST // 2]
    return reduce(ops.maximum, known) if len(known) == 2 or (known and value.op == "min") else None


def widest_step(
    stmt: ir.Stmt, body: ir.Body, facts: Facts, unknown: int, also: Callable[[ir.Stmt], bool] = lambda _: False
) -> Expr:
    """An estimate, from before `stmt`, of the most iterations that any parallel loop in its `body` has in all.

    Other loops count as parallel if `also` says so.
    """
    inside = walk.defined_in([stmt])

    def widest(body: ir.Body, facts: Facts, parallel: bool) -> Expr:
        found: list[Expr] = [ops.ONE]
        for inner in body:
            counts = parallel or is_parallel(inner) or also(inner)
            for child, known in zip(walk.bodies(inner), flow.inside(facts, inner)):
                size = widest(child, known, counts)
                if counts and isinstance(inner, ir.For):
                    most = limit(facts, inner.trips, inside) or Const(unknown)
                    size = ops.minimum(ops.mul(size, ops.minimum(ops.maximum(most, 0), VAST)), VAST)
                found.append(size)
            facts = flow.after(facts, inner)
        return reduce(ops.maximum, dict.fromkeys(found))

    return widest(body, facts, False)


def longest_chain(body: ir.Body, facts: Facts, inside: Set[Var], unknown: int = VAST) -> Expr:
    """A bound without the variables `inside` on the turns that sequential loops take, outside any parallel one."""
    found: list[Expr] = [ops.ONE]
    for stmt, before in flow.along(facts, body):
        if stmt.BODIES and not is_parallel(stmt):
            trips = limit(before, stmt.trips, inside) if isinstance(stmt, ir.For) else None
            count = ops.minimum(ops.maximum(trips or unknown, 0), VAST) if isinstance(stmt, ir.For | ir.Loop) else 1
            for inner, known in zip(hot_bodies(stmt), flow.inside(before, stmt)):
                found.append(ops.minimum(ops.mul(longest_chain(inner, known, inside, unknown), count), VAST))
    return reduce(ops.maximum, dict.fromkeys(found))


def moved_by(body: ir.Body, index: Var) -> set[Var]:
    """The variables that may change when `index` moves by one."""
    moved = {index}
    for stmt in walk.statements(body):
        if isinstance(stmt, ir.Let | ir.Load) and not moved.isdisjoint(walk.free_vars([stmt])):
            moved.add(stmt.var)
        elif isinstance(stmt, ir.For) and not moved.isdisjoint(stmt.start.free):
            moved.add(stmt.index)
    return moved


def jumps(access: ir.Access, moved: Set[Var]) -> bool:
    moving = (stride for at, stride in zip(access.index, access.array.strides) if not at.free.isdisjoint(moved))
    return any(not (isinstance(stride, Const) and abs(stride.low) <= 2) for stride in moving)


def strided(body: ir.Body, index: Var) -> int:
    """How many accesses jump about in memory when `index` moves by one."""
    moved = moved_by(body, index)
    return sum(jumps(access, moved) for access in accesses(body))


def fills(loop: ir.For) -> tuple[tuple[Expr, Expr], ...]:
    """Buffers, and how many of their bytes the nest is sure to store to."""
    inside = walk.defined_in([loop])
    found: dict[Expr, Expr] = {}

    def visit(stmt: ir.Stmt, indices: tuple[Var, ...], count: Expr) -> None:
        if isinstance(stmt, ir.For) and inside.isdisjoint(stmt.start.free | stmt.stop.free):
            if not effects(stmt.body).leaves:
                for inner in stmt.body:
                    visit(inner, (*indices, stmt.index), ops.mul(count, stmt.trips))
        elif isinstance(stmt, ir.Store) and isinstance(stmt.array.buffer, Var) and stmt.array.buffer not in inside:
            array = stmt.array
            fixed = all(inside.isdisjoint(part.free) for part in array.exprs)
            if fixed and not array.overlaps_itself and all(index in stmt.index for index in indices):
                found.setdefault(array.buffer, ops.mul(count, array.type.size))

    visit(loop, (), ops.ONE)
    return tuple(found.items())

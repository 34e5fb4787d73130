"""Memory allocation and array partitioning: which arrays and tables lie on the chip, in registers or in banks."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from offload.analysis.integers import bounds, flow
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import counter
from offload.ir.expr import Const, Expr, Var
from offload.ir.report import Report
from offload.targets.fpga import tuning
from offload.targets.fpga.nodes import Memory, copies, is_rolled, is_unrolled, on_chip
from offload.targets.gpu.nodes import Scratch
from offload.targets.gpu.survey import passed_around


class Arrays(Aliasing):
    """Also knows the arrays that are there to be read before their own statements are reached."""

    def __init__(self, program: ir.Program) -> None:
        super().__init__(program)
        made = (stmt for stmt in walk.statements(program.body) if isinstance(stmt, ir.Alloc | ir.Host))
        values = (value for stmt in made for value in (stmt.results if isinstance(stmt, ir.Host) else [stmt.array]))
        self._layouts = {array.geometry for array in (*program.arrays, *values) if isinstance(array, ir.Array)}

    def is_whole(self, array: ir.Array) -> bool:
        """Whether every element exists. Those of a reshaped view do only once its check has passed."""
        roots = self.roots(array.buffer)
        return bool(roots) and all(replace(array, buffer=root).geometry in self._layouts for root in roots)


def greatest(value: Expr, facts: Facts) -> int:
    """A constant bound, by way of those on loops' ranges and then on lengths."""
    most = value.high
    for _ in range(tuning.MOST_ELIMINATIONS):
        if value.free and most > tuning.MOST_MULTIPLEXED:
            value = bounds.upper(facts, value, value.free)
            most = min(most, value.high)
    return most


def on_chip_length(array: ir.Array, facts: Facts) -> int | None:
    """How many units of on-chip memory always hold the array, if that much is to be had."""
    length = math.prod(max(greatest(extent, facts), 0) for extent in array.shape)
    return length if length * array.unit <= tuning.MOST_ON_CHIP_BYTES else None


def place_arrays(body: ir.Body, facts: Facts, report: Report) -> tuple[ir.Body, ir.Body]:
    """Allocations for the host to make first, and the kernel with its own arrays placed."""
    if not effects(body).allocates:
        return (), body
    passed, ahead = passed_around(body), []
    placed: dict[ir.Stmt, ir.Body] = {}
    for stmt, known in flow.everywhere(facts, body):
        if not isinstance(stmt, ir.Alloc):
            continue
        array, length = stmt.array, on_chip_length(stmt.array, known)
        if length is not None and array.buffer not in passed:
            flat = replace(array, shape=(Const(length),), strides=(ops.ONE,))
            placed[stmt] = (Memory(flat, "private", span=stmt.span),)
            continue
        if length is None:
            why, advice = "no small constant bounds its size", "give it a constant size, or `assert` a bound on it"
        else:
            why, advice = "it is held by more than one variable", "index one array by `k % 2` in place of a swap"
        report.note(stmt.span, "hardware", f"`{array.name}` is in global memory: {why}", advice)
        if isinstance(stmt, Scratch) and not stmt.holders:
            # There is one work-item, so every iteration can have the same memory.
            whole = replace(array, shape=(ops.floordiv(stmt.limit, array.unit),), strides=(ops.ONE,))
            ahead.append(ir.Alloc(whole, span=stmt.span))
            placed[stmt] = ()
    return tuple(ahead), walk.rewrite(body, lambda stmt: placed.get(stmt, stmt))


def within_loops(body: ir.Body, loops: tuple[ir.Stmt, ...] = ()) -> Iterator[tuple[ir.Stmt, tuple[ir.Stmt, ...]]]:
    """Each statement at any depth, with the loops round it."""
    for stmt in body:
        yield stmt, loops
        for inner in walk.bodies(stmt):
            yield from within_loops(inner, (*loops, stmt) if isinstance(stmt, ir.For | ir.Loop) else loops)


def read_only_loads(body: ir.Body, aliasing: Arrays) -> list[ir.Load]:
    """The loads from arrays that the statements neither make nor write."""
    inside, done = walk.defined_in(body), effects(body)
    unchanged = {
        array
        for array in done.reads
        if inside.isdisjoint(array.buffer.free)
        and aliasing.is_whole(array)
        and not any(aliasing.may_share(array.buffer, other.buffer, inside) for other in done.writes)
    }
    return [stmt for stmt in walk.statements(body) if isinstance(stmt, ir.Load) and stmt.array in unchanged]


def _tables(body: ir.Body, aliasing: Arrays) -> Iterator[tuple[ir.Array, list[ir.Access]]]:
    """Arrays from outside that a loop reads over and over, each with the accesses that a copy of it could serve."""
    inside, constant = walk.defined_in(body), set(read_only_loads(body, aliasing))
    everything: defaultdict[ir.Array, list[ir.Access]] = defaultdict(list)
    reused: defaultdict[ir.Array, list[ir.Access]] = defaultdict(list)
    for stmt, loops in within_loops(body):
        if isinstance(stmt, ir.Access):
            everything[stmt.array].append(stmt)
            moving = {var for at in stmt.index for var in at.free}
            stays = (getattr(loop, "index", None) not in moving for loop in loops if is_rolled(loop))
            if not isinstance(stmt, ir.Store) and any(stays):
                reused[stmt.array].append(stmt)
    for array, accesses in reused.items():
        if (
            array.packed
            or not aliasing.is_whole(array)
            or not all(inside.isdisjoint(part.free) for part in array.exprs)
        ):
            continue
        others = (other for other in everything if other != array)
        if accesses[0] in constant:
            yield array, accesses
        elif not array.overlaps_itself and not any(aliasing.may_share(array.buffer, o.buffer, inside) for o in others):
            yield array, everything[array]


def cache_tables(body: ir.Body, facts: Facts, aliasing: Arrays, report: Report) -> ir.Body:
    """Work on a copy of each small table on the chip, and write back those that change."""
    tables = list(_tables(body, aliasing))
    known = dict(flow.everywhere(facts, body)) if tables else {}
    before: list[ir.Stmt] = []
    after: list[ir.Stmt] = []
    moved: dict[ir.Stmt, ir.Stmt] = {}
    for array, accesses in tables:
        reach = [[greatest(at, known[access]) + 1 for at in access.index] for access in accesses]
        shape = [max(min(max(along), length.high), 1) for along, length in zip(zip(*reach), array.shape)]
        if math.prod(shape) * array.unit > tuning.MOST_TABLE_BYTES:
            continue
        copy = on_chip(f"{array.name}_copy", array.type, shape)
        before += copy, *_copying(array, copy.array)
        moved.update({access: replace(access, array=copy.array) for access in accesses})
        text = f"`{array.name}` is copied to the chip once, before its loop"
        if not all(isinstance(access, ir.Load) for access in accesses):
            after += _copying(copy.array, array)
            text += ", and back after it"
        report.note(accesses[0].span, "hardware", text)
    return (*before, *walk.rewrite(body, lambda stmt: moved.get(stmt, stmt)), *after)


def _copying(source: ir.Array, destination: ir.Array) -> ir.Body:
    """Copies the elements that both have."""
    lengths = list(map(ops.minimum, source.shape, destination.shape))
    index = tuple(counter("entry", length) for length in lengths)
    value = Var("copied", source.type)
    body: ir.Body = (ir.Load(value, source, index), ir.Store(destination, index, value))
    for at, length in reversed(list(zip(index, lengths))):
        body = (ir.For(at, ops.ZERO, length, body),)
    return body


def step_of(access: ir.Access, loop: ir.For) -> int | None:
    """How many units the access moves from one iteration to the next, if that is constant."""
    position = access.array.position(access.index)
    step = poly.terms(position).get((loop.index,), 0)
    rest = poly.sub(position, poly.mul(loop.index, step))
    return step if walk.defined_in([loop]).isdisjoint(rest.free) else None


def partition(body: ir.Body, report: Report) -> ir.Body:
    """Give each on-chip array the registers or the banks that its unrolled loops need."""
    sites: defaultdict[Expr, list[tuple[ir.Access, Sequence[ir.Stmt]]]] = defaultdict(list)
    for stmt, loops in within_loops(body):
        if isinstance(stmt, ir.Access):
            sites[stmt.array.buffer].append((stmt, loops))

    def change(stmt: ir.Stmt) -> ir.Stmt:
        if not isinstance(stmt, Memory) or stmt.registers:
            return stmt
        array, used = stmt.array, sites[stmt.array.buffer]
        length = array.size.low
        wired = sum(math.prod(map(copies, loops)) for access, loops in used if loops and _is_wired(access, loops))
        if length <= tuning.MOST_MULTIPLEXED or (wired > tuning.PORTS_PER_BANK and length <= tuning.MOST_REGISTERS):
            return replace(stmt, registers=True)
        banks = min(max((_banks(*site) for site in used), default=1), 1 << length.bit_length() - 1)
        if banks == 1:
            return stmt
        report.note(stmt.span, "hardware", f"`{array.name}` has {banks} banks, to feed an unrolled loop")
        padded = replace(array, shape=(Const(length + -length % banks),), strides=(ops.ONE,))
        return replace(stmt, array=padded, banks=banks)

    return walk.rewrite(body, change)


def _is_wired(access: ir.Access, loops: Sequence[ir.Stmt]) -> bool:
    """Whether each copy of the access touches one fixed element."""
    fixed = {loop.index for loop in loops if isinstance(loop, ir.For) and is_unrolled(loop)}
    return access.array.position(access.index).free <= fixed


def _banks(access: ir.Access, loops: Sequence[ir.Stmt]) -> int:
    """An odd step sends neighbouring copies to different banks, whose number is a power of two."""
    odd = (loop for loop in loops if isinstance(loop, ir.For) and copies(loop) > 1 and (step_of(access, loop) or 0) % 2)
    return 1 << (max(map(copies, odd), default=1) - 1).bit_length()

"""Memory allocation: which arrays and tables lie on the chip."""

import math
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping
from dataclasses import replace

from offload.analysis.integers import flow
from offload.analysis.integers.bounds import exists
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects, variables_of
from offload.errors import Span
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import counter, hoisted
from offload.ir.expr import Const, Expr, Var
from offload.ir.report import Report
from offload.passes.simplify.lengths import equal_lengths
from offload.targets.fpga import tuning
from offload.targets.fpga.hints import Hint, Hints, partitioned
from offload.targets.fpga.nodes import Memory, is_rolled, memories_of, on_chip, within_loops
from offload.targets.fpga.ping_pong import can_share_memory
from offload.targets.fpga.shapes import asserted_constants, greatest
from offload.targets.gpu.nodes import Scratch
from offload.targets.gpu.survey import accesses, passed_around
from offload.transforms.split_reduction import rounds


class Arrays(Aliasing):
    """Also knows the arrays that are there to be read before their own statements are reached."""

    def __init__(self, program: ir.Program, hints: Hints | None = None) -> None:
        super().__init__(program)
        self.hints = hints or Hints()
        made = (stmt for stmt in walk.statements(program.body) if isinstance(stmt, ir.Alloc | ir.Host))
        values = (value for stmt in made for value in (stmt.results if isinstance(stmt, ir.Host) else [stmt.array]))
        arrays = tuple(array for array in (*program.arrays, *values) if isinstance(array, ir.Array))
        for renamed in (equal_lengths(program), asserted_constants(program)):
            arrays += walk.map_parts(arrays, walk.Substitution(renamed))
        self._layouts, self.contents = {array.geometry for array in arrays}, dict(program.contents)

    def is_whole(self, array: ir.Array) -> bool:
        """Whether every element exists. Those of a reshaped view do only once its check has passed."""
        roots = self.roots(array.buffer)
        return bool(roots) and all(replace(array, buffer=root).geometry in self._layouts for root in roots)

    def on_chip_length(self, alloc: ir.Alloc, facts: Facts) -> int | None:
        """How many units of on-chip memory always hold the array, if that much is to be had."""
        length = math.prod(max(greatest(extent, facts), 0) for extent in alloc.array.shape)
        most = tuning.MOST_HINTED_BYTES if self.hints.of("on_chip", alloc) else tuning.MOST_ON_CHIP_BYTES
        return length if length * alloc.array.unit <= most else None


def place_arrays(body: ir.Body, facts: Facts, aliasing: Arrays, report: Report) -> tuple[ir.Body, ir.Body]:
    """Allocations for the host to make first, and the kernel with its own arrays placed."""
    if not effects(body).allocates:
        return (), body
    passed, ahead = passed_around(body), list[ir.Alloc]()
    placed: dict[ir.Stmt, ir.Body] = {}
    known = {stmt: before for stmt, before in flow.everywhere(facts, body) if isinstance(stmt, ir.Alloc)}
    lengths = {stmt: aliasing.on_chip_length(stmt, known[stmt]) for stmt in known}
    small = {stmt for stmt, length in lengths.items() if length is not None}
    for stmt, length in lengths.items():
        array = stmt.array
        if length is not None and (array.buffer not in passed or can_share_memory(body, array.buffer, small)):
            flat = replace(array, shape=(Const(length),), strides=(ops.ONE,))
            placed[stmt] = (Memory(flat, "private", holders=getattr(stmt, "holders", ()), span=stmt.span),)
            # A layout for the largest size has constant strides, which need no multipliers and keep banks apart.
            own = [access for access in accesses(body) if access.array.buffer is array.buffer]
            if array.buffer not in passed and all(access.array == array for access in own):
                most = [max(greatest(extent, known[stmt]), 0) for extent in array.shape]
                strides = tuple(Const(math.prod(most[axis + 1 :])) for axis in range(len(most)))
                padded = replace(array, shape=tuple(map(Const, most)), strides=strides)
                placed.update({access: (replace(access, array=padded),) for access in own if array.size.free})
            continue
        if length is None:
            why, advice = "no small constant bounds its size", "give it a constant size, or `assert` a bound on it"
        else:
            why, advice = "it swaps with an array that is there", "copy that one to a local array first"
        report.note(stmt.span, "hardware", f"`{array.name}` is in global memory: {why}", advice)
        if isinstance(stmt, Scratch) and not stmt.holders:
            # There is one work-item, so every iteration can have the same memory.
            whole = replace(array, shape=(ops.floordiv(stmt.limit, array.unit),), strides=(ops.ONE,))
            ahead.append(ir.Alloc(whole, span=stmt.span))
            placed[stmt] = ()
    shared = {stmt.array.buffer for stmt in ahead}

    def change(stmt: ir.Stmt) -> ir.Body:
        if isinstance(stmt, ir.For) and not rounds(stmt) and not shared.isdisjoint(walk.free_vars([stmt])):
            return (replace(stmt, order=ir.Order.SEQUENTIAL, reductions=(), shared=()),)
        return placed.get(stmt, (stmt,))

    body = walk.rewrite(body, change)
    for stmt in (stmt for stmt in known if stmt.array.buffer in memories_of(body)):
        body = partitioned(body, stmt.array.buffer, aliasing.hints.of("on_chip", stmt))
    return tuple(ahead), body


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


def _tables(
    body: ir.Body, known: Mapping[ir.Stmt, Facts], aliasing: Arrays
) -> Iterator[tuple[ir.Array, list[list[ir.Access]]]]:
    """Arrays from outside that loops read over and over, each with the sets of accesses that a copy could serve."""
    inside, constant = walk.defined_in(body), set(read_only_loads(body, aliasing))
    everything: defaultdict[ir.Array, list[ir.Access]] = defaultdict(list)
    reused: defaultdict[ir.Array, list[ir.Access]] = defaultdict(list)
    reads: Counter[ir.Array] = Counter()
    for stmt, loops in within_loops(body):
        if isinstance(stmt, ir.Access) and stmt.array.buffer not in inside:
            everything[stmt.array].append(stmt)
            if isinstance(stmt, ir.Store):
                continue
            moving = [x for x in loops if isinstance(x, ir.For) and x.index in walk.variables(stmt.index)]
            reads[stmt.array] += math.prod(max(greatest(loop.trips, known[loop]), 0) for loop in moving)
            size = math.prod(greatest(length, known[stmt]) for length in stmt.array.shape)
            is_asked = aliasing.hints.of("on_chip", stmt.array)
            if (
                is_asked
                or reads[stmt.array] >= 2 * size
                or any(is_rolled(loop) and loop not in moving for loop in loops)
            ):
                reused[stmt.array].append(stmt)
    for array, served in reused.items():
        if (
            array.packed
            or not aliasing.is_whole(array)
            or not all(inside.isdisjoint(part.free) for part in array.exprs)
        ):
            continue
        others = (other for other in everything if other != array)
        if served[0] in constant:
            yield array, [everything[array], served]
        elif not array.overlaps_itself and not any(aliasing.may_share(array.buffer, o.buffer, inside) for o in others):
            yield array, [everything[array]]


def steady_loads(
    loop: ir.For, facts: Facts, own: Container[Expr], aliasing: Arrays
) -> tuple[list[ir.Stmt], list[ir.Stmt]]:
    """The loads from global memory that can be made once before the loop, and the rest of its body."""
    loads = (load for load in read_only_loads((loop,), aliasing) if load.array.buffer not in own)
    steady = {s for s in loads if s in loop.body and walk.free_vars([s]).isdisjoint(variables_of(loop))}
    return hoisted(
        loop.body, lambda s: isinstance(s, ir.Load) and s in steady and facts.proves(exists((s.array, s.index)))
    )


def with_roms(body: ir.Body, aliasing: Arrays, report: Report) -> ir.Body:
    """Build in the tables whose contents are constant. A ROM is a buffer of its own, with the table's layout."""
    roms: dict[Expr, Memory] = {}

    def change(stmt: ir.Stmt) -> ir.Stmt:
        if not isinstance(stmt, ir.Load) or not (values := aliasing.contents.get(stmt.array.buffer)):
            return stmt
        array = stmt.array
        if array.buffer not in roms:
            if hint := aliasing.hints.of("on_chip", array):
                hint.is_followed = hint.banks is None
            roms[array.buffer] = replace(
                on_chip(array.name, array.type, [len(values)]), contents=values, span=stmt.span
            )
            report.note(stmt.span, "hardware", f"`{array.name}` is constant, so it is a ROM")
        return replace(stmt, array=replace(array, buffer=roms[array.buffer].array.buffer))

    body = walk.rewrite(body, change)
    return *roms.values(), *body


def cache_tables(
    body: ir.Body, facts: Facts, aliasing: Arrays, report: Report, blank: Mapping[Expr, ir.Alloc]
) -> ir.Body:
    """Work on an on-chip copy of each small table, and write back those that change. `blank` ones hold nothing yet."""
    known = dict(flow.everywhere(facts, body))
    tables = [pair for pair in _tables(body, known, aliasing) if pair[0].buffer not in aliasing.contents]
    before: list[ir.Stmt] = []
    after: list[ir.Stmt] = []
    moved: dict[ir.Stmt, ir.Stmt] = {}
    hinted: dict[Expr, Hint | None] = {}
    for array, choices in tables:
        hint = aliasing.hints.of("on_chip", blank.get(array.buffer, array))
        for served in choices:
            reach = [[greatest(at, known[access]) + 1 for at in access.index] for access in served]
            shape = [max(min(max(along), greatest(n, facts)), 1) for along, n in zip(zip(*reach), array.shape)]
            if math.prod(shape) * array.unit <= (tuning.MOST_HINTED_BYTES if hint else tuning.MOST_TABLE_BYTES):
                break
        else:
            continue
        copy = replace(on_chip(f"{array.name}_copy", array.type, shape), span=served[0].span)
        hinted[copy.array.buffer] = hint
        before += copy, *(() if array.buffer in blank else copying(array, copy.array, copy.span))
        moved.update({access: replace(access, array=copy.array) for access in served})
        text = f"`{array.name}` is {'made on' if array.buffer in blank else 'copied to'} the chip once, before its loop"
        if not all(isinstance(access, ir.Load) for access in served):
            after += copying(copy.array, array, copy.span)
            text += ", and goes to global memory after it"
        report.note(served[0].span, "hardware", text)
    body = (*before, *walk.rewrite(body, lambda stmt: moved.get(stmt, stmt)), *after)
    for buffer, hint in hinted.items():
        body = partitioned(body, buffer, hint)
    return with_roms(body, aliasing, report)


def copying(source: ir.Array, destination: ir.Array, span: Span) -> ir.Body:
    """Copies the elements that both have."""
    lengths = list(map(ops.minimum, source.shape, destination.shape))
    index = tuple(counter("entry", length) for length in lengths)
    value = Var("copied", source.type)
    body: ir.Body = (ir.Load(value, source, index, span=span), ir.Store(destination, index, value, span=span))
    for at, length in reversed(list(zip(index, lengths))):
        body = (ir.For(at, ops.ZERO, length, body),)
    return body

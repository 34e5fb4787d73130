"""Array partitioning and replication: gives each on-chip memory the ports that its pipelines need in one cycle."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.expr import Const, Expr
from offload.ir.report import Report
from offload.records import record
from offload.targets.fpga import tuning
from offload.targets.fpga.nodes import Memory, copies, is_innermost, is_unrolled, within_loops


def positions(access: ir.Access, loops: Sequence[ir.Stmt]) -> list[Expr]:
    """Where each copy of the access goes. The index of a partly unrolled loop then counts its whole iterations."""
    found = [access.array.position(access.index)]
    for loop in reversed(loops):
        if isinstance(loop, ir.For) and (count := copies(loop)) > 1:
            first = loop.start if is_unrolled(loop) else poly.add(loop.start, poly.mul(loop.index, count))
            lanes = [walk.Substitution({loop.index: poly.add(first, k)}) for k in range(count)]
            found = list(dict.fromkeys(lane(at) for at in found for lane in lanes))
    return found


def apart(position: Expr) -> tuple[Expr, int]:
    """Its varying part and its constant."""
    constant = poly.terms(position).get((), 0)
    return poly.sub(position, constant), constant


@record
class Demand:
    """The places in one buffer that an iteration of a pipeline reads and writes."""

    reads: list[Expr]
    writes: list[Expr]

    def cycles(self, memory: Memory) -> int:
        reads, writes = _in_one_bank(self.reads, memory.banks), _in_one_bank(self.writes, memory.banks)
        if memory.replicas > 1:
            return max(math.ceil(reads / memory.replicas), writes)
        return 0 if memory.registers else math.ceil((reads + writes) / tuning.PORTS_PER_BANK)


def _in_one_bank(places: Iterable[Expr], banks: int) -> int:
    """The most that may meet. One whose bank is known only at run time needs a port on each."""
    known = Counter(
        None if any(c % banks for c in poly.terms(varying).values()) else constant % banks
        for varying, constant in map(apart, places)
    )
    return known.pop(None, 0) + max(known.values(), default=0)


def demands(loop: ir.Stmt) -> dict[Expr, Demand]:
    """By buffer."""
    found: defaultdict[Expr, Demand] = defaultdict(lambda: Demand([], []))
    for stmt, loops in within_loops((loop,)):
        if isinstance(stmt, ir.Access):
            places, demand = positions(stmt, loops), found[stmt.array.buffer]
            demand.reads.extend([at for at in places if at not in demand.reads] * (not isinstance(stmt, ir.Store)))
            demand.writes.extend(places * (not isinstance(stmt, ir.Load)))
    return found


def _layouts(memory: Memory, wanted: Sequence[Demand], is_ram: bool) -> Iterator[Memory]:
    """From the cheapest to the dearest."""
    length = memory.array.size.low
    places = [at for demand in wanted for at in (*demand.reads, *demand.writes)]
    registers = [replace(memory, registers=True)] * (length <= tuning.MOST_REGISTERS and not is_ram)
    # The inputs of the multiplexers that registers would need.
    choices = sum(min(math.prod(var.high - var.low + 1 for var in at.free), length) for at in places)
    yield from registers if length <= tuning.MOST_MULTIPLEXED else ()
    yield memory
    yield from registers if choices == len(places) else ()
    banked = [memory]
    while (banks := 2 * banked[-1].banks) <= min(length, tuning.MOST_BANKS):
        padded = replace(memory.array, shape=(Const(length + -length % banks),), strides=(ops.ONE,))
        banked.append(replace(memory, array=padded, banks=banks))
    yield from banked
    yield from registers if choices <= 2 * length else ()
    most = max(tuning.MOST_REPLICATED_BYTES // max(length * memory.array.unit, 1), 1)
    readers = {each: max((_in_one_bank(demand.reads, each.banks) for demand in wanted), default=1) for each in banked}
    yield from (replace(each, replicas=min(readers[each], most)) for each in sorted(banked, key=readers.__getitem__))
    yield from registers


def partition(body: ir.Body, report: Report) -> ir.Body:
    pipelines = {loop: demands(loop) for loop in walk.statements(body) if is_innermost(loop)}
    # A distance can be declared only for a RAM.
    granted = {buffer for loop in pipelines if isinstance(loop, ir.For) for buffer, _ in loop.schedule.granted}

    def change(stmt: ir.Stmt) -> ir.Stmt:
        if not isinstance(stmt, Memory) or stmt.registers or stmt.banks > 1:
            return stmt
        wanted = {loop: found[stmt.array.buffer] for loop, found in pipelines.items() if stmt.array.buffer in found}
        allowed = {loop: (isinstance(loop, ir.For) and loop.hints.pipeline) or 1 for loop in wanted}

        def excess(memory: Memory) -> int:
            return sum(max(demand.cycles(memory) - allowed[loop], 0) for loop, demand in wanted.items())

        best = min(_layouts(stmt, list(wanted.values()), stmt.array.buffer in granted), key=excess)
        parts = [f"{n} {kind}" for n, kind in ((best.banks, "banks"), (best.replicas, "read ports")) if n > 1]
        if parts:
            report.note(stmt.span, "hardware", f"`{stmt.array.name}` has {' with '.join(parts)}, to feed a pipeline")
        return best

    return walk.rewrite(body, change)

"""A rough model of a pipelined loop: its initiation interval, what limits that, and the memory that it uses.

The latencies, in cycles, are typical of current devices, and operations of less than a cycle are chained. They are not
any vendor's. Only the report depends on them, and how many sums go round at once.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping

from offload.analysis.cost.recurrences import Recurrences
from offload.analysis.memory.effects import effects
from offload.errors import NOWHERE
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.expr import Const, Expr, Op, Var
from offload.ir.operations import LOGIC, OPERATIONS, Cost
from offload.ir.report import Report
from offload.targets.fpga.banking import demands
from offload.targets.fpga.nodes import Memory, Receive, Send, copies
from offload.targets.fpga.ports import obstacles, runs_of

FLOAT_ADD = int(OPERATIONS["add"].float_cost.fpga_latency)
CLOCK_MHZ = 250
_RAM, GLOBAL_LATENCY = 1, 100
# One look-up table takes in about three operations on single bits.
_BITWISE = LOGIC.fpga_latency / 3


class _Pipeline(Recurrences):
    def __init__(
        self, loop: ir.For | ir.Loop, dependent: Iterable[Expr], on_chip: Mapping[Expr, Memory], *starts: Var
    ) -> None:
        self._on_chip = on_chip
        super().__init__(loop, (*loop.carried, *starts), dependent)

    @property
    def longest(self) -> float:
        return max((time for paths in self._vars.values() for time in paths.values()), default=0)

    def delay(self, expr: Expr) -> float:
        match expr:
            case Op("shl" | "shr" | "and", (_, Const())) | Op("select", (_, Const(), Const())):
                return 0  # Only wires.
            case Op("eq" | "ne", (a, Const())) if a.high - a.low == 1:
                return 0
            case Op("and" | "or" | "xor" | "not"):
                return _BITWISE
        return super().delay(expr)

    def latency(self, cost: Cost) -> float:
        return cost.fpga_latency

    def access_time(self, array: ir.Array) -> float:
        memory = self._on_chip.get(array.buffer)
        return GLOBAL_LATENCY if memory is None else 0 if memory.registers else _RAM

    def passes(self, loop: ir.For | ir.Loop) -> int:
        return copies(loop) if loop.carried else 1


def _name(source: Expr) -> str:
    return f"`{source.name}`" if isinstance(source, Var) else "an array"


def recurrence(loop: ir.For, on_chip: Mapping[Expr, Memory]) -> int:
    """The cycles that its carried variables take to come round."""
    recurrences = _Pipeline(loop, (), on_chip)
    return math.ceil(max(map(recurrences.cycle, recurrences.to), default=0))


def _limits(loop: ir.For | ir.Loop, on_chip: Mapping[Expr, Memory]) -> Iterable[tuple[float, str, str]]:
    """Lower bounds on the initiation interval, each with its cause and what might lift it."""
    distances = dict((*loop.schedule.distances, *loop.schedule.granted)) if isinstance(loop, ir.For) else {}
    written = (array.buffer for array in effects(loop.body).writes)
    dependent = {buffer: gap for buffer in written if (gap := distances.get(buffer, isinstance(loop, ir.Loop)))}
    recurrences = _Pipeline(loop, dependent, on_chip)
    for source in recurrences.to:
        cycles = recurrences.cycle(source) * copies(loop) / dependent.get(source, 1)
        if source in dependent:
            advice = "" if source in on_chip else "work in a local array of constant size"
            yield cycles, f"the dependence through {_name(source)} in memory", advice
        else:
            is_sum = source.type.is_float and recurrences.cycle(source) == FLOAT_ADD
            advice = "sum over a `parallel_loop`, which may be reordered" if is_sum else ""
            yield cycles, f"the dependence through {_name(source)}", advice
    for buffer, demand in demands(loop).items():
        if buffer in on_chip:
            yield demand.cycles(on_chip[buffer]), f"the ports of {_name(buffer)} on the chip", ""
    ports: Counter[tuple[Expr, bool]] = Counter()
    for run in runs_of(loop, on_chip):
        ports[run.port] += run.cycles
    for (buffer, _), count in ports.items():
        yield count, f"the global-memory port of {_name(buffer)}", ""


def interval(loop: ir.For | ir.Loop, on_chip: Mapping[Expr, Memory]) -> int:
    asked = loop.hints.pipeline if isinstance(loop, ir.For) else None
    return max([asked or 1, *(math.ceil(round(limit[0], 6)) for limit in _limits(loop, on_chip))])


def depth(loop: ir.For | ir.Loop, on_chip: Mapping[Expr, Memory]) -> int:
    """The cycles from an iteration's start to its end."""
    starts = [loop.index] if isinstance(loop, ir.For) else []
    return math.ceil(_Pipeline(loop, (), on_chip, *starts).longest) + _RAM


def report_on(loop: ir.For | ir.Loop, on_chip: Mapping[Expr, Memory], report: Report) -> None:
    for run, obstacle in obstacles(loop, on_chip).items():
        access, reads = run.accesses[0], run.port[1]
        text = f"the {'load from' if reads else 'store to'} `{access.array.name}` "
        if access.span is not NOWHERE:
            report.note(access.span, "hardware", text + (f"does not burst: {obstacle}" if obstacle else "bursts"))
    if loop.span is NOWHERE:
        return
    bound, cause, advice = max(_limits(loop, on_chip), default=(1, "", ""), key=lambda limit: limit[0])
    least = max(math.ceil(round(bound, 6)), 1)
    text = f"estimated initiation interval (II) {least}" + (f", limited by {cause}" if least > 1 else "")
    if isinstance(loop, ir.For) and loop.hints.pipeline and loop.hints.pipeline < least:
        text += f"; `pipeline={loop.hints.pipeline}` may not be met, which fails an Intel build"
    if copies(loop) > 1:
        text += f"; an iteration is {copies(loop)} copies of the body"
    gist = f"as a pipeline with an estimated II of {least}"
    report.note(loop.span, "hardware", f"{text}; {_memory_use(loop, on_chip)}", advice if least > 1 else "", gist=gist)


def _memory_use(loop: ir.For | ir.Loop, on_chip: Mapping[Expr, Memory]) -> str:
    read = written = 0
    used: dict[Expr, int] = {}
    for buffer in demands(loop):
        if memory := on_chip.get(buffer):
            used[buffer] = memory.array.size.low * memory.array.unit * memory.replicas
    for run in runs_of(loop, on_chip):
        access = run.accesses[0]
        read += run.length * access.array.type.size * (not isinstance(access, ir.Store))
        written += run.length * access.array.type.size * (not isinstance(access, ir.Load))
    ends = (stmt for stmt in walk.statements(loop.body) if isinstance(stmt, Send | Receive))
    chip = sum(used.values()) + sum(end.channel.depth * end.channel.type.size for end in ends if isinstance(end, Send))
    return f"on-chip bytes: {chip}; global-memory bytes each iteration: up to {read} read, {written} written"

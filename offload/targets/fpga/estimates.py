"""A rough model of a pipelined loop: its initiation interval, what limits that, and the memory that it uses.

The latencies, in cycles, are typical of current devices. They are not any vendor's, and nothing depends on them
but the report and the number of partial sums.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping

from offload.analysis.cost.recurrences import Recurrences
from offload.analysis.memory.effects import effects
from offload.errors import NOWHERE
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.expr import Expr, Var
from offload.ir.operations import OPERATIONS, Cost
from offload.ir.report import Report
from offload.targets.fpga import tuning
from offload.targets.fpga.memories import step_of, within_loops
from offload.targets.fpga.nodes import Memory, Receive, Send, copies

FLOAT_ADD = int(OPERATIONS["add"].float_cost.fpga_latency)
_RAM, _GLOBAL = 1, 100


class _Pipeline(Recurrences):
    def __init__(self, loop: ir.For | ir.Loop, dependent: Iterable[Expr], on_chip: Mapping[Expr, Memory]) -> None:
        self._on_chip = on_chip
        super().__init__(loop, loop.carried, dependent)

    def latency(self, cost: Cost) -> float:
        return cost.fpga_latency

    def access_time(self, array: ir.Array) -> float:
        memory = self._on_chip.get(array.buffer)
        return _GLOBAL if memory is None else 0 if memory.registers else _RAM

    def passes(self, loop: ir.For | ir.Loop) -> int:
        return copies(loop) if loop.carried else 1


def _name(source: Expr) -> str:
    return f"`{source.name}`" if isinstance(source, Var) else "an array"


def _accesses(loop: ir.For | ir.Loop) -> Iterable[tuple[ir.Access, int, int]]:
    """Each access, with the elements that it touches in one iteration, and the runs of neighbours that they form."""
    for stmt, loops in within_loops((loop,)):
        if isinstance(stmt, ir.Access):
            steps = [(step_of(stmt, each), copies(each)) for each in loops if isinstance(each, ir.For)]
            yield (
                stmt,
                math.prod(n for step, n in steps if step != 0),
                math.prod(n for s, n in steps if s not in (0, 1)),
            )


def _limits(
    loop: ir.For | ir.Loop, distances: Mapping[Expr, int | None], on_chip: Mapping[Expr, Memory]
) -> Iterable[tuple[float, str, str]]:
    """Lower bounds on the initiation interval, each with its cause and what might lift it."""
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
    ports: Counter[tuple[Expr, bool]] = Counter()
    for access, elements, runs in _accesses(loop):
        buffer = access.array.buffer
        if buffer not in on_chip:
            ports[buffer, isinstance(access, ir.Load)] += runs
        elif not on_chip[buffer].registers:
            ports[buffer, False] += elements * (1 + isinstance(access, ir.Update))
    for (buffer, _), count in ports.items():
        if buffer in on_chip:
            yield (
                count / (tuning.PORTS_PER_BANK * on_chip[buffer].banks),
                f"the ports of {_name(buffer)} on the chip",
                "",
            )
        else:
            yield count, f"the global-memory port of {_name(buffer)}", ""


def report_on(
    loop: ir.For | ir.Loop, distances: Mapping[Expr, int | None], on_chip: Mapping[Expr, Memory], report: Report
) -> None:
    """`distances` has the least between dependent iterations for each buffer that a `For` writes."""
    if loop.span is NOWHERE:
        return
    bound, cause, advice = max(_limits(loop, distances, on_chip), default=(1, "", ""), key=lambda limit: limit[0])
    interval = max(math.ceil(round(bound, 6)), 1)
    text = f"estimated initiation interval (II) {interval}" + (f", limited by {cause}" if interval > 1 else "")
    if isinstance(loop, ir.For) and loop.hints.pipeline and loop.hints.pipeline < interval:
        text += f"; `pipeline={loop.hints.pipeline}` may not be met, which fails an Intel build"
    if copies(loop) > 1:
        text += f"; an iteration is {copies(loop)} copies of the body"
    report.note(loop.span, "hardware", f"{text}; {_memory_use(loop, on_chip)}", advice if interval > 1 else "")


def _memory_use(loop: ir.For | ir.Loop, on_chip: Mapping[Expr, Memory]) -> str:
    read = written = 0
    used: dict[Expr, int] = {}
    for access, elements, _ in _accesses(loop):
        if memory := on_chip.get(access.array.buffer):
            used[access.array.buffer] = memory.array.size.low * memory.array.unit
        else:
            read += elements * access.array.type.size * (not isinstance(access, ir.Store))
            written += elements * access.array.type.size * (not isinstance(access, ir.Load))
    ends = (stmt for stmt in walk.statements(loop.body) if isinstance(stmt, Send | Receive))
    chip = sum(used.values()) + sum(end.channel.depth * end.channel.type.size for end in ends if isinstance(end, Send))
    return f"on-chip bytes: {chip}; global-memory bytes each iteration: up to {read} read, {written} written"

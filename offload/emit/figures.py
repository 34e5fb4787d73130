"""The figures at the head of an FPGA report: each kernel's time, traffic and area, and the vendor's if it has run."""

import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from xml.etree import ElementTree

from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.expr import Const, Expr, Op, Poly
from offload.ir.types import Type
from offload.records import record
from offload.targets.fpga import estimates, ports
from offload.targets.fpga.design import Design
from offload.targets.fpga.nodes import Dataflow, Memory, channels_of, copies, is_innermost, memories_of, within_loops
from offload.targets.fpga.sampling import Sample
from offload.targets.fpga.scaled import width
from offload.targets.gpu import survey
from offload.targets.gpu.nodes import Circuit


@record
class _Family:
    """Typical of a vendor's data-centre devices. `floats` has the DSP blocks of an adder and a multiplier."""

    ram: str
    ram_bits: int
    multiplier_bits: tuple[int, int]
    floats: Mapping[Type, tuple[int, int]]
    # Whether its compiler must see a burst beforehand. Intel's joins neighbouring accesses as they come.
    plans_bursts: bool


_FAMILIES = {
    "amd": _Family("BRAM_18K", 18 << 10, (27, 18), {Type.F32: (2, 3), Type.F64: (3, 8)}, True),
    "intel": _Family("M20K", 20 << 10, (27, 27), {Type.F32: (1, 1), Type.F64: (0, 4)}, False),
}
# The cycles for each access that is no part of a burst, with 16 in flight; the multipliers in a maths function.
_SCATTERED, _FUNCTION = 4, 4
_VENDORS_LINE = "    Vitis reports"


def _cycles(body: ir.Body, counts: Mapping[ir.Stmt, int], own: Mapping[Expr, Memory], family: _Family) -> Iterator[int]:
    for stmt in body:
        loop = stmt
        # Coalesced loops fill one pipeline once.
        for _ in range(stmt.schedule.coalesce - 1 if isinstance(stmt, ir.For) and stmt.schedule else 0):
            loop = walk.bodies(loop)[0][0]
        if isinstance(loop, ir.For | ir.Loop) and is_innermost(loop) and loop.body:
            causes, turns = ports.obstacles(loop, own), counts[loop.body[0]]
            slow = (run for run, cause in causes.items() if cause and (family.plans_bursts or not run.sequential))
            pace = max([estimates.interval(loop, own), *(_SCATTERED * run.length for run in slow)])
            yield turns * pace // copies(loop) + min(counts[stmt], turns) * estimates.depth(loop, own)
        elif isinstance(stmt, ir.Load) and stmt.array.buffer not in own:
            yield counts[stmt] * estimates.GLOBAL_LATENCY
        else:
            yield counts[stmt.body[0]] if isinstance(stmt, ir.For | ir.Loop) and stmt.body and copies(stmt) == 1 else 0
            for inner in walk.bodies(stmt):
                yield from _cycles(inner, counts, own, family)


def _dsps(expr: Expr, family: _Family) -> int:
    if isinstance(expr, Op) and expr.type.is_float:
        adder, multiplier = family.floats[expr.type]
        cost = {"add": adder, "sub": adder, "mul": multiplier, "fma": adder + multiplier}
        return cost.get(expr.op, _FUNCTION * multiplier * expr.operation.has_formula)
    is_product = isinstance(expr, Op) and expr.op == "mul" and not any(isinstance(arg, Const) for arg in expr.args)
    products = [m for m, _ in expr.terms if len(m) > 1] if isinstance(expr, Poly) else [expr.args] * is_product
    widths = (sorted((width(atom.low, atom.high) for atom in factors), reverse=True) for factors in products)
    return sum(math.prod(-(-n // most) for n, most in zip(bits, family.multiplier_bits)) for bits in widths)


def _area(circuit: Circuit, family: _Family) -> str:
    units: dict[Expr, int] = {}
    for stmt, loops in within_loops(circuit.body):
        for expr in walk.subexpressions(*walk.uses(stmt)[-1:] if isinstance(stmt, ir.Store) else walk.uses(stmt)):
            units[expr] = _dsps(expr, family) * math.prod(map(copies, loops)) * (not isinstance(stmt, ir.Load))
    rams = [
        (m.banks * m.replicas, m.array.size.low * m.array.unit // m.banks)
        for m in memories_of(circuit.body).values()
        if not m.registers
    ]
    rams += ((1, fifo.depth * fifo.type.size) for fifo in channels_of(circuit.body))
    # The smallest are made of logic.
    blocks = sum(count * -(-8 * size // family.ram_bits) for count, size in rams if size > 512)
    return f"{sum(units.values())} DSP, {blocks} {family.ram}"


def _traffic(body: ir.Body, counts: Mapping[ir.Stmt, int]) -> int:
    own = memories_of(body)
    outside = (access for access in survey.accesses(body) if access.array.buffer not in own)
    return sum(counts.get(a, 0) * a.array.type.size * (1 + isinstance(a, ir.Update)) for a in outside)


def summary(design: Design, sample: Sample | None, vendor: str) -> str:
    family, total, lines = _FAMILIES[vendor], 0, []
    for name, circuit in design.circuits.items():
        figures = _area(circuit, family)
        if sample:
            stages = [(stage,) for stage in circuit.body] if isinstance(circuit, Dataflow) else [circuit.body]
            cycles = max(sum(_cycles(each, sample.counts, memories_of(each), family)) for each in stages)
            total += cycles
            figures = f"{cycles:,} cycles, {_traffic(circuit.body, sample.counts):,} global bytes, {figures}"
        lines.append(f"{name}: an estimated {figures}\n")
    if not sample:
        return "".join(["There are no figures for the sample call, as it raises or needs Python.\n", *lines])
    time = f"{total:,} cycles ({total / estimates.CLOCK_MHZ:,.1f} microseconds)"
    moved = _traffic(design.built.body, sample.counts)
    return "".join([f"The sample call: an estimated {time} in kernels, and {moved:,} global bytes.\n", *lines])


def with_synthesis(report: str, folder: Path) -> str:
    """The report with the figures of `build.sh csynth` under each kernel's."""

    def beside(line: re.Match[str]) -> str:
        reports = folder / line[1] / "hls" / "syn" / "report"
        try:
            top = ElementTree.parse(reports / f"{line[1]}_csynth.xml")
            parts = [ElementTree.parse(path) for path in sorted(reports.glob("*_csynth.xml"))]
        except (OSError, ElementTree.ParseError):
            return line[0]
        tags = {"Worst-caseLatency": "cycles at worst", "DSP": "DSP", "BRAM_18K": "BRAM_18K", "URAM": "URAM"}
        figures = [f"{top.findtext(f'.//{tag}')} {unit}" for tag, unit in tags.items() if top.findtext(f".//{tag}")]
        clock = f"a clock of {top.findtext('.//EstimatedClockPeriod')} ns"
        loops = (loop for part in parts for loop in part.iterfind(".//SummaryOfLoopLatency//*[PipelineII]"))
        intervals = dict.fromkeys(
            f"{_VENDORS_LINE} II {loop.findtext('PipelineII')} for {loop.tag}\n" for loop in loops
        )
        return "".join([line[0], f"{_VENDORS_LINE} {', '.join([*figures, clock])}\n", *intervals])

    return re.sub(r"(?m)^(\w+): an estimated .*\n", beside, report)

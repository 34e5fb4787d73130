"""A program as an FPGA design: the kernels of one image, and the host program that launches them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations

from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.errors import NOWHERE
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import inlined, without_declarations
from offload.ir.expr import Expr, Var, ordered
from offload.ir.report import Report
from offload.ir.types import Type
from offload.targets.cfamily.dialect import Dialect
from offload.targets.cfamily.names import Names
from offload.targets.cfamily.nodes import Position
from offload.targets.cfamily.printer import Promises, Source
from offload.targets.fpga import faults
from offload.targets.fpga.enumeration import settle_checks
from offload.targets.fpga.fixed_point import scale_to_integers
from offload.targets.fpga.hints import Hints
from offload.targets.fpga.intel import Part, intel_image
from offload.targets.fpga.mapping import map_to_kernels
from offload.targets.fpga.nodes import FPGA, Channel, Dataflow, Launch, Port, Stage, Unit
from offload.targets.fpga.pipelines import build_pipelines
from offload.targets.fpga.shapes import propagate_shapes
from offload.targets.fpga.stores import merge_stores
from offload.targets.fpga.unrolling import write_out_loops
from offload.targets.gpu import prepare, requests
from offload.targets.gpu.code import Code
from offload.targets.gpu.driver import Queue, machine
from offload.targets.gpu.executable import DeviceCode, host_code, printed
from offload.targets.gpu.nodes import STATE, WIDE, Circuit, Flag, Kernel
from offload.targets.gpu.returns import return_after_loops
from offload.targets.gpu.schedule import schedule
from offload.targets.gpu.split import split
from offload.targets.gpu.state import WORD, State, record_length


def generate(program: ir.Program, report: Report, default_target: str, to_run: bool = False) -> "FpgaCode":
    """Code that is only to be read is made as for a board. Code `to_run` suits what runs the kernels here."""
    channels = True
    if to_run:
        from offload.targets.fpga.devices import runner

        chosen = runner()
        report.note(program.span, "hardware", f"the kernels run on the {chosen}")
        channels = chosen.kind != "opencl"
    design = Design(program, report, default_target, channels)
    return FpgaCode(program, design.parts, host_code(design.parts, report, default_target), design)


@dataclass(frozen=True)
class FpgaCode(DeviceCode):
    design: "Design"

    def sources(self, promises: Promises | None = None) -> dict[str, str]:
        """The Intel kernels in one file, after those of any tasks that are hinted to other devices."""
        others = (code for code in self.parts.codes if not isinstance(code, CircuitCode))
        return printed(others, promises) | {f"{self.design.name}.cl": self.design.image.text}


class Design:
    """`target` is where the code outside hinted tasks runs. Without `channels`, kernels run one at a time."""

    def __init__(self, program: ir.Program, report: Report, target: str = FPGA, channels: bool = True) -> None:
        self.program, self.names = program, Names(frozenset())
        # `aoc` reserves some file names, and a project has its own uses for others.
        self.name = Names(frozenset({"kernel", "Verilog", "host", "testbench", "vectors"})).fresh(program.name)
        hints = Hints()
        program = hints.taken_from(replace(program, body=walk.rewrite(program.body, without_declarations)))
        program = report.run((*prepare.PASSES, propagate_shapes), program)
        program = write_out_loops(program, report, target)
        report.record("write_out_loops", program)
        program = report.run((settle_checks, scale_to_integers, return_after_loops, merge_stores), program)
        program = map_to_kernels(program, report, target, channels, hints)
        hints.warn_of_the_rest(report)
        report.record("map_to_kernels", program)
        self.built = program = build_pipelines(program, report, channels)
        report.record("build_pipelines", program)
        program = schedule(program, report, target, machine)
        self.aliasing = Aliasing(program)
        self.parts = split(program, target, machine, partial(_code, self))
        self.parts.host = replace(self.parts.host, body=walk.rewrite(self.parts.host.body, _with_errors_raised))
        report.record("host_program", self.parts.host)

    @cached_property
    def launches(self) -> list[Launch]:
        return [code.launch for code in self.parts.codes if isinstance(code, CircuitCode)]

    @cached_property
    def circuits(self) -> dict[str, Circuit]:
        """Those of `built`, by the names of their launches."""
        names = (code.name for code in self.parts.codes if isinstance(code, CircuitCode) and code.circuit)
        return dict(zip(names, (stmt for stmt in walk.statements(self.built.body) if isinstance(stmt, Circuit))))

    @cached_property
    def image(self) -> Source:
        return intel_image(self.launches)

    @cached_property
    def shifted(self) -> set[Expr]:
        """The buffers whose position 0 may not be their lowest byte."""
        holders = Counter(array.buffer for array in self.program.arrays)
        backwards = (array for array in self.program.arrays if any(stride.low < 0 for stride in array.strides))
        return {buffer for buffer, count in holders.items() if count > 1} | {array.buffer for array in backwards}


def _without_shape(stmt: ir.Stmt) -> ir.Stmt:
    return replace(stmt, array=replace(stmt.array, shape=())) if isinstance(stmt, ir.Access) else stmt


def _code(design: Design, name: str, kernel: Kernel, body: ir.Body, state: State) -> Code:
    return (
        CircuitCode(design, kernel, body, state) if kernel.machine.target == FPGA else Code(name, kernel, body, state)
    )


def _with_errors_raised(stmt: ir.Stmt) -> ir.Body:
    """The host looks at the error record after each launch that can fail, so that no kernel need test it."""
    code = getattr(stmt.routine, "subject", None) if isinstance(stmt, ir.Host) else None
    return (stmt, requests.fetch(FPGA, [], [])) if isinstance(code, CircuitCode) and code.faults else (stmt,)


def _opened(body: ir.Body) -> ir.Body:
    def change(stmt: ir.Stmt) -> ir.Body:
        # An assignment has its loop's line, which has been cited already.
        stmt = replace(stmt, span=NOWHERE) if isinstance(stmt, ir.Assign) else stmt
        return inlined(stmt) if isinstance(stmt, ir.Task) else (stmt,)

    return walk.rewrite(body, change)


class CircuitCode(Code):
    """One launch: a kernel, or the stages of a `Dataflow`."""

    def __init__(self, design: Design, kernel: Kernel, body: ir.Body, state: State) -> None:
        # There is one work-item, in one group.
        alone = {s.var: ops.ONE if s.coordinate == "blocks" else ops.ZERO for s in body if isinstance(s, Position)}
        body = walk.substitute_body((s for s in body if not isinstance(s, Position)), {**alone, WIDE: ops.TRUE})
        self.circuit = next((stmt for stmt in body if isinstance(stmt, Circuit)), None)
        wanted = self.circuit.name if self.circuit else f"{design.program.name}_scalars"
        super().__init__(design.names.fresh(f"{wanted}_kernel"), kernel, body, state)
        self._design = design
        checks = (stmt for stmt in walk.statements(body) if isinstance(stmt, ir.Check | Flag))
        self.faults = {state.code(check): check.fault for check in checks}

    @cached_property
    def takes_state(self) -> bool:
        return bool(self.faults) or STATE in walk.free_vars(self.body)

    @cached_property
    def launch(self) -> Launch:
        stages, length = list(self._stages()), record_length(self.body)
        units, earlier = [], None
        for position, (name, body) in enumerate(stages):
            # A stage that hears from the one before ends after it, so it can overwrite what that one read.
            reports = bool(earlier) or any(isinstance(stmt, ir.Check | Flag) for stmt in walk.statements(body))
            is_last = position == len(stages) - 1
            later = Channel(f"{name}_fault", Type.I64, length) if not is_last and (reports or self._rewrites) else None
            if reports or later:
                body = faults.with_faults_reported(body, self._state, length, earlier, later)
            body = faults.with_whole_words(body)
            units.append(self._unit(name, body))
            earlier = later
        return Launch(self.name, tuple(units))

    @property
    def _rewrites(self) -> bool:
        done = effects(self.body)
        return all(any(array.buffer is STATE for array in arrays) for arrays in (done.reads, done.writes))

    def _stages(self) -> Iterator[tuple[str, ir.Body]]:
        flowing = self.circuit
        if not isinstance(flowing, Dataflow):
            yield self.name, _opened(self.body)
            return
        position = self.body.index(flowing)
        stages = [stmt for stmt in flowing.body if isinstance(stmt, Stage)]
        ending = (replace(flowing, body=flowing.body[len(stages) - 1 :]), *self.body[position + 1 :])
        for stage in stages:
            body = _opened(ending if stage is stages[-1] else stage.body)
            needed = walk.free_vars(body)
            loads = (stmt for stmt in self.body[:position] if not needed.isdisjoint(walk.defines(stmt)))
            yield self._design.names.fresh(f"{stage.name}_stage"), (*loads, *body)

    def _unit(self, name: str, body: ir.Body) -> Unit:
        aliasing = self._design.aliasing
        inputs = ordered(walk.free_vars(walk.rewrite(body, _without_shape)))
        inputs.sort(key=lambda var: (var is STATE, var.type is not Type.BUFFER))
        buffers = [var for var in inputs if var.type is Type.BUFFER and var is not STATE]
        overlapping = {var for pair in combinations(buffers, 2) if aliasing.may_alias(*pair) for var in pair}
        ports = (
            Port(var, self.signature.index(var), var not in overlapping, var in buffers and self._is_shifted(var))
            for var in inputs
        )
        return Unit(name, tuple(ports), body)

    def _is_shifted(self, buffer: Var) -> bool:
        return not self._design.shifted.isdisjoint(self._design.aliasing.roots(buffer))

    def source(self, promises: Promises, dialect: Dialect | None = None) -> Source:
        """The design's one image, which promises only what holds on every call."""
        return Part(self.name, self._design.image.text, self._design.image.name, self.launch)

    def source_for(self, queue: Queue, promises: Promises) -> Source:
        words = max(sum(1 + port.shifted for port in unit.ports) for unit in self.launch.units)
        self.check_limit("parameters", WORD * words, queue.limits().parameter_bytes)
        return self.source(promises)

"""From one call to a specialisation that serves every call like it."""

import warnings
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

from offload import targets
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.lock import COMPILING
from offload.ir.report import Report
from offload.language.marks import Marked, Options
from offload.passes.pipeline import optimise
from offload.passes.tasks.overlap import issue_devices_first
from offload.passes.tasks.task_dependences import roots
from offload.rewrite.lower import Lowered, lower
from offload.rewrite.objects.exports import CALL_OBJECTS
from offload.runtime.calls.cores import keep_to_share
from offload.runtime.calls.selection import require
from offload.runtime.calls.signatures import flattener
from offload.runtime.ordering.footprints import Footprint, keyed, objects_in
from offload.runtime.profiling import profiles
from offload.runtime.profiling.recording import Instrumented
from offload.targets.base import Executable
from offload.targets.gpu import build_mixed
from offload.targets.stacks import with_room_to_compile


class Specialisation:
    """It is lowered at once, which tells what it reads and writes, and built by whichever thread first runs it."""

    def __init__(self, marked: Marked, arguments: Sequence[Any], target: str | None, settled: dict[str, Any]) -> None:
        if target:
            require(target)
        self._report = Report()
        self._lowered = lowered = lower(marked, arguments, target, self._report, settled)
        self.program, self.target = lowered.program, lowered.target
        self.bind, self._finishes = lowered.bind, lowered.finishes
        self._execute: Executable = self._build_and_execute
        self._optimised: ir.Program | None = None
        self._instrumented: Instrumented | None = None

    def run(
        self, scalars: Sequence[Any], arrays: Sequence[Any], objects: Sequence[Any], execute: Executable | None = None
    ) -> Any:
        token = CALL_OBJECTS.set(objects) if objects else None
        try:
            site, values = (execute or self._execute)(scalars, arrays)
            return self._finishes[site](iter(values))
        finally:
            if token:
                CALL_OBJECTS.reset(token)

    def run_watched(self, scalars: Sequence[Any], arrays: Sequence[Any], objects: Sequence[Any]) -> Any:
        """As `run`, but for the profiles that are open here, if any."""
        if not profiles.is_on():
            return self.run(scalars, arrays, objects)
        if self._instrumented is None:
            self._instrument()
        return self.run(scalars, arrays, objects, self._instrumented)

    @with_room_to_compile
    def _instrument(self) -> None:
        with COMPILING:
            if self._instrumented is None:
                with profiles.timing(self.program.name, "compile", self.target, self.program.span):
                    build = partial(_build, lowered=self._lowered, report=Report())
                    self._instrumented = Instrumented(self._optimise(), self.target, build)

    def _build_and_execute(self, scalars: Sequence[Any], arrays: Sequence[Any]) -> tuple[int, Sequence[Any]]:
        self._build_once()
        return self._execute(scalars, arrays)

    @with_room_to_compile
    def _build_once(self) -> None:
        with COMPILING:
            if self._execute == self._build_and_execute:
                program, report = self._optimise(), Report()
                execute = _build(program, self._lowered, report)
                warn(report)
                self._execute = execute

    def _optimise(self) -> ir.Program:
        if self._optimised is None:
            program = optimise(self.program, self._report)
            warn(self._report)
            self._optimised = program
        return self._optimised

    @cached_property
    def targets(self) -> list[str]:
        return targets_of(self.program, self.target)

    @cached_property
    def calls_the_user(self) -> bool:
        hosts = (stmt for stmt in walk.statements(self.program.body) if isinstance(stmt, ir.Host))
        return any(stmt.routine.kind == "host" for stmt in hosts)

    @cached_property
    def _touched(self) -> list[list[int]]:
        """The positions of the arrays that are read, and of those that are written."""
        program = self.program
        aliasing = Aliasing(program)
        done = effects(stmt for part in (program, *program.functions) for stmt in part.body)  # type: ignore[attr-defined]
        touched = roots(done.reads, aliasing), roots(done.writes, aliasing)
        return [[k for k, array in enumerate(program.arrays) if array.buffer in buffers] for buffers in touched]

    def footprint(self, scalars: Sequence[Any], arrays: Sequence[Any], objects: Sequence[Any]) -> Footprint:
        reads, writes = (keyed(arrays[k] for k in positions) for positions in self._touched)
        return Footprint(reads, writes, objects_in(*objects))


def warn(report: Report) -> None:
    for remark in report.remarks:
        if remark.warning:
            text = f"{remark.text}; {remark.advice}" if remark.advice else remark.text
            warnings.warn_explicit(text, remark.warning, remark.span.file, remark.span.line)


def targets_of(program: ir.Program, default: str) -> list[str]:
    hinted = (stmt.target for stmt in walk.statements(program.body) if isinstance(stmt, ir.Task) and stmt.target)
    return sorted({default, *hinted})


def _build(program: ir.Program, lowered: Lowered, report: Report) -> Executable:
    return build(program, lowered.target, report, lowered.on_devices)


def build(program: ir.Program, target: str, report: Report, on_devices: bool = False) -> Executable:
    """For a program that has been through the common passes. `on_devices` says that some of its arrays live there."""
    used = targets_of(program, target)
    for name in used:
        require(name)
    keep_to_share()
    if len(used) > 1:
        program = issue_devices_first(program, report, target)
        report.record("issue_devices_first", program)
    elif not on_devices or target != "cpu":
        return targets.load(target).build(program, report)
    if "fpga" in used:
        from offload.targets import fpga  # it loads numba, which `import offload` must not

        return fpga.build(program, report, target)
    return build_mixed(program, report, target)


def lower_call(function: Callable[..., Any], *args: Any, target: str = "cpu", **keywords: Any) -> ir.Program:
    """The IR of one call, before any pass."""
    marked = function if isinstance(function, Marked) else Marked(function, "section", Options())
    return lower(marked, flattener(marked.function)(*args, **keywords), target, Report()).program

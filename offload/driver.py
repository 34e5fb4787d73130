"""The one pipeline, which the run-time and every tool call.

a call -> lowering -> the common passes -> overlap of devices -> a target's schedule -> code -> an artifact
"""

from collections.abc import Sequence
from typing import Any

from offload.artifact import Artifact
from offload.errors import CompileError, Span, refusing_deep_code
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.lock import COMPILING
from offload.ir.report import Report
from offload.language.marks import Marked
from offload.passes.pipeline import COMMON
from offload.passes.tasks.overlap import issue_devices_first
from offload.rewrite.lower import Lowered, lower
from offload.targets import require
from offload.targets.base import TargetCode


class Compilation:
    """One call on its way through the pipeline. Each stage waits until its result is asked for."""

    def __init__(self, lowered: Lowered, report: Report) -> None:
        self.lowered, self.target, self.report = lowered, lowered.target, report
        # Whether code for the CPU holds all versions of its loops, or at first only those that this call takes.
        self.every_version = False
        self._optimised: ir.Program | None = None

    def optimise(self) -> ir.Program:
        """The program after the common passes, which run once."""
        with COMPILING, refusing_deep_code(self.lowered.program.span):
            self._optimised = self._optimised or self.report.run(COMMON, self.lowered.program)
            return self._optimised

    def artifact(self, optimised: ir.Program | None = None) -> Artifact:
        """For this machine. The profiler gives its own version of the `optimised` program."""
        code = self.generate(optimised, to_run=True)
        warnings = [remark for remark in self.report.remarks if remark.warning]
        return Artifact(self.lowered.guards, code, self.lowered.results, warnings)

    def generate(self, optimised: ir.Program | None = None, *, to_run: bool = False) -> TargetCode:
        """Unless it is `to_run`, it needs no device."""
        program, target, report = optimised or self.optimise(), self.target, self.report
        used = targets_of(program, target)
        with COMPILING, refusing_deep_code(program.span):
            for name in used if to_run else ():
                require(name)
            if len(used) > 1:
                program = issue_devices_first(program, report, target)
                report.record("issue_devices_first", program)
            # The back ends are slow to import, so each loads on first use.
            if "fpga" in used:
                from offload.targets.fpga import design

                return design.generate(program, report, target, to_run)
            if used != ["cpu"] or self.lowered.on_devices:
                from offload.targets.gpu import containers, pipeline

                if not (found := containers.obstacle(program, report, self.lowered.on_devices)):
                    return pipeline.generate(program, report, target, to_run)
                stmt, why = found
                if self.lowered.on_devices:
                    raise CompileError(f"device arrays cannot be passed, as {why}", stmt.span, "pass NumPy arrays")
                report.note(stmt.span, "mapping", f"on {target}: the CPU runs the whole call, as {why}")
            from offload.targets import cpu

            return cpu.generate(program, report, self.lowered.sample if to_run and not self.every_version else None)


def start(
    marked: Marked,
    arguments: Sequence[Any],
    target: str | None,
    report: Report | None = None,
    settled: dict[str, Any] | None = None,
) -> Compilation:
    """Lower a call, given one argument for each parameter. With no `target`, hints and the arguments choose it."""
    report = report or Report()
    code = marked.function.__code__
    with COMPILING, refusing_deep_code(Span(code.co_filename, code.co_firstlineno)):
        return Compilation(lower(marked, arguments, target, report, settled), report)


def targets_of(program: ir.Program, default: str) -> list[str]:
    hinted = (stmt.target for stmt in walk.statements(program.body) if isinstance(stmt, ir.Task) and stmt.target)
    return sorted({default, *hinted})

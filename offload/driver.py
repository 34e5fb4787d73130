"""The one pipeline, which the run-time and every tool call.

a call -> lowering -> the common passes -> overlap of devices -> a target's schedule -> code
"""

from collections.abc import Sequence
from typing import Any

from offload import targets
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.lock import COMPILING
from offload.ir.report import Report
from offload.language.marks import Marked
from offload.passes.pipeline import optimise
from offload.passes.tasks.overlap import issue_devices_first
from offload.rewrite.lower import Lowered, lower
from offload.targets import gpu
from offload.targets.base import Executable


class Compilation:
    """One call on its way through the pipeline. Each stage waits until its result is asked for."""

    def __init__(self, lowered: Lowered, report: Report) -> None:
        self.lowered, self.target, self.report = lowered, lowered.target, report
        self._optimised: ir.Program | None = None

    def optimise(self) -> ir.Program:
        """The program after the common passes, which run once."""
        with COMPILING:
            self._optimised = self._optimised or optimise(self.lowered.program, self.report)
            return self._optimised

    def sources(self) -> dict[str, str]:
        """The generated code, by file name. It needs no device."""
        with COMPILING:
            program, back_end = self._placed(self.optimise())
            if back_end:
                return back_end.sources(program, self.report, self.target)  # type: ignore[no-any-return]
            return targets.load(self.target).sources(program, self.report)

    def build(self, optimised: ir.Program | None = None) -> Executable:
        """The profiler gives its own version of the `optimised` program."""
        with COMPILING:
            for name in targets_of(self.optimise(), self.target):
                targets.require(name)
            program, back_end = self._placed(optimised or self.optimise())
            if back_end:
                return back_end.build(program, self.report, self.target)  # type: ignore[no-any-return]
            return targets.load(self.target).build(program, self.report)

    def _placed(self, program: ir.Program) -> tuple[ir.Program, Any]:
        used = targets_of(program, self.target)
        if len(used) > 1:
            program = issue_devices_first(program, self.report, self.target)
            self.report.record("issue_devices_first", program)
        elif not self.lowered.on_devices or self.target != "cpu":
            return program, None
        return program, targets.load("fpga") if "fpga" in used else gpu


def start(
    marked: Marked,
    arguments: Sequence[Any],
    target: str | None,
    report: Report | None = None,
    settled: dict[str, Any] | None = None,
) -> Compilation:
    """Lower a call, given one argument for each parameter. With no `target`, hints and the arguments choose it."""
    report = report or Report()
    with COMPILING:
        return Compilation(lower(marked, arguments, target, report, settled), report)


def targets_of(program: ir.Program, default: str) -> list[str]:
    hinted = (stmt.target for stmt in walk.statements(program.body) if isinstance(stmt, ir.Task) and stmt.target)
    return sorted({default, *hinted})

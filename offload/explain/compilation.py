"""Compiling one call to look at it: every stage and remark is kept, and no device is needed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from offload import targets
from offload.ir import nodes as ir
from offload.ir.graph import distinct
from offload.ir.lock import COMPILING
from offload.ir.report import Remark, Report
from offload.passes.pipeline import optimise
from offload.rewrite.lower import lower
from offload.runtime.calls.compile import targets_of
from offload.targets import fpga, gpu
from offload.tooling.loading import AnySection


@dataclass(frozen=True)
class Compilation:
    """`program` is what the target was given. `stages` has the IR after each pass, in order."""

    target: str
    program: ir.Program
    stages: Mapping[str, ir.Program]
    remarks: Sequence[Remark]
    sources: Mapping[str, str]


class _EveryStage(Report):
    """A pass that runs again gets a name of its own: `simplify#2`."""

    def record(self, name: str, program: ir.Program) -> None:
        super().record(distinct([*(self.stages or ()), name])[-1], program)


def compile_call(
    section: AnySection, args: Sequence[Any], kwargs: Mapping[str, Any], target: str | None
) -> Compilation:
    """With no `target`, hints and the arguments choose it, as in a call."""
    stages: dict[str, ir.Program] = {}
    report = _EveryStage(stages=stages)
    with COMPILING:
        lowered = lower(section, section.flatten(*args, **kwargs), target, report)
        program = optimise(lowered.program, report)
        if len(used := targets_of(program, lowered.target)) > 1:
            sources = (fpga if "fpga" in used else gpu).sources(program, report, lowered.target)
        else:
            sources = targets.load(lowered.target).sources(program, report)
    return Compilation(lowered.target, program, stages, report.remarks, sources)

"""Compiling one call to look at it: every stage and remark is kept, and no device is needed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from offload import driver
from offload.errors import Span
from offload.ir import nodes as ir
from offload.ir.graph import Node, distinct
from offload.ir.lock import COMPILING
from offload.ir.report import Remark, Report, Trace
from offload.passes.tasks.typed_graph import typed_graph
from offload.rewrite.graph.parts import parts_of
from offload.targets.gpu.executable import DeviceCode
from offload.tooling.loading import AnySection


@dataclass(frozen=True)
class Compilation:
    """`program` is what the target was given. `stages` has the IR after each pass, in order."""

    graph: Node
    target: str
    program: ir.Program
    stages: Mapping[str, ir.Program]
    remarks: Sequence[Remark]
    sources: Mapping[str, str]
    kernels: Mapping[str, Span]


class _EveryStage(Report):
    """A pass that runs again gets a name of its own: `simplify#2`."""

    def record(self, name: str, program: ir.Program) -> None:
        super().record(distinct([*(self.stages or ()), name])[-1], program)


def compile_call(
    section: AnySection, args: Sequence[Any], kwargs: Mapping[str, Any], target: str | None
) -> Compilation:
    """With no `target`, hints and the arguments choose it, as in a call."""
    stages: dict[str, ir.Program] = {}
    report = _EveryStage(stages=stages, trace=(trace := Trace()))
    call = driver.start(section, section.flatten(*args, **kwargs), target, report)
    code = call.generate()
    with COMPILING:
        sources = code.sources()
    kernels = {each.name: each.span for each in code.parts.codes} if isinstance(code, DeviceCode) else {}
    graph = typed_graph(parts_of(section, trace.callees), call.lowered.program, trace)
    return Compilation(graph, call.target, call.optimise(), stages, report.remarks, sources, kernels)

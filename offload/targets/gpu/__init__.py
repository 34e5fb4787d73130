"""The pipeline that CUDA and OpenCL share; `docs/gpu.md` describes it. Its passes load on first use."""

from offload.ir.nodes import Program
from offload.ir.report import Report
from offload.targets.base import Executable


def sources(program: Program, report: Report, default_target: str) -> dict[str, str]:
    """Each version of each kernel, as a file that compiles alone. It needs no device."""
    from offload.targets.gpu import pipeline

    return pipeline.sources(program, report, default_target)


def build(program: Program, report: Report, default_target: str) -> Executable:
    """Tasks run where their hints say, and the rest on `default_target`. Arguments may live anywhere."""
    from offload.targets.gpu import pipeline

    return pipeline.build(program, report, default_target)

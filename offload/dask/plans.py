"""A call with spread arguments, compiled: its control program, and its kernels as they are needed."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from offload.analysis.memory.effects import effects
from offload.dask import tuning, worker
from offload.dask.arguments import Arguments
from offload.dask.arrays import cut_of
from offload.dask.runs import Cut
from offload.errors import CompileError, Span, refusing_deep_code
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.editing import lets, map_program
from offload.ir.expr import Expr
from offload.ir.lock import COMPILING
from offload.ir.report import Report
from offload.language.marks import Marked
from offload.memory.buffers import HOST
from offload.passes.distribute.control import Control
from offload.passes.distribute.masks import search_in_place
from offload.passes.distribute.nests import Nest, Steps
from offload.passes.distribute.placement import Placement
from offload.passes.pipeline import TO_VERDICTS
from offload.passes.simplify.simplifier import simplify
from offload.rewrite.lower import lower
from offload.targets.base import Executable
from offload.targets.stacks import with_room_to_compile

Bound = tuple[Sequence[Any], Sequence[Any], Sequence[Any]]


class Plan:
    """`given` are the positions of Dask's arrays among the program's, and `written` those of all that it writes."""

    def __init__(self, section: Marked, values: Sequence[Any], target: str | None, arguments: Arguments) -> None:
        self.section, self.target, self.report = section, target, Report()
        code = section.function.__code__
        with refusing_deep_code(Span(code.co_filename, code.co_firstlineno)):
            # BLAS would need whole arrays.
            self.lowered = lower(section, values, target, self.report, standalone=True)
            program = map_program(self.lowered.program, lambda body: walk.rewrite(body, _inlined))
            program = self.report.run([*TO_VERDICTS, search_in_place, simplify], program)
            if self.lowered.on_devices:
                raise CompileError("a device array cannot go to a cluster", program.span, "pass `offload.to_host(...)`")
            self.given = _given(bound := self.lowered.guards.function(*values), arguments)
            if arguments.are_copied(bound[1]):
                cause = "a tuple or list of Dask arrays must be short"
                raise CompileError(cause, program.span, "join them, with `dask.array.stack(..., axis=1)`")
            hosts = [s for s in walk.statements(program.body) if isinstance(s, ir.Host) and s.routine.kind == "host"]
            if hosts and arguments.stands_in(bound[2]):
                cause = "Python would work here with an xarray object whose data are spread over the workers"
                fix = (
                    "use only its `.data`, shape and `dims` in the section; xarray's own operations use Dask outside it"
                )
                raise CompileError(cause, min(hosts, key=lambda host: not host.routine.reach).span, fix)
            self.placement = placement = Placement(program, [program.arrays[k] for k in self.given])
            self.control = Control(program, placement, self.lowered.target)
        written = placement.aliasing.roots_of(effects(program.body).writes)
        self.written = [k for k, array in enumerate(program.arrays) if array.buffer in written]
        self._steady = {array for array in program.arrays if array.buffer not in written}
        self._kernels: dict[object, worker.Kernel] = {}

    def cut(self, plain: Sequence[Any], arguments: Arguments) -> Cut:
        used = [arguments.source(plain[k]) for k in self.given]
        return cut_of(used or [source for _, source in arguments.spread])

    def is_steady(self, array: ir.Array) -> bool:
        """Whether it is an argument that keeps its contents all through a call."""
        return array in self._steady

    @cached_property
    def execute(self) -> Executable:
        for remark in self.report.remarks:
            if remark.warning:
                remark.warn()
        with COMPILING:
            return worker.generated(self.control.program, HOST).link()

    def kernel(self, subject: Nest | Steps, variant: tuple[Any, ...]) -> worker.Kernel:
        with COMPILING:
            if (subject, variant) not in self._kernels:
                self._kernels[subject, variant] = worker.Kernel.of(subject.kernel(*variant), subject.target)
            return self._kernels[subject, variant]


_PLANS: list[Plan] = []


@with_room_to_compile
def planned(section: Marked, values: Sequence[Any], target: str | None, arguments: Arguments) -> tuple[Plan, Bound]:
    with COMPILING:
        for plan in _PLANS:
            bound = plan.section is section and plan.target == target and plan.lowered.guards.function(*values)
            if bound and _given(bound, arguments) == plan.given:
                return plan, bound
        _PLANS[:] = [plan := Plan(section, values, target, arguments), *_PLANS][: tuning.PLANS]
        return plan, plan.lowered.guards.function(*values)


def _given(bound: Bound, arguments: Arguments) -> list[int]:
    return [k for k, array in enumerate(bound[1]) if arguments.source(array) is not None]


def _inlined(stmt: ir.Stmt) -> ir.Body:
    """A helper that reads arrays must show which of their rows."""
    if not (isinstance(stmt, ir.Apply) and stmt.reads):
        return (stmt,)
    (*body, end), _ = walk.clone(stmt.function.body, dict(zip(stmt.function.parameters, stmt.args)))
    assert isinstance(end, ir.Return)
    return *walk.rewrite(body, _inlined), *lets(stmt.results, (v for v in end.values if isinstance(v, Expr)))

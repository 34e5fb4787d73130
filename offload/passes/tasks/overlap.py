"""List scheduling of tasks across devices. A launch does not block, so the CPU can work while kernels run.

    task on the CPU; task on a GPU    ->    task on a GPU; task on the CPU

Legal for tasks that do not depend on each other.
"""

from dataclasses import replace

from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.editing import target_inside
from offload.ir.report import Report
from offload.passes.tasks.task_dependences import Together, plan

_CPU = "cpu"


def issue_devices_first(program: ir.Program, report: Report, default_target: str) -> ir.Program:
    aliasing = Aliasing(program)

    def arrange(body: ir.Body, target: str) -> ir.Body:
        if len({target_inside(stmt, target) == _CPU for stmt in body if _works(stmt)}) > 1:
            body = tuple(stmt for step in plan(body, aliasing, _works) for stmt in in_turn(step, target))
        return tuple(enter(stmt, target_inside(stmt, target)) for stmt in body)

    def enter(stmt: ir.Stmt, target: str) -> ir.Stmt:
        return walk.map_bodies(stmt, lambda inner: arrange(inner, target))

    def in_turn(step: ir.Stmt | Together, target: str) -> ir.Body:
        if not isinstance(step, Together):
            return (step,)
        # Each chain's opening run of device work goes ahead of everything that keeps the CPU busy.
        ahead: list[ir.Stmt] = []
        behind: list[ir.Stmt] = []
        for chain in step.chains:
            cut = next((k for k, stmt in enumerate(chain) if _keeps_cpu_busy(stmt, target)), len(chain))
            ahead += chain[:cut]
            behind += chain[cut:]
        if ahead and behind:
            report.note(behind[0].span, "mapping", "the CPU runs this while a device works on an independent task")
        return (*ahead, *behind)

    return replace(program, body=arrange(program.body, default_target))


def _works(stmt: ir.Stmt) -> bool:
    return effects(stmt).loops


def _keeps_cpu_busy(stmt: ir.Stmt, around: str) -> bool:
    return target_inside(stmt, around) == _CPU and bool(effects(stmt).reads or effects(stmt).writes or _works(stmt))

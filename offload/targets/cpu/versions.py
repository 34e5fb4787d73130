"""What is compiled first: only the versions of each loop that the first call takes, if that spares enough.

The first call that needs another gets the whole program, which then serves all. So there are at most two builds.
"""

from collections.abc import Mapping
from dataclasses import replace

from offload.analysis.joins import all_statements
from offload.ir import nodes as ir
from offload.ir.editing import map_program
from offload.ir.expr import Var
from offload.ir.generated import Later
from offload.ir.report import Report
from offload.passes.specialise import Sample, taken_branches
from offload.targets.cpu import native, tuning
from offload.targets.cpu.emit.program import emit
from offload.targets.cpu.machine import Machine
from offload.targets.cpu.protocol import Declined, Emitted
from offload.targets.cpu.schedule import with_threads, without_threads
from offload.targets.cpu.schedule.sharing import share_nests
from offload.targets.cpu.statements import ThreadCount, thread_count


def first_build(program: ir.Program, machine: Machine, report: Report, integers: Mapping[Var, int] | None) -> Emitted:
    serial = without_threads(program, machine, report)
    whole = with_threads(serial, report)
    if integers:
        part = _taken(serial, integers)
        before, after = (len(list(all_statements(each))) for each in (whole, part))
        if before - after >= max(tuning.SPARED_STATEMENTS, tuning.SPARED_SHARE * before):
            report.record("taken_branches", part)
            return replace(_code(part, machine), for_small_stacks=None, every_version=Later(_code, whole, machine))
    return _code(whole, machine)


def _code(program: ir.Program, machine: Machine) -> Emitted:
    return emit(share_nests(program), machine)


def _taken(program: ir.Program, integers: Mapping[Var, int]) -> ir.Program:
    entry: list[ir.Stmt] = []
    threads = thread_count(entry)
    sample = Sample({**integers, threads: native.pool().threads})
    for stmt in all_statements(program):
        if isinstance(stmt, ThreadCount):
            sample.define(stmt.var, threads)
    program = map_program(with_threads(program, Report(), sample), lambda body: taken_branches(body, sample))
    checks = sample.checks(ir.Fault(Declined, "", program.span))
    names = {stmt.function for stmt in all_statements(program) if isinstance(stmt, ir.Call)}
    functions = tuple(function for function in program.functions if function.name in names)
    return replace(program, body=(*entry, *checks, *program.body), functions=functions)

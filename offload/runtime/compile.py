"""From one call to a specialisation that serves every call like it."""

import os
import threading
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from offload import targets
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.report import Report
from offload.language.marks import Marked, Options
from offload.passes.pipeline import optimise
from offload.rewrite.binding import Binder
from offload.rewrite.exports import CALL_OBJECTS
from offload.rewrite.lower import Finish, Lowered, lower
from offload.runtime.selection import require
from offload.runtime.signatures import flattener
from offload.targets.base import Executable
from offload.targets.device import build_mixed

# Expressions are interned in one table, so one thread compiles at a time. A fork waits for it.
COMPILING = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=COMPILING.acquire, after_in_parent=COMPILING.release, after_in_child=COMPILING._at_fork_reinit
    )  # type: ignore[attr-defined]


@dataclass(frozen=True, slots=True)
class Specialisation:
    program: ir.Program
    target: str
    bind: Binder
    execute: Executable
    finishes: Sequence[Finish]

    def run(self, scalars: Sequence[Any], arrays: Sequence[Any], objects: Sequence[Any]) -> Any:
        token = CALL_OBJECTS.set(objects) if objects else None
        try:
            site, values = self.execute(scalars, arrays)
            return self.finishes[site](iter(values))
        finally:
            if token:
                CALL_OBJECTS.reset(token)


def specialise(marked: Marked, arguments: Sequence[Any], target: str | None, settled: dict[str, Any]) -> Specialisation:
    if target:
        require(target)
    report = Report()
    lowered = lower(marked, arguments, target, report, settled)
    execute = _build(optimise(lowered.program, report), lowered, report)
    for remark in report.remarks:
        if remark.warning:
            text = f"{remark.text}; {remark.advice}" if remark.advice else remark.text
            warnings.warn_explicit(text, remark.warning, remark.span.file, remark.span.line)
    return Specialisation(lowered.program, lowered.target, lowered.bind, execute, lowered.finishes)


def _build(program: ir.Program, lowered: Lowered, report: Report) -> Executable:
    hinted = {stmt.target for stmt in walk.statements(program.body) if isinstance(stmt, ir.Task) and stmt.target}
    for name in sorted({lowered.target, *hinted}):
        require(name)
    if hinted - {lowered.target} or (lowered.on_devices and lowered.target == "cpu"):
        return build_mixed(program, report, lowered.target)
    return targets.load(lowered.target).build(program, report)


def lower_call(function: Callable[..., Any], *args: Any, target: str = "cpu", **keywords: Any) -> ir.Program:
    """The IR of one call, before any pass."""
    marked = function if isinstance(function, Marked) else Marked(function, "section", Options())
    return lower(marked, flattener(marked.function)(*args, **keywords), target, Report()).program

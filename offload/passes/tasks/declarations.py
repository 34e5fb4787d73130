"""Holds each task to the `ins` and `outs` that it declares."""

from collections.abc import Iterable

from offload.analysis import joins
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.errors import DeclarationError
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.expr import Expr, Var
from offload.ir.report import Report
from offload.ir.types import Type
from offload.search import reachable


def check_declarations(program: ir.Program, report: Report) -> ir.Program:
    """Raises `DeclarationError`. A list that is None is inferred, so it allows anything."""
    tasks = [stmt for stmt in joins.all_statements(program) if isinstance(stmt, ir.Task)]
    declared = [task for task in tasks if task.ins is not None or task.outs is not None]
    if declared:
        aliasing = Aliasing(program)
        for task in declared:
            _Declaration(program, aliasing, task).check()
    return program


class _Declaration:
    def __init__(self, program: ir.Program, aliasing: Aliasing, task: ir.Task) -> None:
        self._task, self._aliasing = task, aliasing
        self._statements = list(walk.statements(task.body))
        self._inputs = joins.inputs(self._statements)
        self._own = walk.defined_in(task.body)
        self._globals = set(program.globals)

    def check(self) -> None:
        task = self._task
        for stmt in self._statements:
            if stmt.BODIES or walk.raises(stmt):
                continue
            exposed = stmt.exposed if isinstance(stmt, ir.Host) else ()
            if task.outs is not None:
                for array in effects(stmt).writes:
                    if array not in exposed and self._unlisted(array, task.outs):
                        raise self._error(stmt, array, "writes", "is not in its `outs`", "outs")
            if task.ins is not None:
                # Inferred `outs` are whatever the task writes.
                outs = effects(task).writes if task.outs is None else task.outs
                for array in effects(stmt).reads:
                    unlisted = self._unlisted(array, (*task.ins, *outs, *exposed))
                    if not all(self._aliasing.roots(buffer) <= self._globals for buffer in unlisted):
                        raise self._error(stmt, array, "reads", "is in neither `ins` nor `outs`", "ins")

    def _unlisted(self, array: ir.Array, listed: Iterable[ir.Array]) -> list[Expr]:
        """The buffers from before the task that the array may be, and that cannot be any of those listed."""
        allowed = [buffer for other in listed for buffer in self._origins(other.buffer)]
        origins = self._origins(array.buffer)
        return [buffer for buffer in origins if not any(self._aliasing.may_alias(buffer, x) for x in allowed)]

    def _origins(self, buffer: Expr) -> list[Expr]:
        """Follow a buffer back through the task's branches and swaps, leaving out those that it allocates."""
        values = reachable([buffer], self._sources)
        return [value for value in values if isinstance(value, Var) and value not in self._own]

    def _sources(self, value: Expr) -> list[Expr]:
        inputs = self._inputs.get(value, ()) if isinstance(value, Var) and value in self._own else value.args
        return [other for other in inputs if other.type is Type.BUFFER]

    def _error(self, stmt: ir.Stmt, array: ir.Array, verb: str, fault: str, remedy: str) -> DeclarationError:
        cause = f"task `{self._task.name}` ({self._task.span}) {verb} `{array.name}`, which {fault}"
        return DeclarationError(
            cause, stmt.span, f"add it to `{remedy}`, or leave both lists out to have them inferred"
        )

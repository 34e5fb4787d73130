"""The small buffer in which one call keeps its error record, and the scalars that stay on the device."""

import struct
from collections.abc import Iterable
from typing import Any

from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type
from offload.memory.buffers import Bytes
from offload.targets.cfamily import nodes as c
from offload.targets.gpu.nodes import STATE, Flag

WORD = 8


def read_slot(snapshot: Bytes, slot: int, type: Type) -> Any:
    return struct.unpack_from(type.dtype.char, snapshot.data, slot * WORD)[0]


def word_at(slot: int, type: Type, buffer: Var = STATE) -> ir.Array:
    """The scalar that starts a word of the buffer."""
    return ir.Array(buffer.name, type, type.dtype, buffer, Const(slot * WORD // type.size), (), ())


def as_word(value: Expr) -> Expr:
    return ops.cast(ops.bit_pattern(value), Type.I64)


def record_length(body: ir.Body) -> int:
    """A fault's number, and room for the values of any of these checks."""
    return 1 + max((len(stmt.values) for stmt in walk.statements(body) if isinstance(stmt, ir.Check | Flag)), default=0)


class State:
    """Slot 0 holds the number of the first fault, the next ones that fault's values, and the rest a scalar each."""

    def __init__(self, program: ir.Program) -> None:
        self._reserved = record_length(program.body)
        self._slots: dict[Var, int] = {}
        self._codes: dict[tuple[ir.Fault, tuple[Type, ...]], int] = {}

    @property
    def nbytes(self) -> int:
        return WORD * (self._reserved + len(self._slots))

    def slot(self, var: Var) -> int:
        return self._slots.setdefault(var, self._reserved + len(self._slots))

    def share(self, var: Var, owner: Var) -> None:
        """Let a variable that has no slot yet use another's."""
        self._slots.setdefault(var, self.slot(owner))

    def array(self, var: Var) -> ir.Array:
        return word_at(self.slot(var), var.type)

    def number_faults(self, body: Iterable[ir.Stmt]) -> None:
        for stmt in walk.statements(body):
            if isinstance(stmt, ir.Check | Flag):
                self.code(stmt)

    def code(self, stmt: ir.Check | Flag) -> int:
        return self._codes.setdefault((stmt.fault, tuple(value.type for value in stmt.values)), len(self._codes) + 1)

    def error(self, snapshot: Bytes) -> BaseException | None:
        code: int = read_slot(snapshot, 0, Type.I32)
        if not code:
            return None
        fault, types = list(self._codes)[code - 1]
        return fault.exception([read_slot(snapshot, slot, type) for slot, type in enumerate(types, 1)])

    def with_errors_recorded(self, body: ir.Body) -> ir.Body:
        """A kernel's last form, once all faults are numbered. It does nothing if an earlier kernel failed."""

        def record(stmt: ir.Stmt) -> ir.Stmt:
            if not isinstance(stmt, ir.Check | Flag):
                return stmt
            note = c.Record(STATE, self.code(stmt), tuple(map(as_word, stmt.values)))
            return note if isinstance(stmt, Flag) else ir.If(ops.not_(stmt.ok), (note, c.Leave()), span=stmt.span)

        if not self._codes:
            return body
        code = Var("earlier_fault", Type.I32)
        test: list[ir.Stmt] = [ir.Load(code, word_at(0, Type.I32), ())]
        failed = ops.ne(code, 0)
        if any(isinstance(stmt, c.Barrier | c.Vote | c.Shuffle) for stmt in walk.statements(body)):
            # The word may change while the threads read it, and they must leave together or not at all.
            agreed = Var("any_failed", Type.BOOL)
            test.append(c.Vote(agreed, failed, "block"))
            failed = agreed
        return (*test, ir.If(failed, (c.Leave(),)), *walk.rewrite(body, record))

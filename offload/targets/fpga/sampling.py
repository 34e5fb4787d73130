"""How often each statement of a design runs in one call. The CPU runs the design with a counter in each list."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from offload.errors import NOWHERE
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import counter
from offload.ir.expr import Const, Expr, Var
from offload.ir.report import Report
from offload.ir.types import Type
from offload.targets import cpu
from offload.targets.cfamily.nodes import Strided
from offload.targets.fpga.nodes import Failed, Memory, Receive, Send, channels_of
from offload.targets.gpu.nodes import Flag


class _Full(Exception):
    """The stages run one after another, so a channel must hold all that is ever sent."""


@dataclass(frozen=True)
class Sample:
    """`sizes` has the most bytes of each array that the host allocates."""

    counts: dict[ir.Stmt, int]
    sizes: dict[Expr, int]


def sample(
    program: ir.Program,
    scalars: Sequence[Any],
    arrays: Sequence[Any],
    restore: Callable[[], AbstractContextManager[None]],
) -> Sample | None:
    """None if the call raises, or needs the user's Python or C. `restore` gives a context that undoes writes."""
    hosts = (s for s in walk.statements(program.body) if isinstance(s, ir.Host | ir.Verbatim))
    if any(isinstance(s, ir.Verbatim) or (s.routine.kind == "host" and (s.results or s.writes)) for s in hosts):
        return None
    counting = _Counting(program)
    run, room = cpu.generate(counting.program, Report()).link(), 1 << 16
    while True:
        tally = np.zeros(counting.length, np.int64)
        try:
            with restore(), np.errstate(all="ignore"):
                site, _ = run([*scalars, room], [*arrays, tally])
        except _Full:
            room *= 8
        except Exception:
            return None
        else:
            counts = {stmt: int(tally[k]) for stmt, k in counting.counts.items()}
            sizes = {buffer: int(tally[k]) for buffer, k in counting.sizes.items()}
            return None if site else Sample(counts, sizes)


class _Counting:
    def __init__(self, program: ir.Program) -> None:
        self.counts: dict[ir.Stmt, int] = {}
        self.sizes: dict[Expr, int] = {}
        self.length, self._room = 0, Var("room", Type.I64, 1, 1 << 40)
        self._tally = ir.Array.fresh("tally", np.dtype(np.int64), [Var("slots", Type.I64, 1 << 30, 1 << 30)])
        self._tables = {values: buffer for buffer, values in program.contents}
        self._roms: dict[Expr, Expr] = {}
        self._ends: dict[tuple[object, type], tuple[Expr]] = {}
        self._fifos = {c: ir.Array.fresh(c.name, c.type.dtype, [self._room]) for c in channels_of(program.body)}
        body = (*map(ir.Alloc, self._fifos.values()), *self._body(program.body))
        tally = replace(self._tally, shape=(Const(self.length),))
        body = walk.substitute_body(body, {self._tally.shape[0]: tally.shape[0], **self._roms})
        self.program = replace(
            program, scalars=(*program.scalars, self._room), arrays=(*program.arrays, tally), body=body
        )

    def _slot(self) -> tuple[Expr]:
        self.length += 1
        return (Const(self.length - 1),)

    def _body(self, body: ir.Body) -> ir.Body:
        slot = self._slot()
        self.counts.update(dict.fromkeys(body, slot[0].low))
        return ir.Update(self._tally, slot, "add", ops.ONE), *(new for stmt in body for new in self._plain(stmt))

    def _plain(self, stmt: ir.Stmt) -> ir.Body:
        """As statements that the CPU knows."""
        match stmt:
            case Memory(contents=(_, *_)):
                self._roms[stmt.array.buffer] = self._tables[stmt.contents]
                return ()
            case ir.Alloc(array):
                self.sizes[array.buffer] = (slot := self._slot())[0].low
                return ir.Alloc(array), ir.Update(self._tally, slot, "max", ops.mul(array.size, array.unit))
            case Send(channel) | Receive(_, channel):
                slot, at = self._ends.setdefault((channel, type(stmt)), self._slot()), Var("at", Type.I64, 0, 1 << 40)
                fifo, has_room = self._fifos[channel], ir.Check(ops.lt(at, self._room), ir.Fault(_Full, "", NOWHERE))
                moved = ir.Store(fifo, (at,), stmt.value) if isinstance(stmt, Send) else ir.Load(stmt.var, fifo, (at,))
                return ir.Load(at, self._tally, slot), has_room, moved, ir.Store(self._tally, slot, ops.add(at, 1))
            case Flag(fault, values):
                return (ir.If(ops.lt(0, self._room), (ir.Check(ops.FALSE, fault, values),)),)
            case Failed(var):
                return (ir.Let(var, ops.FALSE),)
            case ir.Return():
                return (ir.Return((), int(stmt.fault is not None)),) if stmt in self.counts else (stmt,)
            case ir.Host(routine) if routine.kind != "library":
                return ()
            case ir.Task(name, body, results, target):
                return (ir.Task(name, body if target not in (None, "fpga") else self._body(body), results),)
            case ir.For():
                loop = ir.For(stmt.index, stmt.start, stmt.stop, self._body(stmt.body), stmt.carried, stmt.initial)
                if not isinstance(stmt, Strided):
                    return (loop,)
                step = counter("step", turns := ops.ceiling(stmt.trips, stmt.step))
                index = ir.Let(stmt.index, ops.add(stmt.start, ops.mul(step, stmt.step)))
                return (replace(loop, index=step, start=ops.ZERO, stop=turns, body=(index, *loop.body)),)
        return (walk.map_bodies(stmt, self._body),)

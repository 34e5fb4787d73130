"""Outlining: each nest that touches a spread array leaves the program, and a request to run it takes its place.

    for t in range(steps):                      for t in range(steps):
        for i in parallel: new[i] = f(old)  ->      launch(nest, new, old)
        old, new = new, old                         old, new = new, old

What remains is the control program. A spread buffer is one byte there, whose address names it. Numbers leave a nest
through small arrays. A parallel loop round a loop over rows, as in a column's mean, is split by loop fission with
scalar expansion, and stays round each part. Where that is not legal, the control program runs it in order.
"""

from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import field, replace
from functools import partial
from itertools import takewhile
from typing import Any

import numpy as np

from offload.analysis.memory.effects import effects
from offload.analysis.memory.liveness import live_buffers
from offload.errors import CompileError, Span
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import counter, has_fallback, hoisted, is_independent, target_inside
from offload.ir.expr import Const, Expr, Var, ordered
from offload.ir.types import MAX_LENGTH, Type
from offload.passes.distribute.nests import Nest, Steps
from offload.passes.distribute.placement import Placement
from offload.records import record
from offload.transforms.nest import Illegal

# What serves the control program that runs here, with the methods `make`, `launch`, `stepped`, `settle` and `export`.
SERVER: ContextVar[Any] = ContextVar("server")

_Cell = tuple[ir.Array, tuple[Expr, ...]]


def _serve(method: str, subject: object, *operands: Any) -> Sequence[Any]:
    return getattr(SERVER.get(), method)(subject, *operands) or ()


def _raise(error: CompileError) -> Sequence[Any]:
    raise CompileError(error.cause, error.spans, error.fix)


@record
class _Around:
    """The parallel loops round a part of a body, the names that any part may work out, and the expanded variables."""

    loops: tuple[ir.For, ...] = ()
    lets: ir.Body = ()
    cells: dict[Var, _Cell] = field(default_factory=dict)

    def cell(self, var: Var, code: list[ir.Stmt]) -> _Cell:
        array = ir.Array.fresh(var.name, var.type.dtype, [loop.trips for loop in self.loops])
        code.append(ir.Alloc(array))
        return array, tuple(poly.sub(loop.index, loop.start) for loop in self.loops)

    def wrapped(self, body: Sequence[ir.Stmt], carries: bool = False) -> ir.Body:
        needed = ordered(walk.free_vars((*self.lets, *body)) & self.cells.keys())
        code = (*(ir.Load(var, *self.cells[var]) for var in needed), *self.lets, *body)
        for loop in reversed(self.loops):
            bare = loop if carries else replace(loop, carried=(), initial=(), reductions=())
            code = (replace(bare, body=code),)
        return code


class Control:
    """`program` takes one more number than the original: that of the parts. `requests` says what each is about."""

    def __init__(self, program: ir.Program, placement: Placement, target: str) -> None:
        self._whole, self._placement, self._target = program, placement, target
        self._parts = Var("parts", Type.I64, 1, MAX_LENGTH)
        self.requests: dict[ir.Routine, Any] = {}
        body = self._body(program.body)
        live = live_buffers(body, every_host=True)

        def with_live_buffers(stmt: ir.Stmt) -> ir.Stmt:
            if not (isinstance(stmt, ir.Host) and stmt.routine.name in ("launch", "settle")):
                return stmt
            spread = filter(placement.holds, live[stmt]) if stmt.routine in self.requests else ()
            return replace(stmt, operands=(*stmt.operands, *spread))

        self.program = replace(
            program, scalars=(*program.scalars, self._parts), body=walk.rewrite(body, with_live_buffers)
        )

    def _request(self, method: str, subject: object, span: Span, *operands: Expr | ir.Array, **rest: Any) -> ir.Host:
        routine = ir.Routine(method, "host", partial(_serve, method, subject))
        self.requests[routine] = subject
        return ir.Host(routine, operands, span=span, **rest)

    def _body(self, body: ir.Body) -> ir.Body:
        code: list[ir.Stmt] = []
        rest = list(body)
        while rest:
            if not (self._is_plain(rest[0]) and self._placement.touches(rest[0])):
                code += self._statement(rest.pop(0))
                continue
            # As few statements as hand no number on, so that `u[0] = u[1]` need not report to the client.
            run = list(takewhile(self._is_plain, rest))
            names, work = hoisted(run, lambda stmt: isinstance(stmt, ir.Let))
            rest[: len(run)] = work
            most = max(n for n, stmt in enumerate(work, 1) if self._placement.touches(stmt))
            n = next((n for n in range(1, most) if not _handed_on(rest[:n], rest[n:])), most)
            code += *names, *self._with_results(tuple(rest[:n]), _handed_on(rest[:n], rest[n:]))
            del rest[:n]
        return tuple(code)

    def _is_plain(self, stmt: ir.Stmt) -> bool:
        """Whether it can run on a worker as it is."""
        done, named = effects(stmt), walk.defines(stmt)
        allocs = (s for s in walk.statements([stmt]) if isinstance(s, ir.Alloc))
        if any(var.type is Type.BUFFER for var in named) or any(self._placement.holds(s.array.buffer) for s in allocs):
            return False
        return not (isinstance(stmt, ir.Assign) or done.host or done.leaves or self._placement.role(stmt))

    def _statement(self, stmt: ir.Stmt) -> ir.Body:
        placement, span = self._placement, stmt.span
        match stmt:
            case ir.Alloc(array) if placement.holds(array.buffer):
                byte = replace(ir.Array.fresh(array.name, np.dtype(np.uint8), [ops.ONE]), buffer=array.buffer)
                return ir.Alloc(byte, span=span), self._request("make", array, span, array.buffer, *array.shape)
            case ir.Return(values):
                spread = {k: v for k, v in enumerate(values) if isinstance(v, ir.Array) and placement.holds(v.buffer)}
                exports = (self._request("export", (k, v, span), span, *v.exprs) for k, v in spread.items())
                return *exports, replace(
                    stmt, values=tuple(ops.ZERO if k in spread else v for k, v in enumerate(values))
                )
            case ir.Host() | ir.Foreign() | ir.Call():
                return self._outside(stmt)
            case ir.For() if placement.role(stmt) == "rows":
                code: list[ir.Stmt] = []
                around = _Around()
                self._rows(stmt, around, [], code)
                return *code, *(ir.Load(var, *around.cells[var]) for var in stmt.carried)
            case ir.For() if is_independent(stmt) and placement.role(stmt):
                with suppress(Illegal):
                    return self._fission(stmt, _Around())
        outer, self._target = self._target, target_inside(stmt, self._target)
        try:
            if isinstance(stmt, ir.If) and has_fallback(stmt):
                return (replace(stmt, then=self._body(stmt.then), orelse=self._fallback(stmt.orelse)),)
            new = walk.map_bodies(stmt, self._body)
        finally:
            self._target = outer
        if isinstance(new, ir.For) and new is not stmt:
            return (self._in_steps(replace(new, order=ir.Order.SEQUENTIAL, reductions=(), shared=())),)
        return (replace(new, target=None) if isinstance(new, ir.Task) else new,)

    def _fallback(self, body: ir.Body) -> ir.Body:
        """Code for rare calls is refused only if it runs."""
        try:
            return self._body(body)
        except CompileError as error:
            refusal = ir.Host(ir.Routine("refuse", "host", partial(_raise, error)))
            return refusal, ir.Check(ops.FALSE, ir.Fault(RuntimeError, "not reached", body[0].span))

    def _outside(self, stmt: ir.Host | ir.Foreign | ir.Call) -> ir.Body:
        if isinstance(stmt, ir.Host):
            if stmt.routine is ir.KEEP and self._placement.touches(stmt):
                return ()
            stmt = replace(stmt, exposed=tuple(a for a in stmt.exposed if not self._placement.holds(a.buffer)))
        if self._placement.touches(stmt):
            name = stmt.routine.name if isinstance(stmt, ir.Host) else getattr(stmt, "name", "a helper")
            fix = "do it outside, with Dask's own functions; or if it works row by row, map a section over the chunks"
            raise CompileError(f"`{name}` needs the whole of an array that is spread over the workers", stmt.span, fix)
        # What Python shows must not come before an earlier error.
        is_shown = isinstance(stmt, ir.Host) and stmt.routine.kind == "host"
        return (self._request("settle", None, stmt.span), stmt) if is_shown else (stmt,)

    def _in_steps(self, loop: ir.For) -> ir.For:
        """A loop whose steps can run in one kernel reports the end of each."""
        if steps := Steps.of(loop, self.requests, self._placement):
            end = len(loop.body) - bool(loop.carried)
            report = self._request("stepped", steps, loop.span, *steps.operands)
            return replace(loop, body=(*loop.body[:end], report, *loop.body[end:]))
        return loop

    def _fission(self, loop: ir.For, outer: _Around) -> ir.Body:
        lets, body = hoisted(loop.body, lambda s: isinstance(s, ir.Let) and s.value.free.isdisjoint(loop.carried))
        inside = walk.defined_in(outer.loops)
        last = max(k for k, stmt in enumerate(body) if self._placement.role(stmt))
        is_carried_through = loop.carried and (outer.loops or walk.free_vars(body[: last + 1]) & set(loop.carried))
        if is_carried_through or not inside.isdisjoint(loop.start.free | loop.stop.free):
            raise Illegal("its iterations have no fixed places")
        around = _Around((*outer.loops, loop), (*outer.lets, *lets), dict(outer.cells))
        code: list[ir.Stmt] = []
        pending: list[ir.Stmt] = []
        for k, stmt in enumerate(body[: last + 1]):
            if not (role := self._placement.role(stmt)):
                pending.append(stmt)
                continue
            cells = {var: around.cell(var, code) for var in _handed_on(pending, body[k:])}
            if any(var.type is Type.BUFFER for var in cells) or not isinstance(stmt, ir.For):
                raise Illegal("its parts share more than numbers")
            pending += (ir.Store(*cell, var) for var, cell in cells.items())
            around.cells.update(cells)
            if role == "rows":
                self._rows(stmt, around, pending, code)
            elif is_independent(stmt):
                code += *self._part(around, pending), *self._fission(stmt, around)
            else:
                raise Illegal("a loop inside keeps its order")
            pending = []
        ending = around.wrapped(body[last + 1 :], carries=True) if body[last + 1 :] else ()
        if ending and self._placement.touches(ending[0]):
            return *code, *self._with_results(ending, loop.carried)
        return *code, *ending

    def _part(self, around: _Around, body: Sequence[ir.Stmt]) -> ir.Body:
        code = walk.clone(around.wrapped(body))[0] if body else ()
        return self._with_results(code, ()) if any(map(self._placement.touches, code)) else code

    def _rows(self, loop: ir.For, around: _Around, before: list[ir.Stmt], code: list[ir.Stmt]) -> None:
        """Its carried variables end in cells. Each part starts from the seeds, or else where the one before ended."""
        cells = {var: around.cell(var, code) for var in loop.carried}
        code += self._part(around, [*before, *(ir.Store(*cells[v], x) for v, x in zip(loop.carried, loop.initial))])
        if not Nest.runs_at_once(loop, self._placement):
            firsts = tuple(var.fresh() for var in loop.carried)
            loop = replace(loop, initial=firsts)
            loads = (ir.Load(first, *cell) for first, cell in zip(firsts, cells.values()))
            body = *loads, loop, *(ir.Store(*cell, var) for var, cell in cells.items())
            code += self._launch(around.wrapped(body), loop.index, in_order=True)
            around.cells.update(cells)
            return
        partials = {var: (ir.Array.fresh(a.name, a.dtype, a.shape), at) for var, (a, at) in cells.items()}
        stacks = {a: ir.Array.fresh(a.name, a.dtype, (self._parts, *a.shape)) for a, _ in partials.values()}
        body = replace(loop, initial=loop.seeds), *(ir.Store(*cell, var) for var, cell in partials.items())
        *_, launch = launched = self._launch(around.wrapped(body), loop.index, stacks=stacks)
        code += *map(ir.Alloc, stacks.values()), *launched
        around.cells.update(cells)
        part, merge = counter("part", self._parts), list[ir.Stmt]()
        for each in loop.reductions:
            for var, other in zip(each.vars, each.others):
                array, at = partials[var]
                merge += ir.Load(var, *cells[var]), ir.Load(other, stacks[array], (part, *at))
            merge += [ir.Check(each.fits, each.overflow)] if each.overflow else ()
            merge += (ir.Store(*cells[var], value) for var, value in zip(each.vars, each.merged))
        if merge:
            code.append(ir.For(part, ops.ZERO, walk.defines(launch)[0], self._part(around, merge), span=loop.span))

    def _with_results(self, body: ir.Body, results: Sequence[Var]) -> ir.Body:
        code: list[ir.Stmt] = []
        cells = {var: _Around().cell(var, code) for var in results}
        code += self._launch((*body, *(ir.Store(*cell, var) for var, cell in cells.items())), None)
        return *code, *(ir.Load(var, *cell) for var, cell in cells.items())

    def _launch(
        self, body: ir.Body, index: Var | None, in_order: bool = False, stacks: dict[ir.Array, ir.Array] | None = None
    ) -> ir.Body:
        """A jump out of the nest ends it, with the jump's number in a cell, and is taken after the request."""
        before: list[ir.Stmt] = []
        after: list[ir.Stmt] = []
        way = Var("way", Type.I64)
        jumps = _Around().cell(way, before) if effects(body).leaves else None
        if jumps:
            before.append(ir.Store(*jumps, ops.ZERO))
            after.append(ir.Load(way, *jumps))
            body = tuple(self._without_jumps(body, walk.defined_in(body), walk.exits(body), jumps, before, after))
        nest = Nest(body, index, in_order, jumps and jumps[0], stacks or {}, self._target, self._whole, self._placement)
        count, written = Var("count", Type.I64, 0, MAX_LENGTH), (*nest.written, *nest.stacks.values())
        return (
            *before,
            self._request("launch", nest, nest.span, *nest.operands, writes=written, results=(count,)),
            *after,
        )

    def _without_jumps(
        self,
        body: ir.Body,
        own: Set[Var],
        labels: Set[ir.Label],
        way: _Cell,
        before: list[ir.Stmt],
        after: list[ir.Stmt],
    ) -> Iterator[ir.Stmt]:
        last = body[-1] if body else None
        leaves = isinstance(last, ir.Return) or (isinstance(last, ir.Exit) and last.label in labels)
        end = len(body) - leaves - (leaves and len(body) > 1 and isinstance(body[-2], ir.Assign))
        for stmt in body[:end]:
            yield walk.map_bodies(stmt, lambda inner: self._without_jumps(inner, own, labels, way, before, after))
        if leaves:
            cells = {var: _Around().cell(var, before) for var in ordered(walk.free_vars(body[end:]) & own)}
            if any(var.type is Type.BUFFER for var in cells):
                cause = "an array that is made in a loop over the rows of a Dask array cannot leave that loop"
                raise CompileError(cause, body[-1].span, "hand on the row's index, and make the array after the loop")
            number = Const(len(after))
            yield from (*(ir.Store(*cell, var) for var, cell in cells.items()), ir.Store(*way, number), ir.Return())
            jump, _ = walk.clone((*(ir.Load(var, *cell) for var, cell in cells.items()), *body[end:]))
            after.append(ir.If(ops.eq(walk.defines(after[0])[0], number), self._body(jump)))


def _handed_on(body: Sequence[ir.Stmt], rest: Sequence[ir.Stmt]) -> list[Var]:
    return ordered(walk.defined_in(body) & walk.free_vars(rest))

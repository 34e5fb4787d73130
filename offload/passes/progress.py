"""Strip-mining of the loops that move a progress bar, into strips whose length Python chooses by the clock.

    for i in range(n):        ->      while first < n:
        ...                               size = pace(iterations of the last strip)
                                          for i in range(first, min(first + size, n)): ...

No iteration moves. It follows `parallelise`, so the bar costs no loop its threads. An independent loop stays whole, as
its sums must not depend on the clock; the `cpu` target has each part of one raise a flag instead. A long kernel
without such sums is cut, as a device has no other way to show how far it is.
"""

from collections.abc import Iterator
from dataclasses import replace

from offload.analysis.joins import all_statements
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import bind, is_independent, map_program
from offload.ir.expr import Const, Var
from offload.ir.report import Report
from offload.ir.types import Type
from offload.transforms.split_reduction import rounds


def pace_loops(program: ir.Program, report: Report) -> ir.Program:
    def change(stmt: ir.Stmt) -> ir.Stmt:
        if not isinstance(stmt, ir.For) or not (bar := stmt.hints.bar):
            return stmt
        if is_independent(stmt) and not (bar.cuts_kernels and effects(stmt.body).loops and not rounds(stmt)):
            return stmt
        report.note(stmt.span, "mapping", "runs in strips, between which Python moves its progress bar")
        return _in_strips(stmt, bar)

    if not any(isinstance(stmt, ir.For) and stmt.hints.bar for stmt in all_statements(program)):
        return program
    return map_program(program, lambda body: walk.rewrite(body, change))


def _in_strips(loop: ir.For, bar: ir.Bar) -> ir.Block:
    first, last, size = Var("first", Type.I64, loop.start.low), Var("last", Type.I64, 0), Var("size", Type.I64, 1)
    carried, done, span = tuple(var.fresh() for var in loop.carried), ir.Label("done"), loop.span
    leave = *_assigning(loop.carried, carried), ir.Exit(done)
    code: list[ir.Stmt] = [
        ir.If(ops.le(loop.stop, first), leave),
        ir.Host(bar.pace, (last, Const(is_independent(loop), Type.BOOL)), results=(size,), span=span),
    ]
    start = bind(code, "start", ops.maximum(first, loop.start), loop.index.low, loop.index.high)
    end = ops.minimum(ops.add(start, ops.minimum(ops.sub(loop.stop, start), size)), loop.stop)
    end = bind(code, "end", end, loop.index.low, loop.index.high + 1)
    [inner] = walk.substitute_body([loop], {var: var.fresh() for var in loop.carried})
    assert isinstance(inner, ir.For)
    own = {stmt.label for stmt in walk.statements(inner.body) if isinstance(stmt, ir.Block)}
    count, exits = ops.sub(inner.index, start), list[tuple[ir.Label, tuple[Var, ...], ir.Body]]()

    def closing(body: ir.Body) -> Iterator[ir.Stmt]:
        """A jump ends the bar once it is out of the loop, which so holds no Python and may be one kernel."""
        if body and isinstance(jump := body[-1], ir.Exit) and jump.label not in own:
            moves = next((s for s in body[-2:-1] if isinstance(s, ir.Assign)), ir.Assign((), ()))
            label, results = ir.Label("left"), (Var("count", Type.I64), *(var.fresh() for var in moves.vars))
            after = ir.Host(bar.end, results[:1], span=span), *_assigning(moves.vars, results[1:]), jump
            exits.append((label, results, after))
            yield from closing(tuple(stmt for stmt in body[:-1] if stmt is not moves))
            yield from (ir.Assign(results, (count, *moves.values)), ir.Exit(label))
            return
        for stmt in body:
            yield from [ir.Host(bar.end, (count,), span=span)] * isinstance(stmt, ir.Return)
            yield walk.map_bodies(stmt, closing)

    changes = {"start": start, "stop": end, "initial": carried, "hints": replace(loop.hints, bar=None)}
    code.append(replace(inner, body=tuple(closing(inner.body)), **changes))  # type: ignore[arg-type]
    code.append(ir.Assign((first, last, *carried), (end, ops.maximum(ops.sub(end, start), 0), *inner.carried)))
    body: ir.Body = (ir.Loop(tuple(code), (first, last, *carried), (loop.start, ops.ZERO, *loop.initial), span=span),)
    for label, results, after in exits:
        body = ir.Block(label, body, results), *after
    return ir.Block(done, body, loop.carried, span=span)


def _assigning(variables: tuple[Var, ...], values: tuple[Var, ...]) -> ir.Body:
    return (ir.Assign(variables, values),) if variables else ()

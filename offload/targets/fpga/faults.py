"""Checks in hardware. A kernel keeps its first fault in registers, and reports it as it ends.

    check ok; work    ->    if not ok: fault = its number and values; else: work

A stage that has failed skips its work but keeps its channels going. It hands its fault to the next stage, so the
last one reports the earliest: what later stages made of the zeros that it sent does not count.
"""

from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import with_assignment
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type
from offload.targets.cfamily.support import unsigned
from offload.targets.fpga.nodes import Attempt, Channel, Receive, Send, on_chip
from offload.targets.gpu.nodes import STATE
from offload.targets.gpu.state import State, as_word, word_at


def with_whole_words(body: ir.Body) -> ir.Body:
    """Read and write the state in int64s, so that its port has one type."""

    def change(stmt: ir.Stmt) -> ir.Body:
        if not isinstance(stmt, ir.Access) or stmt.array.buffer is not STATE or stmt.array.type is Type.I64:
            return (stmt,)
        type = stmt.array.type
        element = word_at(stmt.array.offset.low * type.size // Type.I64.size, Type.I64)
        if not isinstance(stmt, ir.Load):
            return (ir.Store(element, (), as_word(stmt.value)),)
        word = Var("word", Type.I64)
        value = ops.cast(word, unsigned(type))
        return ir.Load(word, element, ()), ir.Let(stmt.var, (ops.bitcast if type.is_float else ops.cast)(value, type))

    return walk.rewrite(body, change)


def with_faults_reported(
    body: ir.Body, state: State, length: int, earlier: Channel | None, later: Channel | None
) -> ir.Body:
    """The kernel with no `Check`. It takes a record from the `earlier` stage, and gives one to the `later`."""
    memory = on_chip("fault", Type.I64, [length], registers=True)
    record, places = memory.array, [(Const(place),) for place in range(length)]

    def noting(values: list[Expr]) -> ir.Body:
        return tuple(ir.Store(record, place, value) for place, value in zip(places, values))

    def without_checks(body: ir.Body, leaving: ir.Body) -> ir.Body:
        def change(stmt: ir.Stmt) -> ir.Stmt:
            if not isinstance(stmt, ir.Check):
                return stmt
            values = [Const(state.code(stmt)), *map(as_word, stmt.values)]
            return ir.If(ops.not_(stmt.ok), (*noting(values), *leaving), span=stmt.span)

        return walk.rewrite(body, change)

    def attempted(stmt: ir.Stmt) -> ir.Stmt:
        if not isinstance(stmt, Attempt):
            return stmt
        leaving = (*with_assignment((), stmt.results, stmt.fallback), ir.Exit(stmt.label))
        code = Var("failed", Type.I64)
        skip = ir.Load(code, record, places[0]), ir.If(ops.ne(code, 0), leaving)
        return ir.Block(stmt.label, (*skip, *without_checks(stmt.body, leaving)), stmt.results)

    body, end = walk.rewrite(body, attempted), ir.Label("work")
    if any(isinstance(stmt, ir.Check) for stmt in walk.statements(body)):
        body = (ir.Block(end, without_checks(body, (ir.Exit(end),))),)
    if earlier:
        taken = [Var("upstream", Type.I64) for _ in places]
        body += (*(Receive(var, earlier) for var in taken), ir.If(ops.ne(taken[0], 0), noting(list(taken))))
    found = [Var("report", Type.I64) for _ in places]
    body += tuple(ir.Load(var, record, place) for var, place in zip(found, places))
    if later:
        body += tuple(Send(later, var) for var in found)
    else:
        stores = tuple(ir.Store(word_at(k, Type.I64), (), var) for k, var in enumerate(found))
        body += (ir.If(ops.ne(found[0], 0), stores),)
    return (memory, *noting([ops.ZERO] * length), *body)

"""Checks in hardware. A kernel keeps its first fault in registers, and reports it as it ends.

    flag      ->      if fault == 0: fault = its number and values

A stage hands its fault to the next stage, so the last one reports the earliest: what later stages made of the values
that it sent after failing does not count.
"""

from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type
from offload.targets.cfamily.support import unsigned
from offload.targets.fpga.nodes import Channel, Failed, Receive, Send, on_chip
from offload.targets.gpu.nodes import STATE, Flag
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
    """The kernel with no `Check` or `Flag`. It takes the `earlier` stage's record, and gives the `later` one."""
    memory = on_chip("fault", Type.I64, [length], registers=True)
    record, places = memory.array, [(Const(place),) for place in range(length)]

    def noting(values: list[Expr]) -> ir.Body:
        return tuple(ir.Store(record, place, value) for place, value in zip(places, values))

    def change(stmt: ir.Stmt) -> ir.Body:
        if not isinstance(stmt, Failed | Flag | ir.Check):
            return (stmt,)
        code = Var("fault_code", Type.I64)
        reading = ir.Load(code, record, places[0])
        if isinstance(stmt, Failed):
            return reading, ir.Let(stmt.var, ops.ne(code, 0))
        first = reading, ir.If(ops.eq(code, 0), noting([Const(state.code(stmt)), *map(as_word, stmt.values)]))
        return first if isinstance(stmt, Flag) else (ir.If(ops.not_(stmt.ok), (*first, ir.Exit(end)), span=stmt.span),)

    end = ir.Label("work")
    body = walk.rewrite(body, change)
    if end in walk.exits(body):
        body = (ir.Block(end, body),)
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

"""If-conversion of stores, for lanes that come back to the same elements.

    old = low[s]                          old = low[s]
    if h < old: low[s] = h       ->       low[s] = h if h < old else old

A masked store costs a branch, and makes the next load wait. Legal as the iteration reads the element, so no other
thread writes it. It is done only where the loop round it repeats the elements, as it would dirty all of a long array.
"""

from dataclasses import replace

from offload.analysis.memory.effects import effects, variables_of
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Expr
from offload.targets.cpu.statements import LaneLoop


def blend_stores(loop: LaneLoop, around: ir.For | ir.Loop) -> LaneLoop:
    moving = variables_of(around) - {loop.index}
    held: dict[object, Expr] = {}
    body: list[ir.Stmt] = []
    for stmt in loop.body:
        match stmt:
            case ir.Load(var, array, index) if walk.variables((*index, *array.exprs)).isdisjoint(moving):
                held[array, index] = var
            case ir.If(condition, [ir.Store(array, index, value) as store], (), ()) if (array, index) in held:
                stmt = replace(store, value=ops.select(condition, value, held[array, index]))
        if effects(stmt).writes:
            held.clear()
        body.append(stmt)
    return replace(loop, body=tuple(body))

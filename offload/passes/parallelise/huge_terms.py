"""Keeps a float sum into array elements from overflowing where Python's order does not, or the reverse.

    for i in parallel:              for i in parallel:
        h[k[i]] += w[i]      ->         if w[i] is huge: met = True
                                        else: h[k[i]] += w[i]
                                    if met: for i in order: if w[i] is huge: h[k[i]] += w[i]

The other terms are too small, all together, to decide an overflow. Runs after `parallelise`, which would take the
stores to `met` for a race.
"""

import math
from dataclasses import replace

import numpy as np

from offload.analysis.dependence.accesses import Accesses
from offload.analysis.memory.aliasing import Aliasing
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import map_program
from offload.ir.expr import Expr, Var
from offload.ir.report import Report
from offload.ir.types import Type
from offload.passes.parallelise.ranges import is_small, too_large
from offload.passes.parallelise.replay import replay

# What is huge. It takes 2**36 smaller terms in one element to reach the largest float32, and more for a float64.
HUGE = {Type.F32: 2.0**92, Type.F64: 2.0**976}


def defer_huge_terms(program: ir.Program, report: Report) -> ir.Program:
    def is_exposed(stmt: ir.Stmt, loop: ir.For) -> bool:
        if not isinstance(stmt, ir.Update) or stmt.op != "add" or not stmt.array.type.is_float:
            return False
        return stmt.array in loop.shared and not is_small(stmt.value, stmt.value.type)

    def visit(stmt: ir.Stmt, done: frozenset[ir.Stmt]) -> ir.Body:
        updates: list[ir.Stmt] = []
        if isinstance(stmt, ir.For) and stmt.shared and not stmt.fastmath:
            updates = [inner for inner in walk.statements(stmt.body) if inner not in done and is_exposed(inner, stmt)]
        inner = walk.map_bodies(stmt, lambda body: (new for s in body for new in visit(s, done.union(updates))))
        return _deferring(inner, updates, program) if updates and isinstance(inner, ir.For) else (inner,)

    return map_program(program, lambda body: (new for stmt in body for new in visit(stmt, frozenset())))


def _deferring(loop: ir.For, updates: list[ir.Stmt], program: ir.Program) -> ir.Body:
    huge = {stmt: _is_huge(stmt.value) for stmt in updates if isinstance(stmt, ir.Update)}
    aliasing = Aliasing(replace(program, body=(*program.body, loop)))
    again = replay(Accesses(loop, aliasing), writes={stmt: ir.If(test, (stmt,)) for stmt, test in huge.items()})
    flag, met = ir.Array.fresh("met_huge", np.dtype(np.bool_), []), Var("met_huge", Type.BOOL)

    def guarded(stmt: ir.Stmt) -> ir.Body:
        if stmt not in huge:
            return (stmt,)
        if again is None:
            return ir.Check(ops.not_(huge[stmt]), too_large(loop), span=stmt.span), stmt
        assert isinstance(stmt, ir.Update)
        rest = replace(stmt, value=ops.select(huge[stmt], -0.0, stmt.value))
        return ir.If(huge[stmt], (ir.Store(flag, (), ops.TRUE, span=stmt.span),), span=stmt.span), rest

    fast = walk.rewrite((loop,), guarded)
    if again is None:
        return fast
    before = ir.Alloc(flag, span=loop.span), ir.Store(flag, (), ops.FALSE, span=loop.span)
    after = ir.Load(met, flag, (), span=loop.span), ir.If(ops.apply("likely", ops.not_(met)), (), again, span=loop.span)
    return *before, *fast, *after


def _is_huge(term: Expr) -> Expr:
    size = ops.apply("abs", term)
    return ops.and_(ops.le(HUGE[term.type], size), ops.lt(size, math.inf))

"""Full loop unrolling. Most such loops are only marked, and left to the vendor's compiler.

One whose copies differ in more than their subscripts is written out here, so that each copy can be simplified:

    for i in range(2): x += y / (1 << i) * TABLE[i]      ->      x += y * 0.75; x += y * 0.5 * 0.25
"""

import math
from collections.abc import Iterator, Mapping, Set
from dataclasses import replace
from functools import partial
from typing import Any

from offload.ir import maths, ops, walk
from offload.ir import nodes as ir
from offload.ir.editing import is_short, size, target_inside, trip_count
from offload.ir.expr import Const, Expr, Var
from offload.ir.report import Report
from offload.passes.scalar_replacement.mem2reg import mem2reg
from offload.passes.simplify.simplifier import simplify
from offload.passes.simplify.value_ranges import narrow_integers
from offload.targets.fpga import tuning
from offload.targets.fpga.nodes import FPGA, copies, is_innermost, is_unrolled, within_loops
from offload.targets.gpu import survey
from offload.transforms.unroll_and_jam import unroll

UNROLLED = "unrolled: its {} copies are part of the pipeline round it"


def _is_a_row(loop: ir.For, on_chip: Set[Expr]) -> bool:
    """Whether it stores along global memory, or only copies from there."""
    is_copy = [type(stmt) for stmt in loop.body] == [ir.Load, ir.Store]
    moving = (access for access in survey.accesses(loop.body) if is_copy or not isinstance(access, ir.Load))
    return any(s.array.buffer not in on_chip and loop.index in walk.variables(s.index) for s in moving)


def _within(loop: ir.Stmt, budget: int) -> ir.Stmt:
    """The loop with a hint to unroll it, if it has none and its copies come to no more statements than that."""
    count = trip_count(loop) if isinstance(loop, ir.For) else None
    if not isinstance(loop, ir.For) or not count or loop.hints.unroll or loop.hints.pipeline or not is_innermost(loop):
        return loop
    weight = sum(count * math.prod(map(copies, loops)) for _, loops in within_loops(loop.body))
    return replace(loop, hints=replace(loop.hints, unroll=count)) if weight <= budget else loop


def _marked(loop: ir.Stmt, on_chip: Set[Expr]) -> ir.Stmt:
    if not isinstance(loop, ir.For) or not is_short(loop):
        return loop
    streams = loop.trips.high > tuning.WIDEST_STORE and _is_a_row(loop, on_chip)
    return loop if streams else _within(loop, tuning.UNROLLING_BUDGET)


def unroll_taps(body: ir.Body, taps: Set[Var]) -> ir.Body:
    """A window is in registers so that all of it can be read at once."""
    return walk.rewrite(body, lambda s: _within(s, tuning.TAPS_BUDGET) if getattr(s, "index", None) in taps else s)


def unroll_short_loops(body: ir.Body, on_chip: Set[Expr], in_loop: bool = False) -> ir.Body:
    """Mark the short loops inside others, so that the loop round them is the one to be pipelined."""

    def visit(stmt: ir.Stmt) -> ir.Stmt:
        inside = in_loop or isinstance(stmt, ir.For | ir.Loop)
        stmt = walk.map_bodies(stmt, lambda inner: unroll_short_loops(inner, on_chip, inside))
        return _marked(stmt, on_chip) if in_loop else stmt

    return tuple(map(visit, body))


def _copies_differ(loop: ir.For, tables: Mapping[Expr, Any]) -> bool:
    """Whether its index is under a comparison, a shift or their like, or picks an entry of a constant table.

    They differ too in the bounds of what they carry, which may settle a check.
    """
    inner = list(walk.statements(loop.body))
    entries = (at for s in inner if isinstance(s, ir.Load) and s.array.buffer in tables for at in s.index)
    operands = (arg for op in walk.operations(inner) for arg in op.args)
    checked = walk.variables(stmt.ok for stmt in inner if isinstance(stmt, ir.Check))
    is_checked = any(var.type.is_int for var in checked.intersection(loop.carried))
    return is_checked or loop.index in walk.variables((*entries, *operands))


def write_out_loops(program: ir.Program, report: Report, target: str) -> ir.Program:
    tables = dict(program.contents)

    def visit(body: ir.Body, target: str, local: Set[Expr] | None) -> Iterator[ir.Stmt]:
        for stmt in body:
            inside = walk.defined_in([stmt]) if local is None and isinstance(stmt, ir.For | ir.Loop) else local
            stmt = walk.map_bodies(stmt, partial(visit, target=target_inside(stmt, target), local=inside))
            loop = stmt if local is None or target != FPGA else _marked(stmt, local)
            fits = local is not None and is_unrolled(loop) and copies(loop) * size([loop]) <= tuning.MOST_WRITTEN_OUT
            if isinstance(loop, ir.For) and target == FPGA and fits and _copies_differ(loop, tables):
                report.note(loop.span, "hardware", UNROLLED.format(copies(loop)))
                yield from unroll(loop, trip_count(loop) or 0)
            else:
                yield stmt

    def folded(stmt: ir.Stmt) -> ir.Stmt:
        if isinstance(stmt, ir.Load) and stmt.array.buffer in tables:
            at = stmt.array.position(stmt.index)
            if isinstance(at, Const) and 0 <= at.low < len(values := tables[stmt.array.buffer]):
                return ir.Let(stmt.var, values[at.low], span=stmt.span)
        known = {op: maths.fold(op) for op in walk.operations([stmt]) if op.op in ops.MATH and not op.free}
        return walk.map_exprs(stmt, walk.Substitution(known)) if known else stmt

    body = walk.rewrite(visit(program.body, target, None), folded)
    if body == program.body:
        return program
    program = mem2reg(simplify(replace(program, body=body), report), report)
    return simplify(narrow_integers(simplify(program, report), report), report)

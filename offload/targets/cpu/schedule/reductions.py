"""Reductions in pieces, joined in a tree whose shape depends on the loop's length alone.

The leaves are runs of `2 ** run_log2` iterations, and each node joins two aligned halves. So any aligned piece whose
length is a power of two is a subtree, and the result is the same however the loop is cut into such pieces.
"""

from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops
from offload.ir.editing import bind
from offload.ir.expr import Const, Expr
from offload.targets.cpu import tuning
from offload.targets.cpu.schedule.loops import piece, pieces
from offload.targets.cpu.statements import Lanes, thread_count
from offload.transforms.split_reduction import Values, from_seeds, in_tree, rounds


def strip_log2(loop: ir.For) -> int:
    return loop.schedule.width.bit_length() - 1 if isinstance(loop.schedule, Lanes) else 0


def run_log2(code: list[ir.Stmt], loop: ir.For) -> Expr:
    if not rounds(loop):
        plan, whole = loop.schedule, Const(strip_log2(loop))
        if not isinstance(plan, Lanes) or plan.tail in (1, plan.width) or not effects(loop.body).loops:
            return whole
        # With too few strips to go round, threads take the tail's narrower ones.
        few = ops.lt(loop.trips, ops.mul(thread_count(code), plan.width))
        return bind(code, "grain", ops.select(few, plan.tail.bit_length() - 1, whole))
    length: Expr = Const(tuning.RUN_LOG2)
    if effects(loop.body).loops:
        spare = ops.sub(ops.bit_length(loop.trips), strip_log2(loop) + tuning.HEAVY_RUNS_LOG2)
        length = ops.minimum(ops.maximum(spare, 0), length)
    return bind(code, "run", ops.add(strip_log2(loop), length))


def reduced(code: list[ir.Stmt], loop: ir.For) -> Values:
    """Run one leaf from its seeds."""
    code.append(own := from_seeds(loop))
    return own.carried


def total(code: list[ir.Stmt], loop: ir.For, run: Expr) -> Values:
    """Run an independent loop, or a piece of one, from its seeds. `run` is the whole loop's `run_log2`."""
    if not rounds(loop) or loop.trips.high <= 1 << run.low:
        return reduced(code, loop)
    runs = bind(code, "runs", pieces(loop.trips, run), 0)
    return in_tree(code, loop, runs, lambda inner, number: reduced(inner, piece(inner, loop, number, run)))

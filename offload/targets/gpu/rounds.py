"""When a loop of steps is worth a persistent kernel, and how it is cut into rounds, which are a launch each.

The kernel returns to the host after each round, which lets Ctrl-C act. A loop keeps its launches if it has few steps,
calls Python or a library, forks, or makes an array whose size has no bound from before it.
"""

from dataclasses import dataclass, replace
from functools import partial

from offload.analysis.integers import flow
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import variables_of
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import as_body, counter, has_fallback
from offload.ir.expr import Expr
from offload.targets.gpu import survey, tuning
from offload.targets.gpu.nodes import Chain, Machine, Scratch
from offload.targets.gpu.returns import with_one_exit
from offload.targets.gpu.scans import scan_of
from offload.targets.gpu.scratch import bound_allocations
from offload.transforms.split import in_strips


class Round(ir.Task):
    """Some steps of a loop, for a persistent kernel of so many `blocks`."""

    blocks: Expr = ops.ONE


@dataclass(frozen=True)
class Plan:
    """The host gets control back after so many `steps`, so that Ctrl-C can act."""

    pays: Expr
    blocks: Expr
    steps: Expr

    def in_rounds(self, loop: ir.For | ir.Loop) -> ir.For | ir.Loop:
        steps = self.steps
        if isinstance(loop, ir.For):
            loop = in_strips(replace(loop, order=ir.Order.SEQUENTIAL, reductions=(), shared=()), steps)
        else:
            some = ir.For(
                counter("step", steps), ops.ZERO, steps, loop.body, loop.carried, loop.initial, span=loop.span
            )
            once = in_strips(some, steps)
            loop = replace(loop, body=walk.substitute_body(once.body, {once.index: ops.ZERO}))
        return replace(loop, body=tuple(new for stmt in loop.body for new in self._as_round(stmt)))

    def _as_round(self, stmt: ir.Stmt) -> ir.Body:
        if not isinstance(stmt, ir.For):
            return (stmt,)
        block, *leaving = with_one_exit(stmt)
        results = tuple(survey.outlives(block))
        return Round("steps", as_body((block,), results), results, blocks=self.blocks, span=stmt.span), *leaving


def plan(loop: ir.For | ir.Loop, facts: Facts, machine: Machine, aliasing: Aliasing) -> Plan | None:
    if not machine.barriers or survey.needs_host(loop, machine.target):
        return None
    bounded = bound_allocations(loop, facts, aliasing, loosely=True)
    if survey.free_allocation(bounded):
        return None
    usual = walk.rewrite([loop], lambda s: replace(s, orelse=()) if isinstance(s, ir.If) and has_fallback(s) else s)
    # Wider steps may run in stages, which group a float sum otherwise. So with such a sum, no width is guessed.
    width = survey.widest_step(loop, usual, facts, tuning.WORTH_STAGES if survey.regroups(loop) else tuning.MANY_TRIPS)
    widest, body = tuning.WORTH_STAGES, walk.rewrite(loop.body, survey.as_fallback)
    if survey.measurers(loop):
        # With launches, the host would wait for those in each step, and allocate afresh. A block's scan is quicker.
        widest = widest if survey.regroups(loop) else tuning.WIDEST_UNSIZED_STEP
        body = walk.rewrite(body, partial(_with_scan_shared, aliasing))
    turns = survey.longest_chain(body, flow.inside(facts, loop)[0], inside := variables_of(loop))
    limits = (stmt.limit for stmt in walk.statements([bounded]) if isinstance(stmt, Scratch))
    forks = (stmt.pays for stmt in walk.statements([loop]) if isinstance(stmt, Chain))
    pays = ops.and_(
        ops.lt(width, widest),
        ops.le(turns, tuning.MOST_TURNS),
        ops.ge(loop.trips, tuning.MANY_STEPS) if isinstance(loop, ir.For) else ops.TRUE,
        *(ops.le(limit, tuning.MOST_STEP_BYTES) for limit in limits),
        *(ops.not_(fork) if inside.isdisjoint(fork.free) else ops.FALSE for fork in forks),
    )
    blocks = ops.minimum(ops.add(ops.floordiv(width, machine.block), 2), machine.multiprocessors)
    steps = ops.floordiv(tuning.ROUND_WORK, ops.mul(ops.maximum(width, tuning.SMALL_STEP), turns))
    blocks = ops.select(ops.le(width, tuning.ONE_BLOCK_STEP), 1, blocks)
    return None if pays is ops.FALSE else Plan(pays, blocks, ops.maximum(steps, 1))


def _with_scan_shared(aliasing: Aliasing, stmt: ir.Stmt) -> ir.Stmt:
    scan = scan_of(stmt, aliasing)
    return replace(scan.loop, order=ir.Order.INDEPENDENT) if scan else stmt

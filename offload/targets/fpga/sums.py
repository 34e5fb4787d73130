"""Partial sums, which let a float reduction take a new term before the adder has finished the last."""

from dataclasses import replace

from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.editing import lets, without_assignment
from offload.ir.expr import Expr, Var
from offload.ir.report import Report
from offload.targets.fpga import tuning
from offload.targets.fpga.estimates import FLOAT_ADD
from offload.targets.fpga.nodes import copies, is_rolled, is_unrolled
from offload.targets.gpu import reductions
from offload.targets.gpu.spaces import flatten
from offload.targets.gpu.survey import is_notice
from offload.transforms.collapse import single


def serialise(body: ir.Body, report: Report) -> ir.Body:
    """The statements for one work-item."""

    def change(stmt: ir.Stmt) -> ir.Body:
        if not isinstance(stmt, ir.For):
            return () if is_notice(stmt) else (stmt,)
        if is_unrolled(stmt) or not any(reduction.rounds for reduction in stmt.reductions):
            return (replace(stmt, order=ir.Order.SEQUENTIAL, reductions=(), shared=()),)
        whole = flatten(single(stmt))
        runs = reductions.in_order(whole, run=tuning.SUM_RUN)
        if any(map(is_rolled, walk.statements(stmt.body))):
            return (runs,)
        parts = min(FLOAT_ADD * copies(stmt), tuning.MOST_PARTS)
        report.note(
            stmt.span, "hardware", f"its float reduction goes round a shift register of {parts} partial results"
        )

        def innermost(loop: ir.Stmt) -> ir.Body:
            return _in_parts(loop, whole, parts) if isinstance(loop, ir.For) and loop.index is whole.index else (loop,)

        return walk.rewrite([runs], innermost)

    return walk.rewrite(body, change)


def _in_parts(loop: ir.For, original: ir.For, count: int) -> ir.Body:
    """Each iteration adds to the oldest of `count` parts. `original` has the reductions, carried in the same order."""
    split = {var for r in original.reductions if r.rounds and r.commutative for var in r.vars}
    turning = [position for position, var in enumerate(original.carried) if var in split]
    heads, seeds = reductions.like(loop.carried), original.seeds
    body, values = without_assignment(walk.substitute_body(loop.body, dict(zip(loop.carried, heads))))
    if not values:
        return (loop,)
    initial, following = dict(zip(heads, loop.initial)), dict(zip(heads, values))
    parts: list[list[Expr]] = [list(heads), *(list(seeds) for _ in range(count - 1))]
    for position in turning:
        head = heads[position]
        cells = [Var(f"{head.name}_part{k}", head.type) for k in range(1, count)]
        initial.update(dict.fromkeys(cells, seeds[position]))
        following.update(zip((head, *cells), (*cells, values[position])))
        for part, cell in zip(parts[1:], cells):
            part[position] = cell
    while len(parts) > 1:
        merged = [list(reductions.merge(original, *pair)[0]) for pair in zip(parts[::2], parts[1::2])]
        parts = merged + parts[2 * len(merged) :]
    carried = tuple(initial)
    body = (*body, ir.Assign(carried, tuple(following[var] for var in carried)))
    totals = (parts[0][position] if position in turning else head for position, head in enumerate(heads))
    return (replace(loop, body=body, carried=carried, initial=tuple(initial.values())), *lets(loop.carried, totals))

"""Proof by exhaustion. Where loops have few iterations, all known, conditions and subscripts can be tried on each.

That settles what is beyond the provers of `offload.analysis`, such as the shifts and masks of an FFT's butterflies.
Branches are ignored, so a proof covers more iterations than may run.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from math import prod
from typing import Any

from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.expr import Const, Expr, Op, Poly
from offload.ir.report import Report
from offload.ir.types import Type
from offload.targets.fpga import tuning
from offload.targets.fpga.nodes import within_loops

# A list for each expression, with an entry for each iteration.
Columns = dict[Expr, list[Any]]


def _column(value: Expr, columns: Columns, count: int) -> list[Any] | None:
    for expr in walk.subexpressions(value):
        if expr in columns:
            continue
        rows = zip(*(columns[arg] for arg in expr.args))
        if expr.type.is_float:
            return None
        if isinstance(expr, Const):
            found = [expr.value] * count
        elif isinstance(expr, Poly):
            terms = [(c, list(map(expr.args.index, monomial))) for monomial, c in expr.terms]
            found = [sum(c * prod([row[k] for k in atoms]) for c, atoms in terms) for row in rows]
        elif isinstance(expr, Op) and expr.op == "select":
            found = [a if test else b for test, a, b in rows]
        elif isinstance(expr, Op) and expr.op in ("cast", "likely"):
            found = columns[expr.args[0]]
        elif isinstance(expr, Op) and (evaluate := expr.operation.evaluate):
            width = (expr.args[0].type.bits,) * expr.operation.takes_bits
            found = [evaluate(*width, *row) for row in rows]
        else:
            return None
        columns[expr] = [bool(x) if expr.type is Type.BOOL else expr.type.wrap(int(x)) for x in found]
    return columns[value]


def _tried(values: Sequence[Expr], loops: Sequence[ir.Stmt]) -> list[tuple[Any, ...]] | None:
    """The values in each iteration of those loops that they depend on. The loops go from the outermost in."""
    needed, chosen = walk.variables(values), list[ir.For]()
    for loop in reversed(loops):
        if isinstance(loop, ir.For) and loop.index in needed:
            needed = (needed - {loop.index}) | loop.start.free | loop.stop.free
            chosen.insert(0, loop)
    if needed:
        return None
    columns: Columns = {}
    count = 1
    for loop in chosen:
        starts, stops = (_column(end, columns, count) for end in (loop.start, loop.stop))
        if starts is None or stops is None:
            return None
        if (count := sum(max(b - a, 0) for a, b in zip(starts, stops))) > tuning.MOST_ENUMERATED:
            return None
        ranges = list(map(range, starts, stops))
        columns = {e: [x for x, span in zip(xs, ranges) for _ in span] for e, xs in columns.items() if not e.args}
        columns[loop.index] = [at for span in ranges for at in span]
    found = [column for value in values if (column := _column(value, columns, count)) is not None]
    return list(zip(*found)) if len(found) == len(values) else None


def settle_checks(program: ir.Program, report: Report) -> ir.Program:
    """Drops the checks that no iteration fails."""
    passes: dict[ir.Stmt, bool] = {}
    for stmt, loops in within_loops(program.body):
        if isinstance(stmt, ir.Check) and passes.get(stmt, True):
            passes[stmt] = (outcomes := _tried([stmt.ok], loops)) is not None and (False,) not in outcomes
    return replace(program, body=walk.rewrite(program.body, lambda stmt: () if passes.get(stmt) else stmt))


def least_distance(loop: ir.For, around: Sequence[ir.Stmt], buffer: Expr) -> int | None:
    """How near two iterations that conflict in a buffer can be, or None if none do. Nothing else may alias it."""
    sites = [(s, loops) for s, loops in within_loops((loop,)) if isinstance(s, ir.Access) and s.array.buffer is buffer]
    first = sites[0][0]
    if any(access.array != first.array for access, _ in sites) or first.array.overlaps_itself:
        return 1
    # Leaving a subscript out can only add conflicts.
    inside = walk.defined_in([loop])
    axes = [k for k in range(len(first.index)) if any(access.index[k].free & inside for access, _ in sites)]
    outer = walk.variables([loop.start, loop.stop, *(access.index[k] for access, _ in sites for k in axes)])
    runs = [each.index for each in around if isinstance(each, ir.For) and each.index in outer]
    touches: defaultdict[object, set[tuple[int, bool]]] = defaultdict(set)
    for access, loops in sites:
        rows = _tried([loop.index, *runs, *(access.index[k] for k in axes)], [*around, *loops])
        if rows is None:
            return 1
        for row in rows:
            touches[row[1:]].add((row[0], not isinstance(access, ir.Load)))
    # The nearest pair with a write has only reads between them, of which the one next to the write is nearer still.
    gaps = []
    for times in touches.values():
        steps = sorted({at for at, _ in times})
        gaps += [b - a for a, b in pairwise(steps) if (a, True) in times or (b, True) in times]
    return min(gaps, default=None)

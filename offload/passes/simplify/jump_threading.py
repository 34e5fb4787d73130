"""Jump threading: `if p and q:` becomes one `if` inside another where `q` loads, so that a store is beside the load.

    t = a[k] < x if p else False
    if t: a[k] = x                    ->      if p: (if a[k] < x: a[k] = x)

Always legal. It is done only where the branch need not be copied into both sides.
"""

from dataclasses import replace

from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import join_neighbours, map_program, with_assignment, without_assignment
from offload.ir.expr import Const
from offload.ir.report import Report


def jump_threading(program: ir.Program, report: Report) -> ir.Program:
    return map_program(program, lambda body: join_neighbours(body, _joined))


def _joined(test: ir.Stmt, branch: ir.Stmt) -> ir.If | None:
    """The test with the branch inside, if one of its sides decides that the branch has nothing to do."""
    if not isinstance(test, ir.If) or not isinstance(branch, ir.If) or branch.condition.free.isdisjoint(test.results):
        return None
    if not effects(branch).writes or effects(test).loops or not all(map(walk.falls_through, walk.bodies(test))):
        return None
    results, sides, copies = (*test.results, *branch.results), [], 0
    for side in walk.bodies(test):
        work, values = without_assignment(side)
        known = walk.Substitution(dict(zip(test.results, values)))
        condition = known(branch.condition)
        taken, given = without_assignment(branch.then if condition is ops.TRUE else branch.orelse)
        if isinstance(condition, Const) and not taken:
            sides.append(with_assignment(work, results, (*values, *map(known, given))))
        else:
            inner, renamed = walk.clone((branch,), known.mapping)
            sides.append(with_assignment((*work, *inner), results, (*values, *map(renamed, branch.results))))
            copies += 1
    return replace(test, then=sides[0], orelse=sides[1], results=results) if copies < 2 else None

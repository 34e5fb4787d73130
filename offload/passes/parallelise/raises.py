"""Inspector and executor for a `range` loop that only its `raise` or `assert` keeps in order.

    for i in range(n):              if no i in parallel has x[i] < 0:
        assert x[i] >= 0     ->         for i in range(n): y[i] = f(x[i])
        y[i] = f(x[i])              else: the loop as it was

Legal when the conditions need nothing that the loop writes or carries. `parallelise` then finds the bare loop parallel.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

from offload.analysis.dependence.accesses import Accesses
from offload.analysis.dependence.verdicts import Dependences
from offload.analysis.integers import flow
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.analysis.reductions.recognition import Obstacle, reductions
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import has_fallback, in_branches, is_short, raising_branch, updated
from offload.ir.expr import Expr
from offload.ir.report import Report
from offload.ir.types import Type
from offload.passes.parallelise.inspectors import for_all, search_for
from offload.passes.parallelise.plans import plan


def inspect_raises(program: ir.Program, report: Report) -> ir.Program:
    if not any(map(walk.throws, walk.statements(program.body))):
        return program
    aliasing = Aliasing(program)

    def visit(facts: Facts, body: ir.Body) -> Iterator[ir.Stmt]:
        for stmt, known in flow.along(facts, body):
            if not any(map(walk.throws, walk.statements([stmt]))):
                yield stmt
            elif isinstance(stmt, ir.For) and effects(stmt).leaves and (inspected := _inspected(stmt, known, aliasing)):
                report.note(
                    stmt.span, "checks", "a first pass looks whether this loop will raise; if so, it runs in order"
                )
                yield from inspected
            elif isinstance(stmt, ir.If) and has_fallback(stmt):
                yield updated(stmt, then=tuple(visit(known.assume(stmt.condition), stmt.then)))
            else:
                yield flow.map_bodies(known, stmt, visit)

    return updated(program, body=tuple(visit(Facts.of(program), program.body)))


def _inspected(loop: ir.For, facts: Facts, aliasing: Aliasing) -> ir.Body:
    """The inspector and the choice between the loop's two versions, or nothing if that gains no parallel loop."""
    conditions: dict[ir.Stmt, Expr] = {}

    def marked(stmt: ir.Stmt) -> ir.Stmt:
        if (condition := raising_branch(stmt)) is None:
            return stmt
        mark = ir.If(condition, ())
        conditions[mark] = condition
        return mark

    bare = replace(loop, body=walk.rewrite(loop.body, marked))
    if is_short(loop) or effects(bare).leaves or effects(bare).host:
        return ()
    accesses = Accesses(bare, aliasing)
    search = search_for(accesses, conditions)
    if not search or isinstance(reductions(bare, accesses.unchanged), Obstacle):
        return ()
    if (modest := _is_within_its_arrays(accesses)) is ops.FALSE or plan(Dependences(accesses, facts), False).conflicts:
        return ()
    inspected = replace(bare, stop=ops.select(modest, loop.stop, loop.start))
    body, passed = for_all(inspected, modest, search)
    return *body, in_branches(loop, ops.apply("likely", passed), (bare,), (loop,))


def _is_within_its_arrays(accesses: Accesses) -> Expr:
    """A `raise` may be the way out of a range that is far too long to inspect."""
    loop, done = accesses.loop, effects(accesses.loop)
    sizes = [array.size for array in done.arrays if accesses.is_fixed(*array.shape)]
    if not sizes:
        return ops.FALSE
    count = ops.sub(ops.cast(loop.stop, Type.F64), ops.cast(loop.start, Type.F64))
    return ops.le(count, ops.cast(reduce(ops.maximum, sizes), Type.F64))

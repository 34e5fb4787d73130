"""Finds the nests in which no loop is parallel but the diagonals are, and lets a target run them as wavefronts.

A result that the rows build up, such as the best score of an alignment, is kept for each row and merged afterwards.
"""

from collections.abc import Callable
from dataclasses import replace

from offload.analysis.dependence.accesses import Accesses
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects, variables_of
from offload.analysis.reductions.recognition import Obstacle, reductions
from offload.ir import nodes as ir
from offload.ir import ops, poly, walk
from offload.ir.editing import inlined, is_independent, is_short, iteration, keeping, lets, trip_count
from offload.ir.expr import Const, Expr
from offload.ir.report import Report
from offload.ir.types import Type
from offload.passes.parallelise.positions import with_reductions
from offload.transforms.nest import Illegal, require
from offload.transforms.split_reduction import Partials, rounds
from offload.transforms.unroll_and_jam import unroll
from offload.transforms.wavefront import Wavefront

# When a wavefront pays, and its code. It may raise `Illegal`.
Plan = Callable[[Wavefront], tuple[Expr, ir.Body]]


def as_wavefront(
    loop: ir.For, facts: Facts, aliasing: Aliasing, report: Report, plan: Plan
) -> tuple[Expr, ir.Body] | None:
    """When the loop should run as a wavefront, and the code that then stands for it."""
    if is_short(loop) or not any(_sweeps_in_order(stmt) for stmt in walk.statements(loop.body)):
        return None
    try:
        assumed, first, rest = _without_branches(loop, facts)
        loops = [stmt for stmt in walk.statements([rest]) if isinstance(stmt, ir.For)]
        require(not any(is_independent(each) and effects(each).writes for each in loops), "it has parallel loops")
        require(all(replace(x.hints, name=None) == ir.Hints() for x in loops if x.is_users), "the user has tuned it")
        before, rows, after = _without_results(rest, aliasing)
        wavefront = Wavefront(rows, facts.assume(assumed), aliasing)
        pays, code = plan(wavefront)
        require((pays := ops.and_(assumed, wavefront.fits, pays)) is not ops.FALSE, "it is too small")
    except Illegal:
        return None
    text = "if it is large, runs as a wavefront: its rows go on together, each a little behind the one before"
    report.note(loop.span, "mapping", text, gist="as a wavefront")
    return pays, (*walk.rewrite(first, _written_out), *before, *wavefront.setup, *code, *after)


def _sweeps_in_order(stmt: ir.Stmt) -> bool:
    return isinstance(stmt, ir.For) and not (is_independent(stmt) or is_short(stmt))


def _without_branches(loop: ir.For, facts: Facts) -> tuple[Expr, ir.Body, ir.For]:
    """A condition, the first row if that differs from the others, and the loop with no branch round its inner loops."""
    require(effects(loop).writes and not effects(loop).leaves, "it fills no table, or may stop early")
    assumed, first, start = ops.and_(), tuple[ir.Stmt, ...](), loop.start
    while True:
        loop = replace(loop, body=walk.rewrite(loop.body, _written_out))
        branch = next((stmt for stmt in loop.body if isinstance(stmt, ir.If) and effects(stmt).loops), None)
        if branch is None or not (test := branch.condition).free & variables_of(loop) <= {loop.index}:
            return assumed, first, loop
        holds: bool | None = effects(branch.then).loops
        if loop.index not in test.free:
            assumed = ops.and_(assumed, test if holds else ops.not_(test))
        elif (holds := facts.assume(ops.lt(start, loop.index)).decides(test)) is None:
            return assumed, first, loop
        elif loop.start is start:
            first, initial = iteration(loop, start, loop.initial)
            loop = replace(loop, start=ops.add(start, 1), initial=initial)
            assumed = ops.and_(assumed, ops.lt(start, loop.stop))
        loop = replace(loop, body=walk.substitute_body(loop.body, {test: ops.TRUE if holds else ops.FALSE}))


def _written_out(stmt: ir.Stmt) -> ir.Body:
    """The borders and the interior of a peeled loop, as three loops in a row."""
    if isinstance(stmt, ir.For) and not stmt.is_users and trip_count(stmt) == 2 and effects(stmt.body).loops:
        return walk.rewrite(unroll(stmt, 2), _written_out)
    if isinstance(stmt, ir.If) and isinstance(stmt.condition, Const):
        return inlined(stmt if stmt.condition is ops.TRUE else replace(stmt, then=stmt.orelse))
    return (stmt,)


def _without_results(loop: ir.For, aliasing: Aliasing) -> tuple[ir.Body, ir.For, ir.Body]:
    """The loop with nothing carried, between the code that makes room for each row's results and that merges them."""
    require(all(var.type is not Type.BUFFER for var in loop.carried), "its rows hand on arrays")
    loop, last = _without_wraparound(loop)
    if not loop.carried:
        return (), loop, last
    unchanged = Accesses(loop, aliasing).unchanged
    found = reductions(loop, unchanged)
    split = None if isinstance(found, Obstacle) else with_reductions(loop, found, unchanged)
    if split is None or rounds(split):
        raise Illegal("its rows build up a result in order")
    before: list[ir.Stmt] = []
    partials = Partials(before, split, split.trips)
    for alloc in before:
        aliasing.learn(alloc)
    body, values = iteration(split, split.index, split.seeds)
    body += partials.stores(values, poly.sub(split.index, split.start))
    merging = replace(partials.merging(split.trips), reductions=())
    return tuple(before), replace(loop, body=body, carried=(), initial=()), (merging, *last)


def _without_wraparound(loop: ir.For) -> tuple[ir.For, ir.Body]:
    """A row works out for itself what the one before would hand it, if that follows from its index alone."""
    values = dict(zip(loop.carried, end.values)) if isinstance(end := loop.body[-1], ir.Assign) else {}
    plain = {var: value for var, value in values.items() if value.free & variables_of(loop) <= {loop.index}}
    handed, last = (
        [walk.substitute(x, {loop.index: poly.sub(at, 1)}) for x in plain.values()] for at in (loop.index, loop.stop)
    )
    initial, is_first = dict(zip(loop.carried, loop.initial)), ops.eq(loop.index, loop.start)
    own = {var: ops.select(is_first, initial[var], value) for var, value in zip(plain, handed)}
    [rest] = walk.rewrite([loop], lambda stmt: keeping(stmt, lambda var: var not in plain))
    assert isinstance(rest, ir.For)
    return replace(rest, body=walk.substitute_body(rest.body, own)), lets(plain, last)

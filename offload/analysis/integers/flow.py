"""How facts change from one statement to the next."""

from collections.abc import Callable, Iterable, Iterator

from offload.analysis.integers.counters import monotonic
from offload.analysis.integers.facts import Facts
from offload.analysis.integers.inequalities import conjuncts
from offload.analysis.memory.effects import effects, variables_of
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import map_program


def inside(facts: Facts, stmt: ir.Stmt) -> list[Facts]:
    """The facts at the top of each of the statement's bodies."""
    match stmt:
        case ir.If(condition):
            return [facts.assume(condition), facts.assume(ops.not_(condition))]
        case ir.For():
            return [facts.within(stmt).given(*monotonic(stmt))]
        case ir.Loop():
            return [facts.given(*monotonic(stmt))]
    return [facts] * len(stmt.BODIES)


def after(facts: Facts, stmt: ir.Stmt) -> Facts:
    match stmt:
        case ir.Check(ok):
            return facts.assume(ok)
        case ir.If(condition, then) if not walk.falls_through(then):
            return facts.assume(ops.not_(condition))
        case ir.If(condition, _, orelse) if not walk.falls_through(orelse):
            return facts.assume(condition)
        case ir.If(results=(_, *_)):
            return short_circuits(facts, stmt)
        case ir.For(carried=(_, *_)):
            return facts.given(*monotonic(stmt))
    return facts


def short_circuits(facts: Facts, branch: ir.If) -> Facts:
    """Note what the results say of the way taken: if `i > 0 and a[i - 1] > x` holds, so does `i > 0`."""
    ends = [body[-1] for body in walk.bodies(branch) if body and isinstance(body[-1], ir.Assign)]
    if len(ends) < 2:
        return facts
    for var, *values in zip(branch.results, ends[0].values, ends[1].values):
        for test, value, other in zip((branch.condition, ops.not_(branch.condition)), values, reversed(values)):
            if other in (ops.TRUE, ops.FALSE):
                premise, outcome = (var, value) if other is ops.FALSE else (ops.not_(var), ops.not_(value))
                inner = variables_of(branch)
                known = (part for part in conjuncts(outcome) if part.free.isdisjoint(inner))
                facts = facts.implying(premise, ops.and_(test, *known))
    return facts


def along(facts: Facts, body: Iterable[ir.Stmt]) -> Iterator[tuple[ir.Stmt, Facts]]:
    """Each statement of one list, with the facts before it."""
    for stmt in body:
        yield stmt, facts
        facts = after(facts, stmt)


def everywhere(facts: Facts, body: Iterable[ir.Stmt]) -> Iterator[tuple[ir.Stmt, Facts]]:
    """Like `along`, at any depth, parents first."""
    for stmt, before in along(facts, body):
        yield stmt, before
        for inner, known in zip(walk.bodies(stmt), inside(before, stmt)):
            yield from everywhere(known, inner)


def map_bodies(facts: Facts, stmt: walk.S, change: Callable[[Facts, ir.Body], Iterable[ir.Stmt]]) -> walk.S:
    """`walk.map_bodies`, with the facts at the top of each body."""
    known = iter(inside(facts, stmt))
    return walk.map_bodies(stmt, lambda body: change(next(known), body))


def rewrite_loops(program: ir.Program, change: Callable[[ir.For | ir.Loop, Facts], ir.Body]) -> ir.Program:
    """Replace each loop by what `change` gives for it and the facts before it, inner loops first."""

    def visit(facts: Facts, body: ir.Body) -> Iterator[ir.Stmt]:
        if not effects(body).loops:
            yield from body
            return
        for stmt, known in along(facts, body):
            stmt = map_bodies(known, stmt, visit)
            yield from change(stmt, known) if isinstance(stmt, ir.For | ir.Loop) else (stmt,)

    return map_program(program, lambda body: visit(Facts.of(program), body))

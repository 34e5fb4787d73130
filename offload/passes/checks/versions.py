"""Loop versioning: a nest gets a copy without checks, for the calls in which they would all pass.

    for i in range(n):                      if n <= len(a): for i in range(n): if p[i]: a[i] = 0
        if p[i]:                     ->     else: the loop as it was
            check i < len(a); a[i] = 0

Always legal, as the guard implies each check that is dropped. `guards` finds it.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from offload.analysis.integers import flow
from offload.analysis.integers import inequalities as iq
from offload.analysis.integers.bounds import computable
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.effects import effects, variables_of
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import in_branches, is_short, is_unordered, map_program, size
from offload.ir.expr import Expr
from offload.ir.report import Report
from offload.passes.checks.early import raise_early, raise_early_throughout
from offload.passes.checks.guards import Candidate, Guard, Nest

# How often code may be copied: once for its whole nest, and once for an inner loop whose range comes from data.
_MOST_COPIES = 2
# In statements. A longer loop over time steps leaves the versions to the nests in it.
_LONGEST_STEP_LOOP = 150
_LONGEST_HOPEFUL = 30

_Guarded = list[tuple[Candidate, Guard]]


def hoist_checks(program: ir.Program, report: Report) -> ir.Program:
    return map_program(program, partial(_hoist, Facts.of(program), report=report, copies=_MOST_COPIES))


def _hoist(facts: Facts, body: ir.Body, report: Report, copies: int) -> Iterator[ir.Stmt]:
    for stmt in body:
        if isinstance(stmt, ir.For | ir.Loop):
            yield from _hoist_from(stmt, facts, report, copies)
        else:
            yield flow.map_bodies(facts, stmt, partial(_hoist, report=report, copies=copies))


def _hoist_from(loop: ir.For | ir.Loop, facts: Facts, report: Report, copies: int) -> ir.Body:
    early = tuple(raise_early_throughout(facts, (loop,)))
    nest = Nest(loop, facts)
    candidates = nest.candidates() if copies else []
    hot_faults = set(_hot_faults(early))
    costly = [c for c in candidates if _is_costly(c, hot_faults)]
    if not costly:
        if len(early) > 1:
            report.note(loop.span, "checks", "checks that every iteration would make are made once, before the loop")
        return early
    if guarded := _choose(nest, candidates, costly):
        return _versioned(loop, guarded, facts, report, copies)
    return _hoist_inside(loop, facts, report, copies)


def _hoist_inside(loop: ir.Stmt, facts: Facts, report: Report, copies: int) -> ir.Body:
    copies = 0 if _is_one_circuit(loop) else copies
    return raise_early(facts, flow.map_bodies(facts, loop, partial(_hoist, report=report, copies=copies)))


def _is_one_circuit(loop: ir.Stmt) -> bool:
    """Whether it is bound for hardware, where each version of a loop inside it would take its own area."""
    done, carried = effects(loop), walk.joined(loop)
    needs_host = done.host or any(array.buffer in carried and array.size.free for array in done.writes)
    return not needs_host and any(isinstance(s, ir.For) and s.hints.literal for s in walk.statements([loop]))


def _hot_faults(body: ir.Body, hot: bool = False) -> Iterator[ir.Fault]:
    """Those of the checks in loops that hold no long loop."""
    for stmt in body:
        if isinstance(stmt, ir.Check) and hot:
            yield stmt.fault
        for inner in walk.bodies(stmt):
            yield from _hot_faults(inner, not any(map(_is_long, walk.statements(inner))) if _is_long(stmt) else hot)


def _is_long(stmt: ir.Stmt) -> bool:
    return isinstance(stmt, ir.For | ir.Loop) and not is_short(stmt)


def _is_costly(candidate: Candidate, hot_faults: set[ir.Fault]) -> bool:
    """An assertion keeps every loop round it in order."""
    stmt = candidate.stmt
    return stmt.fault in hot_faults if isinstance(stmt, ir.Check) else candidate.is_assertion or _is_hot(candidate)


def _is_hot(candidate: Candidate) -> bool:
    """Whether a `select` is made anew in a long inner loop, or hides from a parallel loop what it accesses."""
    loops = [loop for loop in candidate.path.loops if _is_long(loop)]
    start = next((position for position, loop in enumerate(loops) if is_unordered(loop)), len(loops) - 1)
    return bool(loops) and not candidate.user.free.isdisjoint(variables_of(loops[start]))


def _choose(nest: Nest, candidates: list[Candidate], costly: list[Candidate]) -> _Guarded:
    """The candidates to settle in front of this loop: none, unless that rids it of a costly one."""
    loop, length = nest.loop, size([nest.loop])
    steps = not is_unordered(loop) and (effects(loop).host or any(map(is_unordered, walk.statements(loop.body))))
    is_circuit = _is_one_circuit(loop)
    if steps and length > _LONGEST_STEP_LOOP and not is_circuit:
        return []
    kinds = {guard.hopeful for guard in map(nest.guard, costly) if guard}
    if not kinds or (False not in kinds and (steps or is_circuit or length > _LONGEST_HOPEFUL)):
        return []
    hopeful = False not in kinds
    return [(c, guard) for c in candidates if (guard := nest.guard(c)) and guard.hopeful == hopeful]


def _versioned(loop: ir.For | ir.Loop, guarded: _Guarded, facts: Facts, report: Report, copies: int) -> ir.Body:
    condition = _conjunction([guard.condition for _, guard in guarded])
    bare = _without(loop, [candidate for candidate, _ in guarded])
    if condition is ops.TRUE:
        return _hoist_from(bare, facts, report, copies)
    if guarded[0][1].hopeful:
        text = "a version without checks on table look-ups runs if the tables have room for any subscript"
        checked = tuple(raise_early_throughout(facts, (loop,)))
    else:
        text = "a version without its range checks runs whenever one test before the loop allows"
        condition, checked = ops.apply("likely", condition), (loop,)
    report.note(loop.span, "checks", text)
    left = 0 if _is_one_circuit(loop) else copies - 1
    return (in_branches(loop, condition, _hoist_from(bare, facts.assume(condition), report, left), checked),)


def _conjunction(conditions: list[Expr]) -> Expr:
    """All of them, less the parts that another implies."""
    parts = dict.fromkeys(part for condition in conditions for part in iq.conjuncts(condition))
    meanings = {part: iq.inequalities(part) for part in parts}
    for part, premises in meanings.items():
        # A part whose arithmetic may wrap implies nothing without the others.
        if part in parts and premises and computable(part) is ops.TRUE:
            for other in [other for other in parts if other is not part and not other.free.isdisjoint(part.free)]:
                if (goals := meanings[other]) and iq.evidently_imply(premises, goals):
                    del parts[other]
    return _balanced(list(parts))


def _balanced(conditions: list[Expr]) -> Expr:
    """Their `and`, as a shallow tree."""
    half = len(conditions) // 2
    return ops.and_(_balanced(conditions[:half]), _balanced(conditions[half:])) if half > 2 else ops.and_(*conditions)


def _without(loop: ir.For | ir.Loop, candidates: list[Candidate]) -> ir.For | ir.Loop:
    dropped = {candidate.stmt for candidate in candidates if candidate.is_check}
    settled: defaultdict[ir.Stmt, dict[Expr, Expr]] = defaultdict(dict)
    for candidate in candidates:
        settled[candidate.stmt][candidate.condition] = ops.TRUE

    def strip(stmt: walk.S) -> walk.S:
        stripped = walk.map_bodies(stmt, lambda body: (strip(inner) for inner in body if inner not in dropped))
        return walk.map_exprs(stripped, walk.Substitution(settled[stmt])) if stmt in settled else stripped

    return strip(loop)

"""Decides for every loop whether its iterations may run in any order, and tells the user why."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from offload.analysis import flow, folds
from offload.analysis.accesses import Accesses
from offload.analysis.accumulations import Accumulation
from offload.analysis.aliasing import Aliasing
from offload.analysis.dependence import Conflict, Dependences, Dependent
from offload.analysis.effects import effects
from offload.analysis.facts import Facts
from offload.analysis.plans import Plan, plan, plan_with_updates, shared_arrays, trusted_plan
from offload.analysis.reductions import Obstacle, reductions
from offload.errors import Span
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Expr, Op, Var
from offload.ir.report import Report
from offload.passes import verdicts
from offload.passes.editing import updated, with_assignment
from offload.passes.inspectors import Inspector, inspector
from offload.passes.positions import with_reductions

# Each guard doubles the code under it, so only so many may be nested.
_MOST_NESTED_GUARDS = 2


def parallelise(program: ir.Program, report: Report) -> ir.Program:
    """Make each `For` sequential or independent, or both with a test to choose. Raises `RaceError`."""
    decider, facts = _Decider(program, report), Facts.of(program)
    # Any loop may call a function.
    functions = tuple(updated(f, body=decider.body(f.body, facts, _Place(nested=True))) for f in program.functions)
    return updated(program, body=decider.body(program.body, facts, _Place()), functions=functions)


@dataclass(frozen=True)
class _Hoisted:
    """The guards of a nest's inner loops that can be tested before it; None if those loops must do without."""

    inside: frozenset[Var]
    guards: list[Expr] | None


@dataclass(frozen=True)
class _Place:
    nested: bool = False  # inside an independent loop
    cold: bool = False  # in a copy that runs only if a likely condition fails
    guards: int = 0  # how many guards stand round it
    settled: frozenset[Span] = frozenset()  # the source loops that a level further out speaks for
    hoisted: _Hoisted | None = None


@dataclass(frozen=True)
class _Version:
    """A way to run a loop in parallel: if the guards hold and the inspector finds nothing."""

    guards: tuple[Expr, ...] = ()
    accumulations: tuple[Accumulation, ...] = ()
    inspector: Inspector | None = None

    @property
    def is_certain(self) -> bool:
        return not self.guards and not self.inspector


class _Decider:
    def __init__(self, program: ir.Program, report: Report) -> None:
        self._program = program
        self._speaker = verdicts.Speaker(report)

    @cached_property
    def _aliasing(self) -> Aliasing:
        return Aliasing(self._program)

    def body(self, body: ir.Body, facts: Facts, place: _Place) -> ir.Body:
        if not effects(body).loops:
            return body
        return tuple(new for stmt, known in flow.along(facts, body) for new in self._statement(stmt, known, place))

    def _statement(self, stmt: ir.Stmt, facts: Facts, place: _Place) -> ir.Body:
        match stmt:
            case ir.For() if stmt.order is not ir.Order.INDEPENDENT:
                return self._loop(stmt, facts, place)
            case ir.If(Op("likely") as condition, then, orelse):
                # The cold copy does not assume the opposite, so that it gets the verdicts of the source as written.
                then = self.body(then, facts.assume(condition), place)
                return (updated(stmt, then=then, orelse=self.body(orelse, facts, replace(place, cold=True))),)
        return (self._inside(stmt, facts, replace(place, nested=True) if isinstance(stmt, ir.For) else place),)

    def _inside(self, stmt: walk.S, facts: Facts, place: _Place) -> walk.S:
        if not effects(stmt).loops:
            return stmt
        return flow.map_bodies(facts, stmt, lambda known, body: self.body(body, known, place))

    def _loop(self, loop: ir.For, facts: Facts, place: _Place) -> ir.Body:
        accesses = Accesses(loop, self._aliasing)
        dependences = Dependences(accesses, facts)
        found = self._control_obstacle(loop) or reductions(loop, accesses.unchanged)
        if isinstance(found, Obstacle):
            if loop.order is ir.Order.CLAIMED:
                _refuse_races(loop, plan_with_updates(dependences, avoid_guards=False).conflicts)
            return self._in_order(loop, facts, place, found)

        versions, obstacle = _versions(dependences, place)
        hoists = place.hoisted and versions and _can_hoist(versions[0], place.hoisted)
        if place.hoisted and hoists:
            if place.hoisted.guards is None:
                versions = versions[1:]
            else:
                place.hoisted.guards.extend(versions[0].guards)
                facts, versions = facts.assume(*versions[0].guards), [replace(versions[0], guards=())]
        ready = [with_reductions(_with_updates(loop, v.accumulations), found, accesses.unchanged) for v in versions]
        if None in ready:
            return self._in_order(loop, facts, place, verdicts.untraceable(loop))
        if not versions:
            return self._in_order(loop, facts, place, obstacle)

        first = versions[0]
        if not place.cold:
            self._speaker.parallel(loop, found, shared_arrays(first.accumulations), first.guards, first.inspector)
        copies: list[ir.Body] = []
        for version, parallel in zip(versions, ready):
            assert parallel
            inner = replace(place, guards=place.guards + (not version.is_certain), cold=place.cold or bool(copies))
            copies.append(self._in_parallel(parallel, loop.carried, facts.assume(*version.guards), inner))
        if not versions[-1].is_certain:
            copies.append(self._in_order(loop, facts, replace(place, cold=True, guards=place.guards + 1), obstacle))
        result = copies.pop()
        for version, copy in reversed(list(zip(versions, copies))):
            prelude, passed = (
                (version.inspector.body, version.inspector.passed) if version.inspector else ((), ops.TRUE)
            )
            result = (*prelude, _either(ops.and_(*version.guards, passed), copy, result, loop))
        return result

    def _control_obstacle(self, loop: ir.For) -> Obstacle | None:
        if effects(loop).leaves:
            jump = next(s for s in walk.statements(loop.body) if not s.BODIES and _leaves(s, loop))
            return Obstacle("it may stop early", "run to the end, and keep what you look for in a reduction", jump.span)
        calls_host = any(effects(function.body).host for function in self._program.functions)
        for stmt in walk.statements(loop.body):
            if isinstance(stmt, ir.Host) or (calls_host and isinstance(stmt, ir.Call)):
                return Obstacle("it calls Python", "move the call to before or after the loop", stmt.span)
            if isinstance(stmt, ir.Task) and stmt.target and loop.order is ir.Order.SEQUENTIAL:
                return Obstacle("it holds a task with a target of its own", "", stmt.span)
        return None

    def _in_order(self, loop: ir.For, facts: Facts, place: _Place, obstacle: Obstacle) -> ir.Body:
        notice: ir.Body = ()
        if loop.span not in place.settled or not place.cold:
            notice = self._speaker.sequential(loop, obstacle, place.cold, warn=loop.span not in place.settled)
        if loop.order is ir.Order.CLAIMED:
            place = replace(place, settled=place.settled | {loop.span})
        in_order = self._inside(updated(loop, order=ir.Order.SEQUENTIAL), facts, place)
        return (in_order,) if place.nested else (*notice, in_order)

    def _in_parallel(self, loop: ir.For, outputs: tuple[Var, ...], facts: Facts, place: _Place) -> ir.Body:
        """The loop as an independent one. The guards of loops within go before it, which keeps the nest whole."""
        loop = replace(loop, order=ir.Order.INDEPENDENT)
        inner = replace(place, nested=True, settled=place.settled | {loop.span})
        if place.hoisted or not effects(loop.body).loops:
            return (self._inside(loop, facts, inner),)
        inside, guards = frozenset(walk.defined_in([loop])), list[Expr]()
        hopeful = self._inside(loop, facts, replace(inner, hoisted=_Hoisted(inside, guards)))
        if not guards:
            return (hopeful,)
        wary = self._inside(loop, facts, replace(inner, hoisted=_Hoisted(inside, None), cold=True))
        return (_either(ops.and_(*dict.fromkeys(guards)), (hopeful,), (wary,), replace(loop, carried=outputs)),)


def _leaves(stmt: ir.Stmt, loop: ir.For) -> bool:
    return isinstance(stmt, ir.Return) or (isinstance(stmt, ir.Exit) and stmt.label in effects(loop).exits)


def _can_hoist(version: _Version, hoisted: _Hoisted) -> bool:
    return bool(version.guards) and all(guard.free.isdisjoint(hoisted.inside) for guard in version.guards)


def _refuse_races(loop: ir.For, conflicts: list[Conflict]) -> None:
    for conflict in conflicts:
        if isinstance(conflict, Dependent):
            raise verdicts.race(loop, conflict)


def _versions(dependences: Dependences, place: _Place) -> tuple[list[_Version], Obstacle]:
    """The ways to run the loop in parallel, best first, and what stands in the way if none applies."""
    loop = dependences.accesses.loop
    choose: Callable[[Dependences, _Place], tuple[list[_Version], Plan]]
    choose = {ir.Order.TRUSTED: _trusted, ir.Order.CLAIMED: _claimed, ir.Order.SEQUENTIAL: _unmarked}[loop.order]
    versions, problem = choose(dependences, place)
    return versions, verdicts.obstacle(loop, problem)


def _trusted(dependences: Dependences, _: _Place) -> tuple[list[_Version], Plan]:
    found = trusted_plan(dependences)
    versions = [_Version(tuple(found.guards))] if found.guards and not found.conflicts else []
    if not any(item.obstacle for item in found.accumulations):
        versions.append(_Version((), tuple(found.accumulations)))
    return versions, found


def _claimed(dependences: Dependences, place: _Place) -> tuple[list[_Version], Plan]:
    plain = plan(dependences, thorough=True)
    if not plain.conflicts and not plain.guards:
        return [_Version()], plain
    versions = [] if plain.conflicts else [_Version(tuple(plain.guards))]
    shared = plan_with_updates(dependences, avoid_guards=not plain.conflicts)
    _refuse_races(dependences.accesses.loop, shared.conflicts if plain.conflicts else [])
    if not shared.conflicts:
        if shared.accumulations and not (versions and shared.guards):
            versions.append(_Version(tuple(shared.guards), tuple(shared.accumulations)))
    elif plain.conflicts and not place.nested:
        # An inspector answers for whole arrays, so their accumulations need no updates.
        share = dependences.accesses.may_share
        buffers = list(dict.fromkeys(x.array.buffer for c in shared.conflicts for x in (c.first, c.second)))
        doubts = [c for c in plain.conflicts if any(share(c.first.array.buffer, buffer) for buffer in buffers)]
        others = [x for x in shared.accumulations if not any(share(x.stores[0].array.buffer, b) for b in buffers)]
        if doubts and (test := inspector(dependences, doubts, cheap_only=False)):
            versions.append(_Version(tuple(dict.fromkeys(plain.guards + shared.guards)), tuple(others), test))
    return versions, shared if plain.conflicts else plain


def _unmarked(dependences: Dependences, place: _Place) -> tuple[list[_Version], Plan]:
    """A `range` loop gets only what is nearly free, as nobody has said that it is worth running in parallel."""
    found = plan(dependences, thorough=False)
    may_guard = not place.cold and place.guards < _MOST_NESTED_GUARDS
    if not found.conflicts:
        return [_Version(tuple(found.guards))] if may_guard or not found.guards else [], found
    if place.nested or not may_guard or not dependences.is_data_dependent(found.conflicts[0].first):
        return [], found
    shared = plan_with_updates(dependences, avoid_guards=False)
    stores = [store for item in shared.accumulations for store in item.stores]
    exact = dependences.accesses.loop.reorder or not any(store.array.type.is_float for store in stores)
    if not shared.conflicts and exact and all(map(dependences.is_data_dependent, stores)):
        return [_Version(tuple(shared.guards), tuple(shared.accumulations))], found
    found = plan(dependences, thorough=True)
    test = inspector(dependences, found.conflicts, cheap_only=True)
    return [_Version(tuple(found.guards), (), test)] if test else [], found


def _with_updates(loop: ir.For, accumulations: tuple[Accumulation, ...]) -> ir.For:
    if not accumulations:
        return loop
    changes: dict[ir.Stmt, ir.Body] = {}
    identities: dict[Expr, Expr] = {}
    for item in accumulations:
        if item.load and isinstance(load := item.load.stmt, ir.Load):
            changes[load], identities[load.var] = (), folds.identity(item.op, load.var.type)
        for store in item.stores:
            if isinstance(stmt := store.stmt, ir.Store):
                changes[stmt] = (ir.Update(store.array, stmt.index, item.op, stmt.value, span=stmt.span),)
    body = walk.substitute_body(walk.rewrite(loop.body, lambda stmt: changes.get(stmt, stmt)), identities)
    return replace(loop, body=body, shared=shared_arrays(accumulations))


def _either(condition: Expr, first: ir.Body, second: ir.Body, loop: ir.For) -> ir.If:
    """A choice between two versions of a loop, which gives what the loop carries."""

    def copy(body: ir.Body) -> ir.Body:
        body, renamed = walk.clone(body)
        return with_assignment(body, loop.carried, map(renamed, loop.carried))

    return ir.If(ops.apply("likely", condition), copy(first), copy(second), loop.carried, span=loop.span)

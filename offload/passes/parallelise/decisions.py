"""Automatic parallelisation: decides whether each loop's iterations may run in any order, and tells the user why.

    for i in range(n):              if k >= n: for i in parallel: a[i + k] = a[i]
        a[i + k] = a[i]      ->     else: the loop as it was

Legal when every dependence that the loop carries is a reduction, or is ruled out by a guard or an inspector.
"""

from dataclasses import replace
from functools import cached_property, partial

from offload.analysis.dependence.accesses import Accesses
from offload.analysis.dependence.verdicts import Dependences, Dependent
from offload.analysis.floats import FloatBounds
from offload.analysis.integers import flow
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects, variables_of
from offload.analysis.memory.elements import whole_arrays
from offload.analysis.reductions.recognition import Obstacle, continuations, reductions
from offload.errors import Span
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import has_fallback, in_branches, is_short, updated
from offload.ir.expr import Expr, Var
from offload.ir.report import Report
from offload.passes.parallelise import diagnostics
from offload.passes.parallelise.keys import with_key
from offload.passes.parallelise.plans import Plan, interior
from offload.passes.parallelise.positions import with_reductions
from offload.passes.parallelise.ranges import Guarded, guard_ranges, is_exact_in_order, is_in_a_matrix_product, is_reach
from offload.passes.parallelise.shifts import with_exact_shifts
from offload.passes.parallelise.versions import Version, versions, with_updates
from offload.passes.parallelise.zeros import tying, without_ties
from offload.passes.scalar_replacement.element_reductions import reduce_elements
from offload.records import record
from offload.transforms.peel import isolate, peel

# Each guard doubles the code under it, so only so many may be nested.
_MOST_NESTED_GUARDS = 2


def parallelise(program: ir.Program, report: Report) -> ir.Program:
    """Make each `For` sequential or independent, or both with a test to choose. Raises `RaceError`."""
    decider, facts = _Decider(program, report), Facts.of(program)
    # Any loop may call a function.
    functions = tuple(updated(f, body=decider.body(f.body, facts, _Scope(nested=True))) for f in program.functions)
    return updated(program, body=decider.body(program.body, facts, _Scope()), functions=functions)


@record
class _Hoisted:
    """The guards of a nest's inner loops that can be tested before it; None if those loops must do without."""

    inside: frozenset[Var]
    guards: list[Expr] | None


@record
class _Steps:
    """The outermost loop that runs in order, and the inspectors of loops within that can run once, before it."""

    loop: ir.For | ir.Loop
    inspections: list[ir.Stmt]


@record
class _Scope:
    nested: bool = False  # inside an independent loop
    indices: tuple[Var, ...] = ()  # those of the independent loops round it
    cold: bool = False  # in a copy that runs only if a likely condition fails
    guards: int = 0  # how many guards stand round it
    settled: frozenset[Span] = frozenset()  # the source loops that a level further out speaks for
    regrouped: frozenset[Var] = frozenset()  # carried by inner loops, as parts of a float reduction further out
    hoisted: _Hoisted | None = None
    steps: _Steps | None = None


class _Decider:
    def __init__(self, program: ir.Program, report: Report) -> None:
        self._program = program
        self._reporter = diagnostics.Reporter(report)
        self._floats = FloatBounds(program)

    @cached_property
    def _aliasing(self) -> Aliasing:
        return Aliasing(self._program)

    def body(self, body: ir.Body, facts: Facts, scope: _Scope) -> ir.Body:
        if not effects(body).loops:
            return body
        return tuple(new for stmt, known in flow.along(facts, body) for new in self._statement(stmt, known, scope))

    def _statement(self, stmt: ir.Stmt, facts: Facts, scope: _Scope) -> ir.Body:
        match stmt:
            case ir.For() if stmt.hints.in_order:
                return (self._inside(stmt, facts, scope),)
            case ir.For() if stmt.order is not ir.Order.INDEPENDENT:
                return self._loop(stmt, facts, scope)
            case ir.Loop():
                return self._repeated(stmt, facts, scope)
            case ir.If(condition, then, orelse) if has_fallback(stmt):
                # The cold copy does not assume the opposite, so that it gets the verdicts of the source as written.
                then = self.body(then, facts.assume(condition), scope)
                return (updated(stmt, then=then, orelse=self.body(orelse, facts, replace(scope, cold=True))),)
        return (self._inside(stmt, facts, replace(scope, nested=True) if isinstance(stmt, ir.For) else scope),)

    def _inside(self, stmt: walk.S, facts: Facts, scope: _Scope) -> walk.S:
        if not effects(stmt).loops:
            return stmt
        return flow.map_bodies(facts, stmt, lambda known, body: self.body(body, known, scope))

    def _repeated(self, loop: ir.For | ir.Loop, facts: Facts, scope: _Scope) -> ir.Body:
        steps = _Steps(loop, [])
        done = self._inside(loop, facts, replace(scope, steps=scope.steps or steps))
        return *steps.inspections, done

    def _inspection(self, body: ir.Body, scope: _Scope) -> ir.Body:
        """What must run here of an inspector's statements: none, if every step would get the same answer."""
        if scope.steps is None or effects(scope.steps.loop).host:
            return body
        if not walk.free_vars(body).isdisjoint(variables_of(scope.steps.loop)):
            return body
        tables = set(effects(body).reads).difference(effects(body).writes)
        written = self._aliasing.roots_of(effects(scope.steps.loop).writes)
        if not tables <= whole_arrays(self._program) or not written.isdisjoint(self._aliasing.roots_of(tables)):
            return body
        scope.steps.inspections.extend(body)
        return ()

    def _loop(self, loop: ir.For, facts: Facts, scope: _Scope, splits: bool = True) -> ir.Body:
        loop = updated(loop, reorder=loop.reorder or loop.order is not ir.Order.SEQUENTIAL)
        accesses = Accesses(loop, self._aliasing)
        if (loop.order is ir.Order.CLAIMED or scope.nested) and (checked := with_exact_shifts(accesses)):
            loop, accesses = checked, Accesses(checked, self._aliasing)
        dependences = Dependences(accesses, facts)
        obstacle = self._control_obstacle(loop)
        if not obstacle and (held := reduce_elements(dependences, scope.nested)):
            before, reduction, after = held
            return *before, *self._loop(reduction, facts, scope, splits), *after
        carried = obstacle or reductions(loop, accesses.unchanged, scope.regrouped)
        if isinstance(carried, Obstacle) and not obstacle and (keyed := with_key(accesses, facts)):
            return keyed[0], *self._loop(keyed[1], facts, scope, splits)
        if isinstance(carried, Obstacle) and loop.order is not ir.Order.CLAIMED:
            return self._in_order(loop, facts, scope, carried)
        ways, plan = versions(dependences, scope.nested, frugal=scope.cold or scope.guards >= _MOST_NESTED_GUARDS)
        for conflict in plan.conflicts if loop.order is ir.Order.CLAIMED else ():
            if isinstance(conflict, Dependent):
                raise diagnostics.race(loop, conflict)
        if isinstance(carried, Obstacle):
            return self._in_order(loop, facts, scope, carried)
        if splits and not plan.is_unconditional and (inner := interior(dependences)):
            return self._without_its_ends(loop, inner, facts, scope)
        unguarded = [found for found in carried if not scope.regrouped.issuperset(found.vars)]
        if ways and (guarded := guard_ranges(accesses, unguarded, self._floats, scope.nested, bool(scope.steps))):
            if isinstance(guarded, Obstacle):
                return self._in_order(loop, facts, scope, guarded)
            return self._guarded(loop, guarded, facts, scope)
        if ways:
            plan = replace(plan, ties=tying(loop, ways[-1]))
            ways = [exact for way in ways if (exact := without_ties(accesses, way))]

        def prepare(version: Version) -> ir.For | None:
            return with_reductions(with_updates(loop, version), carried, accesses.unchanged)

        parallel = [(way, ready) for way in ways if (ready := prepare(way))]
        if len(parallel) < len(ways):
            return self._in_order(loop, facts, scope, diagnostics.untraceable(loop))
        if ways and not scope.cold:
            self._reporter.parallel(loop, [found for found in carried if not is_reach(found)], ways[0])
        return self._versioned(loop, parallel, facts, scope, plan)

    def _guarded(self, loop: ir.For, guarded: Guarded, facts: Facts, scope: _Scope) -> ir.Body:
        is_tiled = is_in_a_matrix_product(loop, scope.indices)
        reason = Obstacle("the loops round it gain more from lanes and tiles", "", loop.span)
        if is_exact_in_order(loop) and (is_tiled or (loop.grouping and is_short(loop))):
            return self._in_order(loop, facts, replace(scope, settled=scope.settled | {loop.span}), reason)
        self._reporter.guarded(loop)
        scope = replace(scope, regrouped=scope.regrouped | guarded.exempt)
        if is_tiled:
            return *self._in_order(guarded.loop, facts, scope, reason), *guarded.after
        return *self._loop(guarded.loop, facts, scope, splits=False), *guarded.after

    def _without_its_ends(self, loop: ir.For, inner: ir.For, facts: Facts, scope: _Scope) -> ir.Body:
        def end(part: ir.For) -> ir.For:
            return self._inside(replace(part, order=ir.Order.SEQUENTIAL), facts, replace(scope, cold=True))

        self._reporter.ends_apart(loop)
        usable = ops.lt(loop.start, loop.stop)
        middle = partial(self._loop, facts=facts.assume(usable), scope=scope, splits=False)
        return peel(loop, [inner.start], [inner.stop], usable, end, middle)

    def _versioned(
        self, loop: ir.For, ways: list[tuple[Version, ir.For]], facts: Facts, scope: _Scope, plan: Plan
    ) -> ir.Body:
        """The first of the ways that applies, or else the loop in order."""
        if not ways:
            return self._in_order(loop, facts, scope, diagnostics.obstacle(loop, plan))
        (version, parallel), others = ways[0], ways[1:]
        only_guarded = version.guards and not version.inspector
        if scope.hoisted and only_guarded and version.condition.free.isdisjoint(scope.hoisted.inside):
            if scope.hoisted.guards is None:
                return self._versioned(loop, others, facts, scope, plan)
            scope.hoisted.guards.extend(version.guards)
        elif not version.is_certain:
            scope = replace(scope, guards=scope.guards + 1)
            first = self._in_parallel(loop, parallel, version, facts, scope)
            second = self._versioned(loop, others, facts, replace(scope, cold=True), plan)
            prelude = self._inspection(version.inspector.body, scope) if version.inspector else ()
            return *prelude, in_branches(loop, ops.apply("likely", version.condition), first, second)
        return self._in_parallel(loop, parallel, version, facts, scope)

    def _control_obstacle(self, loop: ir.For) -> Obstacle | None:
        if effects(loop).leaves:
            jump = next(s for s in walk.statements(loop.body) if not s.BODIES and _leaves(s, loop))
            if walk.raises(jump):
                advice = "use parallel_loop, if it does not matter what has been written when it raises"
                return Obstacle("it may raise, and later iterations must not have run by then", advice, jump.span)
            return Obstacle("it may stop early", "run to the end, and keep what you look for in a reduction", jump.span)
        is_claimed = loop.is_users and loop.order is not ir.Order.SEQUENTIAL
        calls_host = any(effects(function.body).host for function in self._program.functions)
        for stmt in walk.statements(loop.body):
            if isinstance(stmt, ir.Foreign) and stmt.reach in ("state", "anything") and not is_claimed:
                advice = "use parallel_loop, if its calls may run at the same time"
                return Obstacle(f"it calls `{stmt.name}`, whose effects are unknown", advice, stmt.span)
            if isinstance(stmt, ir.Foreign) and stmt.reach == "stream":
                advice = "draw from `offload.random`, whose numbers depend only on a seed and an index"
                return Obstacle("it draws from a random stream", advice, stmt.span)
            if isinstance(stmt, ir.Host) or (calls_host and isinstance(stmt, ir.Call)):
                callee = f"`{stmt.routine.name}`" if isinstance(stmt, ir.Host) else "a helper"
                return Obstacle(
                    f"it calls Python, for {callee}", "move the call to before or after the loop", stmt.span
                )
            if isinstance(stmt, ir.Task) and stmt.target and loop.order is ir.Order.SEQUENTIAL:
                return Obstacle("it holds a task with a target of its own", "", stmt.span)
        return None

    def _in_order(self, loop: ir.For, facts: Facts, scope: _Scope, obstacle: Obstacle) -> ir.Body:
        notice = self._reporter.sequential(loop, obstacle, scope.cold, warn=loop.span not in scope.settled)
        if loop.order is ir.Order.CLAIMED:
            scope = replace(scope, settled=scope.settled | {loop.span})
        in_order = self._repeated(updated(loop, order=ir.Order.SEQUENTIAL), facts, scope)
        return in_order if scope.nested else (*notice, *in_order)

    def _in_parallel(self, source: ir.For, loop: ir.For, version: Version, facts: Facts, scope: _Scope) -> ir.Body:
        """The loop as an independent one. The guards of loops within go before it, which keeps the nest whole."""
        facts = facts.assume(*version.guards)
        inner = replace(scope, nested=True, settled=scope.settled | {loop.span}, regrouped=continuations(loop))
        inner = replace(inner, indices=(*scope.indices, loop.index))

        def nest(scope: _Scope) -> ir.Body:
            done = self._inside(replace(loop, order=ir.Order.INDEPENDENT), facts, scope)
            return (done if version.pivot is None else isolate(done, version.pivot),)

        if scope.hoisted or not effects(loop.body).loops:
            return nest(inner)
        inside, guards = frozenset(walk.defined_in([loop])), list[Expr]()
        hopeful = nest(replace(inner, hoisted=_Hoisted(inside, guards)))
        if not guards:
            return hopeful
        wary = nest(replace(inner, hoisted=_Hoisted(inside, None), cold=True))
        return (in_branches(source, ops.apply("likely", ops.and_(*dict.fromkeys(guards))), hopeful, wary),)


def _leaves(stmt: ir.Stmt, loop: ir.For) -> bool:
    return effects(stmt).returns or (isinstance(stmt, ir.Exit) and stmt.label in effects(loop).exits)

"""Finds conditions, to test before a nest, under which a check in it never fails or a `likely` always holds.

Any such guard is sound. The rest of this file is about not choosing one that ordinary, correct calls would fail.
"""

from collections.abc import Iterator
from dataclasses import replace

from offload.analysis.integers import flow
from offload.analysis.integers import inequalities as iq
from offload.analysis.integers.bounds import as_condition, computable, eliminate
from offload.analysis.integers.facts import Facts
from offload.analysis.integers.inequalities import Inequality
from offload.analysis.memory.effects import computed_in, effects, variables_of
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import raising_branch
from offload.ir.expr import Expr, Op, Poly, Var
from offload.ir.types import MAX_LENGTH, Type
from offload.records import record

# A table that 16 bits index may well be this long; few arrays are known to be longer.
_LONGEST_TABLE = 2**16


@record
class Path:
    """Where a statement stands in a nest."""

    # Those of loops and branches. What checks establish is left out, since they may go.
    facts: Facts
    loops: tuple[ir.For | ir.Loop, ...] = ()
    # A condition, the same all through the nest, under which the statement is never reached.
    unreached: Expr = ops.FALSE
    # Whether the statement may be skipped for reasons that the facts do not hold.
    erratic: bool = False


@record
class Candidate:
    """The condition under which a `Check` or an `assert` passes, or a `likely` in a statement."""

    stmt: ir.Stmt
    condition: Expr
    # The value that a `likely` steers, else the condition.
    user: Expr
    path: Path

    @property
    def is_check(self) -> bool:
        return self.is_assertion or (isinstance(self.stmt, ir.Check) and self.stmt.ok is self.condition)

    @property
    def is_assertion(self) -> bool:
        return raising_branch(self.stmt) is not None


@record
class Guard:
    condition: Expr
    # It asks that a table have room for any value of the subscript's type, which a correct call need not.
    hopeful: bool = False


class Nest:
    def __init__(self, loop: ir.For | ir.Loop, facts: Facts) -> None:
        self.loop, self._outside = loop, facts
        self._inner = variables_of(loop)
        self._data = computed_in(loop)
        self._guards: dict[tuple[Expr, Path], Guard | None] = {}
        self._steered: dict[Expr, tuple[tuple[Expr, Expr], ...]] = {}

    def candidates(self) -> list[Candidate]:
        return list(self._scan((self.loop,), Path(self._outside)))

    def _scan(self, body: ir.Body, path: Path) -> Iterator[Candidate]:
        for stmt in body:
            if (fails := raising_branch(stmt)) is not None:
                if not path.erratic and self._is_meant_to_pass(stmt, fails):
                    yield Candidate(stmt, ops.not_(fails), fails, path)
                continue
            if isinstance(stmt, ir.Check):
                yield Candidate(stmt, stmt.ok, stmt.ok, path)
            if stmt is not self.loop:
                used = [stmt.ok] if isinstance(stmt, ir.Check) else walk.uses(stmt)
                for condition, user in dict.fromkeys(pair for expr in used for pair in self._likelies(expr)):
                    yield Candidate(stmt, condition, user, path)
            for position, inner in enumerate(walk.bodies(stmt)):
                yield from self._scan(inner, self._entering(stmt, position, path))
            if isinstance(stmt, ir.If) and not stmt.orelse and not walk.falls_through(stmt.then):
                path = self._entering(stmt, 1, path)
            elif stmt.BODIES and _may_jump(stmt):
                path = replace(path, erratic=True)
            elif isinstance(stmt, ir.If) and stmt.results:
                path = replace(path, facts=flow.short_circuits(path.facts, stmt))

    def _is_meant_to_pass(self, branch: ir.Stmt, fails: Expr) -> bool:
        """`if t == last: raise Done` is how ordinary calls end, and they must not get the slow version."""
        ending = walk.bodies(branch)[0][-1]
        fault = ending.fault if isinstance(ending, ir.Return) else None
        return not fault or fault.kind is AssertionError or fails.free.isdisjoint(self._inner)

    def _likelies(self, expr: Expr) -> tuple[tuple[Expr, Expr], ...]:
        """Each `likely` that steers something which varies in the nest, and that thing.

        The others cost nothing, and `a[k]` with `k = -1` is an ordinary call.
        """
        if expr not in self._steered:
            found = []
            if not expr.free.isdisjoint(self._inner):
                found = [pair for arg in expr.args for pair in self._likelies(arg)]
                # A broadcast axis multiplies its index by a `select`.
                products = expr.terms if isinstance(expr, Poly) else ()
                factors = (atom for monomial, _ in products if self._varies(monomial) for atom in monomial)
                found += ((part.args[0], expr) for part in (expr, *factors) if _is_steered(part))
            self._steered[expr] = tuple(dict.fromkeys(found))
        return self._steered[expr]

    def _entering(self, stmt: ir.Stmt, position: int, path: Path) -> Path:
        if isinstance(stmt, ir.If):
            condition = ops.not_(stmt.condition) if position else stmt.condition
            path = replace(path, facts=path.facts.assume(condition))
            for part in iq.conjuncts(condition):
                if part.free.isdisjoint(self._inner):
                    path = replace(path, unreached=ops.or_(path.unreached, ops.and_(computable(part), ops.not_(part))))
                elif not part.free.isdisjoint(self._data) or not _is_range(part):
                    path = replace(path, erratic=True)
        elif isinstance(stmt, ir.For | ir.Loop):
            erratic = path.erratic or _may_jump(stmt)
            path = Path(flow.inside(path.facts, stmt)[0], (*path.loops, stmt), path.unreached, erratic)
        return path

    def guard(self, candidate: Candidate) -> Guard | None:
        key = candidate.condition, candidate.path
        if key not in self._guards:
            found = self._sufficient(iq.plain(candidate.condition), candidate.path)
            self._guards[key] = found and replace(found, condition=ops.or_(candidate.path.unreached, found.condition))
        return self._guards[key]

    def _sufficient(self, condition: Expr, path: Path) -> Guard | None:
        if condition.free.isdisjoint(self._inner):
            guard = ops.and_(computable(condition), condition)
            return None if self._outside.proves(ops.not_(guard)) else Guard(guard)
        match condition:
            case Op("and", args):
                return _all([self._sufficient(iq.plain(arg), path) for arg in args])
            case Op("or", args):
                # A length that varies in the nest is seldom one that only broadcasts.
                return _any([self._sufficient(iq.plain(arg), path) for arg in args if not _asks_for_one(arg)])
            case Op("ne", (a, b)) if iq.is_integer(a) and iq.is_integer(b):
                return _any([self._at_least_zero(iq.at_most(x, y, 1), path) for x, y in ((a, b), (b, a))])
        goals = iq.inequalities(condition)
        return None if goals is None else _all([self._at_least_zero(goal, path) for goal in goals])

    def _at_least_zero(self, goal: Inequality, path: Path) -> Guard | None:
        # The `n` of `i * n` has no sign until the guard asks for one.
        factors = (atom for monomial in goal if self._varies(monomial) for atom in monomial)
        signs = [iq.terms(atom) for atom in dict.fromkeys(factors) if atom.free.isdisjoint(self._inner)]
        signs = [sign for sign in signs if not path.facts.holds(sign)]
        from_data = any(not atom.free.isdisjoint(self._data) for monomial in goal for atom in monomial)
        ways: list[Guard | None] = []
        for way in eliminate(path.facts.given(*signs), goal, self._inner):
            way = [part for part in way if not self._outside.holds(part)]
            if all(self._is_plausible(part, from_data or path.erratic) for part in way):
                hopeful = from_data and any(_is_least_length(part) for part in way)
                ways.append(Guard(ops.and_(*map(as_condition, signs + way)), hopeful))
        return _any(ways)

    def _varies(self, monomial: tuple[Expr, ...]) -> bool:
        return any(not atom.free.isdisjoint(self._inner) for atom in monomial)

    def _is_plausible(self, inequality: Inequality, inexact: bool) -> bool:
        """Whether calls that are correct can be expected to meet it. If `inexact`, some that are may not."""
        constant = inequality.get((), 0)
        rising = any(c > 0 for monomial, c in inequality.items() if monomial)
        falling = any(c < 0 for monomial, c in inequality.items() if monomial)
        if not rising and sum(inequality.values()) < inexact:
            return False  # No positive sizes meet it: `a[i - lag]` from 0 is meant to wrap.
        if constant < -MAX_LENGTH:
            return False  # It comes from the limits of a type, where a loop's range depends on data.
        if inexact and constant < (0 if falling else -_LONGEST_TABLE):
            return False  # `if more[i]: a[i + 1]` does not need a longer `a`.
        return not self._outside.holds(iq.opposite(inequality))


def _may_jump(stmt: ir.Stmt) -> bool:
    """Whether a `break`, a `continue` or a `return` may leave it. A `raise` is as rare as a failed check."""
    returns = (s for s in walk.statements([stmt]) if isinstance(s, ir.Return) and not walk.raises(s))
    return bool(effects(stmt).exits) or (effects(stmt).returns and any(returns))


def _is_steered(value: Expr) -> bool:
    match value:
        case Op("select", (Op("likely"), _, _)):
            return True
    return False


def _asks_for_one(condition: Expr) -> bool:
    return isinstance(condition, Op) and condition.op == "eq" and ops.ONE in condition.args


def _is_range(condition: Expr) -> bool:
    parts = iq.inequalities(condition)
    return parts is not None and all(isinstance(atom, Var) for part in parts for monomial in part for atom in monomial)


def _is_least_length(inequality: Inequality) -> bool:
    return -Type.I32.high < inequality.get((), 0) < -1 and all(c > 0 for monomial, c in inequality.items() if monomial)


def _all(guards: list[Guard | None]) -> Guard | None:
    found = [guard for guard in guards if guard]
    if len(found) < len(guards):
        return None
    return Guard(ops.and_(*(guard.condition for guard in found)), any(guard.hopeful for guard in found))


def _any(guards: list[Guard | None]) -> Guard | None:
    found = [guard for guard in guards if guard and guard.condition is not ops.FALSE]
    if not found:
        return None
    return Guard(ops.or_(*(guard.condition for guard in found)), all(guard.hopeful for guard in found))

"""Values that are kept until a better candidate replaces them: minima, maxima and what travels with them."""

from collections.abc import Set
from dataclasses import fields

from offload.analysis.integers.inequalities import conjuncts
from offload.analysis.memory.effects import variables_of
from offload.analysis.reductions.dataflow import Dataflow, State, choices, sides, traces_back
from offload.ir import ops, walk
from offload.ir.expr import Const, Expr, Op, Var
from offload.ir.types import Type
from offload.records import record

# Stand-ins for (candidate, held) in each way that they can compare, in the order of `Rule`'s fields.
_NAN = float("nan")
_RELATIONS = ((0.0, 1.0), (1.0, 1.0), (1.0, 0.0), (_NAN, 0.0), (0.0, _NAN), (_NAN, _NAN))

_MOST_BRANCHES = 8


@record
class Rule:
    """In which cases a candidate replaces the value held."""

    smaller: bool
    equal: bool
    larger: bool
    is_nan: bool = False
    held_is_nan: bool = False
    both_nan: bool = False
    # If the two are equal, another member of the state may decide, as in a comparison of tuples: which, and how.
    then: "tuple[int, Rule] | None" = None

    @property
    def op(self) -> str:
        return "min" if self.smaller else "max"

    @property
    def restarts(self) -> bool:
        """Whether a NaN makes the loop forget all before it, as in `max(v, m)`."""
        return self.is_nan and self.held_is_nan

    def takes(self, candidate: Expr, held: Expr) -> Expr:
        low, high = (candidate, held) if self.smaller else (held, candidate)
        new_nan, old_nan = ops.ne(candidate, candidate), ops.ne(held, held)
        cases = (
            (True, ops.le(low, high) if self.equal else ops.lt(low, high)),
            (self.is_nan, ops.and_(new_nan, ops.not_(old_nan))),
            (self.held_is_nan, ops.and_(old_nan, ops.not_(new_nan))),
            (self.both_nan, ops.and_(new_nan, old_nan)),
        )
        return ops.or_(*(case for applies, case in cases if applies))

    def takes_all(self, candidate: State, held: State, member: int = 0) -> Expr:
        a, b = candidate[member], held[member]
        tied = ops.and_(ops.eq(a, b), self.then[1].takes_all(candidate, held, self.then[0])) if self.then else ops.FALSE
        return ops.or_(self.takes(a, b), tied)

    def better(self, held: Expr, candidate: Expr) -> Expr:
        return ops.select(self.takes(candidate, held), candidate, held)


@record
class Sentinel:
    """A flag that says whether an integer is held yet, and not the `None` or `math.inf` that the search began with."""

    flag: Var
    started: Const

    @property
    def unstarted(self) -> Const:
        return Const(self.flag.low + self.flag.high - self.started.low, self.flag.type)


@record
class Selection:
    rule: Rule
    candidates: frozenset[Expr]
    sentinel: Sentinel | None = None

    @property
    def has_no_ties(self) -> bool:
        """Whether candidates that compare equal are the same, as only zeros of either sign are not."""
        strict = self.rule == Rule(self.rule.smaller, False, self.rule.larger)
        return strict and all(isinstance(value, Op) and value.op == "abs" for value in self.candidates)


def selection(flow: Dataflow, origin: tuple[Var, ...], state: State) -> Selection | None:
    """The one rule by which the state's first member replaces that of `origin`, taking the others with it."""
    watched, rules, candidates, sentinels = set(origin), set(), set(), set[Sentinel | None]()
    flags = flow.sources(state[0]) - {origin[0]}
    if len(flags) > 1 or not origin[0].type.is_int or any(flag.high - flag.low != 1 for flag in flags):
        flags = frozenset()

    def undo(state: State) -> list[State]:
        step, at = _Step(flow, watched), [origin.index(flag) for flag in flags]
        taken = step.condition(tuple(member for k, member in enumerate(state) if k not in at), _MOST_BRANCHES)
        if taken is None or len(step.held) != 1 or len({offer[0] for offer in step.candidates}) != 1:
            return []
        (earlier,), (candidate, *rivals), first, sentinel = step.held, step.candidates, None, None
        for k in at:
            held = [var for var in taken.free - earlier[0].free if flow.depends(var, watched)]
            if len(held) != 1 or not (sentinel := _sentinel(origin[k], held[0], state[k], taken)):
                return []
            first, taken = (walk.substitute(taken, {held[0]: x}) for x in (sentinel.unstarted, sentinel.started))
            earlier = (*earlier[:k], held[0], *earlier[k:])
        rules.add(_rule(flow, watched, taken, candidate[:1] if at or rivals else candidate, earlier, first))
        candidates.add(candidate[0])
        sentinels.add(sentinel)
        return [earlier]

    rule = rules.pop() if traces_back(flow, state, origin, undo) and len(rules) == len(sentinels) == 1 else None
    return Selection(rule, frozenset(candidates), sentinels.pop()) if rule else None


def _sentinel(flag: Var, held: Var, following: Expr, taken: Expr) -> Sentinel | None:
    """The flag as a sentinel, if the step from `held` to `following` starts it just when a candidate is taken."""
    for sentinel in (Sentinel(flag, Const(value, flag.type)) for value in (flag.low, flag.high)):
        started, unstarted = (walk.Substitution({held: x}) for x in (sentinel.started, sentinel.unstarted))
        starts = ops.select(unstarted(taken), sentinel.started, sentinel.unstarted)
        if started(following) is sentinel.started and unstarted(following) is starts:
            return sentinel
    return None


class _Step:
    """One decision between the state held and a new one."""

    def __init__(self, flow: Dataflow, watched: Set[Var]) -> None:
        self.flow, self.watched = flow, watched
        self.held: set[State] = set()
        self.candidates: set[State] = set()
        self._compared: set[Expr] = set()

    def condition(self, state: State, depth: int) -> Expr | None:
        """When the state is a new one."""
        if not any(self.flow.depends(member, self.watched) for member in state):
            self.candidates.add(state)
            return ops.TRUE
        if state[0] in self._compared:
            self.held.add(state)
            return ops.FALSE
        # An integer `min` has no condition of its own, so the companions' come first.
        members = sorted(state, key=lambda member: {"select": 0, "min": 2, "max": 2}.get(getattr(member, "op", ""), 1))
        test = next((test for member in members for test, _, _ in choices(member)), None)
        if test is None or not depth:
            return None
        self._compared.update(_widened_from(operand) for part in comparisons(test) for operand in part.args)
        a, b = (self.condition(side, depth - 1) for side in zip(*(sides(member, test) for member in state)))
        return None if a is None or b is None else ops.select(test, a, b)


def comparisons(condition: Expr) -> list[Op]:
    """The comparisons of numbers that a condition combines."""
    found, seen, pending = [], {condition}, [condition]
    while pending:
        part = pending.pop()
        if isinstance(part, Op) and part.op in ops.COMPARISONS:
            found.append(part)
        elif all(arg.type is Type.BOOL for arg in part.args):
            pending += [arg for arg in part.args if arg not in seen]
            seen.update(part.args)
    return found


def _widened_from(value: Expr) -> Expr:
    """The operand of a cast that changes no value."""
    match value:
        case Op("cast", (inner,)) if inner.type.is_float == value.type.is_float and inner.type.size < value.type.size:
            return inner if value.type.low <= inner.type.low else value
    return value


def _outcomes(taken: Expr, candidate: Expr, held: Expr) -> list[Expr]:
    """What is left of the condition for each way that the two can compare."""
    outcomes = []
    for numbers in _RELATIONS[: 6 if held.type.is_float else 3]:
        values = dict(zip((_widened_from(candidate), _widened_from(held)), numbers))
        known = {}
        for test in comparisons(taken):
            a, b = (values.get(_widened_from(operand)) for operand in test.args)
            if a is not None and b is not None:
                known[test] = ops.apply(test.op, Const(a, Type.F64), b)
        outcomes.append(walk.substitute(taken, known))
    return outcomes


def _order(taken: Expr, candidate: State, held: State, member: int = 0) -> tuple[Rule, set[Expr]]:
    """The rule that starts at one member of the state, and what it leaves of the condition."""
    outcomes, then, left = _outcomes(taken, candidate[member], held[member]), None, set[Expr]()
    # A NaN among later members would make the order of the candidates matter.
    for later in (k for k in range(1, len(candidate)) if k != member and held[k].type.is_int):
        if _outcomes(outcomes[1], candidate[later], held[later])[1] is not outcomes[1]:
            rule, rest = _order(outcomes[1], candidate, held, later)
            if rule.smaller != rule.larger and len(rest - {ops.FALSE}) == 1:
                outcomes[1], then, left = ops.FALSE, (later, rule), rest
                break
    cases = {field.name: outcome is not ops.FALSE for field, outcome in zip(fields(Rule), outcomes)}
    return Rule(**cases, then=then), {*outcomes, *left}


def _rule(flow: Dataflow, watched: Set[Var], taken: Expr, offer: State, held: State, first: Expr | None) -> Rule | None:
    """The rule that the condition follows. What is left of it may only filter candidates.

    `first` is the condition while a sentinel is held. It may add a fixed bar, which any better candidate clears too.
    """
    candidate, (rule, filters) = offer[0], _order(taken, offer, held)
    filters.discard(ops.FALSE)
    if len(filters) != 1 or any(flow.depends(rest, watched) for rest in filters):
        return None
    if rule.restarts and (rule.then or not (rule.both_nan and filters == {ops.TRUE})):
        return None
    if first is not None:
        needed, asked = (set(conjuncts(test)) - {ops.TRUE} for test in (filters.pop(), first))
        if not needed <= asked or not all(_is_bar(flow, test, candidate, rule.smaller) for test in asked - needed):
            return None
    return rule if rule.smaller != rule.larger else None


def _is_bar(flow: Dataflow, test: Expr, candidate: Expr, smaller: bool) -> bool:
    if isinstance(test, Op) and test.op == "not":
        return _is_bar(flow, test.args[0], candidate, not smaller)
    if not (isinstance(test, Op) and test.op in ("lt", "le")):
        return False
    own, bar = test.args if smaller else test.args[::-1]
    if isinstance(own, Op) and own.op == "cast" and own.type.is_float and own.args[0].type.is_int:
        own = own.args[0]
    return _widened_from(own) is _widened_from(candidate) and bar.free.isdisjoint(variables_of(flow.loop))


def overwrites(flow: Dataflow, origin: Var) -> list[Expr] | None:
    """The values that may replace a carried variable, if neither they nor the choice among them depend on it."""
    watched, values = {origin}, []

    def undo(state: State) -> list[State]:
        if not flow.depends(state[0], watched):
            values.append(state[0])
            return [(origin,)]
        if origin.type is not Type.BOOL:
            return []
        return next(([(a,), (b,)] for test, a, b in choices(state[0]) if not flow.depends(test, watched)), [])

    return values if traces_back(flow, (flow.next[origin],), (origin,), undo) else None

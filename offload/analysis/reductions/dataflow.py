"""One iteration of a loop as pure expressions, so that reductions can be recognised whatever their control flow."""

from collections.abc import Callable, Iterable, Iterator, Set

from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Expr, Op, Var
from offload.ir.types import Type
from offload.records import record

# The values of some variables, or None on a path that does not set them.
State = tuple[Expr, ...]
_Outcome = State | None

# Deeper values keep their names, unless a reduction may run through them.
_DEEPEST = 24


@record
class Cycle:
    """A variable that an inner loop carries."""

    loop: ir.Stmt
    initial: Expr
    next: Expr


@record
class Use:
    """A statement that does more than pass values on: its operands, and the conditions under which it runs."""

    stmt: ir.Stmt
    operands: tuple[Expr, ...]
    control: tuple[Expr, ...]


class Dataflow:
    """Names are replaced by their values, and the results of branches by selects.

    What remains are loads, indices, the loop's carried variables, and `cycles`. The expressions ignore scope, so
    they describe the body but cannot be put into it. Equal loads of an array that is `unchanged` are one variable.
    """

    def __init__(self, loop: ir.For, unchanged: Callable[[ir.Array], bool], sources: Iterable[Var] = ()) -> None:
        self.loop = loop
        self.value = walk.Substitution()
        self.cycles: dict[Var, Cycle] = {}
        self.uses: list[Use] = []
        self._unchanged = unchanged
        self._loads: dict[object, Var] = {}
        self._sources = {var: frozenset((var,)) for var in (*loop.carried, *sources)}
        self._scan(loop.body, ())
        self.next = dict(zip(loop.carried, self._outcome(loop.body, loop.carried) or loop.carried))
        self._spread()

    def sources(self, *values: Expr) -> frozenset[Var]:
        """The carried variables, and the other sources given, on which the values depend."""
        return frozenset().union(*(self._sources.get(var, ()) for value in values for var in value.free))

    def depends(self, value: Expr, on: Set[Var]) -> bool:
        return any(not on.isdisjoint(self._sources.get(var, ())) for var in value.free)

    def _spread(self) -> None:
        changed = True
        while changed:
            changed = False
            for var, cycle in self.cycles.items():
                found = self.sources(cycle.initial, cycle.next)
                changed |= found != self._sources[var]
                self._sources[var] = found

    def _name(self, var: Var, value: Expr) -> None:
        if value.depth < _DEEPEST or not value.free.isdisjoint(self._sources):
            self.value.mapping[var] = value

    def _scan(self, body: ir.Body, control: State) -> None:
        for stmt in body:
            self._statement(stmt, control)
            if stmt.BODIES and (labels := effects(stmt).exits):
                control += (ops.not_(self._jumps(stmt, labels)),)

    def _statement(self, stmt: ir.Stmt, control: State) -> None:
        match stmt:
            case ir.Let(var, value):
                self._name(var, self.value(value))
            case ir.Assign() | ir.Exit():
                pass
            case ir.If():
                condition = self.value(stmt.condition)
                self._scan(stmt.then, (*control, condition))
                self._scan(stmt.orelse, (*control, ops.not_(condition)))
                self._name_results(stmt, stmt.results)
            case ir.Block() | ir.Task():
                self._scan(stmt.body, control)
                self._name_results(stmt, stmt.results)
            case ir.For() | ir.Loop():
                self._inner_loop(stmt, control)
            case _:
                self.uses.append(Use(stmt, tuple(map(self.value, walk.uses(stmt))), control))
                if isinstance(stmt, ir.Load) and stmt.var not in self._sources and self._unchanged(stmt.array):
                    place = stmt.array, self.uses[-1].operands
                    self.value.mapping[stmt.var] = self._loads.setdefault(place, stmt.var)

    def _name_results(self, stmt: ir.Stmt, results: tuple[Var, ...]) -> None:
        for var, value in zip(results, (results and self._outcome((stmt,), results)) or ()):
            self._name(var, value)

    def _inner_loop(self, loop: ir.For | ir.Loop, control: State) -> None:
        self._sources.update(dict.fromkeys(loop.carried, frozenset()))
        self._scan(loop.body, control)
        following = self._outcome(loop.body, loop.carried) if loop.carried else None
        for var, initial, value in zip(loop.carried, loop.initial, following or loop.carried):
            self.cycles[var] = Cycle(loop, self.value(initial), value)
        # Whatever decides how often the loop runs counts as its operand.
        bounds = (self.value(loop.start), self.value(loop.stop)) if isinstance(loop, ir.For) else ()
        labels = effects(loop).exits
        stops = self._follow(loop.body, (ops.FALSE,), (), dict.fromkeys(labels, (ops.TRUE,))) if labels else None
        self.uses.append(Use(loop, (*bounds, *(stops or ())), control))

    def _jumps(self, stmt: ir.Stmt, labels: Set[ir.Label]) -> Expr:
        """Whether the statement ends in a jump to one of the labels."""
        outcome = self._follow((stmt,), (ops.FALSE,), (), dict.fromkeys(labels, (ops.TRUE,)))
        return outcome[0] if outcome else ops.TRUE

    def _outcome(self, body: ir.Body, wanted: tuple[Var, ...]) -> _Outcome:
        return self._follow(body, None, wanted, {})

    def _follow(
        self, body: ir.Body, after: _Outcome, wanted: tuple[Var, ...], jumps: dict[ir.Label, _Outcome]
    ) -> _Outcome:
        """What `wanted` are set to, given the outcomes from the end of the body and from the labels outside it."""
        for stmt in reversed(body):
            match stmt:
                case ir.Assign() if wanted and wanted[0] in stmt.vars:
                    assert stmt.vars == wanted
                    after = tuple(map(self.value, stmt.values))
                case ir.Exit():
                    after = jumps.get(stmt.label)
                case _ if not stmt.BODIES or (after is not None and not effects(stmt).exits):
                    pass
                case ir.If():
                    sides = [self._follow(side, after, wanted, jumps) for side in (stmt.then, stmt.orelse)]
                    after = _either(self.value(stmt.condition), *sides)
                case ir.Block():
                    after = self._follow(stmt.body, after, wanted, {**jumps, stmt.label: after})
                case ir.Task():
                    after = self._follow(stmt.body, after, wanted, jumps)
                case ir.For() | ir.Loop():
                    early = self._follow(stmt.body, None, wanted, jumps)
                    after = early if isinstance(stmt, ir.Loop) else _either(Var("left", Type.BOOL), early, after)
        return after


def _either(condition: Expr, a: _Outcome, b: _Outcome) -> _Outcome:
    if a is None or b is None:
        return b if a is None else a
    return tuple(ops.select(condition, x, y) for x, y in zip(a, b))


def choices(value: Expr) -> Iterator[tuple[Expr, Expr, Expr]]:
    """Each way to read a value as `select(condition, a, b)`, which folding may have hidden."""
    match value:
        case Op("select", (condition, a, b)):
            yield condition, a, b
        case Op("or", (a, b)) if value.type is Type.BOOL:
            yield from ((a, ops.TRUE, b), (b, ops.TRUE, a))
        case Op("and", (a, b)) if value.type is Type.BOOL:
            yield from ((a, b, ops.FALSE), (b, a, ops.FALSE))
        case Op("min" | "max" as op, (a, b)):
            first = ops.le(a, b) if op == "min" else ops.le(b, a)
            yield ops.or_(first, ops.ne(a, a)), a, b


def sides(value: Expr, condition: Expr) -> tuple[Expr, Expr]:
    """The value where the condition holds and where it does not, looking no deeper than its top."""
    for test, a, b in choices(value):
        if test is condition or test is ops.not_(condition):
            return (a, b) if test is condition else (b, a)
    match value, condition:
        case Op("min" | "max" as op, operands), Op("lt" | "le", (low, high)) if value.type.is_int:
            if operands in ((low, high), (high, low)):
                return (low, high) if op == "min" else (high, low)
    return value, value


def traces_back(flow: Dataflow, state: State, origin: tuple[Var, ...], undo: Callable[[State], list[State]]) -> bool:
    """Whether the state comes from `origin` by steps that `undo` accepts, however often inner loops repeat them.

    `undo` gives the states before the last step, or none if that is not a step of its kind.
    """
    watched = set(origin)
    seen, pending = {state, origin}, [state] * (state != origin)
    while pending:
        state = pending.pop()
        earlier = _before_loop(flow, state) or _before_branch(flow, state, watched) or undo(state)
        if not earlier:
            return False
        pending += [other for other in earlier if other not in seen]
        seen.update(earlier)
    return True


def _before_loop(flow: Dataflow, state: State) -> list[State]:
    cycles = [flow.cycles[value] for value in state if isinstance(value, Var) and value in flow.cycles]
    if len(cycles) < len(state) or any(cycle.loop is not cycles[0].loop for cycle in cycles):
        return []
    return [tuple(cycle.initial for cycle in cycles), tuple(cycle.next for cycle in cycles)]


def _before_branch(flow: Dataflow, state: State, watched: Set[Var]) -> list[State]:
    for value in state:
        match value:
            case Op("select", (condition, _, _)) if not flow.depends(condition, watched) and flow.depends(
                value, watched
            ):
                return list(zip(*(sides(member, condition) for member in state)))
    return []

"""Makes a reduction such as argmin commutative, by carrying the iteration that set its value.

    if a[i] < best: best, x = a[i], b[i]    ->    if a[i] < best: best, x, position = a[i], b[i], i

Partial results that tie are then merged by `position`, so any order of merging gives Python's answer.
"""

from collections.abc import Callable, Iterable, Set
from dataclasses import replace

from offload.analysis import joins
from offload.analysis.reductions.dataflow import Dataflow, choices
from offload.analysis.reductions.recognition import Found
from offload.analysis.reductions.selections import Rule
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Const, Expr, Op, Var
from offload.ir.types import Type
from offload.search import reachable

# What a part of a reduction that restarts at NaN has met.
_NOTHING, _NUMBERS, _NAN = map(Const, range(3))


class _Untraceable(Exception):
    """The body chooses a value in a way that leaves no place to record it."""


def with_reductions(loop: ir.For, found: list[Found], unchanged: Callable[[ir.Array], bool]) -> ir.For | None:
    """The loop with its `reductions`, and with any further variables that they need."""
    for item in found:
        if item.reduction:
            loop = replace(loop, reductions=(*loop.reductions, item.reduction))
            continue
        flow, rule = Dataflow(loop, unchanged), item.rule
        try:
            loop = _restarting(flow, item.vars, rule) if rule and rule.restarts else _placed(flow, item)
        except _Untraceable:
            return None
    return loop


def with_twin(flow: Dataflow, guide: Var, twin: Var, new: Expr, initial: Expr) -> ir.For | None:
    """The loop with one more variable, which takes the `new` value whenever `guide` takes one."""
    try:
        return _Shadow(flow, guide, twin, lambda _: new).added(initial)
    except _Untraceable:
        return None


def _placed(flow: Dataflow, found: Found) -> ir.For:
    loop, position = flow.loop, Var("position", Type.I64)
    # A companion shows each choice as a branch or a select; an integer key may hide it in a `min`.
    key, *companions = (var for var in found.vars if not found.sentinel or var is not found.sentinel.flag)
    hides = any(getattr(value, "op", None) in ("min", "max") for value in _steps(flow, key))
    guide = next((var for var in reversed(companions) if var.type is not Type.BOOL), found.vars[-1] if hides else key)
    here = ops.sub(loop.index, loop.start)
    loop = _Shadow(flow, guide, position, lambda _: here).added(Const(-1))

    held = (*found.vars, position)
    others = tuple(var.fresh() for var in held)
    takes = later = ops.lt(position, others[-1])
    if found.rule:
        takes = ops.select(later, _takes(found, others, held), ops.not_(_takes(found, held, others)))
    merged = tuple(ops.select(takes, other, var) for var, other in zip(held, others))
    seeds = tuple(loop.initial[loop.carried.index(var)] for var in held)
    return replace(loop, reductions=(*loop.reductions, ir.Reduction(held, seeds, others, merged)))


def _steps(flow: Dataflow, var: Var) -> list[Expr]:
    """The values that a carried variable takes next, in the loop and in those inside it."""
    return [flow.next[var], *(cycle.next for inner, cycle in flow.cycles.items() if flow.depends(inner, {var}))]


def _takes(found: Found, later: tuple[Var, ...], earlier: tuple[Var, ...]) -> Expr:
    assert found.rule
    takes, sentinel = found.rule.takes_all(later, earlier), found.sentinel
    return ops.or_(takes, ops.ne(earlier[found.vars.index(sentinel.flag)], sentinel.started)) if sentinel else takes


def _restarting(flow: Dataflow, held: tuple[Var, ...], rule: Rule) -> ir.For:
    """No order of merging but the loop's own is right here: what follows the last NaN decides."""
    key, met = held[0], Var("met", Type.I64)
    loop = _Restarts(flow, key, met, lambda value: ops.select(ops.ne(value, value), _NAN, _NUMBERS)).added(_NOTHING)
    others, other_met = tuple(var.fresh() for var in held), met.fresh()
    takes = ops.or_(ops.eq(other_met, _NAN), ops.and_(ops.eq(other_met, _NUMBERS), rule.takes(others[0], key)))
    merged = *(ops.select(takes, other, var) for var, other in zip(held, others)), ops.maximum(met, other_met)
    seeds = Const(float("nan"), key.type), *(loop.initial[loop.carried.index(var)] for var in held[1:]), _NOTHING
    reduction = ir.Reduction((*held, met), seeds, (*others, other_met), merged, commutative=False)
    return replace(loop, reductions=(*loop.reductions, reduction))


class _Shadow:
    """Gives each value on the way from `guide` to its next value a twin, which is `mark` of it where it is new."""

    def __init__(self, flow: Dataflow, guide: Var, twin: Var, mark: Callable[[Expr], Expr]) -> None:
        self.flow, self.mark = flow, mark
        self.guide, self.watched, self._model = guide, {guide}, twin
        self.twins: dict[Expr, Expr] = {guide: twin}
        # For the variables that one `Assign` sets, those among them that have twins.
        self._followed: dict[tuple[Var, ...], list[Var]] = {}
        self._chain = _feeding(flow.loop, guide, self.moves)

    def moves(self, value: Expr) -> bool:
        return self.flow.depends(self.flow.value(value), self.watched)

    def added(self, initial: Expr) -> ir.For:
        loop = self.flow.loop
        self._followed[loop.carried] = [self.guide]
        carried = self._extended(loop.carried)
        return replace(loop, body=self._body(loop.body), carried=carried, initial=(*loop.initial, initial))

    def twin(self, value: Expr) -> Expr:
        if value not in self.twins:
            self.twins[value] = self._chosen(value) if self.moves(value) else self.new(value)
        return self.twins[value]

    def new(self, value: Expr) -> Expr:
        return self.mark(value)

    def _chosen(self, value: Expr) -> Expr:
        for test, a, b in choices(value):
            if value.type is not Type.BOOL or not self.moves(test):
                return self.choice(test, a, b)
        raise _Untraceable

    def choice(self, test: Expr, a: Expr, b: Expr) -> Expr:
        return ops.select(test, self.twin(a), self.twin(b))

    def _follow(self, variables: tuple[Var, ...]) -> list[Var]:
        self._followed[variables] = [var for var in variables if var in self._chain]
        self.twins.update({var: self._model.fresh() for var in self._followed[variables]})
        return self._followed[variables]

    def _extended(self, variables: tuple[Var, ...]) -> tuple[Var, ...]:
        twins = (self.twins[var] for var in self._followed[variables])
        return (*variables, *(twin for twin in twins if isinstance(twin, Var)))

    def _twins_of(self, variables: tuple[Var, ...], values: tuple[Expr, ...]) -> tuple[Expr, ...]:
        return (*values, *(self.twin(values[variables.index(var)]) for var in self._followed[variables]))

    def _body(self, body: ir.Body) -> ir.Body:
        return tuple(new for stmt in body for new in self._statement(stmt))

    def _statement(self, stmt: ir.Stmt) -> ir.Body:
        match stmt:
            case ir.Let(var, value) if var in self._chain:
                self.twins[var] = twin = self._model.fresh()
                return stmt, ir.Let(twin, self.twin(value), span=stmt.span)
            case ir.Assign(variables, values) if variables in self._followed:
                return (replace(stmt, vars=self._extended(variables), values=self._twins_of(variables, values)),)
            case ir.If() | ir.Block() | ir.Task() if self._follow(stmt.results):
                stmt = replace(stmt, results=self._extended(stmt.results))
            case ir.For() | ir.Loop() if self._follow(stmt.carried):
                initial = self._twins_of(stmt.carried, stmt.initial)
                stmt = replace(stmt, carried=self._extended(stmt.carried), initial=initial)
        return (walk.map_bodies(stmt, self._body),)


class _Restarts(_Shadow):
    """The twin is the highest mark of any candidate, taken or not."""

    def new(self, value: Expr) -> Expr:
        raise _Untraceable

    def choice(self, test: Expr, a: Expr, b: Expr) -> Expr:
        if self.moves(a) == self.moves(b):
            return super().choice(test, a, b)
        held, candidate = (a, b) if self.moves(a) else (b, a)
        return ops.maximum(self.twin(held), self.mark(candidate))


def _feeding(loop: ir.For, guide: Var, moves: Callable[[Expr], bool]) -> Set[Var]:
    """The variables through which the guide's value passes on its way round the loop."""
    inputs = joins.inputs(walk.statements(loop.body))

    def sources(value: Expr) -> Iterable[Expr]:
        operands = value.args[1:] if isinstance(value, Op) and value.op == "select" else value.args
        return filter(moves, inputs.get(value, ()) if isinstance(value, Var) else operands)

    return {var for var in reachable(list[Expr]([guide]), sources) if isinstance(var, Var)}

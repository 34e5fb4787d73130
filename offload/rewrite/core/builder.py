"""Emitting branches and loops while keeping track of what each Python variable holds."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import Any, NoReturn

from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type
from offload.rewrite.core import unions
from offload.rewrite.core.binding import Binding
from offload.rewrite.core.emitter import DynamicScope, Emitter, Unreachable
from offload.rewrite.core.merge import Merger, Origins, Path
from offload.rewrite.core.values import NONE, Choice, Scalar, State, Union, Value, map_unions, options_of

NEVER_SETTLE = "the types of this loop's variables never settle"
_MOST_TRIES = 12
_MOST_GROWTH = 8
_FEW_ITERATIONS = 9


class Pending(ir.Stmt):
    """Stands for the assignments on one path into a join, which are known only once every path is."""

    statements: list[ir.Stmt]


@dataclass
class Edge:
    state: State
    value: Value
    pending: list[ir.Stmt] = field(default_factory=list)


@dataclass
class Join:
    """A place that several paths reach. `tidy` drops from their states what is not needed there."""

    label: ir.Label
    tidy: Callable[[State], State]
    edges: list[Edge] = field(default_factory=list)


def keep_all(state: State) -> State:
    return state


class Builder(Emitter):
    def __init__(self, binding: Binding, scope: DynamicScope, origins: Origins) -> None:
        super().__init__(binding, scope)
        self.origins = origins
        self.state: State = {}
        self._joins: list[Join] = []
        self._tasks = 0

    def as_number(self, value: Value, *methods: str) -> Value:
        """The number in a 0-d array, or what an object's first of these `methods` gives; else the value itself."""
        raise NotImplementedError

    def set(self, owner: int, name: str, value: Value) -> None:
        self.state = {**self.state, owner: {**self.state.get(owner, {}), name: value}}

    def attempt(self, lower: Callable[[], Value | None], body: list[ir.Stmt]) -> Edge | None:
        """Lower one path into `body`. Gives its end, if it has one, and leaves the state as it was."""
        before, span = self.state, self.span
        try:
            with self.collecting(body):
                value = lower() or NONE
            return Edge(self.state, value)
        except Unreachable:
            return None
        finally:
            self.state, self.span = before, span

    def adopt(self, body: Sequence[ir.Stmt], end: Edge | None) -> Value:
        """Go on from the end of a path that `attempt` has lowered."""
        self.body += body
        if end is None:
            raise Unreachable
        self.state = end.state
        return end.value

    def branch(
        self,
        condition: Expr,
        then: Callable[[], Value | None],
        orelse: Callable[[], Value | None] = lambda: None,
        tidy: Callable[[State], State] = keep_all,
        case: unions.Case | None = None,
    ) -> Value:
        """`then() if condition else orelse()`. If the condition tests a union, `case` is what it shows."""
        if isinstance(condition, Const):
            return (then() if condition.value else orelse()) or NONE
        start = Var.next_serial()
        bodies: list[list[ir.Stmt]] = [[], []]
        first, second = self.attempt(then, bodies[0]), self.attempt(orelse, bodies[1])
        if first and second:
            edges = [replace(edge, state=tidy(edge.state)) for edge in (first, second)]
            if case and all(isinstance(stmt, ir.Let | ir.Check) for body in bodies for stmt in body):
                self.body += _overlaid(case, *bodies)
                return self._merge(edges, start, lambda inputs: case.choose(*inputs))[1]
            if case and (holds := self.decide(condition)) is not None:
                return self.adopt(bodies[not holds], edges[not holds])
            choose = None if any(bodies) else lambda inputs: ops.select(condition, *inputs)
            results, value = self._merge(edges, start, choose)
            for body, edge in zip(bodies, edges):
                body += edge.pending
            if any(bodies):
                self.emit(ir.If(condition, tuple(bodies[0]), tuple(bodies[1]), results))
            return value
        survivor = first or second
        if survivor is None:
            self.emit(ir.If(condition, tuple(bodies[0]), tuple(bodies[1])))
            raise Unreachable
        goes_on, leaves = (condition, bodies[1]) if first else (ops.not_(condition), bodies[0])
        if len(leaves) == 1 and isinstance(leaves[0], ir.Check):
            self.emit(replace(leaves[0], ok=goes_on))
        # A task that may raise overlaps no other, so there the binder tests what it can.
        elif not (self._tasks and _only_raises(leaves) and self.decide(goes_on)):
            self.emit(ir.If(ops.not_(goes_on), tuple(leaves)))
        return self.adopt(bodies[0 if first else 1], survivor)

    def switch(self, selector: Expr, cases: Sequence[Callable[[], Value | None]], first: int = 0) -> Value:
        """`cases[selector]()`, for a selector that is in range."""
        if len(cases) == 1:
            return cases[0]() or NONE
        half = len(cases) // 2
        return self.branch(
            ops.lt(selector, first + half),
            lambda: self.switch(selector, cases[:half], first),
            lambda: self.switch(selector, cases[half:], first + half),
        )

    def each(self, value: Value, lower: Callable[[Value], Value | None]) -> Value:
        """`lower(value)`, once for each thing that a `Choice` may be."""
        if isinstance(value, Union):
            first, others = partial(lower, value.options[0]), unions.union(value.options[1:], value.tests[1:])
            return self.branch(value.tests[0], first, lambda: self.each(others, lower), case=unions.Case(value))
        selector = value.selector if isinstance(value, Choice) else Const(0)
        return self.switch(selector, [partial(lower, option) for option in options_of(value)])

    def _merge(
        self, edges: Sequence[Edge], start: int, choose: Callable[[list[Expr]], Expr] | None = None
    ) -> tuple[tuple[Var, ...], Value]:
        merger = Merger(self.origins, self.decide, [edge.state for edge in edges], start)
        merger.choose = choose
        self.state = merger.merge_state(self.state)
        value = merger.value([edge.value for edge in edges], ())
        merger.finish(value)
        for k, edge in enumerate(edges):
            edge.pending += self._moves(merger, k)
        return tuple(merger.inputs), value

    def _moves(self, merger: Merger, k: int) -> list[ir.Stmt]:
        values = tuple(inputs[k] for inputs in merger.inputs.values())
        self.origins.heap.joined.update((var, xs) for var, xs in merger.inputs.items() if var.type is Type.BUFFER)
        return [ir.Assign(tuple(merger.inputs), values, span=self.span)] * bool(values)

    def jump(self, join: Join, value: Value = NONE) -> NoReturn:
        edge = Edge(join.tidy(self.state), value)
        join.edges.append(edge)
        self.emit(Pending(edge.pending))
        self.emit(ir.Exit(join.label))
        raise Unreachable

    def joined(self, name: str, lower: Callable[[Join], Value | None], tidy: Callable[[State], State]) -> Value:
        """Lower code that may `jump` to its end."""
        start, join, body = Var.next_serial(), Join(ir.Label(name), tidy), list[ir.Stmt]()
        self._joins.append(join)
        try:
            end = self.attempt(lambda: lower(join), body)
        finally:
            self._joins.pop()
        if end is None and body and isinstance(body[-1], ir.Exit) and body[-1].label is join.label:
            del body[-2:]
            end = join.edges.pop()
        if not join.edges:
            return self.adopt(body, end and replace(end, state=tidy(end.state)))
        last = [Edge(tidy(end.state), end.value)] if end else []
        results, value = self._merge(join.edges + last, start)
        self.emit(ir.Block(join.label, (*body, *(last[0].pending if last else ())), results))
        return value

    def task(self, task: ir.Task, lower: Callable[[], Value | None]) -> Value:
        """Lower code as the body of `task`."""
        start, body = Var.next_serial(), list[ir.Stmt]()
        self._tasks += 1
        end = self.attempt(lower, body)
        self._tasks -= 1
        if end is None:
            self.emit(replace(task, body=tuple(body)))
            raise Unreachable
        results, value = self._merge([end], start)
        self.emit(replace(task, body=(*body, *end.pending), results=results))
        return value

    def repeat(
        self, loop: ir.For | ir.Loop, lower: Callable[[], None], tidy: Callable[[State], State], guess: State
    ) -> None:
        """Lower a Python loop's body until what it carries stops changing. `guess` is a first try at its head."""
        start, entry, pool = Var.next_serial(), tidy(self.state), dict[Path, Any]()
        start = min(start, loop.index.serial) if isinstance(loop, ir.For) else start
        marks = [(join, len(join.edges)) for join in self._joins]
        head = Merger(self.origins, self.decide, [entry, tidy(guess)], start, pool).merge_state(entry)
        largest = 0
        for tries in count():
            self.state, body = head, list[ir.Stmt]()
            end = self.attempt(lower, body)
            states = entry, head, tidy(end.state) if end else head
            merger = Merger(
                self.origins, self.decide, states if tries else _without_wrong_guesses(*states), start, pool
            )
            widened, sealed = merger.merge_state(entry), len(self.origins.sealed)
            merger.finish(NONE)
            if widened == head and merger.states == states and sealed == len(self.origins.sealed):
                break
            head = widened
            # A value that holds its own last value twice, as `s = s + s` does, doubles on each try.
            largest = _MOST_GROWTH * _size(head) if tries == 1 else largest
            if tries == _MOST_TRIES or (tries > 1 and _size(head) > largest):
                fix = "give each variable one kind of value; build nested tuples in a `@host` function"
                self.refuse(NEVER_SETTLE, fix)
            for join, known in marks:
                del join.edges[known:]
        initial = tuple(inputs[0] for inputs in merger.inputs.values())
        body += self._moves(merger, 2) if end else []
        self.emit(replace(loop, body=tuple(body), carried=tuple(merger.inputs), initial=initial))
        self.state = _with_settled_types(head, loop, merger) if isinstance(loop, ir.For) else head

    def counted(self, name: str, start: Expr, stop: Expr, order: ir.Order, reorder: bool = False) -> ir.For:
        """A `For` that still lacks its body."""
        index = Var(name, start.type, start.low, stop.high - 1)
        # Hardware streams through a loop of more than a few iterations, so it must not be written out early.
        hints = ir.Hints(literal=self.scope.target == "fpga" and ops.trips(start, stop).high > _FEW_ITERATIONS)
        reorder = reorder or self.scope.fastmath
        return ir.For(index, start, stop, (), order=order, reorder=reorder, fastmath=self.scope.fastmath, hints=hints)

    def loop(
        self,
        start: Expr,
        stop: Expr,
        lower: Callable[[Expr, tuple[Expr, ...]], Sequence[Expr] | None],
        initial: Sequence[Expr] = (),
        order: ir.Order = ir.Order.TRUSTED,
        reorder: bool = False,
    ) -> tuple[Expr, ...]:
        """A loop of the library's own: `lower(index, carried)` gives the next carried values, and this the last."""
        loop = self.counted("i", start, stop, order, reorder)
        carried, body = tuple(Var("acc", value.type) for value in initial), list[ir.Stmt]()

        def trip() -> None:
            following = lower(loop.index, carried)
            if carried:
                self.emit(ir.Assign(carried, tuple(following or ())))

        self.attempt(trip, body)
        self.emit(
            replace(loop, body=tuple(body), carried=carried, initial=tuple(initial), grouping=self.scope.grouping)
        )
        return carried

    def nest(
        self,
        shape: Sequence[Expr],
        lower: Callable[[tuple[Expr, ...]], object],
        order: ir.Order = ir.Order.TRUSTED,
        reorder: bool = False,
    ) -> None:
        """Loops over every index of `shape`, which are independent unless `order` says otherwise."""
        self.carry(shape, (), lambda index, _: lower(index), order, reorder)

    def carry(
        self,
        shape: Sequence[Expr],
        initial: Sequence[Expr],
        step: Callable[[tuple[Expr, ...], tuple[Expr, ...]], Any],
        order: ir.Order = ir.Order.TRUSTED,
        reorder: bool = True,
    ) -> Sequence[Expr]:
        """Take values through `step(index, values)` for every index, by default in loops that may be regrouped."""

        def level(index: tuple[Expr, ...], values: tuple[Expr, ...]) -> Sequence[Expr]:
            if len(index) == len(shape):
                return step(index, values) or ()
            if shape[len(index)] is ops.ONE:
                return level((*index, ops.ZERO), values)
            return self.loop(
                ops.ZERO, shape[len(index)], lambda i, held: level((*index, i), held), values, order, reorder
            )

        return level((), tuple(initial))


def _overlaid(case: unions.Case, here: Sequence[ir.Stmt], elsewhere: Sequence[ir.Stmt]) -> list[ir.Stmt]:
    """Two lists of `Let`s and `Check`s as one. A check is made only in its own case, unless it serves both."""
    for stmt in (*here, *elsewhere):
        if isinstance(stmt, ir.Let):
            case.value.mapping[stmt.var] = case.value(stmt.value)
    own = {(stmt.fault.kind, case.value(stmt.ok)): stmt for stmt in here if isinstance(stmt, ir.Check)}
    result: list[ir.Stmt] = []
    for stmt in elsewhere:
        if isinstance(stmt, ir.Check):
            ok = case.value(stmt.ok)
            serves_both = own.pop((stmt.fault.kind, ok), None) or ok is ops.TRUE
            stmt = stmt if serves_both else replace(stmt, ok=ops.or_(case.test, stmt.ok))
        result.append(stmt)
    guarded = (replace(check, ok=ops.or_(ops.not_(case.test), check.ok)) for check in own.values())
    return [*(stmt for stmt in here if isinstance(stmt, ir.Let)), *guarded, *result]


def _without_wrong_guesses(entry: State, head: State, end: State) -> tuple[State, State, State]:
    """A number that the body gives another type may never vary in its first, as the `0` of `s = 0; s += a[i]`."""
    for owner, scope in end.items():
        for name, last in scope.items() if scope is not head.get(owner) else ():
            first, guessed = (state.get(owner, {}).get(name) for state in (entry, head))
            if not (isinstance(first, Scalar) and isinstance(last, unions.Number)) or first == guessed:
                continue
            if others := [option for option in unions.options(last) if unions.types_of([option, first])[1:]]:
                head = {**head, owner: {**head[owner], name: first}}
                end = {**end, owner: {**end[owner], name: others[-1]}}
    return entry, head, end


def _with_settled_types(state: State, loop: ir.For, merger: Merger) -> State:
    """After a loop whose every iteration gives a number the same type, that type follows from the trip count."""
    settled: dict[Expr, Expr] = {}
    for test, (initial, _, following) in merger.inputs.items():
        if test in merger.tests and merger.in_scope(*(following.free - {test})):
            once, if_true, if_false = (walk.substitute(following, {test: x}) for x in (initial, ops.TRUE, ops.FALSE))
            if if_true is ops.TRUE or if_false in (ops.FALSE, if_true):
                settled[test] = ops.select(ops.lt(loop.start, loop.stop), once, initial)

    def change(union: Union) -> Value:
        return unions.union(union.options, [settled.get(test, test) for test in union.tests])

    changed = {o: {name: map_unions(v, change) for name, v in state[o].items()} for o in state if settled}
    return {**state, **{owner: scope for owner, scope in changed.items() if scope != state[owner]}}


def _only_raises(body: Sequence[ir.Stmt]) -> bool:
    return bool(body) and walk.raises(body[-1]) and all(isinstance(stmt, ir.Let | ir.Load) for stmt in body[:-1])


def _size(part: object) -> int:
    """The number of values in a state."""
    held = vars(part) if isinstance(part, Value) else part
    inner = held.values() if isinstance(held, dict) else held if type(held) is tuple else ()
    return isinstance(part, Value) + sum(map(_size, inner))


def resolve(body: Iterable[ir.Stmt]) -> ir.Body:
    """Fill in the `Pending` statements."""
    return walk.rewrite(body, lambda stmt: stmt.statements if isinstance(stmt, Pending) else stmt)

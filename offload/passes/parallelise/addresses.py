"""Program slicing: the part of a loop's body that computes the subscripts of some of its accesses."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from offload.analysis import joins
from offload.analysis.dependence.accesses import Accesses
from offload.analysis.integers.bounds import inside_shape
from offload.analysis.memory.effects import effects
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import keeping
from offload.ir.expr import Expr, Var
from offload.records import record
from offload.search import reachable


@record
class Touch:
    """An element of a stand-in for the array that an access touches."""

    array: ir.Array
    index: tuple[Expr, ...]
    writes: bool


# The statements for one touch, given those that end the iteration as a failure.
Visit = Callable[[Touch, ir.Body], ir.Body]


class AddressSlice:
    """It reads only arrays that the loop leaves alone. Where a branch depends on more, it takes both sides.

    So it reaches each touch that the iteration would, and perhaps others. For those the program's own checks may
    be missing, so it tests every subscript itself.
    """

    def __init__(self, accesses: Accesses, touches: Mapping[ir.Stmt, Touch]) -> None:
        self._accesses, self._touches = accesses, touches
        self._inputs: defaultdict[Var, set[Var]] = defaultdict(set)
        statements = list(walk.statements(accesses.loop.body))
        hidden = [*accesses.loop.carried, *(var for stmt in statements for var in self._link(stmt))]
        users: defaultdict[Var, set[Var]] = defaultdict(set)
        for var, inputs in self._inputs.items():
            for other in inputs:
                users[other].add(var)
        self._unknown = set(reachable(hidden, users.__getitem__))
        wanted = walk.variables(part for touch in touches.values() for part in touch.index)
        self.is_complete = self._unknown.isdisjoint(wanted)
        for stmt in statements:
            if stmt.BODIES and self._unknown.isdisjoint(control := _control(stmt)):
                steers = isinstance(stmt, ir.If) and any(inner in touches for inner in walk.statements([stmt]))
                wanted |= control if steers or effects(stmt).leaves else set()
        self._needed = set(reachable(wanted, self._inputs.__getitem__))

    def _link(self, stmt: ir.Stmt) -> list[Var]:
        """Record what the statement's variables need, and give those that cannot be known before the loop runs."""
        for var, value in joins.assignments(stmt):
            self._inputs[var] |= value.free
        needs = _control(stmt)
        match stmt:
            case ir.Let() | ir.Assign():
                pass
            case ir.Load() if self._accesses.unchanged(stmt.array):
                needs = walk.variables(walk.uses(stmt))
            case ir.If() | ir.Block() | ir.Task() | ir.For() if not effects(stmt).may_not_end:
                jumps = (inner for inner in walk.statements([stmt]) if inner.BODIES and effects(inner).leaves)
                needs = needs.union(*map(_control, jumps))
            case _:
                return walk.defines(stmt)
        for var in walk.defines(stmt):
            is_index = isinstance(stmt, ir.For) and var is stmt.index
            self._inputs[var] |= walk.variables(walk.uses(stmt)[:2]) if is_index else needs
        return []

    def code(self, visit: Visit, fail: ir.Body) -> ir.Body:
        return _Writer(self._touches, self._has, visit, fail).body(self._accesses.loop.body, {}, set())

    def _has(self, variables: Iterable[Var]) -> bool:
        inside, index = self._accesses.inside, self._accesses.loop.index
        return all(var in self._needed or var is index or var not in inside for var in variables)


def _control(stmt: ir.Stmt) -> set[Var]:
    """What must be known to follow a branch or a loop."""
    return set(stmt.condition.free) if isinstance(stmt, ir.If) else {stmt.index} if isinstance(stmt, ir.For) else set()


@record
class _Writer:
    touches: Mapping[ir.Stmt, Touch]
    has: Callable[[Iterable[Var]], bool]
    visit: Visit
    fail: ir.Body

    def body(self, body: ir.Body, exits: Mapping[ir.Label, ir.Label], visited: set[Touch]) -> ir.Body:
        visited = set(visited)
        return tuple(new for stmt in body for new in self._statement(stmt, exits, visited))

    def _unless(self, ok: Expr) -> ir.Body:
        return () if ok is ops.TRUE else (ir.If(ops.not_(ok), self.fail),)

    def _statement(self, stmt: ir.Stmt, exits: Mapping[ir.Label, ir.Label], visited: set[Touch]) -> ir.Body:
        if (touch := self.touches.get(stmt)) and touch not in visited:
            visited.add(touch)
            steps = self.visit(touch, self.fail)
            return (*self._unless(inside_shape(touch.array, touch.index)), *steps) if steps else ()
        match stmt := keeping(stmt, lambda var: self.has([var])):
            case ir.Let(var) if self.has([var]):
                return (stmt,)
            case ir.Load(var, array, index) if self.has([var]):
                return *self._unless(inside_shape(array, index)), stmt
            case ir.Check(ok) if ok is ops.FALSE:
                return self.fail
            case ir.Check(ok) if self.has(ok.free):
                return self._unless(ok)
            case ir.Assign(variables, values) if variables:
                return (ir.Assign(variables, values),)
            case ir.Exit(label):
                return (ir.Exit(exits[label]),)
        return self._compound(stmt, exits, visited) if stmt.BODIES else ()

    def _compound(self, stmt: ir.Stmt, exits: Mapping[ir.Label, ir.Label], visited: set[Touch]) -> ir.Body:
        match stmt:
            case ir.If(condition, then, orelse, results) if self.has(condition.free):
                then, orelse = self.body(then, exits, visited), self.body(orelse, exits, visited)
                return (ir.If(condition, then, orelse, results),)
            case ir.Block(body=body, results=results) | ir.Task(body=body, results=results):
                label = stmt.label if isinstance(stmt, ir.Block) else ir.Label()
                return (ir.Block(label, self.body(body, {**exits, label: label}, visited), results),)
            case ir.For(index, start, stop, body, carried, initial) if self.has([index]):
                return (ir.For(index, start, stop, self.body(body, exits, visited), carried, initial),)
        # It cannot be followed, so each body runs once, and a jump out of one only ends that body.
        labels = [ir.Label() for _ in stmt.BODIES]
        parts = (
            self.body(body, dict.fromkeys(exits, label), visited) for body, label in zip(walk.bodies(stmt), labels)
        )
        return tuple(ir.Block(label, part) for label, part in zip(labels, parts) if part)

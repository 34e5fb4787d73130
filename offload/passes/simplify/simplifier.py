"""The simplifier: constant and copy propagation, value numbering, and the clean-ups of this package, in one walk.

    n = 4; y = x * x
    if n > 0: z = x * x + y      ->      y = x * x; z = y + y

It walks forward with what is known so far, and then removes dead code. Every result keeps its bits.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from weakref import WeakSet

from offload.analysis import joins
from offload.analysis.integers import flow
from offload.analysis.integers.facts import Facts
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects, variables_of
from offload.analysis.memory.elements import Element
from offload.ir import nodes as ir
from offload.ir import ops, walk
from offload.ir.editing import iteration, lets, map_program, trip_count, updated, with_assignment, without_assignment
from offload.ir.expr import Expr, Var
from offload.ir.report import Report
from offload.ir.types import Type
from offload.passes.simplify import if_conversion
from offload.passes.simplify.dead_code import remove_dead_code
from offload.passes.simplify.folding import Folder
from offload.passes.simplify.forwarding import Contents
from offload.passes.simplify.induction import without_predictable

_MOST_ROUNDS = 4
# Integers and conditions up to this depth replace their names, so that analyses see subscripts whole.
_DEEPEST_INLINED = 10

_simplified: WeakSet[ir.Program] = WeakSet()


def simplify(program: ir.Program, report: Report) -> ir.Program:
    if program in _simplified:
        return program
    for _ in range(_MOST_ROUNDS):
        simplifier = _Simplifier(program)
        program = remove_dead_code(map_program(program, simplifier.run))
        if not simplifier.unfinished and not any(map(_is_convertible, joins.all_statements(program))):
            break
    _simplified.add(program)
    return program


def _is_convertible(stmt: ir.Stmt) -> bool:
    return isinstance(stmt, ir.If) and if_conversion.as_selects(stmt) is not None


@dataclass
class _Path:
    """The new statements of one list, and what is known at their end."""

    facts: Facts
    contents: Contents
    names: dict[Expr, Var] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.statements: list[ir.Stmt] = []
        self.ended = False

    def add(self, stmt: ir.Stmt) -> None:
        if dead := self.contents.run(stmt):
            self._drop(dead)
        self.statements.append(stmt)
        self.ended = not walk.falls_through((stmt,))

    def _drop(self, store: ir.Store) -> None:
        """One object may stand in the list twice, or only in the list round this one."""
        for position in reversed(range(len(self.statements))):
            if self.statements[position] is store:
                del self.statements[position]
                return

    def sink(self, stores: Iterable[Element], results: tuple[Var, ...]) -> None:
        """End one side of a branch by giving the values of these unread stores too, in place of making them."""
        sunk = [self.contents.unread[element] for element in stores]
        for store in sunk:
            self._drop(store)
        body, values = without_assignment(self.body)
        self.statements = list(with_assignment(body, results, (*values, *(store.value for store in sunk))))

    def fork(self, stmt: ir.Stmt, facts: Facts) -> "_Path":
        return _Path(facts, self.contents.inside(stmt), dict(self.names))

    @property
    def body(self) -> ir.Body:
        return tuple(self.statements)


def _stored_again(path: _Path, sides: list[_Path]) -> dict[ir.Store, Var]:
    """A branch's stores over unread ones, if they can follow the branch instead, each with a result for its value."""
    found = {}
    for element, store in path.contents.unread.items():
        last = [side.contents.unread.get(element) for side in sides]
        if None not in last and (new := next((other for other in last if other is not store), None)):
            found[new] = Var(store.array.name, store.array.type)
    return found


class _Simplifier:
    def __init__(self, program: ir.Program) -> None:
        self._facts = Facts.of(program)
        self._aliasing = Aliasing(program)
        self._folder = Folder(program)
        self._rename = walk.Substitution()
        # Whether something was learnt too late for the statements that it affects.
        self.unfinished = False

    def run(self, body: ir.Body) -> ir.Body:
        return self._walk(body, _Path(self._facts, Contents(self._aliasing))).body

    def _walk(self, body: Iterable[ir.Stmt], path: _Path) -> _Path:
        for stmt in body:
            if path.ended:
                break
            self._statement(stmt, path)
        return path

    def _value(self, expr: Expr, path: _Path) -> Expr:
        return self._folder.fold(self._rename(expr), path.facts)

    def _values(self, exprs: tuple[Expr, ...], path: _Path) -> tuple[Expr, ...]:
        return tuple(self._value(expr, path) for expr in exprs)

    def _array(self, array: ir.Array) -> ir.Array:
        """Facts leave descriptors alone, so that one array has one descriptor everywhere."""
        return walk.map_parts(array, self._rename)

    def _statement(self, stmt: ir.Stmt, path: _Path) -> None:
        match stmt:
            case ir.Let(_, value):
                self._let(updated(stmt, value=self._value(value, path)), path)
            case ir.Load(_, array, index):
                self._load(updated(stmt, array=self._array(array), index=self._values(index, path)), path)
            case ir.Store(array, index, value) | ir.Update(array, index, _, value):
                index, value = self._values(index, path), self._value(value, path)
                path.add(updated(stmt, array=self._array(array), index=index, value=value))
            case ir.Assign(_, values):
                path.add(updated(stmt, values=self._values(values, path)))
            case ir.Check(ok, _, values):
                if (ok := self._value(ok, path)) is not ops.TRUE:
                    path.add(updated(stmt, ok=ok, values=tuple(map(self._rename, values))))
                    path.facts = path.facts.assume(ok)
            case ir.If():
                self._branch(stmt, path)
            case ir.Block():
                self._block(stmt, path)
            case ir.For():
                self._for(stmt, path)
            case ir.Loop(initial=initial):
                self._loop(updated(stmt, initial=self._values(initial, path)), path)
            case _:
                stmt = walk.map_exprs(stmt, self._rename)
                stmt = walk.map_bodies(stmt, lambda body: self._walk(body, path.fork(stmt, path.facts)).body)
                path.add(stmt)
                if isinstance(stmt, ir.Task):
                    self._propagate_results(stmt, stmt.results)

    def _let(self, let: ir.Let, path: _Path) -> None:
        value = let.value
        analysed = not value.type.is_float and value.type is not Type.U64
        if not value.args or (analysed and value.depth <= _DEEPEST_INLINED):
            self._rename.mapping[let.var] = value
        elif value in path.names:
            self._rename.mapping[let.var] = path.names[value]
        else:
            path.names[value] = let.var
            self._folder.define(let.var, value)
            path.add(let)

    def _merge(self, simplified: list[ir.Let], path: _Path) -> None:
        """Add the `Let`s of both sides of a branch, some of which may now turn out to repeat others."""
        repeats = walk.Substitution()
        for let in simplified:
            self._let(updated(let, value=repeats(let.value)), path)
            repeats.mapping[let.var] = self._rename(let.var)

    def _load(self, load: ir.Load, path: _Path) -> None:
        if known := path.contents.value(load):
            self._let(ir.Let(load.var, known, span=load.span), path)
        else:
            path.add(load)

    def _inline(self, body: ir.Body, results: tuple[Var, ...], path: _Path) -> None:
        body, values = without_assignment(body)
        self._walk((*body, *lets(results, values)), path)

    def _continue_with(self, inner: _Path, results: tuple[Var, ...], path: _Path) -> None:
        """Make a list that is already simplified part of the enclosing one."""
        body, values = without_assignment(inner.body)
        path.statements += body
        path.facts, path.contents, path.names, path.ended = inner.facts, inner.contents, inner.names, inner.ended
        path.contents.unread.clear()
        for let in map(ir.Let, results, values):
            self._let(let, path)

    def _branch(self, stmt: ir.If, path: _Path) -> None:
        condition = self._value(stmt.condition, path)
        if condition in (ops.TRUE, ops.FALSE):
            self._inline(stmt.then if condition is ops.TRUE else stmt.orelse, stmt.results, path)
            return
        tests = condition, ops.not_(condition)
        sides = [
            self._walk(body, path.fork(stmt, path.facts.assume(test))) for test, body in zip(tests, walk.bodies(stmt))
        ]
        for test, side, other in zip(tests, sides, reversed(sides)):
            if side.ended:
                leaving = updated(stmt, condition=test, then=side.body, orelse=(), results=())
                path.statements += if_conversion.as_check(test, side.body) or (leaving,)
                self._continue_with(other, stmt.results, path)
                return
        sunk = _stored_again(path, sides)
        if sunk:
            stmt = updated(stmt, results=(*stmt.results, *sunk.values()))
            for side in sides:
                side.sink(((store.array, store.index) for store in sunk), stmt.results)
        first = 0 if sides[0].statements else 1
        stmt = updated(stmt, condition=tests[first], then=sides[first].body, orelse=sides[1 - first].body)
        if (selects := if_conversion.as_selects(stmt)) is not None:
            self._merge(selects, path)
        else:
            path.add(stmt)
            self._propagate_results(stmt, stmt.results)
            path.facts = flow.after(path.facts, stmt)
        for store, value in sunk.items():
            path.add(updated(store, value=self._rename(value)))

    def _block(self, stmt: ir.Block, path: _Path) -> None:
        if (branches := if_conversion.without_exits(stmt)) is not None:
            self._walk(branches, path)
            return
        inner = self._walk(stmt.body, path.fork(stmt, path.facts))
        if stmt.label not in effects(inner.statements).exits:
            self._continue_with(inner, stmt.results, path)
            return
        stmt = updated(stmt, body=inner.body)
        self.unfinished |= if_conversion.without_exits(stmt) is not None
        path.add(stmt)
        self._propagate_results(stmt, stmt.results)

    def _propagate_results(self, stmt: ir.Stmt, results: tuple[Var, ...]) -> None:
        """Replace the results that have one value, from outside, on every way out."""
        if not results:
            return
        inputs = joins.inputs(walk.statements([stmt]))
        alike = {var: inputs[var][0] for var in results if len(set(inputs.get(var, ()))) == 1}
        inside = variables_of(stmt) if alike else frozenset()
        self._rename.mapping.update({var: value for var, value in alike.items() if value.free.isdisjoint(inside)})

    def _for(self, stmt: ir.For, path: _Path) -> None:
        stmt = updated(stmt, start=self._rename(stmt.start), stop=self._rename(stmt.stop))
        # An array expression's loops keep the very bounds that its arrays' shapes have.
        if stmt.order is not ir.Order.TRUSTED:
            stmt = updated(stmt, start=self._value(stmt.start, path), stop=self._value(stmt.stop, path))
        if path.facts.proves(ops.le(stmt.stop, stmt.start)):
            self._walk(lets(stmt.carried, stmt.initial), path)
        elif trip_count(stmt) == 1:
            once, values = iteration(stmt, stmt.start, stmt.initial)
            self._walk((*once, *lets(stmt.carried, values)), path)
        else:
            self._loop(walk.map_exprs(stmt, self._rename), path)

    def _loop(self, stmt: ir.For | ir.Loop, path: _Path) -> None:
        path.contents.run(stmt)
        inner = path.fork(stmt, flow.inside(path.facts, stmt)[0])
        stmt = updated(stmt, body=self._walk(stmt.body, inner).body)
        stmt, finals = without_predictable(stmt)
        path.add(stmt)
        if finals:
            # What `_rename` remembers of expressions in these variables is out of date.
            self._rename = walk.Substitution({k: v for k, v in self._rename.mapping.items() if not k.args} | finals)
            self.unfinished = True
        path.facts = flow.after(path.facts, stmt)

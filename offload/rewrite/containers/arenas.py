"""Region inference: gives each store an arena, once the whole call is lowered.

    for i in range(n):                  for i in range(n):
        kept = []; ...          ->          arena = open(); kept = new(arena); ...

A loop gets an arena for each iteration if no store that it makes outlives one. Those stores then have buffers of their
own, so they do not keep the loop in order. Any other loop that makes stores collects garbage between its iterations:
what is older than the loop stays, so the only roots are its carried variables.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from offload.errors import CompileError
from offload.ir import heap, ops, walk
from offload.ir import nodes as ir
from offload.ir.expr import Expr, Var, ordered
from offload.ir.types import Type
from offload.rewrite.containers.stores import Copy
from offload.rewrite.core.kinds import Kinds
from offload.search import reachable


class Arenas:
    def __init__(self, kinds: Kinds, body: ir.Body, functions: Sequence[ir.Function]) -> None:
        self._kinds, self._body, self._functions = kinds, body, {function.name: function for function in functions}
        self._all = list(dict.fromkeys(kind.root for kind in kinds.by_site.values()))
        self._buffers = {kinds.chain, *(buffer for kind in self._all for buffer in kind.buffers)}
        # For each variable, those that are computed from it, and those that it is computed from.
        self._users: defaultdict[Expr, list[Expr]] = defaultdict(list)
        self._sources: defaultdict[Expr, list[Expr]] = defaultdict(list)
        for stmt in walk.statements((*body, *(stmt for function in functions for stmt in function.body))):
            for var, value in self._assignments(stmt):
                self._sources[var] += value.free
                for source in value.free:
                    self._users[source].append(var)
        self._addresses = self._derived(kinds.addresses)

    def _assignments(self, stmt: ir.Stmt) -> Iterable[tuple[Var, Expr]]:
        match stmt:
            case ir.Let(var, value):
                return [(var, value)]
            case ir.Assign(targets, values) | ir.For(carried=targets, initial=values) | ir.Loop(_, targets, values):
                return zip(targets, values)
            case ir.Call(name, args) if name in self._functions and not isinstance(stmt, heap.Heap):
                return zip(self._functions[name].parameters, args)
        return ()

    def _run_by(self, body: ir.Body) -> list[ir.Stmt]:
        """The statements at any depth, and those of the functions that they lead to."""

        def callees(code: ir.Body) -> Iterator[ir.Body]:
            return (self._functions[stmt.function].body for stmt in walk.statements(code) if _is_call(stmt))  # type: ignore[attr-defined]

        return [stmt for code in reachable([body], callees) for stmt in walk.statements(code)]

    def _touched(self, body: ir.Body) -> list[Var]:
        return ordered(walk.variables(e for stmt in self._run_by(body) for e in walk.uses(stmt)) & self._buffers)

    def placed(self, chain: Expr) -> tuple[ir.Body, tuple[ir.Function, ...]]:
        """`chain` is the first of the stores that the binder makes."""
        self._check_copies()
        needs = {name: self._touched(function.body) for name, function in self._functions.items()}

        def declared(stmt: ir.Stmt) -> ir.Stmt:
            if isinstance(stmt, Copy):
                return ir.Block(stmt.label, stmt.body, span=stmt.span)
            if not (isinstance(stmt, ir.Call) and _is_call(stmt) and (buffers := needs[stmt.function])):
                return stmt
            written = {x.buffer for inner in self._run_by((stmt,))[1:] for x in _written(inner)}
            # An array that was taken from a store may be written under another name.
            written.update(kind.root.items for kind in self._kinds.arrays)
            writes = heap.everything(buffer for buffer in buffers if buffer in written)
            args = (*stmt.args, self._kinds.arena, *buffers)
            return replace(stmt, args=args, reads=stmt.reads + heap.everything(buffers), writes=stmt.writes + writes)

        functions = []
        for name, function in self._functions.items():
            own = {var: var.fresh() for var in (self._kinds.arena, *needs[name]) if needs[name]}
            body = walk.substitute_body(self._place(walk.rewrite(function.body, declared), None), own)
            functions.append(replace(function, parameters=(*function.parameters, *own.values()), body=body))
        body = walk.rewrite(self._body, declared)
        opening = heap.step("open", [chain], [self._kinds.arena, *ordered(self._buffers)])
        return (opening, *self._place(body, _uses(body))), tuple(functions)

    def _place(self, body: ir.Body, uses: Counter[Var] | None) -> ir.Body:
        """`uses` counts those in the whole program. It is None in a function, where a loop may be entered again."""
        code: list[ir.Stmt] = []
        for stmt in body:
            inner = self._run_by(stmt.body) if isinstance(stmt, ir.For | ir.Loop) else []
            made = ordered({x.buffer for step in inner if _is_new(step) for x in _written(step)})  # type: ignore[misc]
            is_private = made and uses and isinstance(stmt, ir.For) and self._is_private(stmt, made, uses)
            stmt = walk.map_bodies(stmt, lambda each: self._place(each, uses))
            if isinstance(stmt, ir.For | ir.Loop) and self._kinds.chain in walk.free_vars(stmt.body):
                arena, mark = self._kinds.arena, Var("mark", Type.I64)
                if is_private:
                    made = ordered(walk.free_vars(stmt.body).intersection(made))
                    own = {var: var.fresh() for var in (arena, *made)}
                    first: ir.Stmt = heap.step("open", [ops.ZERO], list(own.values()))
                    stmt = replace(stmt, body=walk.substitute_body(stmt.body, own))
                else:
                    roots = (var for var in stmt.carried if var in self._addresses and var.type is Type.I64)
                    code.append(heap.step("mark", [arena], [mark], [self._kinds.chain]))
                    buffers = ordered(walk.free_vars(stmt.body) & self._buffers)
                    first = heap.step("collect", [arena, mark, *roots], (), buffers)
                stmt = replace(stmt, body=(replace(first, span=stmt.span), *stmt.body))
            code.append(stmt)
        return tuple(code)

    def _is_private(self, loop: ir.For, made: list[Var], uses: Counter[Var]) -> bool:
        inside, own = _uses(loop.body), {kind for kind in self._all if kind.items in made}
        assigned = (var for stmt in walk.statements(loop.body) if isinstance(stmt, ir.Assign) for var in stmt.vars)
        holders = (kind for kind in self._all if any(store.kind.root in own for store in kind.held()))
        return (
            all(inside[buffer] == uses[buffer] for buffer in made if buffer is not self._kinds.chain)
            and own.issuperset(holders)
            and own.isdisjoint(store.kind.root for store in self._kinds.inputs.values())
            and self._addresses.intersection(assigned) <= walk.defined_in(loop.body)
        )

    def _check_copies(self) -> None:
        """A store holds a copy of an array. So neither may be written while the other can still be seen."""
        names = {kind.root.items: self._derived([kind.root.items]) for kind in self._kinds.arrays}
        everything = self._run_by(self._body) if names else []
        copies = [stmt for stmt in everything if isinstance(stmt, Copy)]
        copying = set(walk.statements(copies))
        changed = {x.buffer for stmt in everything if stmt not in copying for x in ir.stored_by(stmt)}
        for stmt in everything:
            may_keep = isinstance(stmt, ir.Host) and stmt.routine.kind == "host" and stmt.routine.name != "print"
            if may_keep and any(not known.isdisjoint(walk.uses(stmt)) for known in names.values()):
                cause = "an array from a list that grows cannot be handed to Python"
                raise CompileError(cause, stmt.span, "hand over a `.copy()` of it")
        for copy in copies:
            later = list(self._later_uses(copy))
            is_new = any(isinstance(stmt, ir.Alloc) and stmt.array.buffer is copy.source.buffer for stmt in everything)
            is_changed = not changed.isdisjoint(names[copy.kind.root.items])
            if any(writes for stmt, writes in later if stmt not in copying) or (is_changed and (later or not is_new)):
                cause = "this array is changed in place while it is both in a list that grows and under another name"
                raise CompileError(cause, copy.span, "put a `.copy()` of it in the list, once it is complete")

    def _derived(self, variables: Iterable[Expr]) -> set[Expr]:
        return set(reachable(variables, self._users.__getitem__))

    def _later_uses(self, copy: Copy) -> Iterator[tuple[ir.Stmt, bool]]:
        """The statements that may use the source after the copy, and whether each writes it."""
        sources = reachable([copy.source.buffer], lambda value: self._sources.get(value, value.free))
        aliases = self._derived(var for var in sources if var.type is Type.BUFFER)
        stretches: list[ir.Body] = []

        def find(body: ir.Body) -> bool:
            for k, stmt in enumerate(body):
                if stmt is copy or any(map(find, walk.bodies(stmt))):
                    stretches.append(body[k + (not isinstance(stmt, ir.For | ir.Loop)) :])
                    return True
            return False

        home = next(body for body in (self._body, *(f.body for f in self._functions.values())) if find(body))
        # What an `Alloc` gives from now on is another array. A function's callers may have what it did not make.
        named = [(stretch, aliases - _allocated(stretch)) for stretch in stretches]
        is_given = home is not self._body and copy.source.buffer not in _allocated(home)
        for stretch, names in named + [(self._body, aliases)] * is_given:
            for stmt in self._run_by(stretch):
                if not names.isdisjoint(walk.uses(stmt)):
                    yield stmt, any(x.buffer in names for x in ir.stored_by(stmt))


def _allocated(body: ir.Body) -> set[Expr]:
    return {stmt.array.buffer for stmt in walk.statements(body) if isinstance(stmt, ir.Alloc)}


def _is_call(stmt: ir.Stmt) -> bool:
    return isinstance(stmt, ir.Call) and not isinstance(stmt, heap.Heap)


def _is_new(stmt: ir.Stmt) -> bool:
    return isinstance(stmt, heap.Heap) and stmt.function == "new"


def _written(stmt: ir.Stmt) -> Sequence[ir.Array]:
    return stmt.writes if isinstance(stmt, heap.Heap) else ir.stored_by(stmt)


def _uses(body: ir.Body) -> Counter[Var]:
    return Counter(var for stmt in walk.statements(body) for expr in walk.uses(stmt) for var in expr.free)

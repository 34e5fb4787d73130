"""Region inference: gives each store an arena, once the whole call is lowered.

    for i in range(n):                  for i in range(n):
        kept = []; ...          ->          arena = open(); kept = new(arena); ...

A loop gets an arena for each iteration if no store that it makes outlives one. Those stores then have buffers of their
own, so they do not keep the loop in order. Any other loop that makes stores collects garbage between its iterations:
what is older than the loop stays, so the only roots are its carried variables.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from offload.ir import heap, ops, walk
from offload.ir import nodes as ir
from offload.ir.expr import Expr, Var, ordered
from offload.ir.types import Type
from offload.rewrite.containers.copies import Flow, is_call
from offload.rewrite.containers.stores import Copy
from offload.rewrite.core.kinds import Kinds


class Arenas:
    def __init__(self, kinds: Kinds, body: ir.Body, functions: Sequence[ir.Function]) -> None:
        self._kinds, self._body, self._functions = kinds, body, {function.name: function for function in functions}
        self._all = list(dict.fromkeys(kind.root for kind in kinds.by_site.values()))
        self._buffers = {kinds.chain, *(buffer for kind in self._all for buffer in kind.buffers)}
        flow = Flow(body, functions)
        self._run_by, self._addresses = flow.run_by, flow.derived(kinds.addresses)

    def _touched(self, body: ir.Body) -> list[Var]:
        return ordered(walk.variables(e for stmt in self._run_by(body) for e in walk.uses(stmt)) & self._buffers)

    def placed(self, chain: Expr) -> tuple[ir.Body, tuple[ir.Function, ...]]:
        """`chain` is the first of the stores that the binder makes."""
        needs = {name: self._touched(function.body) for name, function in self._functions.items()}

        def declared(stmt: ir.Stmt) -> ir.Stmt:
            if isinstance(stmt, Copy):
                return ir.Block(stmt.label, stmt.body, span=stmt.span)
            if not (isinstance(stmt, ir.Call) and is_call(stmt) and (buffers := needs[stmt.function])):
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


def _is_new(stmt: ir.Stmt) -> bool:
    return isinstance(stmt, heap.Heap) and stmt.function == "new"


def _written(stmt: ir.Stmt) -> Sequence[ir.Array]:
    return stmt.writes if isinstance(stmt, heap.Heap) else ir.stored_by(stmt)


def _uses(body: ir.Body) -> Counter[Var]:
    return Counter(var for stmt in walk.statements(body) for expr in walk.uses(stmt) for var in expr.free)

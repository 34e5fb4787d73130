"""Keeps an element in a register while one iteration works on it, so that only its last value is stored."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from offload.analysis.memory.effects import effects
from offload.analysis.memory.elements import Index
from offload.ir import nodes as ir
from offload.ir import poly, walk
from offload.ir.expr import Const, Expr, Var
from offload.passes.fuse.context import Context

_Element = tuple[ir.Array, Index]
_MOST_KNOWN = 64


@dataclass(frozen=True)
class _Claim:
    """A loop whose accesses are yet to be checked for races and reductions, and the buffers that it makes."""

    index: Var
    private: set[Expr]


def forward_values(body: ir.Body, context: Context) -> ir.Body:
    return _Forwarder(context, (), {}).run(body)


class _Forwarder:
    def __init__(self, context: Context, claims: tuple[_Claim, ...], known: dict[_Element, Expr]) -> None:
        self.context, self.claims, self.known = context, claims, known
        self.result: list[ir.Stmt | None] = []
        # Where in `result` the stores stand that nothing has seen yet.
        self.unseen: dict[_Element, int] = {}

    def run(self, body: Iterable[ir.Stmt]) -> ir.Body:
        for stmt in body:
            if isinstance(stmt, ir.Load):
                self._load(stmt)
            elif isinstance(stmt, ir.Store):
                self._store(stmt)
            elif isinstance(stmt, ir.If):
                self._branch(stmt)
            else:
                self._other(stmt)
        return tuple(stmt for stmt in self.result if stmt is not None)

    def _load(self, load: ir.Load) -> None:
        element = load.array, load.index
        if element in self.known:
            self.result.append(ir.Let(load.var, self.known[element], span=load.span))
            return
        self.unseen = {other: at for other, at in self.unseen.items() if not self._may_meet(element, other)}
        self._remember(element, load.var)
        self.result.append(load)

    def _store(self, store: ir.Store) -> None:
        element = store.array, store.index
        if element in self.unseen:
            self.result[self.unseen.pop(element)] = None
        self.known = {other: value for other, value in self.known.items() if not self._may_meet(element, other)}
        if self._remember(element, store.value):
            self.unseen[element] = len(self.result)
        self.result.append(store)

    def _branch(self, branch: ir.If) -> None:
        """A branch that ends by changing elements just stored gives their values instead."""
        branch = walk.map_bodies(branch, lambda body: _Forwarder(self.context, self.claims, dict(self.known)).run(body))
        stores = [stmt for stmt in branch.then if isinstance(stmt, ir.Store)]
        rest = branch.then[: len(branch.then) - len(stores)]
        elements = [(store.array, store.index) for store in stores]
        pending = all(element in self.unseen and element in self.known for element in elements)
        simple = not (branch.orelse or branch.results or effects(rest).observable)
        if not (stores and pending and simple) or branch.then[len(rest) :] != tuple(stores):
            self._pass(branch)
            return
        results = tuple(Var(store.array.name, store.array.type) for store in stores)
        changed = ir.Assign(results, tuple(store.value for store in stores), span=branch.span)
        kept = ir.Assign(results, tuple(self.known[element] for element in elements), span=branch.span)
        self._pass(replace(branch, then=(*rest, changed), orelse=(kept,), results=results))
        for store, result in zip(stores, results):
            self._store(replace(store, value=result))

    def _other(self, stmt: ir.Stmt) -> None:
        claims = self.claims
        if isinstance(stmt, ir.For) and stmt.order is not ir.Order.SEQUENTIAL:
            claims = (*claims, _Claim(stmt.index, set()))
        elif isinstance(stmt, ir.Alloc):
            for claim in claims:
                claim.private.add(stmt.array.buffer)
        self._pass(walk.map_bodies(stmt, lambda body: _Forwarder(self.context, claims, {}).run(body)))

    def _pass(self, stmt: ir.Stmt) -> None:
        done, touches = effects(stmt), self.context.aliasing.may_touch
        if done.writes:
            self.known = {e: value for e, value in self.known.items() if not touches(e[0].buffer, done.writes)}
        if done.leaves or done.host:
            self.unseen = {}
        elif done.reads:
            self.unseen = {e: at for e, at in self.unseen.items() if not touches(e[0].buffer, done.reads)}
        self.result.append(stmt)

    def _remember(self, element: _Element, value: Expr) -> bool:
        """Elements that iterations may share are left alone: their updates must keep the form of a reduction."""
        array, index = element
        for claim in self.claims:
            own = any(isinstance(poly.sub(subscript, claim.index), Const) for subscript in index)
            if not own and array.buffer not in claim.private:
                return False
        if len(self.known) >= _MOST_KNOWN:
            oldest = next(iter(self.known))
            del self.known[oldest]
            self.unseen.pop(oldest, None)
        self.known[element] = value
        return True

    def _may_meet(self, a: _Element, b: _Element) -> bool:
        if not self.context.aliasing.may_alias(a[0].buffer, b[0].buffer):
            return False
        if a[0].geometry != b[0].geometry or a[0].overlaps_itself:
            return True
        return not any(x is not y and isinstance(poly.sub(x, y), Const) for x, y in zip(a[1], b[1]))

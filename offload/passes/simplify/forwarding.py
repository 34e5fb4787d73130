"""Store-to-load forwarding, and the elimination of redundant loads and dead stores.

    a[i] = x
    y = a[i]                  ->      y = x
    if c: a[i] = y + 1                a[i] = y + 1 if c else x

A load is replaced if nothing between may write its element. A store is dead if its element is stored again before
anything may read it, and before any jump or call of Python. Until `parallelise` has run, the elements that iterations
may share keep their stores, and each `a[k] += x` its own load, so that races and reductions show as they were written.
"""

from offload.analysis.dependence.overlap import may_overlap
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects, variables_of
from offload.analysis.memory.elements import Element
from offload.ir import nodes as ir
from offload.ir import poly
from offload.ir.expr import Const, Expr

# Each store looks at all that are known, so their number is capped.
_MOST_ELEMENTS = 96


class Contents:
    """What is known of memory at one place in a list of statements."""

    def __init__(self, aliasing: Aliasing, unchecked: tuple[ir.For, ...] = ()) -> None:
        self._aliasing = aliasing
        # The parallel loops round this place that `parallelise` has yet to look at.
        self._unchecked = unchecked
        # The access that gave each element's value.
        self._known: dict[Element, ir.Load | ir.Store] = {}
        # The known stores that nothing can have seen yet.
        self.unread: dict[Element, ir.Store] = {}

    def inside(self, stmt: ir.Stmt) -> "Contents":
        """At the start of one of the statement's bodies."""
        inner = Contents(self._aliasing, self._unchecked)
        if isinstance(stmt, ir.For) and stmt.order in (ir.Order.CLAIMED, ir.Order.TRUSTED):
            inner._unchecked += (stmt,)
        inner._known, inner.unread = dict(self._known), dict(self.unread if isinstance(stmt, ir.If) else {})
        return inner

    def value(self, load: ir.Load) -> Expr | None:
        source = self._known.get((load.array, load.index))
        return source.var if isinstance(source, ir.Load) else source.value if source else None

    def run(self, stmt: ir.Stmt) -> ir.Store | None:
        """Move past the statement. Gives the earlier store that it makes dead."""
        if isinstance(stmt, ir.Store):
            return self._store(stmt)
        if isinstance(stmt, ir.Load):
            element = stmt.array, stmt.index
            self.unread = {e: s for e, s in self.unread.items() if not may_overlap(self._aliasing, element, e)}
            self._remember(element, stmt)
        elif self._known and not isinstance(stmt, ir.Let):
            done, touches = effects(stmt), self._aliasing.may_touch
            for element in [e for e in self._known if done.host or (done.writes and touches(e[0].buffer, done.writes))]:
                self._forget(element)
            unseen = () if done.leaves or done.may_not_end or done.communicates else self.unread.items()
            self.unread = {e: s for e, s in unseen if not touches(e[0].buffer, done.reads)}
        return None

    def _store(self, store: ir.Store) -> ir.Store | None:
        element = store.array, store.index
        dead, is_update = self.unread.get(element), isinstance(self._known.get(element), ir.Load)
        for other in [other for other in self._known if may_overlap(self._aliasing, element, other)]:
            self._forget(other)
        if not self._may_be_shared(store):
            self.unread[element] = store
        if element in self.unread or not is_update:
            self._remember(element, store)
        return dead

    def _may_be_shared(self, store: ir.Store) -> bool:
        def is_own(loop: ir.For) -> bool:
            moves = any(loop.index in x.free and isinstance(poly.sub(x, loop.index), Const) for x in store.index)
            return moves or self._aliasing.roots(store.array.buffer) <= variables_of(loop)

        loops = self._unchecked
        return bool(loops) and (loops[-1].order is ir.Order.CLAIMED or not all(map(is_own, loops)))

    def _remember(self, element: Element, source: ir.Load | ir.Store) -> None:
        if len(self._known) == _MOST_ELEMENTS:
            self._forget(next(iter(self._known)))
        self._known[element] = source

    def _forget(self, element: Element) -> None:
        del self._known[element]
        self.unread.pop(element, None)

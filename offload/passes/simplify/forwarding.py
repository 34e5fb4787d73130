"""The values that array elements are known to hold, as `simplify` walks forward."""

from collections.abc import Iterable

from offload.analysis.dependence.overlap import may_overlap
from offload.analysis.memory.aliasing import Aliasing
from offload.analysis.memory.effects import effects
from offload.analysis.memory.elements import Element
from offload.ir import nodes as ir
from offload.ir.expr import Expr

# Each store looks at all that are known, so their number is capped.
_MOST_ELEMENTS = 96


class Contents:
    def __init__(self, aliasing: Aliasing, known: Iterable[tuple[Element, tuple[Expr, bool]]] = ()) -> None:
        self._aliasing = aliasing
        # Each element's value, and whether a load found it.
        self._known = dict(known)

    def copy(self) -> "Contents":
        return Contents(self._aliasing, self._known.items())

    def value(self, load: ir.Load) -> Expr | None:
        found = self._known.get((load.array, load.index))
        return found and found[0]

    def loaded(self, load: ir.Load) -> None:
        self._remember((load.array, load.index), load.var, True)

    def stored(self, store: ir.Store, keep_updates_apart: bool) -> None:
        """With `keep_updates_apart`, each `a[k] += x` keeps its own load, as a reduction must to be recognised."""
        element = store.array, store.index
        is_update = self._known.get(element, (None, False))[1]
        self._known = {k: v for k, v in self._known.items() if not may_overlap(self._aliasing, element, k)}
        if not (is_update and keep_updates_apart):
            self._remember(element, store.value, False)

    def forget_writes(self, stmt: ir.Stmt) -> None:
        if not self._known:
            return
        done = effects(stmt)
        if done.host:
            self._known = {}
        elif done.writes:
            touches = self._aliasing.may_touch
            self._known = {k: v for k, v in self._known.items() if not touches(k[0].buffer, done.writes)}

    def _remember(self, element: Element, value: Expr, loaded: bool) -> None:
        if len(self._known) == _MOST_ELEMENTS:
            del self._known[next(iter(self._known))]
        self._known[element] = value, loaded

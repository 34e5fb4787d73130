"""Type inference for the items of containers, by unification over the sites that make them (Steensgaard's analysis).

Stores that may meet in one variable are of one kind. Its `model` is the join of all that is put into them, as a value
whose variables are the parts of an item. When a model changes after code was written for it, lowering starts again.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NoReturn

from offload.ir.expr import Expr, Var
from offload.ir.nodes import Array
from offload.ir.types import Type
from offload.rewrite.core import registry
from offload.rewrite.core.binding import Ref
from offload.rewrite.core.fields import Fields, is_plain_class
from offload.rewrite.core.merge import Merger
from offload.rewrite.core.retry import LowerAgain
from offload.rewrite.core.values import INT, DType, Site, Store, Union, Value, contents
from offload.search import reachable


class Boxed(Value):
    """Marks a `Bound` as what a store holds in place of something else.

    That is an array of a `dtype`, a string or a frozen object of a class, or what the binder keeps at a `place`.
    """

    dtype: DType | None = None
    cls: Any = None
    place: int | None = None


class Kind:
    def __init__(self) -> None:
        self.headers, self.items = Var("temporary", Type.BUFFER), Var("temporary", Type.BUFFER)
        self.model: Value | None = None
        # Where each part lies in an item, and the parts that are read from the place of another.
        self.offsets: dict[Var, int] = {}
        self.twins: dict[Expr, Expr] = {}
        self.width, self.handles = 1, 0
        self.is_used = False
        self.pool: dict[Any, Any] = {}
        self.parent: Kind | None = None

    @property
    def root(self) -> "Kind":
        return self.parent.root if self.parent else self

    @property
    def buffers(self) -> tuple[Var, Var]:
        return self.headers, self.items

    def held(self) -> Iterator[Store]:
        return (part for part in contents([self.model] if self.model else []) if isinstance(part, Store))

    def lay_out(self, model: Value, parts: Iterable[Var]) -> None:
        """Handles come first, for the collector. An int64 beside a Python int holds that too."""
        self.model, self.offsets, self.twins, size = model, {}, {}, 0
        for union in (part for part in contents([model]) if isinstance(part, Union)):
            ints = [option.expr for option in union.options if option.dtype == INT]
            self.twins.update({narrow: ints[-1] for narrow in ints[:-1]})
        handles = {store.handle for store in self.held()}
        for part in sorted(parts, key=lambda part: (part not in handles, -part.type.size)):
            if part not in self.twins:
                self.offsets[part], size = size, size + part.type.size
        alignment = max((part.type.size for part in self.offsets), default=1)
        self.width, self.handles = max(size + -size % alignment, 1), len(handles)


class Promoted:
    """A set of sites and of paths. A site counts for every call that leads to it, which saves a lowering for each."""

    def __init__(self, keys: set[Hashable]) -> None:
        self._keys = keys

    def __contains__(self, key: Any) -> bool:
        return self._shortened(key) in self._keys

    def add(self, key: Hashable) -> None:
        self._keys.add(self._shortened(key))

    @staticmethod
    def _shortened(key: Hashable) -> Hashable:
        return (key.node, *key.calls[:1]) if isinstance(key, Site) else key


class Kinds:
    """`promoted` has the sites and the paths of inputs whose containers are stores, and not plain values."""

    def __init__(self, origins: Any, promoted: set[Hashable]) -> None:
        self.origins, self.promoted = origins, Promoted(promoted)
        self.by_site: dict[Hashable, Kind] = {}
        self.is_stale, self.tries = False, 0
        # The linked objects whose types are still to be learnt, and what must live as long as its `id` is noted.
        self.unmodelled: list[list[Any]] = []
        self.alive: list[Any] = []
        # The loops, by site, whose store may change its length while they run.
        self.restless: set[Hashable] = set()
        # The lengths that the operands of `+` have had at each site.
        self.lengths: defaultdict[Hashable, set[Any]] = defaultdict(set)
        # The variables that get a handle, or the address of an array in a store.
        self.addresses: set[Expr] = set()
        self.arena, self.chain = Var("arena", Type.I64), Var("heap", Type.BUFFER)
        # The inputs that are stores.
        self.inputs: dict[Ref, Store] = {}
        # The kind of each container that they lead to, by its `id`.
        self.seen: dict[int, Kind] = {}
        # The kinds that hold the elements of arrays.
        self.arrays: set[Kind] = set()
        # The store behind each array that was taken from one.
        self.boxes: dict[Value, Store] = {}
        # The store behind each array of codes. Its slices are kept without a copy.
        self.texts: dict[Array, Store] = {}
        # The kinds that Python gets to see, and for each buffer that a join makes, those that it may be.
        self.exported: set[Kind] = set()
        self.joined: dict[Expr, list[Expr]] = {}
        # The caller's objects that are in stores, by their places among those that the binder keeps.
        self.kept: dict[int, Value] = {}
        # The binder's `Crossing`, once code needs one.
        self.crossing: Ref | None = None
        self._unlearnt: list[tuple[Kind, Value]] = []

    def promote(self, *keys: Hashable) -> NoReturn:
        assert any(key not in self.promoted for key in keys)
        for key in keys:
            self.promoted.add(key)
        raise LowerAgain

    def link(self, cls: type) -> None:
        """From now on, the objects of a class are stores."""
        if cls not in self.promoted and is_plain_class(cls):
            self.promote(cls)

    def at(self, site: Hashable) -> Kind:
        return self.by_site.setdefault(site, Kind()).root

    def reachable(self, kinds: Iterable[Kind]) -> list[Kind]:
        found = list(dict.fromkeys(kind.root for kind in kinds))
        for kind in found:
            found += [held for held in dict.fromkeys(store.kind.root for store in kind.held()) if held not in found]
        return found

    def may_hold(self, buffer: Expr) -> bool:
        """Whether an array in this buffer may be, or be a view of, one in a store."""
        sources = set(reachable([buffer], lambda each: (*self.joined.get(each, ()), *each.free)))
        return any(kind.items in sources for kind in self.by_site.values())

    def unify(self, kinds: Iterable[Kind]) -> Kind:
        first, *others = dict.fromkeys(kind.root for kind in kinds)
        for other in others:
            other.parent, self.is_stale = first, True
            self._unlearnt += [(first, other.model)] if other.model else []
        return first

    def merger(self, count: int, pool: dict[Any, Any]) -> Merger:
        """It keeps nothing of values but their types."""
        merger = Merger(self.origins, lambda test: None, [{}] * count, 0, pool)
        merger.keep_scalars = False
        return merger

    def learn(self, kind: Kind, value: Value) -> dict[Var, Expr]:
        """Widen the model to take the value. Gives what each of its parts is then."""
        merger = self.merger(2, kind.pool)
        model = merger.value([kind.model or value, value], ())
        if model != kind.model:
            self.is_stale |= kind.is_used
            kind.lay_out(model, merger.inputs)
        if kind.parent:
            self._unlearnt.append((kind, value))
        return {part: merger.inputs[part][1] for part in kind.offsets}

    def settle(self) -> bool:
        """After a lowering. Whether its code has the final layout of every kind."""
        while self._unlearnt:
            kind, value = self._unlearnt.pop()
            self.learn(kind.root, value)
        is_settled, self.is_stale = not self.is_stale, False
        self.tries += not is_settled
        return is_settled


class Flavours(dict[type, Any]):
    """What `type()` says of a store, and the class whose methods it has."""

    # Calls read it too, and a warm start has not imported the modules that fill it.
    fills_itself = True

    def __missing__(self, cls: type) -> Any:
        registry.load(".python")
        return self.get(cls) or (Fields if is_plain_class(cls) else None)

    def __contains__(self, cls: object) -> bool:
        registry.load(".python")
        return super().__contains__(cls)


FLAVOURS = Flavours()


def flavour(*classes: type) -> Callable[[type], type]:
    def add(methods: type) -> type:
        FLAVOURS.update(dict.fromkeys(classes, methods))
        return methods

    return add

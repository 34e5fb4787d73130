"""What statements do, besides defining variables."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain
from operator import attrgetter
from typing import TypeVar
from weakref import WeakKeyDictionary

from offload.errors import InternalError
from offload.ir import nodes as ir
from offload.ir import walk
from offload.ir.expr import Var
from offload.records import record


@record(slots=True)
class Effects:
    """What may happen at any depth. Arrays come in source order, once each, those defined inside included."""

    reads: tuple[ir.Array, ...] = ()
    writes: tuple[ir.Array, ...] = ()
    checks: bool = False  # a `Check`, or a `Call`, which may hold one
    host: bool = False  # a `Host` of any kind, or a `Foreign` step that keeps its order
    ordered: bool = False  # those of them that keep their order
    recurses: bool = False  # a `Call`
    communicates: bool = False  # with another thread, another kernel, or the record of errors
    allocates: bool = False
    loops: bool = False  # a `For` or a `Loop`
    may_not_end: bool = False  # a `Loop` or a `Call`
    returns: bool = False
    exits: frozenset[ir.Label] = frozenset()  # the labels outside to which control may jump

    @property
    def arrays(self) -> tuple[ir.Array, ...]:
        """Those that are read, and then those that are written. One may be among both."""
        return *self.reads, *self.writes

    @property
    def leaves(self) -> bool:
        """Whether an `Exit` or a `Return` may skip what follows."""
        return self.returns or bool(self.exits)

    @property
    def observable(self) -> bool:
        """Whether the statements must run even if nothing uses their variables."""
        return bool(self.writes) or self.checks or self.host or self.communicates or self.may_not_end or self.leaves


S = TypeVar("S", bound=type[ir.Stmt])

_NONE = Effects()
_FIELDS = attrgetter(*Effects.__match_args__)
# For the kinds of statement that always do the same.
_FIXED: dict[type, Effects] = dict.fromkeys((ir.Let, ir.Assign, ir.Verbatim, ir.Placement), _NONE)
_known: WeakKeyDictionary[ir.Stmt, Effects] = WeakKeyDictionary()
_variables: WeakKeyDictionary[ir.Stmt, frozenset[Var]] = WeakKeyDictionary()
_endless: WeakKeyDictionary[ir.Function, bool] = WeakKeyDictionary()


def _always(done: Effects) -> Callable[[S], S]:
    def register(cls: S) -> S:
        _FIXED[cls] = done
        return cls

    return register


# A target marks each simple statement that it adds with one of these.
pure = _always(_NONE)
communicates = _always(Effects(communicates=True))


def effects(body: ir.Stmt | Iterable[ir.Stmt]) -> Effects:
    if not isinstance(body, ir.Stmt):
        return _union([effects(stmt) for stmt in body])
    if not body.BODIES:
        return _of_simple(body)
    found = _known.get(body)
    if found is None:
        found = _known[body] = _of_compound(body)
    return found


def variables_of(stmt: ir.Stmt) -> frozenset[Var]:
    """The variables that the statement defines, at any depth."""
    if stmt not in _variables:
        _variables[stmt] = frozenset(walk.defined_in([stmt]))
    return _variables[stmt]


def computed_in(loop: ir.Stmt) -> frozenset[Var]:
    """The variables of a nest, other than the indices of its loops."""
    return variables_of(loop) - {stmt.index for stmt in walk.statements([loop]) if isinstance(stmt, ir.For)}


def _of_simple(stmt: ir.Stmt) -> Effects:
    match stmt:
        case ir.Load():
            return Effects(reads=(stmt.array,))
        case ir.Store():
            return Effects(writes=(stmt.array,))
        case ir.Update():
            return Effects(reads=(stmt.array,), writes=(stmt.array,))
        case ir.Alloc():
            return Effects(allocates=True)
        case ir.Check():
            return Effects(checks=True)
        case ir.Exit():
            return Effects(exits=frozenset((stmt.label,)))
        case ir.Return():
            return Effects(reads=_arrays(stmt.values), returns=True)
        case ir.Host():
            made = _arrays(stmt.results)
            reads, writes = _arrays((*stmt.operands, *stmt.exposed)), _arrays((*stmt.writes, *stmt.exposed, *made))
            return Effects(reads, writes, host=True, ordered=stmt.routine.kind == "host", allocates=bool(made))
        case ir.Foreign():
            reads, writes = _arrays((*stmt.operands, *stmt.exposed)), _arrays((*stmt.writes, *stmt.exposed))
            return Effects(reads, writes, host=stmt.reach != "operands", ordered=stmt.reach != "operands")
        case ir.Apply():
            return Effects(stmt.reads, may_not_end=_may_not_end(stmt.function))
        case ir.Call():
            return Effects(_arrays(stmt.reads), _arrays(stmt.writes), checks=True, recurses=True, may_not_end=True)
    if type(stmt) not in _FIXED:
        raise InternalError(f"no rule says what a `{type(stmt).__name__}` statement does")
    return _FIXED[type(stmt)]


def _may_not_end(function: ir.Function) -> bool:
    if function not in _endless:
        _endless[function] = effects(function.body).may_not_end
    return _endless[function]


def _of_compound(stmt: ir.Stmt) -> Effects:
    inner = effects(child for body in walk.bodies(stmt) for child in body)
    match stmt:
        case ir.Block():
            return replace(inner, exits=inner.exits - {stmt.label})
        case ir.For():
            return replace(inner, loops=True)
        case ir.Loop():
            return replace(inner, loops=True, may_not_end=True)
    return inner


def _arrays(values: Iterable[object]) -> tuple[ir.Array, ...]:
    return tuple(dict.fromkeys(value for value in values if isinstance(value, ir.Array)))


def _union(parts: list[Effects]) -> Effects:
    parts = [part for part in parts if part is not _NONE]
    if len(parts) < 2:
        return parts[0] if parts else _NONE
    reads, writes, *flags, exits = zip(*map(_FIELDS, parts))
    arrays = (tuple(dict.fromkeys(chain.from_iterable(each))) for each in (reads, writes))
    return Effects(*arrays, *map(any, flags), frozenset().union(*exits))  # type: ignore[arg-type, call-arg]

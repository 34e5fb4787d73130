"""Joining what several paths know into one state, with a variable for each thing on which they differ."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from offload.ir import nodes as ir
from offload.ir import ops, poly
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import MAX_LENGTH, Type
from offload.rewrite import conversions
from offload.rewrite.values import (
    UNBOUND,
    Adapter,
    Bound,
    Choice,
    Dict,
    Frame,
    Function,
    Native,
    Object,
    Range,
    Row,
    Rows,
    Scalar,
    Slice,
    Space,
    State,
    Table,
    Text,
    Tuple,
    Value,
    View,
    contents,
    is_frozen,
    options_of,
)

if TYPE_CHECKING:
    from offload.rewrite.builder import Builder

T = TypeVar("T")
Path = tuple[Hashable, ...]
# One entry for each path; None where that path never looks at it.
Column = Sequence[T | None]

_PARTS: dict[type, tuple[str, ...]] = {
    Tuple: ("items",),
    Dict: ("items",),
    Slice: ("start", "stop", "step"),
    Range: ("start", "stop", "step"),
    Table: ("column", "start", "length"),
    Rows: ("view", "sites"),
    Row: ("index",),
    Space: ("ranges",),
    Adapter: ("sources",),
    Text: ("operands",),
    Native: ("held",),
    Bound: ("function", "args", "keywords"),
}


class Merger:
    """Merges one state for each path. Variables with a serial below `start` are in scope after the join.

    `inputs` gives each new variable's value on each path, and `checks` what each path must check first. A loop
    passes the same `pool` on each try, so that a state that has stopped changing compares equal.
    """

    def __init__(self, builder: "Builder", states: Sequence[State], start: int, pool: dict[Path, Any] | None = None):
        self.builder, self.states, self.start = builder, states, start
        self.pool = {} if pool is None else pool
        self.bounded = pool is None
        self.inputs: dict[Var, list[Expr]] = {}
        self.checks: list[list[ir.Stmt]] = [[] for _ in states]
        self.state: dict[int, Any] = {}
        # Where set, a difference becomes this expression and not a variable.
        self.choose: Callable[[list[Expr]], Expr] | None = None
        self.keep_scalars = True
        self._objects: dict[tuple[int | None, ...], int] = {}

    def merge_state(self, before: State) -> State:
        owners = dict.fromkeys(owner for state in self.states for owner in state)
        for owner in owners:
            if all(state.get(owner) is before.get(owner) for state in self.states):
                self.state[owner] = before[owner]
        for owner in owners:
            if owner < self.start or self.builder.is_input(owner):
                self._scope(owner, [owner] * len(self.states), before.get(owner, {}))
        return self.state

    def finish(self, result: Value) -> None:
        """An object that lives on under two identities can no longer be written under either."""
        for sources, merged in self._objects.items():
            others = {owner for key in self._objects if key != sources for owner in key}
            if shared := (others | self._named_objects(result)).intersection(sources) - {None, merged}:
                self.builder.sealed.update({merged, *filter(None, shared)})

    def _named_objects(self, result: Value) -> set[int | None]:
        values = [result, *(value for scope in self.state.values() for value in scope.values())]
        return {part.owner for part in contents(values) if isinstance(part, Object)}

    def _scope(self, owner: int, sources: Column[int], before: Any = None) -> None:
        if owner in self.state:
            return
        scope = self.state[owner] = {}
        found = [None if source is None else state.get(source) for source, state in zip(sources, self.states)]
        for name in dict.fromkeys(name for variables in found for name in variables or ()):
            if self.builder.is_input(owner):
                values: Column[Value] = [(v or {}).get(name) or self.builder.initial(owner, name) for v in found]
            else:
                values = [None if variables is None else variables.get(name, UNBOUND) for variables in found]
            unchanged = before and all(value is before.get(name) for value in values)
            scope[name] = values[0] if unchanged else self.value(values, (owner, name))

    def leaf(self, exprs: Column[Expr], path: Path, bounds: tuple[int, int] | None = None, keep: bool = True) -> Expr:
        present = [e for e in exprs if e is not None]
        first = present[0]
        if keep and all(e is first for e in present) and self._in_scope(first):
            return first
        low, high = min(e.low for e in present), max(e.high for e in present)
        if not self.bounded:
            low, high = bounds or (first.type.low, first.type.high)
        spare = Const(0 if first.type.is_float else min(max(low, 0), high), first.type)
        inputs = [spare if e is None else e for e in exprs]
        if self.choose:
            return self.choose(inputs)
        name = next((step for step in path if isinstance(step, str)), "value")
        var: Var = self.pool.setdefault((*path, first.type, bounds), Var(name, first.type, low, high))
        self.inputs[var] = inputs
        return var

    def _in_scope(self, *exprs: Expr) -> bool:
        return all(v.serial < self.start or v in self.builder.parameters for e in exprs for v in e.free)

    def value(self, values: Column[Value], path: Path) -> Value:
        # Having no value comes first at every join, so the selector is a plain flag, which a parallel loop can reduce.
        unbound: list[Value | None] = [UNBOUND if v and UNBOUND in options_of(v) else None for v in values]
        groups = [unbound] if any(unbound) else []
        selectors: list[Expr | None] = []
        for k, value in enumerate(values):
            options = () if value is None else options_of(value)
            places = [0 if option == UNBOUND else self._place(groups, option, k, len(values)) for option in options]
            selector: Expr | None = Const(places[-1]) if places else None
            if isinstance(value, Choice):
                selector = value.selector if places == list(range(len(places))) else pick(value.selector, places)
            selectors.append(selector)
        if len(groups) == 1:
            return self._alike(groups[0], path)
        merged = tuple(self._alike(group, (*path, k)) for k, group in enumerate(groups))
        return Choice(self.leaf(selectors, (*path, -1), keep=self.keep_scalars), merged)

    def _stay_apart(self, a: Value, b: Value) -> bool:
        """Whether a change through the join's value must reach an object that is older than the join."""
        if not (self.builder.keeps_objects_apart and isinstance(a, Object) and isinstance(b, Object)):
            return False
        return a.owner != b.owner and min(a.owner, b.owner) < self.start and not is_frozen(a.cls)

    def _place(self, groups: list[list[Value | None]], option: Value, k: int, count: int) -> int:
        for place, group in enumerate(groups):
            first = next(filter(None, group))
            if group[k] is None and _mergeable(first, option) and not self._stay_apart(first, option):
                group[k] = option
                return place
        groups.append([option if j == k else None for j in range(count)])
        return len(groups) - 1

    def _alike(self, values: Column[Any], path: Path) -> Value:
        first: Any = next(filter(None, values))
        match first:
            case Scalar():
                return self._scalars(values, path)
            case View():
                return self._views(values, path)
            case Object(ref=None):
                return self._built_objects(first, values, path)
            case Function():
                self._frames(first.parent, values)
            case Adapter():
                self._scope(first.owner, _each(values, "owner"))
                self._frames(first.frame, values)
        names = _PARTS.get(type(first), ())
        parts = {name: self._part(_each(values, name), (*path, k)) for k, name in enumerate(names)}
        if any(getattr(value, "ref", None) != getattr(first, "ref", None) for value in filter(None, values)):
            parts["ref"] = None
        merged: Value = replace(first, **parts) if parts else first
        return merged

    def _part(self, parts: Column[Any], path: Path) -> Any:
        first = next(part for part in parts if part is not None)
        if isinstance(first, tuple):
            return tuple(self._part([p and p[k] for p in parts], (*path, k)) for k in range(len(first)))
        if isinstance(first, frozenset):
            return first.union(*filter(None, parts))
        if isinstance(first, Expr):
            return self.leaf(parts, path, keep=self.keep_scalars)
        return self.value(parts, path) if isinstance(first, Value) else first

    def _frames(self, frame: Frame | None, users: Column[Value]) -> None:
        while frame:
            self._scope(frame.owner, [frame.owner if user else None for user in users])
            frame = frame.parent

    def _built_objects(self, first: Object, objects: Column[Object], path: Path) -> Value:
        sources = tuple(_each(objects, "owner"))
        if set(sources) <= {first.owner, None}:
            self._scope(first.owner, [first.owner] * len(sources))
            return first
        if sources not in self._objects:
            self._objects[sources] = self.pool.setdefault((*path, Object), Var.next_serial())
            self._scope(self._objects[sources], sources)
        if self.builder.sealed.intersection(sources):
            self.builder.sealed.add(self._objects[sources])
        return Object(first.cls, self._objects[sources])

    def _scalars(self, scalars: Column[Scalar], path: Path) -> Scalar:
        present = [s for s in scalars if s]
        dtype, weak = conversions.common_type(present), all(s.weak for s in present)
        converted: list[Scalar | None] = []
        for scalar, checks in zip(scalars, self.checks):
            with self.builder.collecting(checks, tolerant=True):
                converted.append(scalar and conversions.promote(self.builder, scalar, dtype))
        parts = [
            self.leaf([s.parts[k] if s else None for s in converted], (*path, k), keep=self.keep_scalars)
            for k in range(1 + (dtype.kind == "c"))
        ]
        enums = {s.enum for s in present}
        return Scalar(tuple(parts), dtype, weak, enums.pop() if len(enums) == 1 else None)

    def _lengths(self, shapes: Column[tuple[Expr, ...]], path: Path) -> tuple[Expr, ...]:
        merged = []
        for axis in range(len(next(shape for shape in shapes if shape is not None))):
            lengths = [None if shape is None else shape[axis] for shape in shapes]
            first, *rest = (n for n in lengths if n is not None)
            # Arrays that take turns in one variable nearly always have one shape, and then it need not be carried.
            same = self._in_scope(first) and all(self.builder.decide(ops.eq(first, n)) for n in rest)
            keep = self.keep_scalars or isinstance(first, Const)
            merged.append(first if same and keep else self.leaf(lengths, (*path, axis), (0, MAX_LENGTH), keep))
        return tuple(merged)

    def _views(self, views: Column[View], path: Path) -> View:
        first = next(filter(None, views))
        shape = self._lengths(_each(views, "shape"), (*path, 0))
        writable = self.leaf(_each(views, "writable"), (*path, 1))
        if all(v is None or v.base == first.base for v in views) and self._in_scope(*first.base.exprs):
            origin = self._part(_each(views, "origin"), (*path, 2))
            steps = tuple(
                self._exprs([v.steps[k] if v else None for v in views], (*path, 3, k)) for k in range(first.rank)
            )
            return replace(first, shape=shape, origin=origin, steps=steps, writable=writable)
        arrays = [view and view.flatten() for view in views]
        present = [array for array in arrays if array]
        shape += present[0].shape[first.rank :]
        strides = _dense(shape)
        if any(array.strides != _dense(array.shape) for array in present):
            strides = self._exprs(_each(arrays, "strides"), (*path, 4))
        buffer, offset = self.leaf(_each(arrays, "buffer"), (*path, 5)), self.leaf(_each(arrays, "offset"), (*path, 6))
        overlaps = any(array.overlaps_itself for array in present)
        array = replace(present[0], buffer=buffer, offset=offset, shape=shape, strides=strides)
        return View.of(replace(array, overlaps_itself=overlaps), writable)

    def _exprs(self, rows: Column[tuple[Expr, ...]], path: Path) -> tuple[Expr, ...]:
        count = len(next(row for row in rows if row is not None))
        columns = [[None if row is None else row[k] for row in rows] for k in range(count)]
        # A recursion on `a[::2]` has another step at each depth.
        keeps = [self.keep_scalars or {*column} <= {ops.ZERO, ops.ONE, None} for column in columns]
        return tuple(self.leaf(column, (*path, k), keep=keeps[k]) for k, column in enumerate(columns))


def _dense(shape: Sequence[Expr]) -> tuple[Expr, ...]:
    return tuple(poly.product(*shape[axis + 1 :]) for axis in range(len(shape)))


def _each(values: Column[Any], name: str) -> list[Any]:
    return [None if value is None else getattr(value, name) for value in values]


def pick(selector: Expr, values: Sequence[int]) -> Expr:
    result: Expr = Const(values[-1], Type.I64)
    for k in reversed(range(len(values) - 1)):
        result = ops.select(ops.eq(selector, k), values[k], result)
    return result


def _mergeable(a: Value, b: Value) -> bool:
    match a, b:
        case Scalar(), Scalar():
            return True
        case View(), View():
            return (a.dtype, a.rank, a.base.packed) == (b.dtype, b.rank, b.base.packed)
        case Tuple(), Tuple():
            return (a.cls, len(a.items)) == (b.cls, len(b.items))
        case Dict(), Dict():
            return a.keys == b.keys
        case Object(ref=None), Object(ref=None):
            return a.cls is b.cls
        case (Table(Rows() as p), Table(Rows() as q)) | (Rows() as p, Rows() as q):
            return (p.weak, p.nesting, not p.sites) == (q.weak, q.nesting, not q.sites) and _mergeable(p.view, q.view)
        case (Row(column=x), Row(column=y)) | (Table(column=x), Table(column=y)):
            return x is y
        case Bound(), Bound():
            return (a.function, len(a.args), a.keywords.keys) == (b.function, len(b.args), b.keywords.keys)
        case Native(), Native():
            return a.call == b.call
        case (Slice(), Slice()) | (Range(), Range()):
            return True
    return a == b

"""Joining what several paths know into one state, with a variable for each thing on which they differ."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, Protocol, TypeVar

from offload.ir import ops
from offload.ir.expr import Const, Expr, Var
from offload.ir.nodes import c_strides
from offload.ir.types import MAX_LENGTH, Type, count_parts
from offload.rewrite.core import unions
from offload.rewrite.core.strides import Nested, common_order
from offload.rewrite.core.unions import Number, NumberType
from offload.rewrite.core.values import (
    INT,
    UNBOUND,
    Adapter,
    Bound,
    Choice,
    Constant,
    Dict,
    Frame,
    Function,
    Guest,
    Native,
    Object,
    Opaque,
    Raised,
    Range,
    Row,
    Rows,
    Scalar,
    Slice,
    Space,
    State,
    Store,
    Stream,
    String,
    Table,
    Text,
    Tuple,
    Union,
    Value,
    View,
    contents,
    is_frozen,
    options_of,
    type_of,
)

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
    Rows: ("view", "others", "sites"),
    Row: ("index",),
    Opaque: ("key", "token"),
    Guest: ("key", "token", "items"),
    Stream: ("bitgen", "spare", "box"),
    Space: ("ranges",),
    Adapter: ("sources",),
    Text: ("operands", "origins"),
    String: ("codes",),
    Native: ("held",),
    Raised: ("args", "keywords", "cause"),
    Bound: ("function", "args", "keywords"),
}


class Origins(Protocol):
    """What a join must know of the call's inputs."""

    parameters: set[Var]
    # The objects that can no longer be written.
    sealed: set[int]
    # Whether objects, or lists and dicts that a host node may change, must not merge with others.
    keeps_objects_apart: bool
    keeps_containers_apart: bool
    text_is_data: bool
    heap: Any

    def string(self, text: str | bytes) -> String: ...

    def is_input(self, owner: int) -> bool:
        """Whether `owner` is an object that was passed in, whose unwritten fields `initial` gives."""

    def initial(self, owner: int, name: str) -> Value: ...

    def settle(self, expr: Expr, limit: float) -> Expr: ...


class Merger:
    """Merges one state for each path. Variables with a serial below `start` are in scope after the join.

    `inputs` gives each new variable's value on each path, and `tests` lists those that tell a number's type. A loop
    passes the same `pool` on each try, so that a state that has stopped changing compares equal.
    """

    def __init__(
        self,
        origins: Origins,
        decide: Callable[[Expr], bool | None],
        states: Sequence[State],
        start: int,
        pool: dict[Path, Any] | None = None,
    ) -> None:
        self.origins, self.decide, self.states, self.start = origins, decide, states, start
        self.pool = {} if pool is None else pool
        self.bounded = pool is None
        self.inputs: dict[Var, list[Expr]] = {}
        self.tests: list[Expr] = []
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
            if owner < self.start or self.origins.is_input(owner):
                self._scope(owner, [owner] * len(self.states), before.get(owner, {}))
        return self.state

    def merge_inputs(self) -> None:
        """Take along the fields and globals that have changed since the call began."""
        for owner in filter(self.origins.is_input, self.states[0]):
            self._scope(owner, [owner] * len(self.states))

    def finish(self, result: Value) -> None:
        """An object that lives on under two identities can no longer be written under either."""
        for sources, merged in self._objects.items():
            others = {owner for key in self._objects if key != sources for owner in key}
            if shared := (others | self._named_objects(result)).intersection(sources) - {None, merged}:
                self.origins.sealed.update({merged, *filter(None, shared)})

    def _named_objects(self, result: Value) -> set[int | None]:
        values = [result, *(value for scope in self.state.values() for value in scope.values())]
        return {part.owner for part in contents(values) if isinstance(part, Object)}

    def _scope(self, owner: int, sources: Column[int], before: Any = None) -> None:
        if owner in self.state:
            return
        scope = self.state[owner] = {}
        found = [None if source is None else state.get(source) for source, state in zip(sources, self.states)]
        for name in dict.fromkeys(name for variables in found for name in variables or ()):
            if self.origins.is_input(owner):
                values: Column[Value] = [(v or {}).get(name) or self.origins.initial(owner, name) for v in found]
            else:
                values = [None if variables is None else variables.get(name, UNBOUND) for variables in found]
            earlier = before.get(name) if before else None
            unchanged = earlier and all(value is earlier for value in values)
            scope[name] = values[0] if unchanged else self.value(values, (owner, name), earlier)

    def leaf(self, exprs: Column[Expr], path: Path, bounds: tuple[int, int] | None = None, keep: bool = True) -> Expr:
        present = [e for e in exprs if e is not None]
        first = present[0]
        if keep and self._is_steady(present):
            return first
        if self.choose:
            return self.choose([first if e is None else e for e in exprs])
        low, high = min(e.low for e in present), max(e.high for e in present)
        if not self.bounded:
            low, high = bounds or (first.type.low, first.type.high)
        spare = Const(0 if first.type.is_float else min(max(low, 0), high), first.type)
        name = next((step for step in path if isinstance(step, str)), "value")
        var: Var = self.pool.setdefault((*path, first.type, bounds), Var(name, first.type, low, high))
        self.inputs[var] = [spare if e is None else e for e in exprs]
        return var

    def _is_steady(self, exprs: Sequence[Expr]) -> bool:
        return all(e is exprs[0] for e in exprs) and self.in_scope(exprs[0])

    def in_scope(self, *exprs: Expr) -> bool:
        return all(v.serial < self.start or v in self.origins.parameters for e in exprs for v in e.free)

    def value(self, values: Column[Value], path: Path, earlier: Value | None = None) -> Value:
        """`earlier` is what the same variable held before the paths parted."""
        if all(value is None or isinstance(value, Number) for value in values):
            return self._numbers(values, path, earlier)
        values = self._with_strings(values) if self.origins.text_is_data else values
        # Having no value comes first at every join, so the selector is a plain flag, which a parallel loop can reduce.
        unbound: list[Value | None] = [UNBOUND if v and UNBOUND in options_of(v) else None for v in values]
        groups = [unbound] if any(unbound) else []
        selectors: list[Expr | None] = []
        for k, value in enumerate(values):
            options = () if value is None else options_of(value)
            places = [0 if option == UNBOUND else self._place(groups, option, k, len(values)) for option in options]
            selector: Expr | None = Const(places[-1]) if places else None
            if type(value) is Choice:
                tests = [ops.eq(value.selector, j) for j in range(len(places) - 1)]
                selector = value.selector if places == list(range(len(places))) else unions.first_of(tests, places)
            selectors.append(selector)
        if len(groups) == 1:
            return self._alike(groups[0], path)
        merged = tuple(self._alike(group, (*path, k)) for k, group in enumerate(groups))
        return Choice(self.leaf(selectors, (*path, -1), keep=self.keep_scalars), merged)

    def _with_strings(self, values: Column[Value]) -> Column[Value]:
        """Constant strings become data where they meet data, or where a loop changes them."""
        options = [option for value in values if value for option in options_of(value)]
        texts = {x.value for x in options if isinstance(x, Constant) and type(x.value) in (str, bytes)}
        if not texts or not (any(isinstance(x, String) for x in options) or (len(texts) > 1 and not self.bounded)):
            return values
        return [
            self.origins.string(v.value) if isinstance(v, Constant) and type(v.value) in (str, bytes) else v
            for v in values
        ]

    def _stay_apart(self, a: Value, b: Value) -> bool:
        """Whether a change through the join's value must reach an object that is older than the join."""
        if self.origins.keeps_containers_apart and isinstance(a, Tuple | Dict) and isinstance(b, Tuple | Dict):
            return a.ref != b.ref
        if not (self.origins.keeps_objects_apart and isinstance(a, Object) and isinstance(b, Object)):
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
            case Scalar() | Union():
                return self._numbers(values, path)
            case View():
                return self._views(values, path)
            case Object(ref=None):
                return self._built_objects(first, values, path)
            case Store():
                handle = self.leaf(_each(values, "handle"), (*path, 0), (0, 2**60), self.keep_scalars)
                self.origins.heap.addresses.update(handle.free & self.inputs.keys())
                return Store(handle, self.origins.heap.unify(filter(None, _each(values, "kind"))), first.cls)
            case Function():
                self._frames(first.parent, values)
            case Adapter():
                self._scope(first.owner, _each(values, "owner"))
                self._frames(first.frame, values)
        names = _PARTS.get(type(first), ())
        parts = {name: self._part(_each(values, name), (*path, k)) for k, name in enumerate(names)}
        for name in ("ref", "uniform"):
            if any(getattr(value, name, None) != getattr(first, name, None) for value in filter(None, values)):
                parts[name] = None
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
            self._scope(frame.owner, [frame.owner] * len(users))
            frame = frame.parent

    def _built_objects(self, first: Object, objects: Column[Object], path: Path) -> Value:
        sources = tuple(_each(objects, "owner"))
        if set(sources) <= {first.owner, None}:
            self._scope(first.owner, [first.owner] * len(sources))
            return first
        if sources not in self._objects:
            self._objects[sources] = self.pool.setdefault((*path, Object), Var.next_serial())
            self._scope(self._objects[sources], sources)
        if self.origins.sealed.intersection(sources):
            self.origins.sealed.add(self._objects[sources])
        return Object(first.cls, self._objects[sources])

    def _numbers(self, numbers: Column[Any], path: Path, earlier: Value | None = None) -> Number:
        if len(unions.types_of(filter(None, numbers))) > 2:
            numbers = [number and self._decided(number) for number in numbers]
        types, options = unions.types_of(filter(None, numbers)), list[Scalar]()
        for type in reversed(types):
            own = {
                self._settled(option, types) for number in filter(None, numbers) for option in unions.options(number)
            }
            fixed, *others = (option for option in own if NumberType.of(option) == type)
            if self.keep_scalars and not others and unions.is_constant(fixed):
                options.insert(0, fixed)
                continue
            held = [number and unions.held_as(number, type) for number in numbers]
            steady = all(map(self._is_steady, zip(*(scalar.parts for scalar in held if scalar))))
            twin = next((option for option in options if option.dtype == type.dtype), None)
            if twin and not steady and type.dtype.kind != "i":
                # Ints stay apart, so that the check that Python's do not overflow is on a variable of its own.
                options.insert(0, type.holding(twin.parts))
                continue
            # An option that a path does not use keeps what it had, so that a sum in it is still a sum.
            spare = unions.held_as(earlier, type) if isinstance(earlier, Union) and not steady else None
            options.insert(0, self._scalars([scalar or spare for scalar in held], type, (*path, type)))
        columns = [[number and unions.at_most(number, type) for number in numbers] for type in types[:-1]]
        tests = [self.leaf(column, (*path, type), keep=self.keep_scalars) for type, column in zip(types, columns)]
        self.tests += tests
        return unions.union(options, tests)

    def _decided(self, number: Number) -> Number:
        """Without the options that the arguments rule out, such as the `0` of a sum over a row that is not empty."""
        if not isinstance(number, Union):
            return number
        holds = [self.decide(test) for test in number.tests]
        tests = [test if known is None else Const(known, Type.BOOL) for test, known in zip(number.tests, holds)]
        return unions.union(number.options, tests)

    def _settled(self, option: Scalar, types: Sequence[NumberType]) -> Scalar:
        """A global such as `INF`, beside Python ints, is as good as a constant."""
        beside_ints = option.python_type is float and NumberType(INT, weak=True) in types
        return replace(option, parts=(self.origins.settle(option.expr, math.inf),)) if beside_ints else option

    def _scalars(self, scalars: Column[Scalar], type: NumberType, path: Path) -> Scalar:
        columns = [[s.parts[k] if s else None for s in scalars] for k in range(count_parts(type.dtype))]
        return type.holding(self.leaf(column, (*path, k), keep=self.keep_scalars) for k, column in enumerate(columns))

    def _lengths(self, shapes: Column[tuple[Expr, ...]], path: Path) -> tuple[Expr, ...]:
        merged = []
        for axis in range(len(next(shape for shape in shapes if shape is not None))):
            lengths = [None if shape is None else shape[axis] for shape in shapes]
            first, *rest = (n for n in lengths if n is not None)
            # Arrays that take turns in one variable nearly always have one shape, and then it need not be carried.
            same = self.in_scope(first) and all(self.decide(ops.eq(first, n)) for n in rest)
            keep = self.keep_scalars or isinstance(first, Const)
            merged.append(first if same and keep else self.leaf(lengths, (*path, axis), (0, MAX_LENGTH), keep))
        return tuple(merged)

    def _views(self, views: Column[View], path: Path) -> View:
        first, *others = filter(None, views)
        is_one = all(view is first for view in others)
        if is_one and self.keep_scalars and self.in_scope(*first.flatten().exprs, *first.base.exprs, first.writable):
            return first  # the very object, which may be the caller's
        kinds = [view.tensor for view in views if view]
        tensor = reduce(lambda a, b: a.joined(b), kinds, next(filter(None, kinds))) if any(kinds) else None
        shape = self._lengths(_each(views, "shape"), (*path, 0))
        writable = self.leaf(_each(views, "writable"), (*path, 1))
        if all(v is None or v.base == first.base for v in views) and self.in_scope(*first.base.exprs):
            origin = self._part(_each(views, "origin"), (*path, 2))
            steps = tuple(
                self._exprs([v.steps[k] if v else None for v in views], (*path, 3, k)) for k in range(first.rank)
            )
            return replace(first, shape=shape, origin=origin, steps=steps, writable=writable, tensor=tensor)
        arrays = [view and view.flatten() for view in views]
        present = [array for array in arrays if array]
        shape += present[0].shape[first.rank :]
        strides = c_strides(shape)
        if any(array.strides != c_strides(array.shape) for array in present):
            strides = self._strides(_each(arrays, "strides"), tuple(common_order(first, *others) or ()), (*path, 4))
        buffer, offset = self.leaf(_each(arrays, "buffer"), (*path, 5)), self.leaf(_each(arrays, "offset"), (*path, 6))
        overlaps = any(array.overlaps_itself for array in present)
        array = replace(present[0], buffer=buffer, offset=offset, shape=shape, strides=strides)
        return replace(View.of(replace(array, overlaps_itself=overlaps), writable), tensor=tensor, cls=first.cls)

    def _strides(self, rows: Column[tuple[Expr, ...]], order: tuple[int, ...], path: Path) -> tuple[Expr, ...]:
        """If the arrays share an `order`, the new variables tell it to later operations."""
        first, *others = (row for row in rows if row is not None)
        if len(order) < 2 or (all(row == first for row in others) and self.keep_scalars and self.in_scope(*first)):
            return self._exprs(rows, path)
        merged = list(first)
        for place, axis in enumerate(order):
            self.pool.setdefault((*path, order, axis, Type.I64, None), Nested("stride", place))
            column = [None if row is None else row[axis] for row in rows]
            merged[axis] = self.leaf(column, (*path, order, axis), keep=isinstance(first[axis], Const))
        return tuple(merged)

    def _exprs(self, rows: Column[tuple[Expr, ...]], path: Path) -> tuple[Expr, ...]:
        count = len(next(row for row in rows if row is not None))
        columns = [[None if row is None else row[k] for row in rows] for k in range(count)]
        # A recursion on `a[::2]` has another step at each depth.
        keeps = [self.keep_scalars or {*column} <= {ops.ZERO, ops.ONE, None} for column in columns]
        return tuple(self.leaf(column, (*path, k), keep=keeps[k]) for k, column in enumerate(columns))


def _each(values: Column[Any], name: str) -> list[Any]:
    return [None if value is None else getattr(value, name) for value in values]


def _mergeable(a: Value, b: Value) -> bool:
    match a, b:
        case Scalar() | Union(), Scalar() | Union():
            return True
        case View(), View():
            if a.tensor and b.tensor and not a.tensor.joined(b.tensor):
                return False
            return (a.dtype, a.rank, a.base.packed, a.cls) == (b.dtype, b.rank, b.base.packed, b.cls)
        case Tuple(), Tuple():
            return (a.cls, len(a.items)) == (b.cls, len(b.items))
        case String(), String():
            return a.codes.dtype == b.codes.dtype
        case Dict(), Dict():
            return a.keys == b.keys
        case (Object(ref=None), Object(ref=None)) | (Store(), Store()):
            return type_of(a) is type_of(b)
        case (Table(Rows() as p), Table(Rows() as q)) | (Rows() as p, Rows() as q):
            forms = {(rows.weak, rows.tagged, rows.nesting, not rows.sites) for rows in (p, q)}
            return len(forms) == 1 and _mergeable(p.view, q.view)
        case (Row(column=x), Row(column=y)) | (Table(column=x), Table(column=y)):
            return x is y
        case Bound(), Bound():
            return (a.function, len(a.args), a.keywords.keys) == (b.function, len(b.args), b.keywords.keys)
        case Raised(), Raised():
            alike = (a.cls, a.make, a.cause == UNBOUND) == (b.cls, b.make, b.cause == UNBOUND)
            return alike and _mergeable(a.args, b.args) and _mergeable(a.keywords, b.keywords)
        case Native(), Native():
            return a.call == b.call
        case Stream(), Stream():
            return (a.cls, a.ref) == (b.cls, b.ref)
        case (Guest(), _) | (_, Guest()):
            return a == b
        case (Opaque(), Opaque()) | (Slice(), Slice()) | (Range(), Range()):
            return True
    return a == b

"""What a Python expression stands for while it is being lowered. Only their expressions exist at run time."""

import ast
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import field, replace
from typing import Any, NamedTuple, dataclass_transform

import numpy as np

from offload.errors import Span
from offload.ir import nodes as ir
from offload.ir import ops, poly
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import Type, count_parts, from_parts, is_half, is_record, kind_of, parts_of
from offload.language.narrow import Fixed, Int
from offload.records import record
from offload.rewrite.core.binding import Ref
from offload.rewrite.source.definitions import Source

DType = np.dtype[Any]
BOOL, INT, FLOAT, COMPLEX = (np.dtype(name) for name in ("bool", "int64", "float64", "complex128"))
PYTHON_TYPES: dict[str, type] = {"b": bool, "i": int, "f": float, "c": complex}


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Value:
    def __init_subclass__(cls) -> None:
        record(cls)


class Scalar(Value):
    """A number: one part, or two if complex. A `weak` one is Python's own bool, int, float or complex.

    An int that is a member of an `IntEnum` has that class as its `enum`.
    """

    parts: tuple[Expr, ...]
    dtype: DType
    weak: bool = False
    enum: Any = None
    # For an array of rank 0 that is PyTorch's or JAX's, its `tensors.libraries.Kind`.
    tensor: Any = None

    @property
    def expr(self) -> Expr:
        return self.parts[0]

    @property
    def kind(self) -> str:
        return kind_of(self.dtype)

    @property
    def python_type(self) -> type:
        return PYTHON_TYPES[self.kind] if self.weak else self.dtype.type

    @property
    def sample(self) -> Any:
        """Some Python object of this type."""
        return self.rebuild([0] * len(self.parts)) if self.kind in "mMSU" else self.python_type(0)

    def rebuild(self, numbers: Sequence[Any]) -> Any:
        """The Python object whose parts have these values."""
        if self.kind in "mMSU":
            return from_parts(self.dtype, *numbers)
        return (self.enum or self.python_type)(complex(*numbers) if self.kind == "c" else numbers[0])


def python(expr: Expr | int) -> Scalar:
    """A Python bool, int or float."""
    expr = expr if isinstance(expr, Expr) else Const(expr)
    return Scalar((expr,), expr.type.dtype, weak=True)


def numpy(expr: Expr) -> Scalar:
    return Scalar((expr,), expr.type.dtype)


def unknown(name: str, dtype: DType, weak: bool = False) -> Scalar:
    """A scalar of new variables, for some statement to define."""
    return Scalar(tuple(Var(name, Type.of(dtype)) for _ in range(count_parts(dtype))), dtype, weak)


class Constant(Value):
    """Known when compiling: None, a string, a dtype, a module, a class, a library function, an int past 64 bits."""

    value: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constant) and same_constant(self.value, other.value)


def same_constant(a: object, b: object) -> bool:
    return a is b or (type(a) is type(b) and isinstance(a, str | int | bytes | np.dtype | Int | Fixed) and a == b)


Keywords = Mapping[str, Value]
NONE = Constant(None)
# What a variable holds on a path that never assigned it. The object has a name so that artifacts can refer to it.
UNBOUND = Constant(_NO_VALUE := object())


class Site(NamedTuple):
    """Where compiled code makes a list or an array, alike in every lowering."""

    node: ast.AST | None
    calls: tuple[Span, ...]


class Tuple(Value):
    """A tuple, a named tuple, or a list or set that is only read. One of those that was passed in has a `ref`."""

    items: tuple[Value, ...]
    cls: type = tuple
    ref: Ref | None = None
    site: Site | None = field(default=None, compare=False)
    # A dict's keys, values or items, which can be looped over and searched, but are no sequence.
    is_view: bool = False


class Dict(Value):
    """A dict that is only read, and whose keys are known when compiling. Any other is a `Store`."""

    keys: tuple[Any, ...]
    items: tuple[Value, ...]
    ref: Ref | None = None
    site: Site | None = field(default=None, compare=False)

    @staticmethod
    def of(entries: Mapping[Any, Value]) -> "Dict":
        return Dict(tuple(entries), tuple(entries.values()))

    @property
    def entries(self) -> dict[Any, Value]:
        return dict(zip(self.keys, self.items))


class Slice(Value):
    start: Value = NONE
    stop: Value = NONE
    step: Value = NONE


class Range(Value):
    start: Expr
    stop: Expr
    step: Expr


class View(Value):
    """A NumPy array. Its element `i` is `base[origin + sum(i[k] * steps[k])]`, in vectors over the axes of `base`."""

    base: ir.Array
    dtype: DType
    shape: tuple[Expr, ...]
    origin: tuple[Expr, ...]
    steps: tuple[tuple[Expr, ...], ...]
    writable: Expr = ops.TRUE
    # For an array that is PyTorch's or JAX's, its `tensors.libraries.Kind`.
    tensor: Any = None
    # Its class, if that is a subclass of `ndarray`.
    cls: type | None = None

    @staticmethod
    def of(array: ir.Array, writable: Expr = ops.TRUE) -> "View":
        axes = range(len(array.shape))
        steps = tuple(tuple(Const(int(axis == k)) for axis in axes) for k in range(array.rank))
        return View(array, array.dtype, array.shape[: array.rank], (ops.ZERO,) * len(axes), steps, writable)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Expr:
        return poly.product(*self.shape)

    @property
    def still(self) -> tuple[Expr, ...]:
        """The step of an axis that goes nowhere: a new or a broadcast one."""
        return (ops.ZERO,) * len(self.origin)

    def subscript(self, index: Sequence[Expr], part: int = 0) -> tuple[Expr, ...]:
        """Where in `base` an element is, or a `part` of a complex one."""
        place = [
            poly.total(start, *(poly.mul(i, step[axis]) for i, step in zip(index, self.steps)))
            for axis, start in enumerate(self.origin)
        ]
        if part:
            place[-1] = poly.add(place[-1], part * self.base.type.size // self.base.unit)
        return tuple(place)

    def flatten(self) -> ir.Array:
        """A descriptor of just this view."""
        base = self.base
        if self == View.of(base, self.writable):
            return base
        shape, strides = self.shape, tuple(poly.total(*map(poly.mul, step, base.strides)) for step in self.steps)
        if self.dtype.kind == "c" or is_record(self.dtype):
            shape, strides = (*shape, Const(self.dtype.itemsize // base.unit)), (*strides, ops.ONE)
        repeats = any(step == self.still and n is not ops.ONE for step, n in zip(self.steps, self.shape))
        changes: dict[str, Any] = {"shape": shape, "strides": strides, "offset": base.position(self.origin)}
        return replace(base, dtype=self.dtype, overlaps_itself=base.overlaps_itself or repeats, **changes)


class Object(Value):
    """An instance whose fields are in the state under `owner`. One that was passed in has a `ref`."""

    cls: type
    owner: int
    ref: Ref | None = None


class Rows(Value):
    """The column of a list that compiled code made. `nesting` has the classes of the sequences within one item.

    If the innermost lists are written, `sites` are those that may have made them. If their numbers differ in type,
    `tagged` is their `tagged.Storage`, `view` holds the tags, and `others` the values. Tensors of one type have a
    `tagged` too, to name their library, but no tags. If all the numbers are one constant, that is `uniform`.
    """

    view: View
    weak: bool
    nesting: tuple[type, ...] = ()
    sites: frozenset[Site] = frozenset()
    innermost: Site | None = field(default=None, compare=False)
    tagged: Any = None
    others: tuple[View, ...] = ()
    uniform: Scalar | None = None

    @property
    def views(self) -> tuple[View, ...]:
        return self.view, *self.others

    def with_views(self, change: Callable[[View], Any]) -> "Rows":
        return replace(self, view=change(self.view), others=tuple(map(change, self.others)))


class Table(Value):
    """A list or long tuple of any length: `length` rows of `column`, from `start`."""

    column: Any
    start: Expr
    length: Expr
    cls: type = list
    ref: Ref | None = None
    site: Site | None = field(default=None, compare=False)


class Store(Value):
    """A container in the heap: see `containers/primitive.py`. It is a `cls`, and its items are of a `kinds.Kind`."""

    handle: Expr
    kind: Any
    cls: type


class Lookup(Value):
    """A dict or set that was passed in and is only searched: see `library/python/lookups.py`."""

    ref: Ref
    name: str
    cls: type


class Row(Value):
    """An object in a `Table`: row `index` of the `column` that holds those of its class."""

    column: Any
    index: Expr
    cls: type


class Choice(Value):
    """`options[selector]`, where the options are too unlike to merge: functions, classes, None or a number."""

    selector: Expr
    options: tuple[Value, ...]


class Union(Choice):
    """A number of one of several types: see `unions`. `tests[k]` says that the selector is at most `k`."""

    options: tuple[Scalar, ...]
    tests: tuple[Expr, ...]


@record(eq=False)
class Frame:
    """One activation of a function or a comprehension. Its variables are in the state under `owner`."""

    function: "Function"
    owner: int
    names: frozenset[str]
    parent: "Frame | None"


class Function(Value):
    """`live` leads to its globals and closure; one defined in compiled code has a `parent` and its `defaults`."""

    source: Source
    live: Ref
    parent: Frame | None = None
    defaults: Dict | None = None


class Bound(Value):
    """A method with its receiver, or a `functools.partial`."""

    function: Value
    args: tuple[Value, ...]
    keywords: Dict = Dict((), ())


class Native(Value):
    """Something that only the compiler implements: `call(cx, *held, *args, **kwargs)`."""

    call: Callable[..., Value]
    held: tuple[Value, ...] = ()


class Space(Value):
    """What `parallel_loop` and `loop` give. With `tuples`, each item is a tuple of indices."""

    ranges: tuple[Range, ...]
    tuples: bool
    parallel: bool
    options: Dict
    # Lowers a loop over it.
    run: Callable[..., Value]
    # The progress bars that it moves.
    bars: tuple[Tuple, ...] = ()


class Adapter(Value):
    """`enumerate`, `zip`, `reversed`, `map` or a generator. The state under `owner` says if it was used."""

    kind: Any
    sources: tuple[Value, ...]
    owner: int
    frame: Frame | None = None
    site: Any = field(default=None, compare=False)


class Text(Value):
    """A string that Python makes by `render(*operands)` when it is printed, raised or returned."""

    render: Callable[..., str]
    operands: tuple[Value, ...]
    # Where and when it was made: see `texts`.
    origins: frozenset[tuple[Site, int]] = field(compare=False)


class String(Value):
    """A `str` or `bytes` that is data: see `library/python/strings.py`. One that was passed in has a `ref`."""

    codes: View
    ref: Ref | None = None


class Raised(Value):
    """An exception: `cls(*args, **keywords)`, unless `make` takes the place of `cls`. See `exceptions`."""

    cls: type[BaseException]
    args: Tuple
    keywords: Dict
    make: Any = None
    cause: Value = UNBOUND


class Opaque(Value):
    """What Python gave, of a type that is not known when compiling: see `memory.boxes`. Only Python looks into it."""

    key: Expr
    token: Expr


class Guest(Opaque):
    """An object of another package's, of which a model may compile some uses: see `calls/guests.py`.

    It is `ref`, or that object's attribute `via`. It `is_made` if compiled code got it from another guest.
    Only a progress bar that the call makes has a box and no `ref`, and a loop over it goes over `items`.
    """

    ref: Ref | None
    name: str
    cls: type
    family: str
    via: str = ""
    is_made: bool = False
    items: Value = NONE


class Stream(Value):
    """A random generator: see `memory.generators`. It was passed in, or made during the call and kept in a `box`."""

    cls: type
    bitgen: Expr
    spare: Expr
    box: Value = NONE
    ref: Ref | None = None


def is_opaque(*values: Value) -> bool:
    """Whether one of the values is an `Opaque`, or holds one."""
    parts = list(contents(values))
    bounds = (bound for part in parts if isinstance(part, Slice) for bound in (part.start, part.stop, part.step))
    return any(isinstance(part, Opaque) for part in (*parts, *contents(bounds)))


State = Mapping[int, Mapping[str, Value]]


def contents(values: Iterable[Value]) -> Iterator[Value]:
    """The values, and all that they hold without the state."""
    for value in values:
        yield value
        match value:
            case Tuple(items=items) | Dict(items=items) | Choice(options=items) | Text(operands=items):
                yield from contents(items)
            case Bound(_, args, keywords):
                yield from contents((*args, *keywords.items))
            case Table(Rows() as rows):
                yield from rows.views
            case String(codes):
                yield codes


_HELD: dict[type, tuple[str, ...]] = {
    Tuple: ("items",),
    Dict: ("items",),
    Choice: ("options",),
    Text: ("operands",),
    Slice: ("start", "stop", "step"),
    Bound: ("args", "keywords"),
}


def map_contents(value: Value, change: Callable[[Value], Value]) -> Value:
    """`change` of the value, or if that leaves it as it is, of each thing that it holds."""
    changed = change(value)
    if changed is not value:
        return changed
    old = {name: getattr(value, name) for name in _HELD.get(type(value), ())}
    new: dict[str, Any] = {
        name: map_contents(held, change) if isinstance(held, Value) else tuple(map_contents(x, change) for x in held)
        for name, held in old.items()
    }
    return value if new == old else type(value)(**{**vars(value), **new})


def map_unions(value: Value, change: Callable[[Union], Value]) -> Value:
    return map_contents(value, lambda part: change(part) if isinstance(part, Union) else part)


def replaced(value: Value, old: Value, new: Value) -> Value:
    return map_contents(value, lambda part: new if part == old else part)


def call_arguments(args: Iterable[Value], keywords: Mapping[str, Value]) -> Tuple:
    """The arguments of a call as one value: the positional ones, and the keywords."""
    return Tuple((Tuple(tuple(args)), Dict.of(keywords)))


def itself(value: Value) -> Value:
    return value


def options_of(value: Value) -> tuple[Value, ...]:
    """A union counts as one thing: a number."""
    return value.options if type(value) is Choice else (value,)


def is_supported(dtype: DType) -> bool:
    if dtype.fields:
        return all(is_supported(entry[0].base) for entry in dtype.fields.values())
    return (dtype.char in "?bhilqBHILQfdFDmMSU" or is_half(dtype)) and dtype.itemsize > 0


def constant(value: Any) -> Value:
    """The value of a literal, or of any Python object that cannot change."""
    if type(value) in PYTHON_TYPES.values() or (isinstance(value, np.generic) and kind_of(value.dtype) in "biufcmM"):
        weak = not isinstance(value, np.generic)
        dtype = np.dtype(type(value)) if weak else value.dtype
        if is_supported(dtype) and (type(value) is not int or Type.I64.low <= value <= Type.I64.high):
            return Scalar(tuple(Const(n, Type.of(dtype)) for n in parts_of(value)), dtype, weak)
    if isinstance(value, tuple):
        return Tuple(tuple(map(constant, value)), type(value))
    if isinstance(value, slice):
        return Slice(constant(value.start), constant(value.stop), constant(value.step))
    return Constant(value)


class NotConstant(Exception):
    pass


def known(value: Value) -> Any:
    """The Python object that a value is on every call; else raises `NotConstant`."""
    match value:
        case Constant(item):
            return item
        case Scalar(parts) if all(isinstance(part, Const) for part in parts):
            return value.rebuild([part.value for part in parts if isinstance(part, Const)])
        case Tuple(items, cls):
            return sequence_of(cls, list(map(known, items)))
        case Slice(start, stop, step):
            return slice(known(start), known(stop), known(step))
    raise NotConstant


def sequence_of(cls: Any, items: Sequence[Any]) -> Any:
    return tuple.__new__(cls, items) if issubclass(cls, tuple) else cls(items)


def type_of(value: Value) -> type:
    """What `type()` would say."""
    match value:
        case Scalar():
            return value.python_type
        case Constant(item):
            return type(item)
        case View():
            return np.void if value.dtype.fields and not value.rank else np.ndarray
        case (
            Tuple(cls=cls)
            | Object(cls=cls)
            | Table(cls=cls)
            | Row(cls=cls)
            | Store(cls=cls)
            | Lookup(cls=cls)
            | Guest(cls=cls)
            | Raised(cls=cls)
        ):
            return cls
        case Stream(cls):
            return cls
        case String(codes):
            return bytes if codes.dtype.itemsize == 1 else str
    return _PLAIN_TYPES.get(type(value), object)


_PLAIN_TYPES: dict[type, type] = {Dict: dict, Slice: slice, Range: range, Text: str, Function: type(known)}


def class_of(value: Value) -> type:
    """As `type_of`, which takes a member of an `IntEnum` for the int that it acts as, but with the member's class."""
    if kind := tensor_kind(value):
        return kind.cls  # type: ignore[no-any-return]
    if isinstance(value, View) and value.cls:
        return value.cls
    return value.enum if isinstance(value, Scalar) and value.enum else type_of(value)


def is_string(value: Value) -> bool:
    if isinstance(value, Scalar):
        return value.kind in "SU"
    return isinstance(value, String | Text) or (isinstance(value, Constant) and isinstance(value.value, str | bytes))


def is_stored_sequence(value: Value) -> bool:
    """Whether it is a store of items, and not a dict, a set or a linked object."""
    return isinstance(value, Store) and issubclass(value.cls, Sequence) and value.cls.__new__ is not object.__new__


def is_fixed_table(value: Value) -> bool:
    """Whether it is a dict or a set that is not in the heap."""
    return isinstance(value, Dict) or (isinstance(value, Tuple) and value.cls is set)


def tensor_kind(value: Value) -> Any:
    return value.tensor if isinstance(value, Scalar | View) else None


def is_frozen(cls: type) -> bool:
    return bool(getattr(getattr(cls, "__dataclass_params__", None), "frozen", False))


def describe(value: Value) -> str:
    if type(value) is Opaque:
        return "a value from Python, whose type is not known when compiling,"
    if isinstance(value, Union):
        return f"a number of type {' or '.join(f'`{class_of(option).__name__}`' for option in value.options)}"
    if isinstance(value, View):
        return f"a {value.rank}-d {value.dtype} array"
    return "None" if value == NONE else f"a value of type `{class_of(value).__name__}`"

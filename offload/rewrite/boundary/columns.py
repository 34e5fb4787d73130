"""Lists as arrays. On each call the binder sorts a list's items by kind, and packs each field that is used."""

import inspect
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from enum import Enum
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np

from offload.errors import CompileError
from offload.ir import nodes as ir
from offload.ir import ops
from offload.ir.expr import Expr, Var
from offload.ir.types import MAX_LENGTH, Type
from offload.language.marks import Marked
from offload.memory.resident import resident
from offload.rewrite.boundary import strings
from offload.rewrite.boundary.guests import family_of
from offload.rewrite.boundary.packed_arrays import PackedArrays
from offload.rewrite.boundary.parameters import Parameters
from offload.rewrite.boundary.tensor_libraries import kind_of
from offload.rewrite.core import unions
from offload.rewrite.core.binding import Ref
from offload.rewrite.core.builder import Builder
from offload.rewrite.core.retry import LowerAgain
from offload.rewrite.core.tagged import Storage
from offload.rewrite.core.unions import Number, NumberType
from offload.rewrite.core.values import (
    PYTHON_TYPES,
    Row,
    Slice,
    String,
    Table,
    Tuple,
    Value,
    View,
    is_supported,
    python,
)
from offload.rewrite.core.views import load, subview

_SHORT = 32
_FEW_ARRAYS = 8
_NUMBERS = (*PYTHON_TYPES.values(), np.number, np.bool_)
# Subclasses of these may compute in other ways.
NUMBER_TYPES = frozenset([*PYTHON_TYPES.values(), *(np.dtype(code).type for code in "?bhilqBHILQfdFD")])
_CONSTANTS = (str, type, np.dtype, np.ufunc, partial, Enum, Marked)


def _is_array(item: object) -> bool:
    if isinstance(item, _NUMBERS):
        return False
    return (
        isinstance(item, np.ndarray)
        or bool(resident(item) or kind_of(item))
        or family_of(item) not in (None, "bytearray")
    )


def suits_a_table(items: Sequence[Any]) -> bool:
    """Whether a sequence is data of any length. If not, each item is a value of its own."""
    if isinstance(items, tuple) and len(items) <= _SHORT:
        return False
    types = set(map(type, items))
    if len(items) <= _SHORT and len(types) > 1 and any(issubclass(t, _NUMBERS) for t in types):
        return False
    return len(items) > _FEW_ARRAYS or (bool(items) and not _is_array(items[0]))


def _kind(item: Any) -> tuple[Any, Any]:
    """Items of one kind are packed together."""
    if item is None or isinstance(item, _CONSTANTS) or inspect.isroutine(item):
        return None, (type(item), item)
    return type(item), tuple.__len__(item) if isinstance(item, tuple) else None


def _tags(items: Sequence[Any], kinds: dict[Hashable, int]) -> np.ndarray[Any, Any]:
    return np.array([kinds[_kind(item)] for item in items], np.int64)


def _all_of(items: Sequence[Any], kind: tuple[Any, Any]) -> bool:
    return set(map(type, items)) <= {kind[0]} if kind[1] is None and kind[0] else all(_kind(x) == kind for x in items)


def _split(items: Sequence[Any], tags: Sequence[int], count: int) -> tuple[list[list[Any]], np.ndarray[Any, Any]]:
    """The distinct items of each kind, and each item's row among them."""
    groups: list[list[Any]] = [[] for _ in range(count)]
    rows: dict[int, int] = {}
    for item, tag in zip(items, tags):
        if id(item) not in rows:
            rows[id(item)] = len(groups[tag])
            groups[tag].append(item)
    return groups, np.array([rows[id(item)] for item in items], np.int64)


def _starts(lists: Sequence[Sequence[Any]]) -> np.ndarray[Any, Any]:
    return np.cumsum([0, *map(len, lists)], dtype=np.int64)


class Column:
    """A Python list that the binder reaches through `ref`."""

    def __init__(self, inputs: Parameters, ref: Ref, name: str, root: "Column | None" = None) -> None:
        self.inputs, self.binding, self.ref, self.name = inputs, inputs.binding, ref, name
        self.written = False
        # The list that the user's code named, and whether compiled code has a copy of it that shares these columns.
        self.root: Column = root or self
        self.is_copied = False
        # Set for a field that takes numbers of several types.
        self.storage = inputs.knowledge.fields.get(ref.path)
        self.packed_arrays: PackedArrays | None = None
        self._children: dict[Hashable, Column] = {}

    def _child(self, key: Hashable, name: str, template: str, *operands: Any) -> "Column":
        if key not in self._children:
            self._children[key] = Column(self.inputs, self.binding.read(template, *operands), name, root=self.root)
        return self._children[key]

    def family(self) -> Iterator["Column"]:
        """This column, and all that were made from it."""
        yield self
        for child in self._children.values():
            yield from child.family()

    @property
    def is_written_back(self) -> bool:
        return any(column.written or column.packed_arrays for column in self.family())

    @property
    def by_identity(self) -> bool:
        """Whether some item is more than a value: a list, an array or an object."""
        return any(cls and not issubclass(cls, (*_NUMBERS, tuple)) for cls, _ in self.kinds)

    def _load(self, cx: Builder, ref: Ref, row: Expr, low: int, high: int) -> Expr:
        var = Var(self.name, Type.I64, low, high)
        cx.emit(ir.Load(var, self.inputs.array(ref, self.name).base, (row,)))
        return var

    @cached_property
    def kinds(self) -> list[Any]:
        return list(dict.fromkeys(map(_kind, self.ref.value)))

    def item(self, cx: Builder, row: Expr) -> Value:
        self.inputs.locations.note_list(self.root)
        binding, domain, kinds = self.binding, self.inputs.domain, self.kinds
        if self.storage:
            return self.storage.load(cx, self._tagged(cx), (row,))
        if not kinds:
            binding.guard("not {}", self.ref)
            cx.fail(IndexError, "list index out of range")
        if domain and all(map(domain.admits, self.ref.value)):
            binding.guard("all(map({}, {}))", domain.admits, self.ref)
            tags = binding.read("{}(list(map({}, {})), 'int64')", np.array, domain.tag, self.ref)
            return domain.choice(self._load(cx, tags, row, 0, MAX_LENGTH), self.inputs.fixed)
        if (cls := type(self.ref.value[0])) in (str, bytes) and _all_of(self.ref.value, (cls, None)):
            if len(kinds) > _FEW_ARRAYS:
                self.inputs.prefer_data()
            if self.inputs.text_is_data:
                return self._string(cx, cls, row)
        if len(kinds) == 1 and not self._holds_objects(kinds[0]):
            binding.guard("{}({}, {})", _all_of, self.ref, kinds[0])
            return self._item_of_kind(cx, kinds[0], row)
        tags = binding.read("{}({}, {})", _tags, self.ref, binding.constant(self._numbered, "kinds"))
        groups = binding.read("{}({}, {}.tolist(), {})", _split, self.ref, tags, len(kinds))
        inner = self._load(cx, binding.read("{}[1]", groups), row, 0, MAX_LENGTH)
        children = [self._child(k, self.name, "{}[0][{}]", groups, k) for k in range(len(kinds))]
        cases = [partial(child._item_of_kind, cx, kind, inner) for child, kind in zip(children, kinds)]
        return cx.switch(self._load(cx, tags, row, 0, len(kinds) - 1) if len(kinds) > 1 else ops.ZERO, cases)

    def _string(self, cx: Builder, cls: type, row: Expr) -> String:
        self.binding.guard("{}({}, ({}, None))", _all_of, self.ref, cls)
        packed = self.binding.read("{}({}, {})", strings.encode_all, self.ref, cls)
        start, stop = (
            self._load(cx, self.binding.read("{}[1]", packed), ops.add(row, k), 0, MAX_LENGTH) for k in (0, 1)
        )
        codes = self.inputs.array(self.binding.read("{}[0]", packed), self.name)
        return String(subview(cx, codes, [Slice(python(start), python(stop))]))

    @cached_property
    def _numbered(self) -> dict[Hashable, int]:
        return {kind: k for k, kind in enumerate(self.kinds)}

    @staticmethod
    def _holds_objects(kind: tuple[Any, Any]) -> bool:
        return kind[0] is not None and kind[0] is not list and not issubclass(kind[0], (*_NUMBERS, tuple, np.ndarray))

    def _item_of_kind(self, cx: Builder, kind: tuple[Any, Any], row: Expr) -> Value:
        cls, detail = kind
        if cls is None:
            return self.inputs.fixed(detail[1])
        if issubclass(cls, _NUMBERS):
            return replace(load(cx, self.numbers(cx), (row,)), weak=not issubclass(cls, np.generic))
        if issubclass(cls, tuple):
            self.inputs.check_tuple_class(cls)
            return Tuple(tuple(self._position(k, cls).item(cx, row) for k in range(detail)), cls)
        if cls is list:
            starts = self.binding.read("{}({})", _starts, self.ref)
            start, stop = (self._load(cx, starts, ops.add(row, k), 0, MAX_LENGTH) for k in (0, 1))
            inner = self._child(list, self.name, "list({}(*{}))", chain, self.ref)
            return Table(inner, start, ops.maximum(ops.sub(stop, start), 0))
        if _is_array(self.ref.value[0]):
            return self._one_of_the_arrays(cx, row)
        for item in self.ref.value[:_SHORT]:
            self.inputs.prefer(cls, item, linked=cls)
        root, heap = self.root.ref, self.inputs.heap
        if (cls in heap.promoted or cls in (dict, set)) and root.path not in heap.promoted:
            self.inputs.prefer(root.path, root.value)
        if self not in self.inputs.tables:
            self.inputs.tables.append(self)
        return Row(self, row, cls)

    def _position(self, k: int, cls: Any) -> "Column":
        """Item `k` of each tuple, as it is stored."""
        item = "x[{}]" if cls.__getitem__ is tuple.__getitem__ else "tuple.__getitem__(x, {})"
        return self._child(k, self.name, f"[{item} for x in {{}}]", k, self.ref)

    def _one_of_the_arrays(self, cx: Builder, row: Expr) -> Value:
        count = len(self.ref.value)
        if count > _SHORT:
            self.packed_arrays = self.packed_arrays or PackedArrays(cx, self.inputs, self.ref, self.name)
            return self.packed_arrays.item(cx, row)
        self.binding.guard("len({}) == {}", self.ref, count)
        views = [self.inputs.take(self.binding.read("{}[{}]", self.ref, k), self.name) for k in range(count)]
        return cx.switch(row, [partial(views.__getitem__, k) for k in range(count)])

    @cached_property
    def number_type(self) -> type | None:
        """The type of every item, if they are numbers of one type."""
        cls = self.kinds[0][0] if len(self.kinds) == 1 else None
        return cls if cls in NUMBER_TYPES else None

    def numbers(self, cx: Builder) -> View:
        """A view of the items as one array."""
        self.inputs.locations.note_list(self.root)
        cls = self.number_type
        if cls is None:
            cx.refuse(f"`{self.name}` does not hold numbers of one supported type", "convert them to one type")
        self.binding.guard("{}({}, {})", _all_of, self.ref, self.kinds[0])
        self.packed = self._read_numbers(cx, "{}({}, {})", np.array, self.ref, np.dtype(cls))
        return self.inputs.array(self.packed, self.name)

    def _read_numbers(self, cx: Builder, template: str, *operands: Any) -> Ref:
        try:
            return self.binding.read(template, *operands)
        except OverflowError:
            raise OverflowError(f"an int in `{self.name}` needs more than 64 bits\n{cx.span.excerpt()}") from None

    def stacked(self, cx: Builder) -> View:
        """Nested or mixed numbers as one array, as `np.array` would make it."""
        self.inputs.locations.note_list(self.root)
        packed = self.binding.read("{}({})", np.array, self.ref)
        if not is_supported(packed.value.dtype):
            cx.refuse(f"`{self.name}` does not make an array of numbers", "index the list itself")
        return self.inputs.array(packed, self.name)

    def has_field(self, name: str) -> bool:
        self.inputs.locations.note_list(self.root)
        if inspect.ismemberdescriptor(inspect.getattr_static(type(self.ref.value[0]), name, None)):
            return True
        if any(name in getattr(item, "__dict__", ()) for item in self.ref.value):
            return True
        self.binding.guard("not any({} in getattr(x, '__dict__', ()) for x in {})", name, self.ref)
        return False

    def field(self, name: str) -> "Column":
        try:
            return self._child((getattr, name), name, "[getattr(x, {}) for x in {}]", name, self.ref)
        except AttributeError as error:
            raise CompileError(str(error), self.inputs.span(), "give every object of the class this field") from None

    def store(self, cx: Builder, row: Expr, value: Value) -> None:
        """Set one item of a field's column."""
        kind = self.kinds[0] if len(self.kinds) == 1 else (None, None)
        if isinstance(value, Tuple) and kind == (value.cls, len(value.items)):
            self.binding.guard("{}({}, {})", _all_of, self.ref, kind)
            for k, item in enumerate(value.items):
                self._position(k, value.cls).store(cx, row, item)
        elif unions.is_plain(value) and {cls for cls, _ in self.kinds} <= NUMBER_TYPES:
            self._store_number(cx, row, value)
        elif isinstance(value, View):
            cause = f"`{self.name}` cannot be set to another array in one object of a list"
            cx.refuse(cause, f"assign its elements: `.{self.name}[...] = ...`")
        else:
            cx.refuse(
                f"this would change the type of `{self.name}` in one object of a list",
                "give the field this type in every object from the start (0.0 rather than 0, say)",
            )
        self.written = True

    def _store_number(self, cx: Builder, row: Expr, value: Number) -> None:
        held = (NumberType(np.dtype(cls), not issubclass(cls, np.generic)) for cls, _ in self.kinds)
        types = [*held, *unions.types_of([value]), *(self.storage.types if self.storage else ())]
        needed = sum((Storage((type,)) for type in types), Storage())
        if needed.is_tagged and needed != self.storage:
            self.inputs.knowledge.fields[self.ref.path] = needed
            raise LowerAgain
        needed.store(cx, self._tagged(cx) if self.storage else [self.numbers(cx)], (row,), value, first=False)

    def _tagged(self, cx: Builder) -> list[View]:
        assert self.storage
        self.packed = self._read_numbers(cx, "{}.pack({})", self.storage, self.ref)
        parts = (self.binding.read("{}[{}]", self.packed, k) for k in range(len(self.storage.dtypes)))
        return [self.inputs.array(part, self.name) for part in parts]

    def current(self) -> Ref:
        """A ref to a function that gives the items as the call has left them."""
        if not self.written:
            return self.binding.read("{}.copy", self.ref)
        if self.storage:
            return self.binding.read("{}({}.unpack, *{})", partial, self.storage, self.packed)
        if self.number_type:
            weak = not issubclass(self.number_type, np.generic)
            return self.binding.read("{}.tolist" if weak else "{}.__iter__", self.packed)
        parts = [self._children[k].current() for k in range(self.kinds[0][1])]
        return self.binding.read("{}({}, {}" + ", {}" * len(parts) + ")", partial, _zipped, self.kinds[0][0], *parts)

    def write_backs(self) -> list[Ref]:
        """Refs to functions that copy the written fields into the objects."""
        fields = [(key, child) for key, child in self._children.items() if isinstance(key, tuple) and child.written]
        template = "{}({}, {}, {}, {})"
        return [self.binding.read(template, partial, _assign, self.ref, key[1], c.current()) for key, c in fields]


def _zipped(cls: type, *parts: Callable[[], Any]) -> list[Any]:
    return [tuple.__new__(cls, items) for items in zip(*(part() for part in parts))]


def _assign(objects: Sequence[Any], name: str, values: Callable[[], Any]) -> None:
    for item, value in zip(objects, values()):
        setattr(item, name, value)

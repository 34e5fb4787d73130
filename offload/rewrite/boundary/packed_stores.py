"""Containers that cross between Python and the heap. Each crossing keeps their aliasing, and works column by column."""

import array
import ctypes
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from enum import Enum
from itertools import accumulate, chain, starmap
from typing import Any

import numpy as np

from offload.errors import CompileError
from offload.ir import heap, ops
from offload.ir.expr import Expr, Var
from offload.ir.generated import CALL_OBJECTS
from offload.ir.types import Type, is_half
from offload.memory.windows import window
from offload.rewrite.boundary import strings
from offload.rewrite.boundary.columns import NUMBER_TYPES
from offload.rewrite.core import unions
from offload.rewrite.core.binding import Binding, Ref
from offload.rewrite.core.fields import Fields, Unfit, frozen_instance
from offload.rewrite.core.kinds import FLAVOURS, Boxed, Kind, Kinds
from offload.rewrite.core.values import (
    UNBOUND,
    Bound,
    Choice,
    Constant,
    Scalar,
    Store,
    Tuple,
    Union,
    Value,
    constant,
    contents,
    python,
    same_constant,
)

Array = np.ndarray[Any, Any]
_HEADER_BYTES = 8 * heap.HEADER_WORDS


def model_of(kinds: Kinds, site: Hashable, containers: Sequence[Any], seen: dict[int, Kind]) -> Store:
    """The type of these containers, which are of one class. `seen` has the kind of each that was met before."""
    kind = kinds.unify([kinds.at(site), *(seen[id(each)] for each in containers if id(each) in seen)])
    unseen, cls = [each for each in containers if id(each) not in seen], type(containers[0])
    seen.update(dict.fromkeys(map(id, unseen), kind))
    kinds.alive.append(unseen)

    def models(items: Sequence[Any], place: Hashable) -> list[Value]:
        groups, found = defaultdict[Any, list[Any]](list), list[Value]()
        for item in items:
            groups[type(item), len(item) if isinstance(item, tuple) else id(item) * _is_constant(item)].append(item)
        for key, (first, *others) in groups.items():
            if isinstance(first, tuple):
                columns = [models(column, (place, key, k)) for k, column in enumerate(zip(first, *others))]
                found.append(Tuple(tuple(kinds.merger(len(c), {}).value(c, ()) for c in columns), type(first)))
            elif _is_constant(first):
                found.append(Constant(first))
            elif FLAVOURS[type(first)] is Fields:
                kinds.link(type(first))
                kinds.unmodelled.append([first, *others])
                found.append(Store(Var("list", Type.I64, 0, 2**60), kinds.at(key[0]), key[0]))
            elif type(first) in FLAVOURS:
                found.append(model_of(kinds, (place, key), [first, *others], seen))
            elif type(first) in (str, bytes):
                found.append(_text_model(kinds, (place, key), first))
            elif first is None or type(first) in NUMBER_TYPES:
                found.append(constant(first if first is None else type(first)(0)))
            else:
                raise Unfit(type(first).__name__)
        return found

    for model in models([item for each in unseen for item in FLAVOURS[cls].unpack(each)[0]], site):
        kinds.learn(kind.root, model)
    return Store(Var("list", Type.I64, 0, 2**60), kind.root, cls)


def _is_constant(item: object) -> bool:
    return (
        item is UNBOUND.value
        or isinstance(item, type)
        or (isinstance(item, Enum) and not isinstance(item, int | float))
    )


def can_be_data(value: Any, linked: type | None = None) -> bool:
    """Whether it could be a store, with all that it holds. With `linked`, also whether it leads to another of those."""

    def held(items: list[Any]) -> Iterator[Any]:
        for item in items:
            if isinstance(item, tuple | list | set | frozenset):
                yield from item
            elif isinstance(item, dict) and type(item) in FLAVOURS:
                yield from (*item, *item.values(), getattr(item, "default_factory", None))
            elif FLAVOURS[type(item)] is Fields:
                yield from Fields.unpack(item)[0][0]

    level, seen, is_linked = [value], {id(value)}, linked is None
    try:
        while level := list(held(level)):
            is_linked |= any(type(item) is linked for item in level)
            level = [item for item in level if not (item is None or type(item) in (*NUMBER_TYPES, str, bytes))]
            if not all(_is_constant(item) or isinstance(item, tuple) or FLAVOURS[type(item)] for item in level):
                return False
            level = list({id(item): item for item in level if id(item) not in seen}.values())
            seen.update(map(id, level))
    except Unfit:
        return False
    return is_linked


def _text_model(kinds: Kinds, site: Hashable, text: str | bytes) -> Value:
    codes = Store(Var("list", Type.I64, 0, 2**60), kinds.at(site), list)
    return Bound(Boxed(cls=type(text)), (codes, python(0), python(0)))


def adopt(inputs: Any, ref: Ref, name: str) -> Store:
    """An input as a store."""
    kinds = inputs.heap
    try:
        site: Any = type(ref.value) if FLAVOURS[type(ref.value)] is Fields else ref.path
        store = kinds.inputs[ref] = model_of(kinds, site, [ref.value], kinds.seen)
        while kinds.unmodelled:
            objects = kinds.unmodelled.pop()
            model_of(kinds, objects[0].__class__, objects, kinds.seen)
    except Unfit as error:
        cause = f"`{name}` holds a value of type `{error}`, so it cannot grow or be rearranged in compiled code"
        raise CompileError(cause, inputs.span(), "change a copy, or a list of indices") from None
    if type(ref.value) is array.array:  # Even an empty one has a type of item.
        inputs.binding.guard("{}.typecode == {}", ref, ref.value.typecode)
        kinds.learn(store.kind, constant(np.dtype(ref.value.typecode).type(0)))
    inputs.parameters.add(store.handle)
    kinds.is_stale = True  # The ends of the call that are lowered already must write it back.
    return store


def can_cross(kind: Kind) -> bool:
    parts = contents([kind.model] if kind.model else [])
    return all(isinstance(x.function, Boxed) if isinstance(x, Bound) else isinstance(x, _PLAIN) for x in parts)


_PLAIN = (Scalar, Choice, Constant, Tuple, Store)


def _fits(model: Value, item: Any) -> bool:
    match model:
        case Scalar():
            return type(item) is (model.enum or model.python_type)
        case Choice(_, options):
            return any(_fits(option, item) for option in options)
        case Tuple(items, cls):
            return isinstance(item, tuple) and type(item) is cls and len(item) == len(items)
        case Store(cls=cls) | Bound(Boxed(None, cls), (_, _, _)):
            return type(item) is cls
    return isinstance(model, Constant) and same_constant(model.value, item)


def _columns(kind: Kind, memory: Any, count: int) -> dict[Expr, Array]:
    places = kind.offsets.items() if count else ()
    found: dict[Expr, Array] = {x: np.ndarray(count, x.type.dtype, memory, at, (kind.width,)) for x, at in places}
    return found | {narrow: found[wide] for narrow, wide in kind.twins.items() if count}


class Crossing:
    """One call's containers. It puts the arguments into memory of its own, and later reads what the heap holds."""

    def __init__(self, flavours: dict[type, Any]) -> None:
        self._flavours, self._memory, self._chain = flavours, list[Array](), 0
        self._packed: list[tuple[Store, list[int]]] = []
        self._places: dict[int, tuple[int, Kind]] = {}
        self._arguments: dict[int, Any] = {}
        self._pending: list[Any] = []
        self.objects: dict[int, Any] = {}

    def pack(self, models: Sequence[Store], *arguments: Any) -> list[int]:
        """Gives the handle of each argument, and then the chain of all the stores."""
        handles = [self._handles(model, [argument])[0] for model, argument in zip(models, arguments)]
        while self._pending:
            self._pack(*self._pending.pop())
        return [*handles, self._chain]

    def holds(self, value: Any) -> bool:
        """Whether it is one of the containers that were packed, or a sequence that leads to one."""
        if id(value) in self._places:
            return True
        value = list(value.values()) if isinstance(value, dict) else value
        is_nested = isinstance(value, list | tuple) and not {list, tuple, dict, set}.isdisjoint(map(type, value))
        return is_nested and any(map(self.holds, value))

    def _new_headers(self, count: int) -> Array:
        self._memory.append(np.zeros((count, heap.HEADER_WORDS), np.int64))
        return self._memory[-1]

    def _handles(self, model: Store, containers: Sequence[Any]) -> list[int]:
        kind, places = model.kind.root, self._places
        if new := list({id(each): each for each in containers if id(each) not in places}.values()):
            headers = self._new_headers(len(new))
            handles = (headers.ctypes.data + _HEADER_BYTES * np.arange(len(new))).tolist()
            headers[:, heap.NEXT], self._chain = [self._chain, *handles[:-1]], handles[-1]
            places.update((id(each), (handle, kind)) for each, handle in zip(new, handles))
            self._packed.append((model, handles))
            self._arguments.update(zip(handles, new))
            self._pending.append((kind, headers, list(map(self._flavours[model.cls].unpack, new))))
        if any(places[id(each)][1] is not kind for each in containers):
            raise Unfit
        return [places[id(each)][0] for each in containers]

    def _pack(self, kind: Kind, headers: Array, unpacked: Sequence[tuple[Sequence[Any], int]]) -> None:
        lengths, items = np.array([len(x) for x, _ in unpacked]), list(chain.from_iterable(x for x, _ in unpacked))
        self._memory.append(memory := np.zeros(len(items) * kind.width, np.uint8))
        headers[:, heap.LENGTH] = headers[:, heap.CAPACITY] = lengths
        headers[:, heap.DATA] = memory.ctypes.data + (lengths.cumsum() - lengths) * kind.width
        headers[:, heap.WIDTH], headers[:, heap.HANDLES] = kind.width, kind.handles
        headers[:, heap.WORD] = [word for _, word in unpacked]
        self._write(kind.model, items, _columns(kind, memory, len(items)), np.arange(len(items)))

    def _write(self, model: Value | None, items: Sequence[Any], columns: dict[Expr, Array], rows: Array) -> None:
        if not len(items):
            return
        samples = dict(zip(map(type, items), items)).values() if isinstance(model, Scalar) else items
        if model is None or not all(_fits(model, item) for item in samples):
            raise Unfit
        match model:
            case Scalar(parts):
                numbers = np.array(items, model.dtype)
                for part, values in zip(parts, (numbers.real, numbers.imag) if parts[1:] else [numbers]):
                    columns[part][rows] = values
            case Tuple(parts):
                for held, column in zip(parts, zip(*items)):
                    self._write(held, column, columns, rows)
            case Store(handle):
                columns[handle][rows] = self._handles(model, items)
            case Bound(_, (Store(handle), Scalar((start,)), Scalar((length,)))):
                codes, header = strings.encode(items[0][:0].join(items)), self._new_headers(1)
                header[0, [heap.LENGTH, heap.DATA]] = len(codes), codes.ctypes.data
                columns[length][rows] = lengths = np.array(list(map(len, items)))
                columns[start][rows], columns[handle][rows] = lengths.cumsum() - lengths, header.ctypes.data
                self._memory.append(codes)
            case Choice(selector, options):
                tags = np.array([next(k for k, x in enumerate(options) if _fits(x, item)) for item in items])
                tests = enumerate(model.tests) if isinstance(model, Union) else None
                for part, values in [(test, tags <= k) for k, test in tests] if tests else [(selector, tags)]:
                    columns[part][rows] = values
                for k, option in enumerate(options):
                    own = [items[j] for j in np.flatnonzero(tags == k).tolist()]
                    self._write(option, own, columns, rows[tags == k])
                    for wider in options[k + 1 :] if isinstance(model, Union) and own else ():
                        if unions.promotes(*map(unions.NumberType.of, (option, wider))):  # type: ignore[arg-type]
                            self._write(wider, list(map(wider.python_type, own)), columns, rows[tags == k])  # type: ignore[attr-defined]

    def read(self, model: Store, handle: int, afresh: bool) -> None:
        """Add a store and all that it holds to `objects`. The call's own arguments get what their stores hold now."""
        self.objects = {0: None} if afresh else self.objects
        for packed in self._packed if afresh else ():
            self._objects(*packed)
        self._objects(model, [handle])
        fills = []
        while self._pending:
            model, handles = self._pending.pop(0)
            fill = self._flavours[model.cls].fill
            fills += [(fill, self.objects[at], *held) for at, held in zip(handles, self._contents(model, handles))]
        for fill, *operands in reversed(fills):
            fill(*operands)

    def _contents(self, model: Store, handles: Sequence[int]) -> list[tuple[list[Any], int]]:
        """The items and the word of each."""
        kind, headers = model.kind.root, _headers(handles)
        lengths, places, words = (headers[:, word].tolist() for word in (heap.LENGTH, heap.DATA, heap.WORD))
        memory = b"".join(ctypes.string_at(at, n * kind.width) for at, n in zip(places, lengths))
        items = self._items(kind.model, _columns(kind, memory, sum(lengths)), np.arange(sum(lengths)))
        return [(items[end - n : end], word) for end, n, word in zip(accumulate(lengths), lengths, words)]

    def _objects(self, model: Store, handles: Sequence[int]) -> list[Any]:
        flavour, new = self._flavours[model.cls], [at for at in dict.fromkeys(handles) if at not in self.objects]
        if hasattr(flavour, "make") and (made := [at for at in new if at not in self._arguments]):
            self.objects.update(zip(made, starmap(flavour.make, self._contents(model, made))))
        if new := [at for at in new if at not in self.objects]:
            self.objects.update(
                (at, self._arguments[at] if at in self._arguments else flavour.blank(model.cls)) for at in new
            )
            self._pending.append((model, new))
        return list(map(self.objects.__getitem__, handles))

    def _items(self, model: Value | None, columns: dict[Expr, Array], rows: Array) -> list[Any]:
        def each(parts: Sequence[Value]) -> list[Any]:
            return list(zip(*(self._items(part, columns, rows) for part in parts))) if parts else [()] * len(rows)

        match model:
            case _ if not len(rows):
                return []
            case Scalar(parts) if model.enum or model.python_type not in NUMBER_TYPES:
                return list(map(model.rebuild, zip(*(columns[part][rows].tolist() for part in parts))))
            case Scalar(parts):
                values = np.stack([columns[part][rows] for part in parts], axis=1)
                values = (values.astype if is_half(model.dtype) else values.view)(model.dtype)[:, 0]
                return values.tolist() if model.weak else list(values)
            case Tuple(parts, cls):
                return each(parts) if cls is tuple else [tuple.__new__(cls, item) for item in each(parts)]
            case Store(handle):
                return self._objects(model, columns[handle][rows].tolist())
            case Bound(Boxed(place=int(place)), index):
                kept = CALL_OBJECTS.get()[place]
                return [kept[row[0]] if row else kept for row in each(index)]
            case Bound(Boxed(None, cls), (Store(handle), Scalar((start,)), Scalar((length,)))):
                handles, which = np.unique(columns[handle][rows], return_inverse=True)
                places, size = _headers(handles.tolist())[which, heap.DATA], strings.DTYPES[cls].itemsize
                places, lengths = places + columns[start][rows] * size, columns[length][rows]
                memory = b"".join(map(ctypes.string_at, places.tolist(), (lengths * size).tolist()))
                text, ends = strings.decode(np.frombuffer(memory, strings.DTYPES[cls])), lengths.cumsum().tolist()
                return [text[end - n : end] for end, n in zip(ends, lengths.tolist())]
            case Bound(Boxed(None, cls), _, fields):
                return [frozen_instance(cls, dict(zip(fields.keys, item))) for item in each(fields.items)]
            case Bound(Boxed(dtype), (Store(handle), *shape)):
                return [self._array(at, dtype, n) for at, n in zip(columns[handle][rows].tolist(), each(shape))]
            case Choice(selector, options):
                tags = (
                    sum(~columns[x][rows] for x in model.tests) if isinstance(model, Union) else columns[selector][rows]
                )
                found = [iter(self._items(option, columns, rows[tags == k])) for k, option in enumerate(options)]
                return [next(found[k]) for k in np.asarray(tags).tolist()]
        assert isinstance(model, Constant)
        return [model.value] * len(rows)

    def _array(self, handle: int, dtype: Any, shape: tuple[int, ...]) -> Any:
        if handle not in self.objects:
            made, header = np.empty(shape, dtype), _headers([handle])[0].tolist()
            if (word := header[heap.WORD]) < 0:
                place = np.frombuffer(ctypes.string_at(header[heap.DATA] + made.nbytes, 8 + 8 * made.ndim), np.int64)
                offset, *strides = place.tolist()
                made = window(CALL_OBJECTS.get()[-word - 1], offset, made.dtype, shape, tuple(strides))
            elif word:
                made = CALL_OBJECTS.get()[word - 1]
            else:
                ctypes.memmove(made.ctypes.data, header[heap.DATA], made.nbytes)
            self.objects[handle] = made
        return self.objects[handle]


def _headers(handles: Sequence[int]) -> Array:
    memory = b"".join(ctypes.string_at(handle, _HEADER_BYTES) for handle in handles)
    return np.frombuffer(memory, np.int64).reshape(len(handles), -1)


def read_store(position: int, model: Store, afresh: bool, handle: int) -> tuple[()]:
    CALL_OBJECTS.get()[position].read(model, handle, afresh)
    return ()


def crossing_of(kinds: Kinds, binding: Binding) -> Ref:
    kinds.crossing = kinds.crossing or binding.read("{}({})", Crossing, FLAVOURS)
    return kinds.crossing


def pack_inputs(inputs: Any) -> Expr:
    """Have the binder pack the inputs that are stores, and give their chain. No other input may lead to one."""
    kinds, binding = inputs.heap, inputs.binding
    if not kinds.inputs:
        return ops.ZERO
    if inputs.locations.sites:
        cause = "a container that was passed in cannot grow in a section with a `@host` call or other step in Python"
        raise CompileError(cause, inputs.span(), "change a copy, and return that")
    others = [ref for ref in inputs.containers if ref not in kinds.inputs]
    crossing, template = crossing_of(kinds, binding), "{}.pack({}" + ", {}" * len(kinds.inputs) + ")"
    handles = binding.read(template, crossing, tuple(kinds.inputs.values()), *kinds.inputs)
    if shared := [ref.path for ref in others if binding.decide("{}.holds({})", crossing, ref)]:
        kinds.promote(*shared)
    if any(binding.decide("{}.holds({})", crossing, field.ref) for table in inputs.tables for field in table.family()):
        cause = "a list that this section changes is also a field of an object in a list"
        raise CompileError(cause, inputs.span(), "reach it in one way only")
    variables = [*(store.handle for store in kinds.inputs.values()), Var("chain", Type.I64)]
    for k, var in enumerate(variables):
        inputs.scalar(binding.read("{}[{}]", handles, k), var)
    return variables[-1]

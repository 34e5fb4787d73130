"""Lowering the functions of `primitive`, and turning a list that was a plain value into a store."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

import numpy as np

from offload.ir import heap, ops, poly, walk
from offload.ir import nodes as ir
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import MAX_LENGTH, Type
from offload.rewrite.arrays import elementwise, memory_order
from offload.rewrite.boundary import strings
from offload.rewrite.containers import primitive
from offload.rewrite.context import Context
from offload.rewrite.core.binding import Ref
from offload.rewrite.core.conversions import to_index
from offload.rewrite.core.fields import is_plain_class
from offload.rewrite.core.kinds import Boxed, Kind
from offload.rewrite.core.registry import member, register, takes_choices
from offload.rewrite.core.retry import LowerAgain
from offload.rewrite.core.values import (
    Adapter,
    Bound,
    Choice,
    Constant,
    Dict,
    Lookup,
    Object,
    Row,
    Rows,
    Site,
    Store,
    String,
    Table,
    Text,
    Tuple,
    Value,
    View,
    constant,
    contents,
    describe,
    is_frozen,
    map_contents,
    python,
    type_of,
)
from offload.rewrite.objects import texts

# Each may give what stands in a store for a value, or the value itself.
BOXERS: list[Callable[[Context, Value], Value]] = []


class Copy(ir.Block):
    """Copies `source` into a store. `copies` checks that nothing can tell the two apart."""

    source: Any = None
    kind: Any = None
    # Whether the store notes which of the caller's arrays it stands for.
    is_noted: bool = False


@contextmanager
def _header(cx: Context, store: Store) -> Iterator[heap.Header]:
    header = heap.Header([], store.kind.root.headers, store.kind.root.items, store.handle)
    yield header
    for stmt in walk.rewrite(header.code, lambda stmt: replace(stmt, span=cx.span)):
        cx.emit(stmt)


def _used(store: Store) -> Kind:
    kind: Kind = store.kind.root
    kind.is_used = True
    return kind


def read(cx: Context, store: Store, word: int = heap.LENGTH) -> Expr:
    with _header(cx, store) as header:
        return header[word]


def new(cx: Context, cls: type, site: Hashable) -> Store:
    if cx.scope.target == "fpga":
        cx.refuse("hardware has no containers that grow", "fill an array of a known size")
    kinds, handle = cx.inputs.heap, Var("list", Type.I64, 0, 2**60)
    kinds.addresses.add(handle)
    cx.emit(heap.step("new", [kinds.arena], [handle], (kinds.chain, *kinds.at(site).buffers)))
    return Store(handle, kinds.at(site), cls)


def filled(cx: Context, items: Value, times: Value | None = None) -> Store:
    """`list(items) * times`, as a store of this site."""
    made = new(cx, list, cx.site())
    cx.call(cx.run(getattr, made, Constant("extend")), [items])
    if times:
        cx.call(cx.run(getattr, made, Constant("__imul__")), [times])
    return made


def get(cx: Context, store: Store, index: Expr) -> Value:
    kind, kinds = _used(store), cx.inputs.heap
    if kind.model is None:
        cx.fail(IndexError, "index out of range")
    merger, data, length = kinds.merger(1, {}), read(cx, store, heap.DATA), read(cx, store)
    item = merger.value([kind.model], ())
    for var, (part,) in merger.inputs.items():
        place = poly.add(data, kind.offsets[kind.twins.get(part, part)])  # type: ignore[index]
        cx.emit(ir.Load(var, heap.column(kind.items, place, length, kind.width, var.type), (index,)))
    return _unboxed(cx, item)


def _parts(cx: Context, store: Store, value: Value) -> dict[int, Expr]:
    """What to write at each offset of an item."""
    if cx.has_opaque(value):
        hand_over(cx, [store])
        cx.refuse("this container cannot hold a value from Python", "convert it first, with `float` or `int`")
    boxed = map_contents(value, partial(_boxed, cx))
    kind = store.kind.root
    parts = {kind.offsets[part]: expr for part, expr in cx.inputs.heap.learn(kind, boxed).items()}
    kind.is_used = True
    return parts


def _boxed(cx: Context, value: Value) -> Value:
    for box in BOXERS:
        value = box(cx, value)
    match value:
        case View(tensor=None, cls=None) if value.dtype.kind in "biufc":
            return _boxed_array(cx, value)
        case String() | Text():
            data = in_heap(cx, texts.as_data(cx, value))
            store, (start,), (length,) = cx.inputs.heap.texts[data.codes.base], data.codes.origin, data.codes.shape
            return Bound(Boxed(cls=type_of(data)), (store, python(start), python(length)))
        case Constant(str() | bytes()) if type(value.value) in (str, bytes):
            cx.inputs.prefer_data()
            return _boxed(cx, texts.as_data(cx, value)) if cx.inputs.text_is_data else value
        case Lookup(ref):
            cx.inputs.heap.promote(ref.path)
        case Tuple() | Table() | Dict() if type_of(value) in (list, set, dict):
            promote(cx, value)
        case Row(column, index):
            return _kept(cx, column.ref, replace(value, index=ops.ZERO), python(index))
        case Object(ref=Ref() as ref):
            return _kept(cx, ref, value)
        case Object(cls, owner, None) if is_frozen(cls):
            fields = {name: map_contents(field, partial(_boxed, cx)) for name, field in cx.state[owner].items()}
            return Bound(Boxed(cls=cls), (), Dict.of(fields))
        case Adapter():
            cx.refuse("an iterator cannot be kept in a list that grows", "keep a list of its items, and `pop` them")
        case Object(ref=None) | View() | Table(Rows()):
            cx.refuse(f"{describe(value)} cannot be kept in a list that grows", "keep a tuple of its parts")
    return value


def in_heap(cx: Context, text: String) -> String:
    """The string as a stretch of a store, which its slices share."""
    codes = text.codes
    if codes.base in cx.inputs.heap.texts and codes.steps == ((ops.ONE,),):
        return text
    store, _ = _boxed_array(cx, codes, can_change=False).args
    return _text_in(cx, store, type_of(text), ops.ZERO, codes.shape[0])  # type: ignore[arg-type]


def _text_in(cx: Context, store: Store, cls: type, start: Expr, length: Expr) -> String:
    whole = _array_in(cx, store, strings.DTYPES[cls], (Const(MAX_LENGTH),))
    cx.inputs.heap.texts[whole.base] = store
    return String(replace(whole, origin=(start,), shape=(length,)))


def _kept(cx: Context, ref: Ref, value: Value, *index: Value) -> Value:
    """One of the caller's objects, or an item of its list."""
    cx.inputs.heap.kept[cx.binding.keep(ref)] = value
    return Bound(Boxed(place=cx.binding.keep(ref)), index)


def _boxed_array(cx: Context, view: View, can_change: bool = True) -> Bound:
    kinds = cx.inputs.heap
    store = kinds.boxes.get(view)
    if store is None:
        store = new(cx, list, (cx.site(), view.dtype))
        kinds.arrays.update([store.kind] * can_change)
        size = poly.mul(view.size, 1 + (view.dtype.kind == "c"))
        unit = Type.of(view.dtype).size
        ref, place = _in_an_argument(cx, view) if can_change else (None, ())
        with _header(cx, store) as header:
            header.grow_if(ops.TRUE, kinds.arena, poly.add(size, 8 * len(place) // unit), ops.ZERO, unit, 0)
            header[heap.LENGTH] = size
            if ref:  # The caller gets its own array back. A negative word says that `place` follows the elements.
                header[heap.WORD] = Const((cx.binding.keep(ref) + 1) * (-1 if place else 1))
        copy = _array_in(cx, store, view.dtype, view.shape)
        memory_order.copied(cx, copy, view)
        with cx.collecting([]) as body:
            elementwise.fill(cx, copy, view)
            for k, word in enumerate(place):
                end = poly.add(read(cx, store, heap.DATA), poly.mul(size, unit))
                cx.emit(ir.Store(heap.column(copy.base.buffer, end, Const(len(place)), 8, Type.I64), (Const(k),), word))
        cx.body += (
            [Copy(ir.Label("copy"), tuple(body), source=view.base, kind=store.kind, is_noted=bool(ref), span=cx.span)]
            if can_change
            else body
        )
    return Bound(Boxed(view.dtype), (store, *map(python, view.shape)))


def _in_an_argument(cx: Context, view: View) -> tuple[Ref | None, tuple[Expr, ...]]:
    """The caller's array that the view shows. If it is not the whole, its offset there and its strides, in bytes."""
    if ref := cx.inputs.origin(view):
        return ref, ()
    for ref, array in zip(cx.binding.arrays, cx.inputs.arrays):
        if array.buffer is view.base.buffer and ref in cx.inputs.users_arrays and isinstance(ref.value, np.ndarray):
            flat = view.flatten()
            offset = poly.sub(poly.mul(flat.offset, flat.unit), poly.mul(array.offset, array.unit))
            return ref, (offset, *(poly.mul(stride, flat.unit) for stride in flat.strides[: view.rank]))
    return None, ()


def _array_in(cx: Context, store: Store, dtype: Any, shape: tuple[Expr, ...]) -> View:
    data, array = read(cx, store, heap.DATA), ir.Array.fresh("item", dtype, shape)
    view = View.of(replace(array, buffer=store.kind.root.items, offset=ops.floordiv(data, array.unit)))
    cx.inputs.heap.addresses.add(data)
    cx.inputs.heap.boxes[view] = store
    return view


def _unboxed(cx: Context, item: Value) -> Value:
    def bounded(length: Value) -> Expr:
        return cx.let("length", ops.minimum(ops.maximum(to_index(cx, length), 0), MAX_LENGTH))

    def change(part: Value) -> Value:
        match part:
            case Bound(Boxed(place=int(place)), index):
                kept = cx.inputs.heap.kept[place]
                return replace(kept, index=to_index(cx, index[0])) if isinstance(kept, Row) else kept
            case Bound(Boxed(None, cls), (Store() as store, start, length)):
                return _text_in(cx, store, cls, bounded(start), bounded(length))
            case Bound(Boxed(None, cls), _, fields):
                made, held = Object(cls, Var.next_serial()), [_unboxed(cx, field) for field in fields.items]
                cx.state = {**cx.state, made.owner: dict(zip(fields.keys, held))}
                cx.inputs.sealed.add(made.owner)  # It stands for another, so `is` cannot tell.
                return made
            case Bound(Boxed(dtype), (Store() as store, *shape)):
                return _array_in(cx, store, dtype, tuple(map(bounded, shape)))
            case Choice(_, options) if type(part) is Choice and any(isinstance(x, Bound) for x in contents(options)):
                return cx.each(part, partial(_unboxed, cx))
        return part

    return map_contents(item, change)


def promote(cx: Context, items: Tuple | Table | Dict) -> NoReturn:
    """Lower again, with this container as a store from where it is made."""
    kinds, column = cx.inputs.heap, getattr(items, "column", None)
    keys: set[Hashable] = {items.site or (items.ref and items.ref.path)}
    if isinstance(column, Rows) and not column.nesting:
        keys.update(column.sites)
    elif column and not isinstance(column, Rows) and not items.site and type(column.root.ref.value) is list:
        keys.add(column.root.ref.path)
    name = type_of(items).__name__
    if not (keys := {key for key in keys if key and key not in kinds.promoted}):
        cx.refuse(f"this {name} can only be read in compiled code", f"change a copy: `{name}(...)`")
    kinds.promote(*keys)


def hand_over(cx: Context, values: Iterable[Value]) -> None:
    """Lower again if need be, with the containers that compiled code made among these values as Python's own."""
    parts, known = list(contents(values)), cx.inputs.knowledge.handed_over
    kinds = {part.kind.root for part in parts if isinstance(part, Store)}
    if any(isinstance(part, Store) and is_plain_class(part.cls) for part in parts):
        cx.refuse("Python cannot change a linked object while compiled code holds it", "return the new values instead")
    sites = [getattr(part, "site", None) for part in parts]
    sites += [site for site, kind in cx.inputs.heap.by_site.items() if kind.root in kinds]
    if places := {site.calls for site in sites if isinstance(site, Site)} - known:
        known |= places
        raise LowerAgain


def _entry(function: Callable[..., Any]) -> Callable[[Callable[..., Value | None]], None]:
    """The value that is stored comes last, and is passed whole even if it may be several things."""

    def add(lower: Callable[..., Value | None]) -> None:
        def entry(cx: Context, store: Value, *args: Value) -> Value:
            return cx.each(store, lambda option: lower(cx, option, *args))

        register(function)(takes_choices(entry))

    return add


_entry(primitive.new)(lambda cx, cls: new(cx, cls.value, cx.site()))
_entry(primitive.size)(lambda cx, store: python(read(cx, store)))
_entry(primitive.get)(lambda cx, store, index: get(cx, store, to_index(cx, index)))
_entry(primitive.word)(lambda cx, store: python(read(cx, store, heap.WORD)))
_entry(primitive.recast)(lambda cx, store, cls: replace(store, cls=cls.value))
_entry(primitive.address)(lambda cx, store: python(store.handle))
_entry(primitive.is_store)(lambda cx, value: constant(isinstance(value, Store)))


@_entry(primitive.growing)
def _growing(cx: Context, items: Value) -> Value:
    if type_of(items) is not list:
        cx.fail(TypeError, f"expected a list, not {describe(items)}")
    return promote(cx, items) if isinstance(items, Tuple | Table) else items


@_entry(primitive.put)
def _put(cx: Context, store: Store, index: Value, value: Value) -> None:
    position, parts = to_index(cx, index), _parts(cx, store, value)
    with _header(cx, store) as header:
        header.put(position, parts.items(), store.kind.root.width)


@_entry(primitive.push)
def _push(cx: Context, store: Store, value: Value) -> None:
    parts, kind = _parts(cx, store, value), store.kind.root
    args, touched = (cx.inputs.heap.arena, store.handle, *parts.values()), heap.everything(kind.buffers)
    cx.last_write = Var.next_serial()
    cx.emit(heap.Append("append", args, (), touched, touched, tuple(parts), kind.width, kind.handles))


@_entry(primitive.resize)
def _resize(cx: Context, store: Store, length: Value) -> None:
    kind, count, old = _used(store), to_index(cx, length), read(cx, store)
    cx.check(ops.le(count, MAX_LENGTH), MemoryError, "cannot allocate {} items", count)
    with _header(cx, store) as header:
        lacks = ops.lt(header[heap.CAPACITY], count)
        header.grow_if(lacks, cx.inputs.heap.arena, count, ops.ZERO, kind.width, kind.handles)
        header[heap.LENGTH] = count

    def clear(index: Expr, _: object) -> None:
        with _header(cx, store) as header:
            header.put(index, ((8 * k, ops.ZERO) for k in range(kind.handles)), kind.width)

    if kind.handles:  # The collector may look at the new items before they are set.
        cx.loop(old, count, clear, order=ir.Order.SEQUENTIAL)


@_entry(primitive.shift)
def _shift(cx: Context, store: Store, count: Value) -> None:
    kind, dropped = _used(store), to_index(cx, count)
    with _header(cx, store) as header:
        if dropped.low < 0 and isinstance(dropped, Const):
            block, length = header[heap.BLOCK], header[heap.LENGTH]
            lacks = ops.or_(ops.eq(header[heap.DATA], block), ops.eq(block, 0))
            header.grow_if(lacks, cx.inputs.heap.arena, length, poly.add(length, 4), kind.width, kind.handles)
        header[heap.DATA] = ops.add(header[heap.DATA], ops.mul(dropped, kind.width))
        for word in (heap.LENGTH, heap.CAPACITY):
            header[word] = ops.sub(header[word], dropped)


@_entry(primitive.set_word)
def _set_word(cx: Context, store: Store, number: Value) -> None:
    word = to_index(cx, number)
    with _header(cx, store) as header:
        header[heap.WORD] = word


member(Store)(promote)

"""`x[key]` and `x[key] = value`, on values of any kind."""

import operator
from collections.abc import Callable
from dataclasses import replace
from enum import Enum
from functools import partial
from typing import Any

import numpy as np

from offload.errors import CompileError
from offload.ir import ops, poly
from offload.ir.expr import Const, Expr
from offload.rewrite.arrays import elementwise, errstate, promotion
from offload.rewrite.arrays.subclasses import as_class, class_among
from offload.rewrite.arrays.tensors import indexing as tensors
from offload.rewrite.arrays.tensors.plain import plain
from offload.rewrite.containers import iteration, list_writes, listing, lists, stores
from offload.rewrite.context import Context
from offload.rewrite.core import conversions, registry, views
from offload.rewrite.core.values import (
    Choice,
    Constant,
    Dict,
    NotConstant,
    Opaque,
    Range,
    Scalar,
    Slice,
    Store,
    String,
    Table,
    Tuple,
    Union,
    Value,
    View,
    constant,
    describe,
    known,
    python,
    type_of,
)
from offload.rewrite.objects import operators, texts
from offload.rewrite.objects.attributes import special_method
from offload.rewrite.scalars import prelude
from offload.rewrite.scalars.numbers import exact


class Indexable(Value):
    """A library value with subscripts of its own."""

    def get(self, cx: Context, key: Value) -> Value:
        raise NotImplementedError

    def set(self, cx: Context, key: Value, value: Value) -> None:
        raise NotImplementedError


def _keys(cx: Context, key: Value) -> list[Value]:
    key = as_class(key, None) if class_among([key]) else key
    keys = key.items if isinstance(key, Tuple) and issubclass(key.cls, tuple) else (key,)
    return [views.load(cx, k) if isinstance(k, View) and not k.rank and k.dtype.kind in "iu" else k for k in keys]


def _field_name(cx: Context, view: View, key: Value) -> str | None:
    if issubclass(type_of(key), str):
        return str(cx.static(key, "the name of a field"))
    if view.dtype.names and not view.rank and isinstance(key, Scalar):
        return view.dtype.names[int(cx.static(key, "the position of a field"))]
    return None


def _as_position(cx: Context, container: Value, key: Value) -> Value:
    if type_of(container) not in (np.ndarray, list, tuple, range) or isinstance(container, Store):
        return key
    return promotion.as_index(cx, key, IndexError if isinstance(container, View) else TypeError)


def _takes_unions(cx: Context, container: Value, key: Value) -> bool:
    """Whether one store serves each type that a number may have."""
    return views.is_basic(_keys(cx, key)) if isinstance(container, View) else type_of(container) is list


def _is_pythons(cx: Context, container: Value, *operands: Value) -> bool:
    """Whether only Python can take this subscript. A list converts its own index, and may hold an `Opaque`."""
    is_numpys = isinstance(container, View) or (isinstance(container, Constant) and registry.is_numpy(container.value))
    return isinstance(container, Opaque) or (is_numpys and cx.has_opaque(*operands))


def get_item(cx: Context, container: Value, key: Value) -> Value:
    if _is_pythons(cx, container, key):
        return cx.in_python(operator.getitem, container, key)
    if isinstance(container, Choice):
        return cx.each(container, lambda option: get_item(cx, option, key))
    if isinstance(key := _as_position(cx, container, key), Choice):
        return cx.each(key, lambda option: get_item(cx, container, option))
    if method := special_method(cx, container, "__getitem__"):
        return cx.call(method, (key,))
    container, key = cx.inputs.current(cx.state, container), plain(cx, cx.inputs.all_current(cx.state, key))
    if isinstance(container, Scalar | View) and container.tensor:
        return tensors.get_item(cx, container, key)
    if not (isinstance(container, Constant) and _is_known(key)):
        container = texts.looked_into(cx, container)
    match container:
        case String():
            return registry.MEMBERS[str.__getitem__](cx, container, key)
        case Tuple(cls=cls) if cls is set:
            pass
        case Tuple(is_view=True):
            cx.fail(TypeError, "a dict's keys, values and items are not subscriptable")
        case View():
            return _of_array(cx, container, key)
        case Tuple(items, cls) if isinstance(key, Slice):
            try:
                part = Tuple(items[cx.static(key, "a slice of a tuple")])
            except CompileError:
                if cx.scope.target == "fpga":
                    raise
                return get_item(cx, replace(stores.filled(cx, container), cls=list if cls is list else tuple), key)
            return list_writes.new_list(cx, part) if cls is list else part
        case Tuple(items):
            place = views.position(cx, conversions.to_index(cx, key), Const(len(items)))
            if not items:
                cx.fail(IndexError, "index out of range")
            return cx.switch(place, [partial(items.__getitem__, k) for k in range(len(items))])
        case Table():
            return _of_table(cx, container, key)
        case Range(start, _, step) if isinstance(key, Slice):
            picked = _positions(cx, container, key)
            first, last = (exact(cx, "add", start, exact(cx, "mul", step, k)) for k in (picked.start, picked.stop))
            return Range(first, last, exact(cx, "mul", step, picked.step))
        case Range(start, stop, step):
            place = views.position(cx, conversions.to_index(cx, key), views.trip_count(start, stop, step))
            return python(poly.add(start, poly.mul(step, place)))
        case Dict():
            return look_up(cx, container, key)
        case Indexable():
            return container.get(cx, key)
        case Constant(item) if registry.is_numpy(item) and (entry := registry.member_of(type(item), "__getitem__")):
            return entry(cx, item, key)
        case Constant(item) if isinstance(item, type) and issubclass(item, Enum):
            return look_up(cx, Dict.of({name: cx.inputs.fixed(m) for name, m in item.__members__.items()}), key)
        case Constant(str(text) | bytes(text)) if isinstance(key, Slice):
            if not _is_known(key):
                cx.inputs.prefer_data()
            return constant(text[cx.static(key, "a slice of a string")])
        case Constant(str(text)):
            return _character(cx, text, views.position(cx, conversions.to_index(cx, key), Const(len(text))))
        case Constant(bytes(data)):
            return _of_table(cx, iteration.list_of_bytes(cx, data), key)
        case Scalar(weak=False) if key != Tuple(()):
            return _of_array(cx, elementwise.as_array(cx, container), key)
        case Scalar(weak=False):
            return container
    is_generic = isinstance(container, Constant) and hasattr(container.value, "__class_getitem__")
    if is_generic or hasattr(type_of(container), "__getitem__"):
        cx.refuse(f"this subscript of {describe(container)} cannot be compiled", "use an array, or single indices")
    cx.fail(TypeError, f"{describe(container)} is not subscriptable")


def _is_known(value: Value) -> bool:
    try:
        known(value)
    except NotConstant:
        return False
    return True


def _of_array(cx: Context, view: View, key: Value) -> Value:
    if name := _field_name(cx, view, key):
        return views.element(cx, views.record_field(cx, view, name))
    keys = _keys(cx, key)
    if not views.is_basic(keys):
        picked = registry.MEMBERS[np.ndarray.__getitem__](cx, replace(view, cls=None), keys)
        return as_class(picked, view.cls) if view.cls else picked
    result = views.subview(cx, view, keys)
    return result if views.ELLIPSIS in keys else views.element(cx, result)


def _character(cx: Context, text: str, place: Expr) -> Value:
    if not text:
        cx.fail(IndexError, "string index out of range")
    if isinstance(place, Const):
        return Constant(text[int(place.value)])
    alphabet = sorted(set(text))
    codes = cx.inputs.fixed(np.searchsorted(list(map(ord, alphabet)), list(map(ord, text))))
    assert isinstance(codes, View)
    return Choice(views.load(cx, codes, (place,)).expr, tuple(map(Constant, alphabet)))


def _of_table(cx: Context, table: Table, key: Value) -> Value:
    if not isinstance(key, Slice):
        return lists.item(cx, table, views.position(cx, conversions.to_index(cx, key), table.length))
    start, step, length = views.resolve_slice(cx, key, table.length)
    if step is not ops.ONE:
        if table.cls is not list:
            cx.refuse("a long tuple can only be sliced with step 1", "loop over a `range`, or pass an array")
        return cx.run(_picked, table, _positions(cx, table, key))
    part = replace(table, start=poly.add(table.start, start), length=length, ref=None)
    return list_writes.new_list(cx, part) if table.cls is list else part


def _positions(cx: Context, sequence: Value, key: Slice) -> Range:
    start, step, length = views.resolve_slice(cx, key, iteration.items_of(cx, sequence).count)
    return Range(start, poly.add(start, poly.mul(step, length)), step)


def _picked(items: Any, positions: range) -> Any:
    return [items[k] for k in positions]


def look_up(cx: Context, table: Dict, key: Value, missing: Callable[[], Value] | None = None) -> Value:
    """`table[key]`, or `missing()` for a key that is not there."""
    table = cx.inputs.current(cx.state, table)
    operators.check_hashable(cx, key)
    if not _is_known(key):
        cx.inputs.search(table)
    if not table.keys:
        if missing is None and isinstance(key, Scalar):
            cx.check(ops.FALSE, KeyError, "{}", key.expr)
        return (
            missing() if missing else cx.fail(KeyError, repr(key.value) if isinstance(key, Constant) else "no such key")
        )
    found = operators.same_key(cx, cx.inputs.fixed(table.keys[0]), key)
    rest = Dict(table.keys[1:], table.items[1:])
    return cx.branch(found, lambda: table.items[0], lambda: look_up(cx, rest, key, missing))


def set_item(cx: Context, container: Value, key: Value, value: Value) -> None:
    if _is_pythons(cx, container, key, value):
        cx.in_python(operator.setitem, container, key, value)
        return
    if isinstance(container, Choice):
        cx.each(container, lambda option: set_item(cx, option, key, value))
    elif isinstance(key := _as_position(cx, container, key), Choice):
        cx.each(key, lambda option: set_item(cx, container, option, value))
    elif (
        isinstance(value, Choice)
        and not isinstance(container, Store)
        and not (isinstance(value, Union) and _takes_unions(cx, container, key))
    ):
        cx.each(value, lambda option: set_item(cx, container, key, option))
    elif isinstance(container, View):
        key, value = (cx.inputs.all_current(cx.state, each) for each in (key, value))
        _set_in_array(cx, *tensors.target(cx, container, key), plain(cx, value))
    elif isinstance(container, Indexable):
        container.set(cx, key, value)
    elif method := special_method(cx, container, "__setitem__"):
        cx.call(method, (key, value))
    elif isinstance(container, Tuple | Table) and container.cls is list:
        if isinstance(key, Slice):
            positions, count = _positions(cx, container, key), listing.count_of(cx, value)
            keeps_length = count is not None and cx.decide(ops.eq(count, iteration.items_of(cx, positions).count))
            if not (keeps_length or cx.frame.function.source.internal or cx.scope.target != "cpu"):
                stores.promote(cx, container)
            cx.run(prelude.set_slice, container, positions, value)
        else:
            list_writes.set_item(cx, container, key, value)
    elif isinstance(container, Dict):
        stores.promote(cx, container)
    else:
        cx.fail(TypeError, f"{describe(container)} does not support item assignment")


def _set_in_array(cx: Context, view: View, key: Value, value: Value) -> None:
    views.check_writable(cx, view)
    if not (isinstance(value, Scalar | View) and np.can_cast(value.dtype, view.dtype)):
        errstate.require_quiet(cx)
    keys = _keys(cx, key)
    if name := _field_name(cx, view, key):
        elementwise.assign(cx, views.record_field(cx, view, name), value)
    elif not views.is_basic(keys):
        registry.MEMBERS[np.ndarray.__setitem__](cx, replace(view, cls=None), keys, as_class(value, None))
    else:
        target = views.subview(cx, view, keys)
        whole = target.rank or target.dtype.fields or views.ELLIPSIS in keys
        if not whole and elementwise.is_array_like(value) and not (isinstance(value, View) and not value.rank):
            cx.fail(ValueError, "setting an array element with a sequence.")
        elementwise.assign(cx, target, value)

"""Linked objects, such as the nodes of a tree, whose shape is data.

An object is normally a set of variables. Once one of a class holds another, goes into a container or leaves compiled
code, lowering starts again, and each object of that class is a store: see `core/fields.py`.
"""

from offload.ir import ops
from offload.rewrite.containers import primitive, stores
from offload.rewrite.context import Context
from offload.rewrite.core.fields import Fields, names_of
from offload.rewrite.core.registry import member
from offload.rewrite.core.values import NONE, UNBOUND, Object, Store, Tuple, Value, is_frozen


@member(Fields.blank)
def _new(cx: Context, cls: type) -> Value:
    made = stores.new(cx, cls, cls)
    cx.run(primitive.push, made, Tuple((UNBOUND,) * len(names_of(cls))))
    return made


def _fields(cx: Context, instance: Store) -> dict[str, Value]:
    record = stores.get(cx, instance, ops.ZERO)
    assert isinstance(record, Tuple)
    return dict(zip(names_of(instance.cls), record.items))


@member(Fields.unpack)
def _get(cx: Context, instance: Store, name: str) -> Value:
    return _fields(cx, instance).get(name, UNBOUND)


@member(Fields.fill)
def _set(cx: Context, instance: Store, name: str, value: Value) -> Value:
    if name not in names_of(instance.cls):
        cause = f"`{instance.cls.__name__}` is linked, so it cannot gain a field"
        cx.refuse_unless(ops.FALSE, cause, f"set `{name}` in `__init__`")
    cx.run(primitive.put, instance, 0, Tuple(tuple((_fields(cx, instance) | {name: value}).values())))
    return NONE


def _stored(cx: Context, value: Value) -> Value:
    if isinstance(value, Object) and not value.ref and not is_frozen(value.cls):
        cx.inputs.heap.link(value.cls)
    return value


stores.BOXERS.append(_stored)

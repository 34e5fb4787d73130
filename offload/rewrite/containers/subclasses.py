"""What a subclass of `dict`, `list` or `set` inherits from it.

An instance is an object like any other, so its own methods come first. An inherited method works on a plain copy of its
items, which the binder takes without running any of the subclass's code.
"""

from collections import OrderedDict, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from offload.ir import ops
from offload.rewrite.containers import subscripts
from offload.rewrite.context import Context
from offload.rewrite.core.binding import Ref
from offload.rewrite.core.values import Dict, Object, Row, Value, describe, python, type_of
from offload.rewrite.objects import attributes, operators
from offload.rewrite.source.restrictions import USE_HOST

_SEQUENCE_PROTOCOL = ("__getitem__", "__iter__", "__len__")
_FUNCTIONS: dict[str, Any] = {"__len__": len, "__iter__": iter, "__reversed__": reversed}
_READERS = ("get", "keys", "values", "items", "index", "count", "copy")
_OPERATORS = {f"__{op.name}__": op for op in operators.OPERATORS.values()}


def _items(container: Any) -> Any:
    if isinstance(container, dict):
        return dict((OrderedDict if isinstance(container, OrderedDict) else dict).items(container))
    return list.copy(container) if isinstance(container, list) else set(container)


def _snapshot(container: Any) -> tuple[Any, ...]:
    items = _items(container)
    return tuple(items.items() if isinstance(items, dict) else items)


def as_builtin(cx: Context, value: Value) -> Value:
    """The plain container that a subclass's instance holds, or else the value itself."""
    if not isinstance(value, Object | Row) or not issubclass(value.cls, attributes.CONTAINERS):
        return value
    if not isinstance(value, Object) or not isinstance(value.ref, Ref):
        cx.refuse(f"{describe(value)} in a list cannot be looked into", "put the items in a tuple, or use objects")
    name = value.cls.__name__
    cx.inputs.locations.rely_on(name, "{}({})", _snapshot, value.ref)
    return cx.inputs.take(cx.binding.read("{}({})", _items, value.ref), name.lower())


def for_numpy(cx: Context, value: Value) -> Value:
    """NumPy takes a subclass of `list` as a list, unless it has ways of its own."""
    cls = type_of(value)
    if cls is list or not issubclass(cls, list):
        return value
    own = any(getattr(cls, name) is not getattr(list, name) for name in _SEQUENCE_PROTOCOL)
    return value if own or any(name.startswith("__array") for name in dir(cls)) else as_builtin(cx, value)


def call_inherited(cx: Context, method: Any, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    """Call a method of a built-in container, such as `list.__getitem__`, whose receiver is `args[0]`."""
    name, owner = method.__name__, method.__objclass__
    if not args or not issubclass(type_of(args[0]), owner):
        cx.refuse(f"`{method.__qualname__}` can only be compiled for a `{owner.__name__}`", "call the object's method")
    receiver, *others = args
    if name in _FUNCTIONS:
        return cx.run(_FUNCTIONS[name], as_builtin(cx, receiver))
    if name in _READERS:
        return cx.call(attributes.get_attribute(cx, as_builtin(cx, receiver), name), others, keywords)
    if name == "__contains__":
        return python(operators.contains(cx, as_builtin(cx, receiver), *others))
    if name == "__getitem__":
        return _item(cx, receiver, *others)
    if name in _OPERATORS and owner in (list, dict):
        return operators.binary(cx, _OPERATORS[name], *(as_builtin(cx, value) for value in args))
    cx.refuse(f"`.{name}` of {describe(receiver)} cannot be compiled", f"only read it, or {USE_HOST}")


def _item(cx: Context, receiver: Value, key: Value) -> Value:
    items = as_builtin(cx, receiver)
    if not isinstance(items, Dict) or not hasattr(type_of(receiver), "__missing__"):
        return subscripts.get_item(cx, items, key)

    def missing() -> Value:
        if type_of(receiver).__missing__ is defaultdict.__missing__:  # type: ignore[attr-defined]
            cx.refuse_unless(ops.FALSE, "a `defaultdict` that grows cannot be compiled", "use `.get(key, default)`")
        return cx.call(attributes.get_attribute(cx, receiver, "__missing__"), (key,))

    return subscripts.look_up(cx, items, key, missing)

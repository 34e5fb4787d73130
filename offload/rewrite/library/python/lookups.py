"""A dict or set that was passed in and is only searched. Its parts are arrays, which any target can read."""

from contextlib import suppress
from typing import Any

from offload.rewrite.containers import primitive as p
from offload.rewrite.context import Context
from offload.rewrite.core.registry import register
from offload.rewrite.core.values import Constant, Lookup, NotConstant, Value, known
from offload.rewrite.library.python import hashing
from offload.rewrite.objects import operators

_PARTS = {"index": "{1}(tuple({0}))[0]", "keys": "list({0})", "values": "list({0}.values())"}


def _part(table: Any, name: str) -> Any:
    raise NotImplementedError


@register(_part)
def _read(cx: Context, table: Lookup, name: Constant) -> Value:
    cx.inputs.locations.rely_on(table.name, "tuple({0}.items() if type({0}) is dict else {0})", table.ref)
    ref = cx.binding.read(_PARTS[name.value], table.ref, hashing.index_of)
    return cx.inputs.array(ref, table.name) if name.value == "index" else cx.inputs.take(ref, table.name)


def _entry(table: Any, key: Any) -> Any:
    index, keys = _part(table, "index"), _part(table, "keys")
    return hashing.probe(len(index), lambda slot: index[slot], lambda entry: keys[entry], key)[0]


@p.flavour(Lookup)
class LookupMethods:
    def __len__(self) -> int:
        return len(_part(self, "keys"))

    def __contains__(self, key: Any) -> Any:
        return _entry(self, key) >= 0

    def __getitem__(self, key: Any) -> Any:
        return _value(self, key)

    def get(self, key: Any, default: Any = None, /) -> Any:
        return _value(self, key, default)


def _value(table: Any, key: Any, *default: Any) -> Any:
    raise NotImplementedError


def _searched(table: Any, key: Any, *default: Any) -> Any:
    if (entry := _entry(table, key)) >= 0:
        return _part(table, "values")[entry]
    if not default:
        raise KeyError(key)
    return default[0]


@register(_value)
def _selected(cx: Context, table: Lookup, key: Value, *default: Value) -> Value:
    """The binder looks up a constant key, so its value may still select code."""
    operators.check_hashable(cx, key)
    with suppress(NotConstant):
        if cx.binding.decide("{} in {}", name := known(key), table.ref):
            ref = cx.binding.read("{}[{}]", table.ref, name)
            return cx.inputs.locations.read(cx.state, ref, table.name, cx.inputs.take(ref, table.name), name)
    return cx.run(_searched, table, key, *default)

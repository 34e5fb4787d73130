"""A dict or set that was passed in and is only searched. Its parts are arrays, which any target can read."""

from typing import Any

from offload.rewrite.containers import primitive as p
from offload.rewrite.context import Context
from offload.rewrite.core.registry import register
from offload.rewrite.core.values import Constant, Lookup, Value
from offload.rewrite.library.python import hashing

_PARTS = {"index": "{1}(tuple({0}))[0]", "keys": "list({0})", "values": "list({0}.values())"}


def _part(table: Any, name: str) -> Any:
    raise NotImplementedError


@register(_part)
def _read(cx: Context, table: Lookup, name: Constant) -> Value:
    cx.inputs.locations.rely_on(table.name, "list({0}.items() if type({0}) is dict else {0})", table.ref)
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
        if (entry := _entry(self, key)) < 0:
            raise KeyError(key)
        return _part(self, "values")[entry]

    def get(self, key: Any, default: Any = None, /) -> Any:
        entry = _entry(self, key)
        return _part(self, "values")[entry] if entry >= 0 else default

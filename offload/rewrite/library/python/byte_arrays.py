"""`bytearray` over a store of ints. It has the methods of a sequence, but not those of text."""

import operator
from typing import Any

from offload.rewrite.containers import primitive as p
from offload.rewrite.containers import stores
from offload.rewrite.context import Context
from offload.rewrite.core.registry import register
from offload.rewrite.core.values import Scalar, Value, python
from offload.rewrite.library.python.lists import List, collected
from offload.rewrite.scalars.prelude import insist


def _byte(value: Any) -> int:
    insist(not isinstance(value, (bytes, bytearray)), "a `bytearray` can only be searched for ints", "use `bytes`")
    if not 0 <= operator.index(value) < 256:
        raise ValueError("byte must be in range(0, 256)")
    return operator.index(value)


def _bytes(items: Any) -> Any:
    is_plain = isinstance(items, (bytes, bytearray, list, tuple, range)) or not hasattr(items, "__len__")
    insist(is_plain, "a `bytearray` can only take bytes, or ints from a list or an iterator", "use `.tolist()`")
    return collected(map(_byte, items))


def _compared(holds: Any) -> Any:
    def method(self: Any, other: Any) -> Any:
        return holds(p.recast(self, list), _bytes(other)) if isinstance(other, (bytes, bytearray)) else NotImplemented

    return method


@p.flavour(bytearray)
class ByteArray(List):
    __radd__ = sort = None  # type: ignore[assignment]
    __eq__, __ne__, __lt__ = map(_compared, (operator.eq, operator.ne, operator.lt))
    __le__, __gt__, __ge__ = map(_compared, (operator.le, operator.gt, operator.ge))

    @staticmethod
    def blank(cls: type) -> Any:
        return bytearray()

    def __setitem__(self, key: Any, value: Any) -> None:
        List.__setitem__(self, key, _bytes(value) if isinstance(key, slice) else _byte(value))

    def __add__(self, other: Any) -> Any:
        return self.copy().__iadd__(other)

    def __iadd__(self, other: Any) -> Any:
        insist(isinstance(other, (bytes, bytearray)), "only bytes can be added to a `bytearray`", "use `.extend`")
        self.extend(other)
        return self

    def __contains__(self, value: Any) -> bool:
        return self.count(value) > 0

    def append(self, item: Any, /) -> None:
        p.push(self, _byte(item))

    def extend(self, items: Any, /) -> None:
        List.extend(self, _bytes(items))

    def insert(self, index: Any, item: Any, /) -> None:
        List.insert(self, index, _byte(item))

    def index(self, wanted: Any, *bounds: Any) -> int:
        return List.index(self, _byte(wanted), *bounds)

    def count(self, wanted: Any, /) -> int:
        return List.count(self, _byte(wanted))


def _zeros(made: Any, count: Any) -> None:
    if operator.index(count) < 0:
        raise ValueError("negative count")
    for _ in range(count):
        p.push(made, 0)


@register(bytearray)
def _bytearray(cx: Context, source: Value = python(0), /) -> Value:
    made = stores.new(cx, bytearray, cx.site())
    cx.run(_zeros if isinstance(source, Scalar) else ByteArray.extend, made, source)
    return made

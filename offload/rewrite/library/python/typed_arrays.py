"""`array.array` over a store, whose items have the NumPy type of its typecode."""

import array
import operator
from typing import Any

import numpy as np

from offload.rewrite.containers import primitive as p
from offload.rewrite.containers import stores
from offload.rewrite.context import Context
from offload.rewrite.core.registry import register
from offload.rewrite.core.values import Constant, Scalar, Store, Tuple, Value, constant, type_of
from offload.rewrite.library.python.lists import List, collected


def _type_of_items(items: Any) -> Any: ...


@register(_type_of_items)
def _item_type(cx: Context, store: Store) -> Value:
    if not isinstance(model := store.kind.root.model, Scalar):
        cx.refuse("the typecode of this array depends on the path taken", "give each typecode its own variable")
    return Constant(model.dtype.type)


def _converted(items: Any, value: Any) -> Any:
    cls = _type_of_items(items)
    if issubclass(cls, np.floating):
        return cls(float(+value))
    if not np.iinfo(cls).min <= operator.index(value) <= np.iinfo(cls).max:
        raise OverflowError("the number does not fit the array's typecode")
    return cls(operator.index(value))


@p.flavour(array.array)
class TypedArray(List):
    """Its word is the typecode."""

    __radd__ = sort = None  # type: ignore[assignment]

    @staticmethod
    def make(items: Any, word: int) -> Any:
        return array.array(chr(word), items)

    @staticmethod
    def fill(target: Any, items: Any, word: int) -> None:
        target[:] = array.array(chr(word), items)

    @staticmethod
    def unpack(source: Any) -> Any:
        return list(np.array(source)), ord(source.typecode)

    def __iter__(self) -> Any:
        return (item.item() for item in p.recast(self, list))

    def __getitem__(self, key: Any) -> Any:
        found = List.__getitem__(self, key)
        return found if isinstance(key, slice) else found.item()

    def __setitem__(self, key: Any, value: Any) -> None:
        List.__setitem__(self, key, self._alike(value) if isinstance(key, slice) else _converted(self, value))

    def __iadd__(self, items: Any) -> Any:
        self.extend(p.recast(self._alike(items), array.array))
        return self

    def _alike(self, other: Any) -> Any:
        if type(other) is not array.array or p.word(other) != p.word(self):
            raise TypeError("can only take an array of the same typecode")
        return p.recast(other, list)

    def append(self, item: Any, /) -> None:
        p.push(self, _converted(self, item))

    def extend(self, items: Any, /) -> None:
        List.extend(self, p.recast(self._alike(items), array.array) if type(items) is array.array else items)

    def insert(self, index: Any, item: Any, /) -> None:
        List.insert(self, index, _converted(self, item))

    def tolist(self) -> Any:
        return collected(self)


def _start(made: Any, code: int, items: Any) -> Any:
    p.set_word(made, code)
    for item in items:
        made.append(item)
    return made


@register(array.array)
def _array(cx: Context, typecode: Value, items: Value = Tuple(()), /) -> Value:
    code, made = cx.static(typecode, "the typecode"), stores.new(cx, array.array, cx.site())
    if code not in tuple("bBhHiIlLqQfd") or issubclass(type_of(items), bytes | bytearray):
        cx.refuse("an `array.array` can only be made of numbers", "use a list, or `np.frombuffer`")
    cx.inputs.heap.learn(made.kind, constant(np.dtype(code).type(0)))
    return cx.run(_start, made, ord(code), items)

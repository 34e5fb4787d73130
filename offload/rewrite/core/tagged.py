"""Arrays of unions, for lists and fields whose numbers differ in type.

There is one array of tags, and one for each dtype among the options, which hold what the options of a union hold.
Arrays that nothing reads are removed as dead code, and that is nearly always the fate of the tags.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from offload.ir import ops
from offload.ir.expr import Expr
from offload.ir.types import Type
from offload.records import record
from offload.rewrite.core import unions, views
from offload.rewrite.core.builder import Builder
from offload.rewrite.core.unions import Number, NumberType
from offload.rewrite.core.values import PYTHON_TYPES, DType, Rows, Scalar, View, known, numpy

TAGS = np.dtype("int32")


@record
class Storage:
    """The types that the items may have, narrowest first. One that only ever has one value is among `constants`."""

    types: tuple[NumberType, ...] = ()
    constants: frozenset[Scalar] = frozenset()

    @staticmethod
    def of(numbers: Iterable[Number]) -> "Storage":
        options = (option for number in numbers for option in unions.options(number))
        each = (Storage((NumberType.of(x),), frozenset([x] * unions.is_constant(x))) for x in options)
        return sum(each, Storage())

    def __add__(self, other: "Storage") -> "Storage":
        types = tuple(sorted({*self.types, *other.types}, key=lambda type: type.rank))
        constants = (
            x
            for x in self.constants | other.constants
            if all(x in side.constants or NumberType.of(x) not in side.types for side in (self, other))
        )
        return Storage(types, frozenset(constants))

    @property
    def is_tagged(self) -> bool:
        return len(self.types) > 1

    @cached_property
    def fixed(self) -> dict[NumberType, Scalar]:
        return {NumberType.of(x): x for x in self.constants if self.is_tagged}

    @cached_property
    def slots(self) -> dict[DType, NumberType]:
        """For each array of values, the widest option that it holds."""
        return {type.dtype: type for type in self.types if type not in self.fixed}

    @property
    def dtypes(self) -> tuple[DType, ...]:
        return (*[TAGS] * self.is_tagged, *self.slots)

    def rows(self, arrays: Sequence[View], **others: Any) -> Rows:
        """The column of a list that these arrays hold."""
        weak = not self.is_tagged and self.types[0].weak
        says_more = self.is_tagged or self.types[0].tensor
        return Rows(arrays[0], weak, tagged=self if says_more else None, others=tuple(arrays[1:]), **others)

    def load(self, cx: Builder, arrays: Sequence[View], index: Sequence[Expr] = ()) -> Number:
        loaded = [views.load(cx, array, index) for array in arrays]
        values = dict(zip(self.slots, loaded[self.is_tagged :]))
        options = [self.fixed.get(type) or type.holding(values[type.dtype].parts) for type in self.types]
        return unions.union(options, [ops.le(loaded[0].expr, k) for k in range(len(options) - 1)])

    def store(self, cx: Builder, arrays: Sequence[View], index: Sequence[Expr], number: Number, first: bool) -> None:
        """Unless it is the `first` store there, what the number does not need stays as it is."""
        if self.is_tagged:
            tests = [unions.at_most(number, type) for type in self.types[:-1]]
            tag = unions.first_of(tests, range(len(self.types)), Type.of(TAGS))
            if not first and tag.low == len(self.types) - 1:
                # As a maximum, it leaves a parallel loop free to accumulate into the item.
                tag = ops.maximum(views.load(cx, arrays[0], index).expr, tag)
            views.store(cx, arrays[0], index, numpy(tag))
        for array, type in zip(arrays[self.is_tagged :], self.slots.values()):
            if (held := unions.held_as(number, type)) or first:
                views.store(cx, array, index, held or numpy(ops.FALSE))

    def pack(self, items: Sequence[Any]) -> list[np.ndarray[Any, Any]]:
        """The arrays that hold these Python objects. Raises `KeyError` for one of another type."""
        tags = np.fromiter(map(self._tags.__getitem__, map(type, items)), TAGS, len(items))
        arrays = {dtype: np.zeros(len(items), dtype) for dtype in self.slots}
        for k, own in enumerate(self.types):
            places = np.flatnonzero(tags == k)
            values = np.array(items if len(places) == len(items) else [items[j] for j in places.tolist()], own.dtype)
            for dtype, wider in self.slots.items():
                if unions.promotes(own, wider):
                    with np.errstate(all="ignore"):
                        arrays[dtype][places] = values.astype(float) if own.weak and _is_real(own, wider) else values
        return [*[tags] * self.is_tagged, *arrays.values()]

    def unpack(self, *arrays: np.ndarray[Any, Any]) -> list[Any]:
        """The Python objects that these one-dimensional arrays hold."""
        values = dict(zip(self.slots, arrays[self.is_tagged :]))

        def items(type: NumberType) -> list[Any]:
            if type in self.fixed:
                return [known(self.fixed[type])] * len(arrays[0])
            return values[type.dtype].tolist() if type.weak else list(values[type.dtype])

        if not self.is_tagged:
            return items(self.types[0])
        tags = arrays[0].tolist()
        columns = {k: items(self.types[k]) for k in set(tags)}
        return [columns[k][place] for place, k in enumerate(tags)]

    @cached_property
    def _tags(self) -> dict[type, int]:
        return {PYTHON_TYPES[t.dtype.kind] if t.weak else t.dtype.type: k for k, t in enumerate(self.types)}


def _is_real(own: NumberType, wider: NumberType) -> bool:
    """NumPy takes a Python int to a float by way of Python's float."""
    return own.dtype.kind == "i" and wider.dtype.kind in "fc"


def storage_of(rows: Rows) -> Storage:
    found: Storage = rows.tagged or Storage((NumberType(rows.view.dtype, rows.weak),))
    return found

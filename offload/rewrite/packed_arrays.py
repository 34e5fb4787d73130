"""A long list of arrays, copied into one buffer for the call and copied back where it changed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from offload.errors import CompileError, Span
from offload.ir import nodes as ir
from offload.ir import ops, poly
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import MAX_LENGTH, Type
from offload.memory.resident import extent
from offload.rewrite.binding import Ref
from offload.rewrite.values import View, is_supported

if TYPE_CHECKING:
    from offload.rewrite.context import Context

NDArray = np.ndarray[Any, Any]


def _forms(arrays: Sequence[Any]) -> set[tuple[Any, ...]]:
    return {(type(a), a.dtype, a.ndim) for a in arrays}


def _pack(arrays: Sequence[NDArray]) -> tuple[NDArray, NDArray]:
    """All elements, and for each array a row of its start, whether it is writable, and its shape."""
    distinct = {id(a): a for a in arrays}
    starts = dict(zip(distinct, np.cumsum([0, *(a.size for a in distinct.values())]).tolist()))
    rows = [(starts[id(a)], a.flags.writeable, *a.shape) for a in arrays]
    return np.concatenate(list(distinct.values()), axis=None), np.array(rows, np.int64)


class PackedArrays:
    def __init__(self, cx: "Context", ref: Ref, name: str) -> None:
        self.ref, self.name, self.binding = ref, name, cx.binding
        forms = _forms(ref.value)
        cls, dtype, self.rank = next(iter(forms))
        if len(forms) > 1 or cls is not np.ndarray or not is_supported(dtype):
            cx.refuse(
                f"the {len(ref.value)} arrays of `{name}` differ in dtype or rank", "make them NumPy arrays alike"
            )
        cx.binding.guard("{}({}) == {}", _forms, ref, forms)
        self.packed = cx.binding.read("{}({})", _pack, ref)
        self.elements, self._rows = (
            cx.inputs.array(cx.binding.read("{}[{}]", self.packed, k), name).base for k in (0, 1)
        )
        cx.inputs.packed_lists.append(self)

    def item(self, cx: "Context", row: Expr) -> View:
        start, writable, *shape = numbers = [Var(self.name, Type.I64, 0, MAX_LENGTH) for _ in range(2 + self.rank)]
        for column, var in enumerate(numbers):
            cx.emit(ir.Load(var, self._rows, (row, Const(column))))
        dense = ir.Array.fresh(self.name, self.elements.dtype, shape)
        offset = poly.mul(start, self.elements.strides[0])
        return View.of(replace(dense, buffer=self.elements.buffer, offset=offset), ops.ne(writable, 0))

    def write_back(self) -> Ref:
        """A ref to a function that copies the changes back."""
        return self.binding.read("{}({}, {}, *{})", partial, _unpack, self.ref, self.packed)


def write_backs(lists: Sequence[PackedArrays], others: Sequence[Ref], span: Span) -> list[Ref]:
    """Refs to functions that copy the changes back."""
    binding = lists[0].binding
    copied = binding.read_all(packed.ref for packed in lists)
    binding.read("{}({}, {}, {})", _require_apart, copied, binding.read_all(others), span)
    return [packed.write_back() for packed in lists]


def _unpack(arrays: Sequence[NDArray], elements: NDArray, rows: NDArray) -> None:
    for array, start in zip(arrays, rows[:, 0].tolist()):
        now = elements[start : start + array.size]
        if now.tobytes() != array.tobytes():
            array[...] = now.reshape(array.shape)


def _require_apart(lists: Sequence[Sequence[NDArray]], others: Sequence[Any], span: Span) -> None:
    copied = sorted(extent(a) for arrays in lists for a in {id(a): a for a in arrays}.values() if a.size)
    reached = [extent(a) for a in others if 0 not in a.shape]
    beside = any(low < end and start < high for low, high in reached for start, end in copied)
    if beside or any(before[1] > after[0] for before, after in pairwise(copied)):
        cause = "an array in a long list overlaps another array"
        raise CompileError(cause, span, "keep one array, with a row for each item")

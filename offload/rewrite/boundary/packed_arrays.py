"""A long list of arrays, copied into one buffer for the call and copied back where it changed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from offload.errors import CompileError, Span
from offload.ir import nodes as ir
from offload.ir import ops, poly
from offload.ir.expr import Const, Expr, Var
from offload.ir.types import MAX_LENGTH, Type
from offload.memory.resident import extent
from offload.rewrite.boundary import compact
from offload.rewrite.boundary.parameters import Parameters
from offload.rewrite.core.binding import Ref
from offload.rewrite.core.builder import Builder
from offload.rewrite.core.values import View, is_supported

NDArray = np.ndarray[Any, Any]


def _forms(arrays: Sequence[Any]) -> set[tuple[Any, ...]]:
    return {(type(a), a.dtype, a.ndim) for a in arrays}


def _pack(arrays: Sequence[NDArray]) -> tuple[NDArray, NDArray]:
    """All elements, and for each array a row of its start, whether it is writable, its shape, and its strides.

    Strides are left out if all are C-contiguous. Else they are kept alike, as they decide what `ravel` gives.
    """
    distinct, dense = {id(a): a for a in arrays}, _are_dense(arrays)
    forms = {key: ((), a.size) if dense else compact.layout(a) for key, a in distinct.items()}
    *firsts, total = np.cumsum([0, *(span for _, span in forms.values())]).tolist()
    starts = dict(zip(distinct, firsts))
    rows = np.array([(starts[id(a)], a.flags.writeable, *a.shape, *forms[id(a)][0]) for a in arrays], np.int64)
    if dense:
        return np.concatenate(list(distinct.values()), axis=None), rows
    elements = np.zeros(total, arrays[0].dtype)
    for array, copy in zip(arrays, _copies(arrays, elements, rows)):
        copy[...] = array
    return elements, rows


def _are_dense(arrays: Sequence[NDArray]) -> bool:
    return all(a.flags.c_contiguous for a in arrays)


def _copies(arrays: Sequence[NDArray], elements: NDArray, rows: NDArray) -> Iterator[NDArray]:
    for array, (start, _, *numbers) in zip(arrays, rows.tolist()):
        if steps := numbers[array.ndim :]:
            yield compact.view(elements[start:], array.shape, steps)
        else:
            yield elements[start : start + array.size].reshape(array.shape)


class PackedArrays:
    def __init__(self, cx: Builder, inputs: Parameters, ref: Ref, name: str) -> None:
        self.ref, self.name, self.binding = ref, name, cx.binding
        forms = _forms(ref.value)
        cls, dtype, self.rank = next(iter(forms))
        if len(forms) > 1 or cls is not np.ndarray or not is_supported(dtype):
            cx.refuse(
                f"the {len(ref.value)} arrays of `{name}` differ in dtype or rank", "make them NumPy arrays alike"
            )
        cx.binding.guard("{}({}) == {}", _forms, ref, forms)
        self._dense = _are_dense(ref.value)
        cx.binding.guard("{}({}) is {}", _are_dense, ref, self._dense)
        self.packed = cx.binding.read("{}({})", _pack, ref)
        self.elements, self._rows = (inputs.array(cx.binding.read("{}[{}]", self.packed, k), name).base for k in (0, 1))
        inputs.packed_lists.append(self)

    def item(self, cx: Builder, row: Expr) -> View:
        count = 2 + self.rank * (1 if self._dense else 2)
        start, writable, *rest = numbers = [Var(self.name, Type.I64, 0, MAX_LENGTH) for _ in range(count)]
        for column, var in enumerate(numbers):
            cx.emit(ir.Load(var, self._rows, (row, Const(column))))
        dense = ir.Array.fresh(self.name, self.elements.dtype, rest[: self.rank])
        offset, *steps = (poly.mul(number, self.elements.strides[0]) for number in (start, *rest[self.rank :]))
        array = replace(
            dense, buffer=self.elements.buffer, offset=offset, strides=(*steps, *dense.strides[len(steps) :])
        )
        return View.of(array, ops.ne(writable, 0))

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
    for array, now in zip(arrays, _copies(arrays, elements, rows)):
        if now.tobytes() != array.tobytes():
            array[...] = now


def _require_apart(lists: Sequence[Sequence[NDArray]], others: Sequence[Any], span: Span) -> None:
    copied = sorted(extent(a) for arrays in lists for a in {id(a): a for a in arrays}.values() if a.size)
    reached = [extent(a) for a in others if 0 not in a.shape]
    beside = any(low < end and start < high for low, high in reached for start, end in copied)
    if beside or any(before[1] > after[0] for before, after in pairwise(copied)):
        cause = "an array in a long list overlaps another array"
        raise CompileError(cause, span, "keep one array, with a row for each item")

"""Subscripts of tensors.

In PyTorch `x[i]` is a view of rank 0, which sees later writes to `x`. It is lowered as a number while nothing writes
`x`, since numbers make better reductions. If a write then turns up, the call is lowered again with views.
"""

import operator
from dataclasses import replace

import numpy as np

from offload.ir import ops
from offload.rewrite.arrays.tensors.plain import WAY_OUT, marked, plain
from offload.rewrite.boundary.tensor_libraries import TORCH, Kind
from offload.rewrite.context import Context
from offload.rewrite.core import conversions, views
from offload.rewrite.core.retry import LowerAgain
from offload.rewrite.core.values import NONE, Constant, Scalar, Slice, Tuple, Value, View, tensor_kind

# The name of every temporary, and that of a tensor which is not the same one on all paths.
_TEMPORARY, _ANY = "<temporary>", "<any>"


def _name(cx: Context, tensor: Scalar | View) -> str:
    """It is the same in each lowering of a call."""
    if isinstance(tensor, Scalar):
        return str(tensor.tensor.source)
    buffer = tensor.base.buffer
    return (
        str(getattr(buffer, "name", _ANY))
        if buffer in cx.inputs.parameters
        else _TEMPORARY
        if buffer in cx.allocated
        else _ANY
    )


def _may_meet(name: str, others: set[str]) -> bool:
    return bool(others) if name == _ANY else not others.isdisjoint((name, _ANY))


def note_write(cx: Context, tensor: Scalar | View) -> None:
    if name := _name(cx, tensor):
        cx.inputs.knowledge.written_tensors.add(name)
        if _may_meet(name, cx.inputs.loaded_tensors):
            raise LowerAgain


def memory_of(tensor: View) -> View:
    return replace(tensor, tensor=None)


def element(cx: Context, view: View) -> Value:
    """What indexing gives for a view of an array or a tensor."""
    kind, name = view.tensor, _name(cx, view)
    if view.rank or not kind:
        return views.element(cx, view)
    if kind.library == TORCH and not kind.mixed:
        if _may_meet(name, cx.inputs.knowledge.written_tensors):
            return view
        cx.inputs.loaded_tensors.add(name)
        kind = Kind(TORCH, source=name)
    return marked(cx, views.load(cx, view), kind)


def loaded(cx: Context, value: Value) -> Value:
    """An element that is about to be stored back needs no view."""
    kind = tensor_kind(value)
    is_element = isinstance(value, Scalar) or (isinstance(value, View) and not value.rank)
    return marked(cx, plain(cx, value), kind._replace(source="")) if kind and is_element else value


def _keys(cx: Context, kind: Kind, key: Value) -> list[Value]:
    key = plain(cx, key)
    keys = list(key.items if isinstance(key, Tuple) and issubclass(key.cls, tuple) else (key,))
    if kind.library != TORCH:
        return keys
    for part in keys:
        if isinstance(part, Slice) and part.step != NONE:
            cx.check(ops.lt(0, conversions.to_index(cx, part.step)), ValueError, "step must be greater than zero")
        if isinstance(part, Scalar | View) and part.dtype == np.uint8:
            cx.refuse("PyTorch takes a uint8 index for a mask", "index with `int(...)`, or with int64 or bool tensors")
    picks = [k for k, part in enumerate(keys) if not isinstance(part, Slice | Constant)]
    are_apart = bool(picks) and picks[-1] - picks[0] >= len(picks)
    if are_apart and not views.is_basic(keys) and any(isinstance(part, Scalar) for part in keys):
        cx.refuse("PyTorch and NumPy order the axes of this subscript differently", "index by the integers first")
    return keys


def get_item(cx: Context, tensor: Scalar | View, key: Value) -> Value:
    kind = tensor.tensor
    if isinstance(key, Tuple) and key.cls is list and not all(isinstance(item, Scalar) for item in key.items):
        cx.refuse(f"{kind.library} does not take a nested list for an index array", WAY_OUT)
    keys = _keys(cx, kind, key)
    if isinstance(tensor, View) and views.is_basic(keys) and all(_is_decided(part) for part in keys):
        return element(cx, views.subview(cx, tensor, keys))
    bare = replace(tensor, tensor=None)
    return marked(cx, cx.run(operator.getitem, bare, Tuple(tuple(keys))), kind._replace(source=""))


def _is_decided(key: Value) -> bool:
    return isinstance(key, Scalar | Slice) or key in (NONE, views.ELLIPSIS)


def target(cx: Context, array: View, key: Value) -> tuple[View, Value]:
    """The plain array and subscript that an assignment to `array[key]` writes."""
    if not array.tensor:
        return array, plain(cx, key)
    if array.tensor.library != TORCH and not array.tensor.mixed:
        cx.fail(TypeError, f"{array.tensor.library} arrays are immutable")
    note_write(cx, array)
    return memory_of(array), Tuple(tuple(_keys(cx, array.tensor, key)))

"""Tensors as the arguments of a `@host` function. They reach the host as NumPy's arrays, and get their class back."""

from typing import Any

from offload.rewrite.core.values import Dict, Tuple, Value, sequence_of, tensor_kind


def kinds_in(value: Value) -> Any:
    """A tensor's kind; for a container that compiled code made, a list of its items' kinds; None if it holds none."""
    if isinstance(value, Tuple | Dict) and not value.ref:
        kinds = list(map(kinds_in, value.items))
        return kinds if any(kinds) else None
    return tensor_kind(value)


def as_tensors(kinds: Any, item: Any) -> Any:
    if not isinstance(kinds, list):
        return kinds.wrap(item) if kinds else item
    if isinstance(item, dict):
        return dict(zip(item, map(as_tensors, kinds, item.values())))
    return sequence_of(type(item), list(map(as_tensors, kinds, item)))

"""Looking into arguments, and copying them."""

import copy
import pickle
import types
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from typing import Any, TypeGuard, TypeVar

import numpy as np

from offload import search
from offload.language.marks import Marked
from offload.memory.holdings import fields_of
from offload.memory.resident import address, extent, resident
from offload.targets.gpu.transfer import to_host

T = TypeVar("T")
Array = np.ndarray[Any, Any]

_OPAQUE = (type, types.ModuleType, types.FunctionType, types.MethodType, Marked, Enum, np.ndarray, np.generic)
# A copy starts at the same offset from such a boundary, so it is aligned or misaligned alike.
_ALIGNMENT = 64


def members(value: object) -> dict[str, object] | None:
    """The items or fields of a value, each after the text that selects it. None if it has none to look at."""
    if isinstance(value, _OPAQUE) or resident(value):
        return None
    if isinstance(value, tuple | list):
        return {f"[{k}]": item for k, item in enumerate(value)}
    if isinstance(value, dict):
        return {f"[{key!r}]": item for key, item in value.items()}
    fields = fields_of(value)
    return {f".{name}": item for name, item in fields.items()} if fields and _can_be_rebuilt(value) else None


def _can_be_rebuilt(value: object) -> bool:
    """An open file has fields, and is more than those."""
    try:
        value.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
    except (TypeError, pickle.PickleError):
        return False
    return True


def reachable(value: object) -> Iterator[object]:
    return search.reachable([value], lambda item: (members(item) or {}).values(), key=id)


def copied(value: T) -> T:
    """A deep copy whose arrays keep their strides, and overlap as the originals do. Device arrays become NumPy's."""
    leaves = [item for item in reachable(value) if members(item) is None]
    copies: dict[int, Any] = {id(leaf): _copied_leaf(leaf) for leaf in leaves if not _is_plain_array(leaf)}
    for group in _overlapping(list(filter(_is_plain_array, leaves))):
        copies.update(_copied_together(group))
    return copy.deepcopy(value, copies)


def _is_plain_array(value: Any) -> TypeGuard[Array]:
    return type(value) in (np.ndarray, np.memmap) and not value.dtype.hasobject


def _copied_leaf(leaf: object) -> object:
    """Code is shared, as is what cannot be copied, such as a lock or a file."""
    if resident(leaf):
        return to_host(leaf)
    with suppress(TypeError):
        return leaf if callable(leaf) else copy.deepcopy(leaf)
    return leaf


def _overlapping(arrays: list[Array]) -> list[list[Array]]:
    groups: list[list[Array]] = []
    end = 0
    for array in sorted(arrays, key=extent):
        low, high = extent(array)
        if low >= end:
            groups.append([])
        groups[-1].append(array)
        end = max(end, high)
    return groups


def _copied_together(arrays: list[Array]) -> Iterator[tuple[int, Array]]:
    low, high = extent(arrays[0])[0], max(extent(array)[1] for array in arrays)
    memory = np.zeros(high - low + _ALIGNMENT, np.uint8)
    start = (low - address(memory)) % _ALIGNMENT
    for array in arrays:
        view: Array = np.ndarray(array.shape, array.dtype, memory.data, start + address(array) - low, array.strides)
        view[...] = array
        view.flags.writeable = array.flags.writeable
        yield id(array), view

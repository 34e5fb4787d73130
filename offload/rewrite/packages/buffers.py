"""The models of `memoryview`, `mmap` and ctypes arrays: see `calls/guests.py`. Their items are Python's numbers."""

from typing import Any

import numpy as np

from offload.rewrite.boundary import guests as live
from offload.rewrite.calls.guests import ask, decline, model


def is_integer(key: Any) -> bool:
    return isinstance(key, (int, np.signedinteger, np.uint8, np.uint16, np.uint32)) and type(key) is not bool


def as_python(number: Any) -> Any:
    return number.item()


def _items(buffer: Any, key: Any) -> Any:
    """The array of which `key` names one element."""
    items, indices = (
        ask(buffer, live.elements),
        key if type(key) is tuple and ask(buffer, isinstance, memoryview) else (key,),
    )
    if not ask(buffer, live.is_native) or len(indices) != items.ndim:
        decline()
    for index in indices:
        if not is_integer(index):
            decline()
    return items


def _writable(buffer: Any, key: Any, value: Any) -> Any:
    items = _items(buffer, key)
    if not (
        is_integer(value)
        or type(value) is bool
        or (items.dtype.kind == "f" and isinstance(value, (float, np.floating)))
    ):
        decline()
    if ask(buffer, live.is_read_only):
        decline()
    return items


@model("mmap")
class Buffer:
    ASKED: tuple[str, ...] = ("__len__",)

    def __array__(self) -> Any:
        return ask(self, np.asarray)

    def __frombuffer__(self, dtype: Any = float, count: int = -1, offset: int = 0) -> Any:
        return ask(self, np.frombuffer, dtype, count, offset)

    def __getitem__(self, key: Any) -> Any:
        return _items(self, key)[key].item()

    def __setitem__(self, key: Any, value: Any) -> None:
        items = _writable(self, key, value)
        if items.dtype.kind == "f":
            items[key] = float(value)
        elif np.iinfo(items.dtype).min <= int(value) <= np.iinfo(items.dtype).max:
            items[key] = int(value)
        else:
            items[key]  # A bad index comes first.
            raise ValueError("the value is out of range for this buffer's items")


@model("memoryview", "bytearray")
class MemoryView(Buffer):
    ASKED: tuple[str, ...] = ("__len__", "shape", "ndim", "nbytes", "itemsize", "format", "readonly")

    def __iter__(self) -> Any:
        return map(as_python, _items(self, 0))


@model("ctypes")
class CArray(MemoryView):
    ASKED = ("__len__",)

    def __setitem__(self, key: Any, value: Any) -> None:
        """An integer wraps."""
        items = _writable(self, key, value)
        items[key] = float(value) if items.dtype.kind == "f" else np.int64(value).astype(items.dtype)

"""Stand-ins for the data of ctypes and cffi, written in the language that offload compiles.

None can leave compiled code. A section that needs one to is lowered again, with Python making the real thing.
"""

from typing import Any

import numpy as np


def address_of(array: Any) -> int:
    raise NotImplementedError


def memory_at(memory: Any, address: int, dtype: Any, shape: Any) -> Any:
    """The array that a caller in C has at an address."""
    raise NotImplementedError


def element_of(kind: Any) -> Any:
    """The dtype that a pointer type points to; None for `void *`."""
    raise NotImplementedError


def unknown_use(name: str) -> Any:
    raise NotImplementedError


class _StandIn:
    def __getattr__(self, name: str) -> Any:
        return unknown_use(name)

    def __index__(self, other: Any = None) -> Any:
        return unknown_use("an operator")

    __bool__ = __eq__ = __ne__ = __add__ = __radd__ = __sub__ = __iter__ = __index__


class Pointer(_StandIn):
    """Only one that a caller in C gave has a `memory`, and can be followed. That of `NULL` is False."""

    def __init__(self, address: int, dtype: Any, memory: Any = None) -> None:
        self.address, self.dtype, self.memory = address, dtype, memory

    def __bool__(self) -> bool:  # type: ignore[override]
        return self.address != 0

    def _at(self, index: Any) -> Any:
        if not isinstance(index, (int, np.integer)):
            unknown_use("__getitem__")
        if self.address == 0:
            raise ValueError("NULL pointer access")
        return memory_at(self.memory, self.address + int(index) * self.dtype.itemsize, self.dtype, (1,))

    def __getitem__(self, index: Any) -> Any:
        return self._at(index)[0].item()

    def __setitem__(self, index: Any, value: Any) -> None:
        self._at(index)[0] = as_c(value, self.dtype)


class Number(_StandIn):
    """`ctypes.c_double(x)` and its kin."""

    def __init__(self, dtype: Any, value: Any = 0) -> None:
        self.dtype, self.cell = dtype, np.empty(1, dtype)
        self.value = value

    @property
    def value(self) -> Any:
        return self.cell[0].item()

    @value.setter
    def value(self, value: Any) -> None:
        self.cell[0] = as_c(value, self.dtype)


class Interface(_StandIn):
    """`array.ctypes`."""

    def __init__(self, array: Any) -> None:
        self.array = array

    @property
    def data(self) -> int:
        return address_of(self.array)

    def data_as(self, kind: Any) -> Pointer:
        return Pointer(self.data, element_of(kind))


def as_c(value: Any, dtype: Any) -> Any:
    """A number as ctypes converts it: integers wrap."""
    if not isinstance(value, (int, np.integer)) and not (
        dtype.kind in "fb" and isinstance(value, (float, np.floating))
    ):
        unknown_use("from_param")
    if dtype.kind == "f":
        return np.float64(value).astype(dtype)
    return value != 0 if dtype.kind == "b" else np.asarray(value).astype(dtype)[()]


def as_address(value: Any, dtype: Any, takes_int: bool) -> int:
    """What a parameter gets that points to `dtype`, or to anything if that is None."""
    if value is None and takes_int is not None:
        return 0
    if takes_int and dtype is None and isinstance(value, (int, Interface)):
        return value if isinstance(value, int) else value.data
    if isinstance(value, Number) and dtype is not None and value.dtype == dtype:
        return address_of(value.cell)
    if isinstance(value, Pointer) and (dtype is None or value.dtype == dtype):
        return value.address
    return int(unknown_use("from_param"))


def byref(number: Any) -> Any:
    return Pointer(address_of(number.cell), number.dtype) if isinstance(number, Number) else unknown_use("byref")


def cast(value: Any, kind: Any) -> Pointer:
    if value is None:
        return Pointer(0, element_of(kind), False)
    return Pointer(
        as_address(value, None, True), element_of(kind), value.memory if isinstance(value, Pointer) else None
    )


def given(address: int, dtype: Any, memory: Any) -> Pointer | None:
    """An argument from C."""
    return None if dtype is None and address == 0 else Pointer(address, dtype, memory)


def as_array(pointer: Any, shape: Any, dtype: Any = None) -> Any:
    """`np.ctypeslib.as_array` and `numba.carray`."""
    if pointer is None:
        raise ValueError("NULL pointer access")
    if not isinstance(pointer, Pointer):
        return unknown_use("as_array")
    kind = pointer.dtype if dtype is None else np.dtype(dtype)
    return memory_at(pointer.memory, pointer.address, kind, shape if isinstance(shape, tuple) else (shape,))

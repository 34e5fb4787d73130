"""Scalar types. Complex numbers, objects and weakness are gone before the IR."""

from enum import Enum
from typing import Any

import numpy as np

# No axis is longer, and no array has more elements, so sums of a few lengths cannot overflow.
MAX_LENGTH = 2**48


class Type(Enum):
    BOOL = "bool"
    I8 = "int8"
    I16 = "int16"
    I32 = "int32"
    I64 = "int64"
    U8 = "uint8"
    U16 = "uint16"
    U32 = "uint32"
    U64 = "uint64"
    F32 = "float32"
    F64 = "float64"
    # Names a block of memory in 64 bits. It is only compared (`eq`, `ne`), selected and assigned.
    BUFFER = "buffer"

    def __init__(self, name: str) -> None:
        self.dtype: np.dtype[Any] = np.dtype("int64" if name == "buffer" else name)
        self.size: int = self.dtype.itemsize
        self.bits: int = 8 * self.size
        self.is_float: bool = self.dtype.kind == "f"
        self.is_int: bool = self.dtype.kind in "iu" and name != "buffer"
        self.is_signed: bool = self.dtype.kind == "i"
        self.low: int = -(1 << self.bits - 1) if self.is_signed else 0
        self.high: int = 1 if name == "bool" else (1 << self.bits - self.is_signed) - 1

    def __repr__(self) -> str:
        return self.name.lower()

    __str__ = __repr__
    __hash__ = object.__hash__

    def wrap(self, value: int) -> int:
        return (value - self.low) % (1 << self.bits) + self.low

    @staticmethod
    def of(dtype: np.dtype[Any]) -> "Type":
        """The type of a real dtype, or of one part of a complex one."""
        return _BY_KIND["f", dtype.itemsize // 2] if dtype.kind == "c" else _BY_KIND[dtype.kind, dtype.itemsize]


_BY_KIND = {(t.dtype.kind, t.size): t for t in Type if t is not Type.BUFFER}

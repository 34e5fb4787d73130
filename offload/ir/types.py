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
        """The type that an element is computed in, or one part of a complex number or of a string."""
        if dtype.kind == "c":
            return _BY_KIND["f", dtype.itemsize // 2]
        return _BY_KIND.get((dtype.kind, dtype.itemsize)) or _COMPUTED_IN[kind_of(dtype)]

    @staticmethod
    def stored(dtype: np.dtype[Any]) -> "Type":
        """What one access to an array of this dtype reads."""
        if kind_of(dtype) == "V":
            return Type.U8
        if is_half(dtype):
            return Type.U16
        return Type.of(dtype) if dtype.isnative else _BY_KIND["u", Type.of(dtype).size]


_BY_KIND = {(t.dtype.kind, t.size): t for t in Type if t is not Type.BUFFER}
_COMPUTED_IN = {"f": Type.F32, "m": Type.I64, "M": Type.I64, "S": Type.U8, "U": Type.U32}


def kind_of(dtype: np.dtype[Any]) -> str:
    """NumPy's letter, but "f" for the bfloat16 of ml_dtypes, which NumPy takes for plain bytes."""
    return "f" if dtype.kind == "V" and dtype.type.__name__ == "bfloat16" else dtype.kind


def is_half(dtype: np.dtype[Any]) -> bool:
    return dtype.itemsize == 2 and kind_of(dtype) == "f"


def is_record(dtype: np.dtype[Any]) -> bool:
    """Whether an element is a run of bytes, as a structure and a string are."""
    return kind_of(dtype) in "VSU"


def is_plain(dtype: np.dtype[Any]) -> bool:
    """Whether it needs nothing of `rewrite.core.formats`. A structure leaves that to its fields."""
    return (dtype.isnative and dtype.char not in "emMSU" and not is_half(dtype)) or dtype.fields is not None


def count_parts(dtype: np.dtype[Any]) -> int:
    return dtype.itemsize // Type.of(dtype).size if dtype.kind in "cSU" else 1


def parts_of(number: Any) -> list[Any]:
    """A number, or a time or a string of NumPy's, as the Python numbers that compiled code holds."""
    if isinstance(number, np.datetime64 | np.timedelta64 | np.character):
        return list(np.array([number]).view(Type.of(number.dtype).dtype).tolist())
    plain = number.item() if hasattr(number, "item") else number
    return [plain.real, plain.imag] if type(plain) is complex else [plain]


def from_parts(dtype: np.dtype[Any], *parts: Any) -> Any:
    """The inverse, for a time or a string."""
    return np.array(parts, Type.of(dtype).dtype).view(dtype.newbyteorder("="))[0]

"""Bit fields, and casts to narrow integers and fixed-point numbers."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, ClassVar

import numpy as np


def _wrap(value: int, width: int, signed: bool) -> int:
    value &= (1 << width) - 1
    return value - (1 << width) if signed and value >> (width - 1) else value


def _field(key: Any) -> tuple[int, int]:
    """The lowest bit, and the mask of the field once shifted down."""
    low, high = (int(key.start or 0), int(key.stop)) if isinstance(key, slice) else (int(key), int(key) + 1)
    return low, (1 << (high - low)) - 1


class bits:
    """`bits(x)[k]` is one bit of an integer, and `bits(x)[low:high]` a field, as a non-negative int.

    For an array, `bits(a)[i]` stands for the bits of `a[i]`, which can be assigned too.

    Example:
        assert bits(0b1100)[2:4] == 3
    """

    def __init__(self, value: Any, index: Any = None) -> None:
        self._value, self._index = value, index

    def __getitem__(self, key: Any) -> Any:
        if self._index is None and isinstance(self._value, np.ndarray):
            return bits(self._value, key)
        low, mask = _field(key)
        return (int(self._value if self._index is None else self._value[self._index]) >> low) & mask

    def __setitem__(self, key: Any, new: Any) -> None:
        if self._index is None:
            raise TypeError("only the bits of an array's element can be assigned: `bits(a)[i][k] = ...`")
        low, mask = _field(key)
        word = int(self._value[self._index]) & ~(mask << low) | (int(new) & mask) << low
        self._value[self._index] = _wrap(word, self._value.itemsize * 8, self._value.dtype.kind == "i")


@dataclass(frozen=True)
class Int:
    """`Int(13)(x)` wraps `x` to 13 bits, and gives an int.

    Example:
        assert Int(4)(9) == -7
    """

    signed: ClassVar[bool] = True
    width: int

    def __post_init__(self) -> None:
        if self.width < 1:
            raise ValueError("the width must be at least 1")

    def __call__(self, x: Any) -> int:
        return _wrap(int(x), self.width, self.signed)


class UInt(Int):
    """As `Int`, with no sign.

    Example:
        assert UInt(4)(17) == 1
    """

    signed = False


@dataclass(frozen=True)
class Fixed:
    """`Fixed(16, 8)(x)` has 16 bits, 8 of them fraction, and gives a float.

    It rounds down and wraps, unless `rounding="nearest"` (ties up) or `overflow="saturate"`.

    Example:
        assert Fixed(8, 2)(1.3) == 1.25
    """

    signed: ClassVar[bool] = True
    width: int
    fraction: int
    rounding: str = "down"
    overflow: str = "wrap"

    def __post_init__(self) -> None:
        if self.width < 1 or self.rounding not in ("down", "nearest") or self.overflow not in ("wrap", "saturate"):
            raise ValueError("the width is at least 1, rounding 'down' or 'nearest', overflow 'wrap' or 'saturate'")

    @property
    def limits(self) -> tuple[int, int]:
        """The least and greatest raw integer."""
        return -(1 << self.width - 1) if self.signed else 0, (1 << self.width - self.signed) - 1

    def __call__(self, x: Any) -> float:
        scale = Fraction(2) ** self.fraction
        raw = math.floor(Fraction(float(x)) * scale + Fraction(self.rounding == "nearest", 2))
        if self.overflow == "saturate":
            raw = min(max(raw, self.limits[0]), self.limits[1])
        return float(_wrap(raw, self.width, self.signed) / scale)


class UFixed(Fixed):
    """As `Fixed`, with no sign.

    Example:
        assert UFixed(4, 2, overflow="saturate")(9.0) == 3.75
    """

    signed = False

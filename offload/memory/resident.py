"""Arrays that live on a device."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, slots=True)
class Resident:
    """A device array, described as NumPy would. `address` is that of its first element, and tells overlap."""

    original: Any
    target: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    address: int
    writable: bool = True


def resident(value: object) -> Resident | None:
    """Describe `value` if it is an array on a device."""
    return None

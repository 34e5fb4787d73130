"""Strings as arrays of codes: a code point for each character of a `str`, and a byte for each of a `bytes`."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

Codes = np.ndarray[Any, Any]
DTYPES: dict[type, np.dtype[Any]] = {str: np.dtype("<u4"), bytes: np.dtype("u1")}


def encode(text: str | bytes) -> Codes:
    if isinstance(text, str):
        return np.frombuffer(str.encode(text, "utf-32-le", "surrogatepass"), DTYPES[str])
    return np.frombuffer(text, DTYPES[bytes])


def decode(codes: Codes) -> str | bytes:
    return codes.tobytes() if codes.itemsize == 1 else codes.tobytes().decode("utf-32-le", "surrogatepass")


def from_start(first: Sequence[int], dtype: np.dtype[Any], length: int) -> str | bytes:
    """A string of which only the first codes are known. It says so, if there are more."""
    rest = f"... (cut short from {length} characters)".encode() if length > len(first) else b""
    return decode(np.array([*first[:length], *rest], dtype))


def encode_all(texts: Sequence[Any], cls: type) -> tuple[Codes, Codes]:
    """The codes of all the strings, and the bounds between them."""
    return encode(cls().join(texts)), np.cumsum([0, *map(len, texts)], dtype=np.int64)


@lru_cache
def ranges_where(cls: type, test: str) -> Codes:
    """The codes at which a test such as `isalpha` changes its answer, from False at 0. The last is past them all."""
    count = 0x110000 if cls is str else 256
    holds = getattr(np.char, test)(np.arange(count, dtype=DTYPES[cls]).view("U1" if cls is str else "S1"))
    return np.append(np.flatnonzero(holds[1:] != holds[:-1]) + 1, count)

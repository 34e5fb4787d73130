"""Hints about an array's place in an FPGA design. They change no result, and other targets ignore them."""

from numbers import Integral
from typing import Any, Literal


def on_chip(array: Any, /, *, banks: int | Literal["all"] | None = None, axis: int = -1) -> None:
    """Keep a local array, or a copy of an argument, in the chip's own memory.

    Neighbours along `axis` are dealt round `banks` RAMs, a power of two. With "all", each element is a register.

    Example:
        @section
        def column_sums(out, a):
            tile = a[:8, :8].copy()
            on_chip(tile, banks=8, axis=0)
            out[:] = tile.sum(axis=0)
    """
    if banks not in (None, "all") and not (_is_count(banks) and int(banks).bit_count() == 1):
        raise ValueError(f'`banks` must be a power of two or "all", not {banks!r}')
    if not isinstance(axis, Integral):
        raise TypeError(f"`axis` must be an int, not {axis!r}")


def stream(array: Any, /, *, depth: int | None = None) -> None:
    """Pass a local array from the loop that writes it to those that read it, through FIFOs of at least `depth`.

    Example:
        @section
        def energy(out, x):
            squares = x * x
            stream(squares, depth=512)
            out[:] = squares[1:] + squares[:-1]
    """
    if depth is not None and not _is_count(depth):
        raise ValueError(f"`depth` must be a positive int, not {depth!r}")


def _is_count(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) > 0

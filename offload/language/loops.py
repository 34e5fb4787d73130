"""`parallel_loop` and `loop`."""

import itertools
from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any, SupportsIndex, overload

Dimensions = tuple[SupportsIndex | range, ...]


@overload
def parallel_loop(dimensions: Dimensions, /, **options: Any) -> Iterator[tuple[int, ...]]: ...
@overload
def parallel_loop(*bounds: SupportsIndex, **options: Any) -> range: ...
def parallel_loop(
    *bounds: Any,
    name: str | None = None,
    ins: Sequence[object] | None = None,
    outs: Sequence[object] | None = None,
    target: str | None = None,
    trusted: bool = False,
    tile: int | tuple[int, ...] | None = None,
    unroll: int | None = None,
    pipeline: int | None = None,
    **unknown: Any,
) -> range | Iterator[tuple[int, ...]]:
    """A loop whose iterations are independent, reductions aside.

    It takes `range`'s arguments, or one tuple with an int or a range for each dimension.

    Example:
        @section
        def transpose(out, a):
            for i, j in parallel_loop(out.shape):
                out[i, j] = a[j, i]
    """
    return _iterate(bounds, tile, unknown)


@overload
def loop(dimensions: Dimensions, /, **options: Any) -> Iterator[tuple[int, ...]]: ...
@overload
def loop(*bounds: SupportsIndex, **options: Any) -> range: ...
def loop(
    *bounds: Any,
    name: str | None = None,
    tile: int | tuple[int, ...] | None = None,
    unroll: int | None = None,
    pipeline: int | None = None,
    **unknown: Any,
) -> range | Iterator[tuple[int, ...]]:
    """`range`, with a name and hints.

    Example:
        @section
        def checksum(words):
            total = 0
            for k in loop(8, name="words", unroll=4):
                total ^= words[k]
            return total
    """
    return _iterate(bounds, tile, unknown)


def _iterate(bounds: tuple[Any, ...], tile: Any, unknown: dict[str, Any]) -> range | Iterator[tuple[int, ...]]:
    if unknown:
        raise TypeError(f"unexpected loop option {next(iter(unknown))!r}")
    is_nest = len(bounds) == 1 and isinstance(bounds[0], tuple)
    tile_sizes(tile, len(bounds[0]) if is_nest else 1)
    if is_nest:
        return itertools.product(*(d if isinstance(d, range) else range(d) for d in bounds[0]))
    return range(*bounds)


def tile_sizes(tile: Any, rank: int) -> tuple[int, ...]:
    """One for each of a loop's dimensions, or none."""
    sizes = () if tile is None else tile if isinstance(tile, tuple) else (tile,) * rank
    if not all(isinstance(size, Integral) and not isinstance(size, bool) for size in sizes):
        raise TypeError(f"`tile` must be an int, or a tuple with an int for each dimension, not {tile!r}")
    if tile is not None and (len(sizes) != rank or not all(0 < size < 2**63 for size in sizes)):
        raise ValueError(f"`tile` needs a size from 1 to 2**63 - 1 for each of {rank} dimension(s), not {tile!r}")
    return tuple(map(int, sizes))

"""`parallel_loop` and `loop`."""

import itertools
from collections.abc import Iterator, Sequence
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
    """
    return _iterate(bounds, unknown)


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
    """`range`, with a name and hints."""
    return _iterate(bounds, unknown)


def _iterate(bounds: tuple[Any, ...], unknown: dict[str, Any]) -> range | Iterator[tuple[int, ...]]:
    if unknown:
        raise TypeError(f"unexpected loop option {next(iter(unknown))!r}")
    if len(bounds) == 1 and isinstance(bounds[0], tuple):
        return itertools.product(*(d if isinstance(d, range) else range(d) for d in bounds[0]))
    return range(*bounds)

"""`heapq`, in the language that offload compiles. It makes CPython's moves, as the order of a heap's list shows."""

import ast
import heapq
from collections.abc import Iterator
from typing import Any

import numpy as np

from offload.rewrite.containers import primitive as p
from offload.rewrite.containers.iterators import advance, resumable
from offload.rewrite.core.registry import composite
from offload.rewrite.scalars.prelude import insist


def _rise(heap: Any, top: int, place: int, item: Any) -> None:
    """Put the item at `place`, or as far above it as it belongs."""
    while place > top:
        above = (place - 1) >> 1
        parent = p.get(heap, above)
        if not item < parent:
            break
        p.put(heap, place, parent)
        place = above
    p.put(heap, place, item)


def _sink(heap: Any, top: int, item: Any) -> None:
    """Floyd's way: the gap at `top` goes down to a leaf, and the item rises from there."""
    length, place = p.size(heap), top
    while place < length >> 1:
        child = 2 * place + 1
        if child + 1 < length:
            child += not p.get(heap, child) < p.get(heap, child + 1)
        p.put(heap, place, p.get(heap, child))
        place = child
    _rise(heap, top, place, item)


@composite(heapq.heappush)
def _push(heap: Any, item: Any, /) -> None:
    p.push(p.growing(heap), item)
    _rise(heap, 0, p.size(heap) - 1, item)


@composite(heapq.heappop)
def _pop(heap: Any, /) -> Any:
    least, last = p.growing(heap)[0], heap.pop()
    if heap:
        _sink(heap, 0, last)
    return least


@composite(heapq.heapreplace)
def _replace(heap: Any, item: Any, /) -> Any:
    least = p.growing(heap)[0]
    _sink(heap, 0, item)
    return least


@composite(heapq.heappushpop)
def _push_and_pop(heap: Any, item: Any, /) -> Any:
    return _replace(heap, item) if p.growing(heap) and heap[0] < item else item


@composite(heapq.heapify)
def _heapify(heap: Any, /) -> None:
    for top in range((p.size(p.growing(heap)) >> 1) - 1, -1, -1):
        _sink(heap, top, p.get(heap, top))


@composite(heapq.nsmallest)
def _smallest(n: int, iterable: Any, key: Any = None) -> Any:
    return sorted(iterable, key=key)[: max(n, 0)]


@composite(heapq.nlargest)
def _largest(n: int, iterable: Any, key: Any = None) -> Any:
    return sorted(iterable, key=key, reverse=True)[: max(n, 0)]


def _ranked(items: Any, key: Any) -> Any:
    return resumable((item if key is None else key(item), item) for item in items)


@composite(heapq.merge)
def _merge(*iterables: Any, key: Any = None, reverse: bool = False) -> Iterator[Any]:
    if len(iterables) < 2:
        for items in iterables:
            yield from items
        return
    first, others = _ranked(iterables[0], key), _ranked(_merge(*iterables[1:], key=key, reverse=reverse), key)
    a, b = advance(first, None), advance(others, None)
    while a is not None or b is not None:
        is_later = a is None or (b is not None and bool(a[0] < b[0] if reverse else b[0] < a[0]))
        yield (b if is_later else a)[1]
        if is_later:
            b = advance(others, None)
        else:
            a = advance(first, None)


@composite((heapq.merge, ast.Starred))
def _merge_rows(rows: Any, /, *, key: Any = None) -> Iterator[Any]:
    def head(k: int, place: int) -> Any:
        return rows[k][place] if key is None else key(rows[k][place]), k, place

    heads: list[Any] = []
    for k in range(len(rows)):
        is_sequence = isinstance(rows[k], (list, tuple, str, np.ndarray))
        insist(is_sequence, "`merge(*rows)` needs sequences", "make each a `list`")
        if len(rows[k]):
            _push(heads, head(k, 0))
    while heads:
        _, k, place = _pop(heads)
        yield rows[k][place]
        if place + 1 < len(rows[k]):
            _push(heads, head(k, place + 1))

"""`heapq`, in the language that offload compiles. It makes CPython's moves, as the order of a heap's list shows."""

import heapq
from typing import Any

from offload.rewrite.containers import primitive as p
from offload.rewrite.core.registry import composite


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

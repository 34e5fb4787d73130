"""Sorting and searching sequences, and the tools of `bisect` and `operator`."""

import bisect
import contextlib
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from offload.rewrite.containers import iteration, iterators, listing, primitive
from offload.rewrite.context import Context
from offload.rewrite.core import handlers
from offload.rewrite.core.registry import composite, member, register
from offload.rewrite.core.values import NONE, Adapter, Value, describe, python
from offload.rewrite.objects import attributes, operators
from offload.rewrite.scalars.prelude import insist, same_item


@register(insist)
def _insist(cx: Context, ok: Value, cause: Value, fix: Value) -> Value:
    cx.refuse_unless(operators.truth(cx, ok), cx.static(cause, "the cause"), cx.static(fix, "the fix"))
    return NONE


register(same_item)(lambda cx, a, b: python(operators.same_item(cx, a, b)))


def network_sort(items: Any, precedes: Callable[[Any, Any], Any]) -> Any:
    """Sort an array in place by Batcher's merge exchange. What it compares does not depend on the values, so it has
    no branch to guess, and iterations that sort side by side stay in step."""
    top = 1
    while top <= (len(items) - 1) // 2:
        top <<= 1
    bit = top
    while bit > 0:
        gap, reach, side = bit, top, 0
        while gap > 0:
            # Each position whose `bit` equals `side` meets the one that is `gap` further on.
            low = side
            while 0 <= low < len(items) - gap:
                a, b = items[low], items[low + gap]
                items[low], items[low + gap] = (b, a) if precedes(b, a) else (a, b)
                low = ((low | bit) + 1) & ~bit | side
            gap, reach, side = reach - bit, reach >> 1, bit
        bit >>= 1
    return items


def stable_order(keys: Any, precedes: Callable[[Any, Any], Any]) -> Any:
    """The positions of the keys in sorted order, with ties as they came."""
    return network_sort(
        np.arange(len(keys)), lambda i, j: not precedes(keys[j], keys[i]) if i < j else precedes(keys[i], keys[j])
    )


@composite(sorted)
def _sorted(iterable: Any, /, *, key: Any = None, reverse: bool = False) -> Any:
    items = list(iterable)
    if primitive.is_store(items):
        items.sort(key=key, reverse=reverse)
        return items
    keys = items if key is None else [key(item) for item in items]
    for rank in keys:
        insist(rank == rank, "the order in which `sorted` leaves NaN cannot be compiled", "use `np.sort`")
    return [items[k] for k in stable_order(keys, lambda a, b: b < a if reverse else a < b)]


def _index(items: Any, wanted: Any) -> int:
    for k, item in enumerate(items):
        if same_item(item, wanted):
            return k
    raise ValueError("the value is not in the sequence")


def _count(items: Any, wanted: Any) -> int:
    return sum(1 for item in items if same_item(item, wanted))


def _sort(items: Any, *, key: Any = None, reverse: bool = False) -> None:
    items[:] = sorted(items, key=key, reverse=reverse)


def _reverse(items: Any) -> None:
    items[:] = items[::-1]


member(list.copy)(listing.listed)
member(list.sort)(lambda cx, *args, **keywords: cx.run(_sort, *args, **keywords))
member(list.reverse)(lambda cx, *args: cx.run(_reverse, *args))
member(list.index, tuple.index)(lambda cx, *args: cx.run(_index, *args))
member(list.count, tuple.count)(lambda cx, *args: cx.run(_count, *args))


def _first(items: Any, *default: Any) -> Any:
    for item in items:
        return item
    if not default:
        raise StopIteration
    return default[0]


@register(next)
def _next(cx: Context, iterator: Value, *default: Value) -> Value:
    if method := attributes.special_method(cx, iterator, "__next__"):
        stopped = handlers.Handler((StopIteration,), lambda _: default[0], False)
        return handlers.catch(cx, [stopped] * len(default), lambda: cx.call(method, ()))
    if not isinstance(iterator, Adapter):
        cx.refuse(f"`next` of {describe(iterator)} cannot be compiled", "call `iter` on a sequence in compiled code")
    return cx.run(_first, iterator, *default)


register(iterators.resumable)(iteration.resumable)
register(iterators.advance)(iteration.advance)
register(contextlib._GeneratorContextManager)(lambda cx, *args: cx.run(iterators.Managed, *args))


@composite(filter)
def _filter(function: Any, items: Any, /) -> Any:
    return (item for item in items if (item if function is None else function(item)))


def _bisect(right: bool, items: Any, wanted: Any, low: int, high: int | None, key: Any) -> int:
    if low < 0:
        raise ValueError("lo must be non-negative")
    low, high = int(low), len(items) if high is None else int(high)
    while low < high:
        middle = (low + high) // 2
        rank = items[middle] if key is None else key(items[middle])
        if not wanted < rank if right else rank < wanted:
            low = middle + 1
        else:
            high = middle
    return low


@composite(bisect.bisect_left)
def _bisect_left(a: Any, x: Any, lo: int = 0, hi: int | None = None, *, key: Any = None) -> int:
    return _bisect(False, a, x, lo, hi, key)


@composite(bisect.bisect_right)
def _bisect_right(a: Any, x: Any, lo: int = 0, hi: int | None = None, *, key: Any = None) -> int:
    return _bisect(True, a, x, lo, hi, key)


@composite(bisect.insort_left)
def _insort_left(a: Any, x: Any, lo: int = 0, hi: int | None = None, *, key: Any = None) -> None:
    a.insert(_bisect(False, a, x if key is None else key(x), lo, hi, key), x)


@composite(bisect.insort_right)
def _insort_right(a: Any, x: Any, lo: int = 0, hi: int | None = None, *, key: Any = None) -> None:
    a.insert(_bisect(True, a, x if key is None else key(x), lo, hi, key), x)


@composite(operator.itemgetter)
def _item_getter(first: Any, *others: Any) -> Any:
    return lambda value: tuple(value[key] for key in (first, *others)) if others else value[first]


@composite(operator.attrgetter)
def _attribute_getter(name: str) -> Any:
    insist("." not in name, "`attrgetter` of a dotted name cannot be compiled", "use a `lambda`")
    return lambda value: getattr(value, name)

"""Sorting and searching sequences, and the tools of `bisect` and `operator`."""

import bisect
import contextlib
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from offload.ir import ops
from offload.rewrite.containers import iteration, iterators, listing, primitive
from offload.rewrite.context import Context
from offload.rewrite.core import handlers
from offload.rewrite.core.registry import composite, member, register
from offload.rewrite.core.values import NONE, Adapter, Scalar, Value, describe, python
from offload.rewrite.library.python.lists import Ordering
from offload.rewrite.objects import attributes, operators
from offload.rewrite.scalars.prelude import insist, same_item

# A longer vector is sorted in runs, which are then merged.
_LONGEST_NETWORK, _RUN = 2048, 64


@register(insist)
def _insist(cx: Context, ok: Value, cause: Value, fix: Value) -> Value:
    cx.refuse_unless(operators.truth(cx, ok), cx.static(cause, "the cause"), cx.static(fix, "the fix"))
    return NONE


register(same_item)(lambda cx, a, b: python(operators.same_item(cx, a, b)))


def _network_sort(columns: Any, precedes: Callable[[Any, Any], Any], start: int, stop: int) -> None:
    """Batcher's merge exchange. What it compares does not depend on the values, so it has no branch to guess, and
    iterations that sort side by side stay in step."""
    top = 1
    while top <= (stop - start - 1) // 2:
        top <<= 1
    bit = top
    while bit > 0:
        gap, reach, side = bit, top, 0
        while gap > 0:
            # Each position whose `bit` equals `side` meets the one that is `gap` further on.
            low = start + side
            while 0 <= low < min(stop, len(columns[0])) - gap:
                a, b = _entry(columns, low), _entry(columns, low + gap)
                swaps = precedes(b, a)
                for column, x, y in zip(columns, a, b):
                    column[low], column[low + gap] = (y, x) if swaps else (x, y)
                low = ((low | bit) + 1) & ~bit | side
            gap, reach, side = reach - bit, reach >> 1, bit
        bit >>= 1


def _entry(columns: Any, k: int) -> Any:
    return tuple(column[k] for column in columns)


def _merge_runs(columns: Any, precedes: Callable[[Any, Any], Any]) -> None:
    length, width = len(columns[0]), _RUN
    copies = tuple(np.empty_like(column) for column in columns)
    while width < length:
        for copy, column in zip(copies, columns):
            copy[:] = column
        for start in range(0, length - width, 2 * width):
            middle, stop = start + width, min(start + 2 * width, length)
            left, right = start, middle
            for k in range(start, stop):
                a, b = _entry(copies, left), _entry(copies, min(right, stop - 1))
                later = (left == middle) | ((right < stop) & bool(precedes(b, a)))
                for column, x, y in zip(columns, a, b):
                    column[k] = y if later else x
                left, right = left + (not later), right + later
        width *= 2


def _is_long(length: int) -> bool:
    raise NotImplementedError


@register(_is_long)
def _decide_if_long(cx: Context, length: Scalar) -> Value:
    """A length that depends on data is taken to be short. The network sorts any."""
    return python(bool(cx.decide(ops.lt(_LONGEST_NETWORK, length.expr))))


def sort_columns(columns: Any, precedes: Callable[[Any, Any], Any]) -> None:
    """Sort vectors in place, as the columns of one table. `precedes` compares two of its rows. Ties may move."""
    length = len(columns[0])
    if not _is_long(length):
        return _network_sort(columns, precedes, 0, length)
    for start in range(0, length, _RUN):
        _network_sort(columns, precedes, start, min(start + _RUN, length))
    _merge_runs(columns, precedes)


@composite(sorted)
def _sorted(iterable: Any, /, *, key: Any = None, reverse: bool = False) -> Any:
    items = list(iterable)
    if primitive.is_store(primitive.growing(items) if isinstance(key, Ordering) else items):
        items.sort(key=key, reverse=reverse)
        return items
    keys = items if key is None else [key(item) for item in items]
    for rank in keys:
        insist(rank == rank, "the order in which `sorted` leaves NaN cannot be compiled", "use `np.sort`")

    def precedes(i: int, j: int) -> Any:
        return keys[j] < keys[i] if reverse else keys[i] < keys[j]

    order = np.arange(len(keys))
    sort_columns((order,), lambda a, b: not precedes(b[0], a[0]) if a[0] < b[0] else precedes(a[0], b[0]))
    return [items[k] for k in order]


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

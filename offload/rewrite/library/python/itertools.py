"""`itertools`, as generators in the Python that we compile."""

import ast
import itertools
import math
import operator
from collections.abc import Iterator
from functools import partial
from typing import Any

from offload.ir import ops
from offload.ir.expr import Const
from offload.language.loops import loop
from offload.rewrite.containers import listing
from offload.rewrite.containers.iterators import advance, columns, grid, resumable
from offload.rewrite.context import Context
from offload.rewrite.core.conversions import to_index
from offload.rewrite.core.registry import composite, register
from offload.rewrite.core.values import NONE, Range, Tuple, Value, is_string, python, type_of
from offload.rewrite.scalars.prelude import same_item

_LAST_INT = 2**63 - 1
# Tuples up to this length get a loop for each item.
_MOST_LOOPS = 6


def _steps(start: Any, step: Any) -> Iterator[Any]:
    while True:
        yield start
        start = start + step


@register(itertools.count)
def _count(cx: Context, start: Value = python(0), step: Value = python(1)) -> Value:
    if type_of(start) is int and step == python(1):
        return cx.run(iter, cx.run(range, start, _LAST_INT))
    return cx.run(_steps, start, step)


@composite(itertools.repeat)
def _repeat(object: Any, times: int = _LAST_INT) -> Any:
    return (object for _ in range(times))


@composite(itertools.cycle)
def _cycle(iterable: Any, /) -> Iterator[Any]:
    saved = []
    for item in iterable:
        yield item
        saved.append(item)
    while saved:
        yield from saved


@composite(itertools.chain.from_iterable)
def _flattened(iterables: Any, /) -> Any:
    return (item for items in iterables for item in items)


composite(itertools.chain)(lambda *iterables: _flattened(iterables))
composite((itertools.chain, ast.Starred))(_flattened)
composite((zip, ast.Starred))(columns)
composite(itertools.starmap)(lambda function, rows, /: (function(*row) for row in rows))
composite(itertools.compress)(lambda data, selectors: (item for item, kept in zip(data, selectors) if kept))
composite(itertools.filterfalse)(lambda test, items, /: (x for x in items if not (x if test is None else test(x))))


@composite(itertools.accumulate)
def _accumulate(iterable: Any, func: Any = None, *, initial: Any = None) -> Iterator[Any]:
    kept = None if initial is None else (initial,)
    if kept is not None:
        yield initial
    for item in iterable:
        kept = (item if kept is None else kept[0] + item if func is None else func(kept[0], item),)
        yield kept[0]


@composite(itertools.takewhile)
def _takewhile(test: Any, items: Any, /) -> Iterator[Any]:
    for item in items:
        if not test(item):
            return
        yield item


@composite(itertools.dropwhile)
def _dropwhile(test: Any, items: Any, /) -> Iterator[Any]:
    dropping = True
    for item in items:
        dropping = dropping and bool(test(item))
        if not dropping:
            yield item


@composite(itertools.islice)
def _islice(items: Any, first: Any, /, *rest: Any) -> Any:
    start, stop, step = (first, *rest, None)[:3] if rest else (None, first, None)
    start, stop, step = 0 if start is None else start, _LAST_INT if stop is None else stop, 1 if step is None else step
    if start < 0 or stop < 0 or step < 1:
        raise ValueError("Indices for islice() must be None or an integer: 0 <= x <= sys.maxsize.")
    return _sliced(items, operator.index(start), operator.index(stop), operator.index(step))


def _sliced(items: Any, start: int, stop: int, step: int) -> Iterator[Any]:
    taken = 0
    if max(start, stop):
        for item in items:
            if start <= taken < stop and (taken - start) % step == 0:
                yield item
            taken += 1
            if taken >= max(start, stop):
                return


@composite(itertools.pairwise)
def _pairwise(items: Any, /) -> Iterator[Any]:
    last = None
    for item in items:
        if last is not None:
            yield last[0], item
        last = (item,)


@composite(itertools.zip_longest)
def _zip_longest(*iterables: Any, fillvalue: Any = None) -> Iterator[Any]:
    sources = tuple(map(resumable, iterables))
    while True:
        row: Any = ()
        found = False
        for source in sources:
            try:
                item, found = advance(source), True
            except StopIteration:
                item = fillvalue
            row = (*row, item)
        if not found:
            return
        yield row


@composite(itertools.groupby)
def _groupby(iterable: Any, key: Any = None) -> Iterator[Any]:
    source = resumable((item if key is None else key(item), item) for item in iterable)
    ahead, current = advance(source, None), 0

    def group(name: Any, number: int) -> Iterator[Any]:
        nonlocal ahead
        while number == current and ahead is not None and same_item(ahead[0], name):
            yield ahead[1]
            ahead = advance(source, None) if number == current else ahead

    while ahead is not None:
        name = ahead[0]
        yield name, group(name, current)
        current += 1
        while ahead is not None and same_item(ahead[0], name):
            ahead = advance(source, None)


@composite(itertools.tee)
def _tee(iterable: Any, n: int = 2, /) -> Any:
    source = resumable(iterable)
    seen: list[Any] = []

    def branch() -> Iterator[Any]:
        for k in range(_LAST_INT):
            if k == len(seen):
                try:
                    seen.append(advance(source))
                except StopIteration:
                    return
            yield seen[k]

    if n < 0:
        raise ValueError("n must be >= 0")
    return tuple(branch() for _ in range(n))


def _batches(items: Any, n: int) -> Iterator[Any]:
    source = resumable(items)
    while batch := list(_sliced(source, 0, n, 1)):
        yield tuple(batch)


@composite(*filter(None, [getattr(itertools, "batched", None)]))
def _batched(iterable: Any, n: int) -> Any:
    if n < 1:
        raise ValueError("n must be at least one")
    return _batches(iterable, operator.index(n))


def _pool(cx: Context, items: Value) -> Value:
    return items if isinstance(items, Range) else listing.listed(cx, items)


@register(itertools.product)
def _product(cx: Context, *iterables: Value, repeat: Value = python(1)) -> Value:
    pools = [_pool(cx, items) for items in iterables] * cx.static(repeat, "`repeat`")
    if pools and all(isinstance(pool, Range) for pool in pools):
        return cx.run(loop, Tuple(tuple(pools)))
    # The loop's body would be compiled for each mix of constant strings.
    are_words = all(isinstance(pool, Tuple) and all(map(is_string, pool.items)) for pool in pools)
    if are_words and len(pools) > 2 and cx.inputs.text_is_data:
        return cx.run(_product_of_rows, Tuple(tuple(pools)))
    return cx.run(grid, *pools)


@composite((itertools.product, ast.Starred))
def _product_of_rows(rows: Any) -> Any:
    return _odometer([list(row) for row in rows])


def _odometer(pools: Any) -> Iterator[Any]:
    for number in range(math.prod(len(pool) for pool in pools)):
        row = []
        for pool in reversed(pools):
            number, place = divmod(number, len(pool))
            row.append(pool[place])
        yield tuple(reversed(row))


def _chosen(pool: Any, slots: Any, start: int, gap: int) -> Iterator[Any]:
    if not slots:
        yield ()
        return
    for k in range(start, len(pool) - gap * (len(slots) - 1)):
        for rest in _chosen(pool, slots[1:], k + gap, gap):
            yield pool[k], *rest


def _arranged(pool: Any, slots: Any, *taken: int) -> Iterator[Any]:
    if not slots:
        yield ()
        return
    for k in range(len(pool)):
        if k not in taken:
            for rest in _arranged(pool, slots[1:], *taken, k):
                yield pool[k], *rest


def _long(pool: Any, count: int, gap: int | None) -> Iterator[Any]:
    """As those two, for a length that is known only at run time. With no `gap`, positions come in any order."""
    places: list[int] = []
    k = 0
    while True:
        if len(places) == count:
            yield tuple([pool[place] for place in places])
        elif k < len(pool) - (gap or 0) * (count - len(places) - 1):
            if gap is not None or k not in places:
                places.append(k)
                k = 0 if gap is None else k + gap
            else:
                k += 1
            continue
        if not places:
            return
        k = places.pop() + 1


def _selections(gap: int | None, cx: Context, iterable: Value, r: Value = NONE) -> Value:
    pool = _pool(cx, iterable)
    length = cx.inputs.specialise(to_index(cx, cx.run(len, pool) if r == NONE else r))
    cx.check(ops.ge(length, 0), ValueError, "r must be non-negative")
    if not isinstance(length, Const) or length.value > _MOST_LOOPS:
        return cx.run(_long, pool, python(length), gap)
    slots = Tuple((NONE,) * int(length.value))
    return cx.run(_arranged, pool, slots) if gap is None else cx.run(_chosen, pool, slots, 0, gap)


register(itertools.combinations)(partial(_selections, 1))
register(itertools.combinations_with_replacement)(partial(_selections, 0))
register(itertools.permutations)(partial(_selections, None))

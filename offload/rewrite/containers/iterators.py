"""Python's iterators, in the Python that we compile, for sources that have no index."""

import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from offload.rewrite.scalars.prelude import insist


def resumable(items: Any) -> Any:
    """`iter(items)`, as a `Resumable`."""
    raise NotImplementedError


def advance(iterator: Any, *default: Any, thrown: Any = None) -> Any:
    """`next` of a `Resumable`. A generator may get an error where it stopped, or a value in a tuple."""
    raise NotImplementedError


def stop() -> None:
    raise StopIteration


class Resumable:
    """An iterator that keeps its place, in the field `cursor`."""

    def __iter__(self) -> "Resumable":
        return self

    def __next__(self) -> Any:
        return advance(self)

    def send(self, value: Any) -> Any:
        return advance(self, thrown=(value,))


class Managed:
    """What `contextlib.contextmanager` makes of a generator."""

    def __init__(self, function: Any, args: Any, keywords: Any) -> None:
        self.steps = resumable(function(*args, **keywords))

    def __enter__(self) -> Any:
        if (value := advance(self.steps, Managed)) is Managed:
            raise RuntimeError("generator didn't yield")
        return value

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> bool:
        if advance(self.steps, Managed, thrown=error) is not Managed:
            raise RuntimeError("generator didn't stop")
        return True


def drained(iterator: Any) -> Iterator[Any]:
    while True:
        try:
            item = iterator.__next__()
        except StopIteration:
            return
        yield item


def numbered(start: Any, items: Any) -> Iterator[Any]:
    number = operator.index(start)
    for item in items:
        yield number, item
        number += 1


def zipped(strict: Any, first: Any, *others: Any) -> Iterator[Any]:
    rest = tuple(map(resumable, others))
    for item in first:
        row: Any = (item,)
        for each in rest:
            try:
                row = (*row, advance(each))
            except StopIteration:
                if strict:
                    raise ValueError("zip() arguments differ in length") from None
                return
        yield row
    for each in rest if strict else ():
        if advance(each, Resumable) is not Resumable:
            raise ValueError("zip() arguments differ in length")


def columns(rows: Any) -> Iterator[Any]:
    """`zip(*rows)`, for a copy of a list of any length."""
    for row in rows:
        insist(isinstance(row, (list, tuple, str, np.ndarray)), "`zip(*rows)` needs sequences", "make each a `list`")
    k = 0
    while rows and all(k < len(row) for row in rows):
        yield tuple([row[k] for row in rows])
        k += 1


def mapped(function: Any, *sources: Any) -> Iterator[Any]:
    for row in zipped(False, *sources):
        yield function(*row)


def same(_: Any, items: Any) -> Iterator[Any]:
    yield from items


def until(function: Any, sentinel: Any) -> Iterator[Any]:
    while (item := function()) != sentinel:
        yield item


def grid(*pools: Any) -> Iterator[Any]:
    if not pools:
        yield ()
        return
    for item in pools[0]:
        for rest in grid(*pools[1:]):
            yield item, *rest


def begin_metering(bar: Any) -> Any:
    """Gives a function that moves the progress bar on by one item, or ends it."""
    raise NotImplementedError


def metered(bar: Any, items: Any) -> Iterator[Any]:
    step = begin_metering(bar)
    for item in items:
        yield item
        step(False)
    step(True)


GENERATORS = {enumerate: numbered, zip: zipped, map: mapped, iter: same, metered: metered}

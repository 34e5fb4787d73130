"""Depth-first search, for any graph that a function describes."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def reachable(
    starts: Iterable[T], successors: Callable[[T], Iterable[T]], key: Callable[[T], Hashable] | None = None
) -> Iterator[T]:
    """Each node once, the last of `starts` first. Nodes are told apart by `key`, or else by equality."""
    seen: dict[Hashable, T] = {}
    pending = list(starts)
    while pending:
        node = pending.pop()
        if (name := key(node) if key else node) not in seen:
            seen[name] = node
            yield node
            pending += successors(node)

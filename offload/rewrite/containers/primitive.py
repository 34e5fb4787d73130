"""What containers are written over: a growable store of values of one kind. Only compiled code can call these.

A container is a class of methods, marked with `@flavour`, whose `self` is a store. It crosses to Python by three
static methods: `blank(cls)` makes an empty object, `fill(object, items, word)` sets what it holds, and
`unpack(object)` gives those two. One that cannot be made empty has `make(items, word)` in place of `blank`.
"""

from typing import Any

from offload.rewrite.core.kinds import flavour

__all__ = ["flavour"]


def new(cls: type) -> Any:
    """An empty store. Each call in the source has its own type of item, which is learnt from what is put there."""


def size(store: Any) -> Any: ...


def get(store: Any, index: int) -> Any:
    """The index is not checked."""


def put(store: Any, index: int, value: Any) -> None:
    """The index is not checked."""


def push(store: Any, value: Any) -> None: ...


def resize(store: Any, length: int) -> None:
    """New items must be put before they are read."""


def shift(store: Any, count: int) -> None:
    """Drop so many items from the front, in constant time. With -1, make room for one there."""


def word(store: Any) -> Any:
    """An int for the container's own use, 0 at first."""


def set_word(store: Any, number: int) -> None: ...


def recast(store: Any, cls: type) -> Any:
    """The same store as another container."""


def address(store: Any) -> Any:
    """An int that no other store has while this one lives."""


def is_store(value: Any) -> Any: ...


def growing(items: Any) -> Any:
    """A list, which from now on is lowered as a store."""

"""Subclasses of `ndarray` that override nothing. They compute as arrays do, and a view only carries the class along."""

from collections.abc import Iterable
from dataclasses import replace

from offload.rewrite.core.values import Value, View, contents, map_contents


def class_among(values: Iterable[Value]) -> type | None:
    return next((part.cls for part in contents(values) if isinstance(part, View) and part.cls), None)


def as_class(value: Value, cls: type | None) -> Value:
    """The value, with the arrays in it of this class."""
    return map_contents(
        value, lambda part: replace(part, cls=cls) if isinstance(part, View) and part.cls is not cls else part
    )

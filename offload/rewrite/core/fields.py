"""How an object of the user's lies in the heap: as a store of one item, the tuple of its fields."""

import dis
import sys
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum
from functools import lru_cache
from types import FunctionType
from typing import Any

from offload.memory.holdings import slots_of
from offload.rewrite.core.values import UNBOUND

_HEAP_TYPE = 1 << 9
_slots = lru_cache(lambda cls: tuple(slots_of(cls)))


@lru_cache
def is_plain_class(cls: type) -> bool:
    """Whether it is the user's, and an instance is nothing but its fields."""
    new: Any = cls.__new__
    is_foreign = (
        cls.__module__.partition(".")[0] in (*sys.stdlib_module_names, "offload") and cls.__module__ != "__main__"
    )
    return new is object.__new__ and bool(cls.__flags__ & _HEAP_TYPE) and not (is_foreign or issubclass(cls, Enum))


@lru_cache
def names_of(cls: type) -> tuple[str, ...]:
    """The fields that a class declares, or that its methods set."""
    members = [member for base in cls.__mro__ for member in vars(base).values()]
    codes = (member.__code__ for member in members if isinstance(member, FunctionType))
    stored = [step.argval for code in codes for step in dis.get_instructions(code) if step.opname == "STORE_ATTR"]
    return tuple(dict.fromkeys([*getattr(cls, "__dataclass_fields__", ()), *_slots(cls), *stored]))


def frozen_instance(cls: type, fields: Mapping[str, Any]) -> Any:
    """Made without its `__init__`, which compiled code has run already."""
    instance: Any = object.__new__(cls)
    for name, value in fields.items():
        object.__setattr__(instance, name, value)
    return instance


class Fields:
    """The flavour of every plain class."""

    @staticmethod
    def blank(cls: type) -> Any:
        return object.__new__(cls)

    @staticmethod
    def unpack(instance: Any) -> tuple[list[Any], int]:
        cls: type = type(instance)
        held = dict(object.__getattribute__(instance, "__dict__")) if cls.__dictoffset__ else {}
        for name in _slots(cls):
            with suppress(AttributeError):
                held[name] = object.__getattribute__(instance, name)
        if extra := held.keys() - names_of(cls):
            raise Unfit(f"{cls.__name__}`, whose class does not set `{min(extra)}")
        return [tuple([held.get(name, UNBOUND.value) for name in names_of(cls)])], 0

    @staticmethod
    def fill(instance: Any, items: list[Any], word: int) -> None:
        for name, value in zip(names_of(instance.__class__), items[0]):
            if value is not UNBOUND.value:
                object.__setattr__(instance, name, value)


class Unfit(ValueError):
    """An item is of no type that was compiled for, or that a store can take."""

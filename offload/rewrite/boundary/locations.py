"""The places in Python's memory that compiled code reads, and which of them it reads after each host node.

A location is a global, a closure cell, an attribute, a field, or an item of a dict or a short list. The binder reads it
when a call starts. A host node may then change it, so the node reads again each location that is used later.

That is known only once the whole function is lowered. Each read is stamped with a clock, and a function with host
nodes is lowered again until every node knows all the locations that are read after it.
"""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import count
from typing import Any

from offload.ir.expr import Var
from offload.rewrite.core.binding import Binding, Ref
from offload.rewrite.core.values import State, Value


class Leniency(IntEnum):
    """How much a host node may change. Code that does not compile at one level is tried at the next."""

    RELATED_TYPES = 2  # a `float` may become an `np.float64`, say
    SAME_TYPES = 1
    FLOATS_ONLY = 0  # all else stays a constant, as an `axis` must


@dataclass(eq=False)
class Location:
    """`text` reads it in the binder. The state has its value under `owner` and `name` once that has changed.

    With no `initial` value it is only a fact that must stay true, such as the length of a list.
    """

    text: str
    name: str
    initial: Value | None
    owner: int
    # Its key, if it is an item of a container.
    key: tuple[Any, ...] = ()
    read_at: int = -1
    # Whether compiled code writes it back, so that a change by a host node must not be overwritten.
    is_written: bool = False
    # Whether a host node may have been shown it, or set it, so that Python's copy may not be the initial value.
    is_shared: bool = False

    @property
    def label(self) -> str:
        return self.name + "".join(f"[{key!r}]" for key in self.key)

    def value(self, state: State) -> Value:
        found = state.get(self.owner, {}).get(self.name) or self.initial
        assert found
        return found


@dataclass
class HostSite:
    """One call of a host function in the source. Reads from `start` on may come after it."""

    start: int | None
    read_later: list[Location] = field(default_factory=list)
    written: list[Location] = field(default_factory=list)
    # The long lists, as columns, that are used after it or written.
    lists: list[Any] = field(default_factory=list)


class Locations:
    def __init__(self, binding: Binding) -> None:
        self._binding, self._clock = binding, count()
        self._by_text: dict[str, Location] = {}
        self._loop_start: int | None = None
        self._summary: object = None
        # Those that are not fields, by owner.
        self.variables: dict[int, Location] = {}
        self.sites: dict[Hashable, HostSite] = {}
        self.lists_read_at: dict[Any, int] = {}
        # The host functions and what they are given, from which they can reach other things.
        self.roots: dict[Ref, None] = {}
        self._read_in_recursion: set[Location] = set()
        # Whether a host node may put a new array in a location.
        self.adopts = False
        self.leniency = Leniency.RELATED_TYPES

    def __iter__(self) -> Iterator[Location]:
        return iter(self._by_text.values())

    def note_read(self, location: Location) -> Location:
        location.read_at = next(self._clock)
        return location

    def note_list(self, column: Any) -> None:
        self.lists_read_at[column] = next(self._clock)

    def field(self, text: str, owner: int, name: str, initial: Value) -> Location:
        return self._by_text.setdefault(text, Location(text, name, initial, owner))

    def read(self, state: State, ref: Ref, name: str, initial: Value, *key: Any) -> Value:
        """What the place that `ref` was read from holds at this point."""
        text = self._binding.text_of(ref)
        if text not in self._by_text:
            location = self._by_text[text] = Location(text, name, initial, Var.next_serial(), key)
            self.variables[location.owner] = location
        return self.note_read(self._by_text[text]).value(state)

    def rely_on(self, name: str, template: str, *operands: Any) -> None:
        """No earlier host node may change the value of this expression."""
        text = self._binding.spell(template, *operands)
        self.note_read(self._by_text.setdefault(text, Location(text, name, None, 0)))

    def guard(self, name: str, template: str, *operands: Any) -> None:
        """A condition that must hold when a call starts, and still hold here."""
        self._binding.guard(template, *operands)
        self.rely_on(name, template, *operands)

    @property
    def in_loop(self) -> bool:
        return self._loop_start is not None

    @contextmanager
    def repeating(self) -> Iterator[None]:
        """Round a loop's body, all of which may run after a host node in it."""
        outer = self._loop_start
        self._loop_start = next(self._clock) if outer is None else outer
        try:
            yield
        finally:
            self._loop_start = outer

    @contextmanager
    def recurring(self) -> Iterator[None]:
        """Round a call of a recursive helper, whose body may have been lowered for an earlier call."""
        start = next(self._clock)
        with self.repeating():
            yield
        self._read_in_recursion.update(each for each in self if each.read_at > start)
        for location in self._read_in_recursion:
            self.note_read(location)
        for column in self.lists_read_at:
            self.note_list(column)

    def site(self, place: Hashable) -> HostSite:
        start = next(self._clock) if self._loop_start is None else self._loop_start
        site = self.sites.setdefault(place, HostSite(start))
        site.start = start if site.start is None else min(site.start, start)
        return site

    def be_stricter(self) -> None:
        self.leniency = Leniency(self.leniency - 1)

    def learn(self, packing: Iterable[object]) -> bool:
        """Tell each site what the last lowering read after it. False if that, or how lists are packed, is news."""
        # Each lowering makes some callables anew, so constants count by name.
        roots = {
            getattr(ref.value, "__qualname__", type(ref.value)) if ref.name[0] == "c" else ref for ref in self.roots
        }
        summary = len(roots), sum(each.is_shared for each in self), self.adopts, *packing
        knew_all, self._summary = summary == self._summary, summary
        for site in self.sites.values():
            start = next(self._clock) if site.start is None else site.start
            later = (each for each in self._by_text.values() if each.read_at > start)
            lists = (column for column, time in self.lists_read_at.items() if time > start or column.is_written_back)
            written = (each for each in self._by_text.values() if each.is_written)
            for known, found in ((site.read_later, later), (site.lists, lists), (site.written, written)):
                news = [each for each in found if each not in known]
                known += news
                knew_all &= not news
            site.start = None
        return knew_all

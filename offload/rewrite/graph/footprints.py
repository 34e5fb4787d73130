"""What a piece of source does to variables and memory, in terms of the variables at its start."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import reduce

from offload.ir.graph import Lines

# Fields nested deeper count as their owner, which keeps the places of a loop finite.
_DEEPEST_FIELD = 2


class Form(Enum):
    VIEW = auto()
    ELEMENT = auto()  # a number, unless it is later subscripted: then it was a row
    HOLDER = auto()  # a tuple or an object with the place somewhere in it


@dataclass(frozen=True)
class Place:
    """The memory behind a variable, or behind a field of it.

    A global has the `identity` of its value, which is the same under any name. An access `if_array` is to a bare
    variable (`x += 1`), and so touches no memory if the variable turns out to hold a number.
    """

    root: str
    fields: tuple[str, ...] = ()
    identity: int = 0
    form: Form = Form.VIEW
    if_array: bool = False

    def __str__(self) -> str:
        return ".".join((self.root, *self.fields))

    @staticmethod
    def fresh(name: str, line: int) -> "Place":
        return Place(f"{name}@{line}")

    @property
    def is_fresh(self) -> bool:
        return "@" in self.root

    @property
    def key(self) -> str | int:
        return self.identity or self.root

    def within(self, *fields: str) -> "Place":
        if self.form is Form.HOLDER or not fields:
            return self
        return replace(self, fields=(*self.fields, *fields)[:_DEEPEST_FIELD], form=Form.VIEW)

    def having(self, form: Form) -> "Place":
        return self if self.form is Form.HOLDER else replace(self, form=form)


Places = frozenset[Place]
Bindings = Mapping[str, Places]
NOWHERE: Places = frozenset()


def held_by(name: str, bindings: Bindings) -> Places:
    return bindings[name] if name in bindings else frozenset({Place(name)})


def values_before(values: Places, bindings: Bindings) -> Places:
    """Values, as they were spelt before `bindings` were made."""
    moved = _affected(values, bindings)
    return values.difference(moved).union(
        base.within(*value.fields) if value.form is Form.VIEW else base.within(*value.fields).having(value.form)
        for value in moved
        for base in bindings[value.root]
    )


def accesses_before(accesses: Places, bindings: Bindings) -> Places:
    moved = _affected(accesses, bindings)
    return accesses.difference(moved).union(
        *(accessed((base.within(*a.fields) for base in bindings[a.root]), a.if_array) for a in moved)
    )


def _affected(places: Places, bindings: Bindings) -> list[Place]:
    return [place for place in places if place.root in bindings and not place.identity]


def accessed(values: Iterable[Place], if_array: bool = False) -> Places:
    kept = (value for value in values if not (if_array and value.form is Form.ELEMENT))
    return frozenset(replace(value, form=Form.VIEW, if_array=if_array) for value in kept)


def rebound(first: Bindings, second: Bindings) -> Bindings:
    return {**first, **{name: values_before(values, first) for name, values in second.items()}}


def not_fresh(places: Iterable[Place]) -> Places:
    return frozenset(place for place in places if not place.is_fresh)


@dataclass(frozen=True)
class Footprint:
    """A variable that is assigned on some paths only is bound to its own place too."""

    uses: frozenset[str] = frozenset()
    reads: Places = NOWHERE
    writes: Places = NOWHERE
    binds: Bindings = field(default_factory=dict)
    returns: Places = NOWHERE
    jumps: frozenset[str] = frozenset()  # of "break", "continue" and "return"
    on_host: bool = False
    marked: bool = False  # holds a task, a section, a host node, a `parallel_loop` or a `loop`
    callees: frozenset[Lines] = frozenset()

    def may_keep(self, name: str) -> bool:
        return Place(name) in held_by(name, self.binds)

    def then(self, later: "Footprint") -> "Footprint":
        moved = replace(
            later,
            uses=frozenset(filter(self.may_keep, later.uses)),
            reads=not_fresh(accesses_before(later.reads, self.binds)),
            writes=not_fresh(accesses_before(later.writes, self.binds)),
            returns=not_fresh(values_before(later.returns, self.binds)),
            binds=rebound(self.binds, later.binds),
        )
        return self.either(moved) if self.jumps else self._beside(moved, moved.binds)

    def either(self, other: "Footprint") -> "Footprint":
        names = {**self.binds, **other.binds}
        return self._beside(other, {name: held_by(name, self.binds) | held_by(name, other.binds) for name in names})

    def _beside(self, other: "Footprint", binds: Bindings) -> "Footprint":
        return Footprint(
            self.uses | other.uses,
            self.reads | other.reads,
            self.writes | other.writes,
            binds,
            self.returns | other.returns,
            self.jumps | other.jumps,
            self.on_host or other.on_host,
            self.marked or other.marked,
            self.callees | other.callees,
        )

    def repeated(self) -> "Footprint":
        """Any number of trips round a loop with this body."""
        trip, total = replace(self, jumps=self.jumps & {"return"}), NOTHING
        while (more := total.either(trip.then(total))) != total:
            total = more
        return total


NOTHING = Footprint()


def sequence(footprints: Iterable[Footprint]) -> Footprint:
    # From the end, so that a jump makes all that follows optional as one piece.
    return reduce(lambda rest, first: first.then(rest), reversed(list(footprints)), NOTHING)

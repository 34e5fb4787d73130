"""From parts to nodes: which siblings conflict, given the variables that may share memory."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass
from itertools import combinations

from offload.ir.graph import Conflict, Hazard, Node, link
from offload.rewrite.graph.footprints import (
    Bindings,
    Form,
    Place,
    Places,
    accesses_before,
    rebound,
    sequence,
    values_before,
)
from offload.rewrite.graph.parts import Part

# Pairs of `Place.key`s that may share memory.
Aliases = frozenset[frozenset[str | int]]

_LOOPS = ("parallel_loop", "loop", "while")
_CHOICES = ("then", "else", "case")


def node_of(part: Part, aliases: Aliases, before: Bindings) -> Node:
    """`aliases` hold where the part's siblings start, and `before` is what has been bound since."""
    footprint, (ins, outs) = part.footprint, part.declared
    return Node(
        part.name,
        part.kind,
        part.lines,
        _spelt(footprint.reads if ins is None else ins),
        _spelt([*footprint.writes, *part.outputs] if outs is None else outs),
        _siblings(part.parts, _aliases_inside(part, aliases, before)),
        target=part.target,
        domain=tuple(getattr(function, "__qualname__", str(function)) for function in part.domain),
        definition=part.callee.lines if part.callee else None,
        callees=tuple(sorted(footprint.callees, key=astuple)),
    )


def _spelt(places: Iterable[Place | str]) -> tuple[str, ...]:
    """A field goes without saying if its owner is listed."""
    names = set(map(str, places))
    return tuple(sorted(name for name in names if not any(name.startswith(f"{owner}.") for owner in names)))


def _aliases_inside(part: Part, aliases: Aliases, before: Bindings) -> Aliases:
    if not part.parts:
        return aliases
    body = sequence(inner.footprint for inner in part.parts)
    shared = (Place(place.root, (), place.identity) for place in body.reads | body.writes if place.identity)
    variables = {*map(Place, body.uses | part.footprint.uses), *shared}
    found = _sharing(variables, rebound(before, part.entry), aliases)
    next_trip = rebound(body.binds, part.entry)
    while part.kind in _LOOPS and (more := found | _sharing(variables, next_trip, found)) != found:
        found = more
    return found


def _sharing(variables: Iterable[Place], bindings: Bindings, aliases: Aliases) -> Aliases:
    held = {
        v.key: [p for p in values_before(frozenset({v}), bindings) if p.form is not Form.ELEMENT] for v in variables
    }
    return frozenset(frozenset((x, y)) for x, y in combinations(held, 2) if _overlap(held[x], held[y], aliases))


def _overlap(these: Iterable[Place], those: Iterable[Place], aliases: Aliases) -> bool:
    return any(
        all(a == b for a, b in zip(p.fields, q.fields)) if p.key == q.key else frozenset((p.key, q.key)) in aliases
        for p in these
        for q in those
    )


@dataclass(frozen=True)
class _Accesses:
    """A part's memory as it is spelt where its siblings start, under the part's own names for it."""

    part: Part
    reads: Sequence[tuple[str, Places]]
    writes: Sequence[tuple[str, Places]]


def _siblings(parts: Sequence[Part], aliases: Aliases) -> tuple[Node, ...]:
    nodes, accesses = [], []
    before: Bindings = {}
    for part in parts:
        done = part.footprint
        nodes.append(node_of(part, aliases, before))
        reads, writes = (
            [(str(p), accesses_before(frozenset({p}), before)) for p in side] for side in (done.reads, done.writes)
        )
        accesses.append(_Accesses(part, reads, writes))
        before = before if part.kind in _CHOICES else rebound(before, done.binds)

    def conflicts(earlier: int, later: int) -> list[Conflict]:
        if parts[earlier].kind in _CHOICES:
            return []
        return sorted(set(_conflicts(accesses[earlier], accesses[later], aliases)), key=astuple)

    return link(nodes, conflicts)


def _conflicts(earlier: _Accesses, later: _Accesses, aliases: Aliases) -> Iterator[Conflict]:
    first, second = earlier.part, later.part
    hazards: list[tuple[Hazard, Sequence[tuple[str, Places]], Sequence[tuple[str, Places]], frozenset[str]]] = [
        ("write-read", earlier.writes, later.reads, first.outputs & second.footprint.uses),
        ("read-write", earlier.reads, later.writes, first.footprint.uses & second.outputs),
        ("write-write", earlier.writes, later.writes, first.outputs & second.outputs),
    ]
    for hazard, these, those, variables in hazards:
        touched = [place for _, places in these for place in places]
        names = (name for name, places in those if _overlap(touched, places, aliases))
        yield from (Conflict(hazard, name) for name in (*names, *variables))
    if first.footprint.jumps or (first.footprint.on_host and second.footprint.on_host):
        yield Conflict("order")

"""The node graph: what a section is made of, and which of its parts wait for which."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from offload.errors import Span
from offload.ir.report import Remark

Hazard = Literal["write-read", "read-write", "write-write", "order"]


@dataclass(frozen=True)
class Conflict:
    """Why one node follows another. An "order" has no variable: one calls Python or may jump, or is checked."""

    hazard: Hazard
    variable: str = ""


@dataclass(frozen=True)
class Edge:
    """A node waits for its earlier sibling `source`."""

    source: str
    conflicts: tuple[Conflict, ...] = ()

    @property
    def label(self) -> str:
        return ", ".join(dict.fromkeys(c.variable for c in self.conflicts if c.variable)) or "order"


@dataclass(frozen=True)
class Lines:
    """Whole lines of a file, `last` included."""

    file: str
    first: int
    last: int

    def __contains__(self, span: Span) -> bool:
        return span.file == self.file and self.first <= span.line <= self.last


@dataclass(frozen=True)
class Cost:
    """A line that took this `share` of a sample call's time."""

    verdict: Remark
    share: float


@dataclass(frozen=True)
class Node:
    """`ins` and `outs` are spelt as in the parent.

    A call node has the `definition` of its function; `callees` are those of all functions that it may reach.
    A `note` says what the whole graph takes for granted. Its `timing` and `costs` tell of a run of the sample call.
    """

    name: str
    kind: str
    lines: Lines
    ins: tuple[str, ...] = ()
    outs: tuple[str, ...] = ()
    nodes: tuple["Node", ...] = ()
    edges: tuple[Edge, ...] = ()
    target: str | None = None
    domain: tuple[str, ...] = ()
    definition: Lines | None = None
    callees: tuple[Lines, ...] = ()
    remarks: tuple[Remark, ...] = ()
    note: str = ""
    timing: str = ""
    costs: tuple[Cost, ...] = ()

    @property
    def line(self) -> int:
        return self.lines.first

    @property
    def after(self) -> tuple[str, ...]:
        return tuple(edge.source for edge in self.edges)

    def __getitem__(self, name: str) -> "Node":
        return {node.name: node for node in self.nodes}[name]

    def covers(self, span: Span) -> bool:
        return any(span in lines for lines in (self.lines, *self.callees))

    def walk(self) -> Iterator["Node"]:
        """This node and all inside it, parents first."""
        yield self
        for node in self.nodes:
            yield from node.walk()


def link(nodes: Sequence[Node], conflicts: Callable[[int, int], Iterable[Conflict]]) -> tuple[Node, ...]:
    """Siblings with distinct names, each waiting for those earlier conflicts that no other edge implies."""
    names = distinct(node.name for node in nodes)
    ancestors: list[set[int]] = []
    linked = []
    for later, node in enumerate(nodes):
        reached, edges = set[int](), []
        for earlier in reversed(range(later)):
            if earlier not in reached and (found := tuple(conflicts(earlier, later))):
                edges.append(Edge(names[earlier], found))
                reached |= {earlier, *ancestors[earlier]}
        ancestors.append(reached)
        linked.append(replace(node, name=names[later], edges=tuple(reversed(edges))))
    return tuple(linked)


def distinct(names: Iterable[str]) -> list[str]:
    """The second `scale` becomes `scale#2`."""
    counts: Counter[str] = Counter()
    taken: dict[str, None] = {}
    for name in names:
        chosen = name
        while chosen in taken:
            counts[name] += 1
            chosen = f"{name}#{counts[name] + 1}"
        taken[chosen] = None
    return list(taken)

"""The blocks that hold independent tasks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from offload.discover.loops import amdahl
from offload.discover.program import Program
from offload.discover.source.survey import Scope
from offload.discover.units import Block, Group
from offload.ir.graph import Lines, Node, distinct, link


@dataclass(frozen=True)
class TaskGraph:
    """`nodes` goes with `block.tasks`. `speedup` is that of the whole program."""

    block: Block
    nodes: tuple[Node, ...]
    share: float
    speedup: float


def lines_of(block: Block, group: Iterable[int]) -> list[int]:
    spans = (block.scope.lines(block.body[position]) for position in group)
    return sorted({line for span in spans for line in range(span.first, span.last + 1)})


def node_of(block: Block, name: str, kind: str, group: Group, shown: Group) -> Node:
    """It stands at the lines of `shown`, a part of `group`."""
    lines = lines_of(block, shown)
    return Node(name, kind, Lines(block.scope.file, lines[0], lines[-1]), block.reads(group), block.writes(group))


def find_tasks(program: Program) -> list[TaskGraph]:
    """Best first. Names are distinct within a function."""
    graphs = (graph for scope in program.scopes for graph in _graphs(program, scope))
    return sorted(graphs, key=lambda graph: (-graph.speedup, -graph.share))


def _graphs(program: Program, scope: Scope) -> Iterator[TaskGraph]:
    blocks = [block for block in program.blocks.values() if block.scope is scope and block.unordered()]
    names = iter(distinct(block.name_of(task) for block in blocks for task in block.tasks))
    for block in blocks:
        share = program.share(*program.body(block.scope, block.owner))
        yield TaskGraph(block, _linked(block, names), share, amdahl(share, block.critical_share()))


def _linked(block: Block, names: Iterator[str]) -> tuple[Node, ...]:
    tasks = block.tasks
    nodes = [node_of(block, next(names), "task", task, block.own(task)) for task in tasks]
    return link(nodes, lambda first, second: block.conflicts(tasks[first], tasks[second]))

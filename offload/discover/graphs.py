"""The execution tree with the units on it, as the graph records that `explain` draws."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import replace

from offload.discover.discovery import Discovery
from offload.discover.source.survey import Loop, Owner, Scope
from offload.discover.tasks import node_of
from offload.ir.graph import Lines, Node, link
from offload.ir.report import Remark, Topic
from offload.rewrite.source.scopes import own_nodes


def execution_tree(discovery: Discovery) -> list[Node]:
    """One tree for each module that ran a loop or a call. A function is spelt out where it is first called."""
    builder = _Builder(discovery)
    trees = (builder.scope(scope) for scope in discovery.program.scopes if scope.parent is None)
    called_by_libraries = (builder.scope(f.scope) for f in discovery.loops if f.scope not in builder.shown)
    return [tree for source in (trees, called_by_libraries) for tree in source if tree.nodes]


class _Builder:
    def __init__(self, discovery: Discovery) -> None:
        self._program = discovery.program
        self._loops = {found.node: found for found in discovery.loops}
        self._tasks = {graph.block.owner: graph for graph in discovery.tasks}
        self.shown: set[Scope] = set()

    def scope(self, scope: Scope) -> Node:
        node = Node(scope.qualname, "function" if scope.parent else "module", scope.lines(scope.node))
        if scope in self.shown:
            return node
        self.shown.add(scope)
        share = self._program.share(*self._program.body(scope, scope.node))
        remark = Remark(scope.line(scope.node), "mapping", f"{share:.0%} of the run time")
        return replace(node, nodes=self._body(scope, scope.node), remarks=(remark,) * bool(scope.parent))

    def _body(self, scope: Scope, owner: Owner | Loop) -> tuple[Node, ...]:
        """Its tasks if some are independent, each with its units."""
        graph = self._tasks.get(owner)
        if graph is None:
            return _unlinked(self._inside(scope, owner.body))
        block = graph.block
        nodes = []
        for task, node in zip(block.tasks, graph.nodes):
            units = [unit for unit in block.units if unit <= task]
            inner = [
                replace(
                    node_of(block, block.name_of(unit), "unit", unit, frozenset({max(unit)})),
                    nodes=_unlinked(self._inside(scope, [block.body[position] for position in sorted(unit)])),
                )
                for unit in units
            ]
            linked = link(inner, lambda a, b, units=units: block.conflicts(units[a], units[b]))  # type: ignore[misc]
            nodes.append(replace(node, nodes=linked if len(linked) > 1 else linked[0].nodes))
        return tuple(nodes)

    def _inside(self, scope: Scope, statements: Sequence[ast.stmt]) -> Iterator[Node]:
        """The outermost loops that ran, and the functions that were called outside those."""
        covered: set[ast.AST] = set()
        lines: set[int] = set()
        for node in own_nodes(statements):
            if node in covered:
                continue
            if isinstance(node, Loop) and node in self._loops:
                covered.update(own_nodes(node.body))
                yield self._loop(scope, node)
            elif isinstance(node, ast.Call) and node.lineno not in lines:
                lines.add(node.lineno)
                yield from map(self.scope, self._program.callees(Lines(scope.file, node.lineno, node.lineno)))

    def _loop(self, scope: Scope, loop: Loop) -> Node:
        found, kind = self._loops[loop], "loop" if isinstance(loop, ast.For) else "while"
        topic: Topic = "sequential" if found.verdict == "sequential" else "parallel"
        remark = Remark(
            scope.line(loop), topic, f"{found.reason} ({found.evidence}; {found.share:.0%} of the run time)"
        )
        return Node(f"{kind}@{loop.lineno}", kind, scope.lines(loop), nodes=self._body(scope, loop), remarks=(remark,))


def _unlinked(nodes: Iterator[Node]) -> tuple[Node, ...]:
    return link(list(nodes), lambda first, second: ())
